"""Which hypothesis goes with which reference: by id, or by position once the order is known."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from signdata.errors import SigndataError, some_of
from signdata.metrics.files import Sentence, SentenceFile, Wanted
from signdata.metrics.order import Order, by_position

log = logging.getLogger(__name__)

_VIDEO_SUFFIX = re.compile(r"\.(mp4|avi|mov|mkv|webm|pkl|npy|pose)$", re.IGNORECASE)


@dataclass(frozen=True)
class Joined:
    """A hypothesis for each wanted row; None where the file has none."""

    sentences: list[Sentence | None]
    missing: list[str] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)


def _bare(name: str) -> str:
    """Uni-Sign writes `ID.mp4`, and a spreadsheet drops the zeros of `007`."""
    name = _VIDEO_SUFFIX.sub("", name)
    return name.lstrip("0") if name.isdecimal() else name


def _without_folder(name: str) -> str:
    """Signjoey writes `test/ID`."""
    return _bare(name.rpartition("/")[2])


def _unique_by(key: Callable[[str], str], names: Iterable[str]) -> dict[str, str]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return {form: group[0] for form, group in groups.items() if len(group) == 1}


def rows_of(names: Sequence[str], ids: Sequence[str]) -> list[int | None]:
    """Where each name stands among `ids`: as written, or else in a form that only those two have.

    A folder is left off on one side only, since `dev/1` is not `test/1`.
    """
    free = {name: row for row, name in enumerate(ids)}
    found = {name: free.pop(name) for name in {*names} & free.keys()}
    for ours, theirs in [(_bare, _bare), (_without_folder, _bare), (_bare, _without_folder)]:
        if free and (left := {*names} - found.keys()):
            asked, offered = _unique_by(ours, left), _unique_by(theirs, free)
            found |= {asked[form]: free.pop(offered[form]) for form in asked.keys() & offered}
    return list(map(found.get, names))


def join_by_id(file: SentenceFile, ids: Sequence[str], source: str) -> Joined:
    names = file.ids or []
    sentences: list[Sentence | None] = [None] * len(ids)
    surplus = []
    for name, row, sentence in zip(names, rows_of(names, ids), file.sentences, strict=True):
        if row is None:
            surplus.append(name)
        else:
            sentences[row] = sentence
    missing = [name for name, each in zip(ids, sentences, strict=True) if each is None]
    if 2 * len(missing) > len(ids) and 2 * len(surplus) > len(names):
        raise SigndataError(
            f"{len(surplus):,} of the {len(names):,} ids in {file.path} are not in {source}. It "
            f"has {some_of(surplus, 2)}, where the references have {some_of(missing, 2)}. "
            "Check that these are the right references and the right --split."
        )
    first = _first_number(names) if missing and surplus else None
    if first is not None and _first_number(ids) == 1 - first:
        raise SigndataError(
            f"{file.path} numbers its rows from {first}, and {source} from {1 - first}, so "
            "each would meet its neighbour. Number both alike."
        )
    return Joined(sentences, missing, surplus)


def _first_number(names: Sequence[str]) -> int | None:
    """Of names that differ only in a count without gaps, such as `clip0`, `clip1` and `clip2`."""
    found = [re.fullmatch(r"(\D*)(\d{1,9})", _bare(name) or "0") for name in names]
    numbers = {int(each[2]) for each in found if each}
    if len(numbers) < len(names) or len({each[1] for each in found if each}) != 1:
        return None
    return min(numbers) if max(numbers) - min(numbers) < len(numbers) else None


def join(file: SentenceFile, wanted: Wanted, order: Order | None = None) -> Joined:
    """With `order`, a file that has no ids is taken to be in that order, unchecked."""
    if file.ids is None:
        return Joined([*by_position(file, wanted, order)])
    if wanted.ids is None:
        raise SigndataError(
            f"{file.path} has ids, such as {file.ids[0]!r}, and {wanted.source} has none to join "
            "them with. Give references with ids or a data set, or keep only the sentence on each "
            "line, in the references' order. If they are no ids, give --ids-in none."
        )
    joined = join_by_id(file, wanted.ids, wanted.source)
    for ids, finding in [
        (joined.missing, "lacks %s of the ids, which score as empty: %s."),
        (joined.surplus, "has %s ids with no reference, which are not scored: %s."),
    ]:
        if ids:
            log.warning(f"%s {finding}", file.path, f"{len(ids):,}", some_of(ids, 3))
    return joined

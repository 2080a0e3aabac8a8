"""Which hypothesis goes with which reference: by id, or by position once the order is known."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from signdata.errors import SigndataError, some_of
from signdata.metrics.files import Sentence, SentenceFile
from signdata.text import words

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]
Order = Literal["listed", "stored", "id"]

ORDERS: dict[Order, str] = {
    "listed": "the order of the file of ids",
    "stored": "the references' own order",
    "id": "the order of the sorted ids",
}
_ROWS_COMPARED = 300
_FIRST_WORD = re.compile(r"(\S+?)(?:[,;:]\s*|\s+|$)(.*)", re.DOTALL)
_NUMBER_IN_PROSE = re.compile(r"[$€£#(]?\d[\d.,:/%-]*[^\W\d_]*[.,:;)]?")
_VIDEO_SUFFIX = re.compile(r"\.(mp4|avi|mov|mkv|webm|pkl|npy|pose)$", re.IGNORECASE)
_CHOOSE = "Say which files begin their lines with ids: --ids-in hyp, ref, both or none."


@dataclass(frozen=True)
class Wanted:
    """The rows to be scored."""

    source: str
    references: Sequence[Sequence[Sentence]]
    ids: Sequence[str] | None = None
    listed: Sequence[str] | None = None
    """The ids in the order of a file that selected them."""


@dataclass(frozen=True)
class Joined:
    """A hypothesis for each wanted row; None where the file has none."""

    sentences: list[Sentence | None]
    missing: list[str] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)


def _bare(name: str) -> str:
    """Signjoey writes `test/ID`, and Uni-Sign `ID.mp4`."""
    return _VIDEO_SUFFIX.sub("", name.rpartition("/")[2])


def _rows_of(names: Sequence[str], ids: Sequence[str]) -> list[int | None]:
    """Names count as they stand. Only if none does are folders and suffixes left off."""
    row_of = {name: row for row, name in enumerate(ids)}
    if not any(name in row_of for name in names):
        bare_ids, bare_names = (
            {_bare(name): row for name, row in row_of.items()},
            [*map(_bare, names)],
        )
        if len(bare_ids) == len(ids) and len({*bare_names}) == len({*names}):
            return list(map(bare_ids.get, bare_names))
    return list(map(row_of.get, names))


def _first_words(sentences: Sequence[Sentence]) -> list[str]:
    return [each.split(None, 1)[0] for each in sentences if isinstance(each, str) and each]


def with_leading_ids(file: SentenceFile, known: Collection[str] = ()) -> SentenceFile:
    """Take each line's first word for its id. A comma or a colon may follow an id that is known."""

    def parts(line: str) -> tuple[str, str]:
        name, *rest = line.split(None, 1)
        if name not in known and (found := _FIRST_WORD.match(line)) and found[1] in known:
            quoted = (
                re.fullmatch(r'"((?:[^"]|"")*)"', found[2]) if line[found.end(1)] in ",;" else None
            )
            return found[1], quoted[1].replace('""', '"') if quoted else found[2]
        return name, "".join(rest)

    lines = ((number, str(line)) for number, line in enumerate(file.sentences, 1) if line)
    return SentenceFile.of(file.path, ((number, *parts(line)) for number, line in lines))


def _looks(file: SentenceFile) -> Literal["ids", "doubtful", "words"]:
    """What the first words are, going by the file alone. Ids differ, and are unlike its words."""
    firsts = _first_words(file.sentences)
    distinct, enough = {*firsts}, 0.9 * len(firsts)
    if len(firsts) < 2 or len(distinct) < enough:
        return "words"
    rest = [word for each in file.sentences[:_ROWS_COMPARED] for word in str(each).split()[1:]]
    if not rest:
        return "words"
    if len(numbers := [name for name in distinct if name.isdecimal()]) >= enough:
        alike = len({*map(len, numbers)}) == 1
        if alike and len(numbers[0]) > 1 and any(name.startswith("0") for name in numbers):
            return "ids"
        values = [int(name[:18]) for name in numbers]
        dense = max(values) - min(values) < 2 * len(values)
        listlike = dense or (alike and len(numbers[0]) > 4) or len(numbers) >= 20
        return "doubtful" if listlike and len(numbers) > 2 else "words"
    coded = [name for name in distinct if _is_code(name)]
    marked = [name for name in coded if "_" in name.strip("_") or "/" in name]
    # Glosses have variant numbers too, but then all over the line.
    if len(coded) >= enough and 4 * sum(map(_is_code, rest)) < len(rest):
        one_pattern = len({re.sub(r"\d+", "0", name) for name in coded}) == 1
        if len(marked) >= enough or (one_pattern and len(coded) >= 10):
            return "ids"
        return "doubtful" if one_pattern or len(coded) >= 10 else "words"
    recurring = len(distinct.intersection(rest))
    return "doubtful" if len(distinct) == len(firsts) >= 50 and not recurring else "words"


def _is_code(word: str) -> bool:
    if "_" in word.strip("_"):
        return True
    return any(map(str.isdigit, word)) and not _NUMBER_IN_PROSE.fullmatch(word)


def references_with_ids(file: SentenceFile, outputs: Sequence[SentenceFile]) -> SentenceFile:
    """Plain references, or those of a file whose lines turn out to begin with ids."""
    if file.ids is not None:
        return file
    firsts = _first_words(file.sentences)
    for ids in (output.ids for output in outputs if output.ids):
        if 2 * sum(row is not None for row in _rows_of(firsts, ids)) > min(len(firsts), len(ids)):
            return with_leading_ids(file)
    if (looks := _looks(file)) == "words":
        return file
    theirs = [_first_words(output.sentences) for output in outputs]
    shared = any(2 * len({*firsts} & {*each}) > len(firsts) for each in theirs)
    if looks == "ids" or (shared and len(firsts) > 2 and all(map(_is_code, firsts))):
        return with_leading_ids(file)
    if shared and all(len(each) == len(firsts) and {*each} != {*firsts} for each in theirs):
        return file  # A system gets some first words wrong, and no ids.
    raise _doubt(file)


def hypotheses_with_ids(file: SentenceFile, wanted: Wanted) -> SentenceFile:
    """The same for a system's output, whose first words the references can vouch for."""
    if file.ids is not None:
        return file
    firsts = _first_words(file.sentences)
    theirs = _first_words([row[0] for row in wanted.references])
    if wanted.ids is not None and firsts:
        known = {*wanted.ids}
        names = [name if name in known else re.split("[,;:]", name)[0] for name in firsts]
        rows = [row for row in _rows_of(names, wanted.ids) if row is not None]
        if 2 * len(rows) > len(firsts) and len({*rows}) >= 0.9 * len(rows):
            if 4 * sum(name in known for name in theirs) <= len(theirs):
                return with_leading_ids(file, known)
            return _better_reading(file, wanted) if len({*rows}) == len(rows) else file
    if (looks := _looks(file)) == "words":
        return file
    numeric = 2 * sum(name.isdecimal() for name in theirs) > len(theirs)
    if 2 * len({*firsts} & {*theirs}) > len(firsts) or (numeric and firsts[0].isdecimal()):
        return file  # The references begin so too.
    if looks == "ids":
        return with_leading_ids(file)
    raise _doubt(file)


def _better_reading(file: SentenceFile, wanted: Wanted) -> SentenceFile:
    """The ids are numbers or labels, and so are the references' first words."""
    keyed = with_leading_ids(file)
    if len(file.sentences) < len(wanted.references):
        return keyed
    by_id = dict(zip(keyed.ids or (), keyed.sentences, strict=True))
    rows = _spread(range(len(wanted.references)))
    plain = _fit([file.sentences[row] for row in rows], rows, wanted).mean()
    joined = _fit([by_id.get((wanted.ids or ())[row], "") for row in rows], rows, wanted).mean()
    if abs(plain - joined) < 0.05:
        raise _doubt(file)
    return file if plain > joined else keyed


def _doubt(file: SentenceFile) -> SigndataError:
    return SigndataError(
        f"The lines of {file.path} begin with {some_of(_first_words(file.sentences), 3)}, which "
        f"may be ids or the sentences' first words. {_CHOOSE}"
    )


def join_by_id(file: SentenceFile, ids: Sequence[str], source: str) -> Joined:
    names = file.ids or []
    sentences: list[Sentence | None] = [None] * len(ids)
    surplus = []
    for name, row, sentence in zip(names, _rows_of(names, ids), file.sentences, strict=True):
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
    return Joined(sentences, missing, surplus)


def join(file: SentenceFile, wanted: Wanted, order: Order | None = None) -> Joined:
    """With `order`, a file that has no ids is taken to be in that order, unchecked."""
    if file.ids is None:
        return Joined([*_by_position(file, wanted, order)])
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


def fitted(file: SentenceFile, rows: int, source: object) -> list[Sentence]:
    """Exactly `rows` sentences. Blank lines at the end are no rows."""
    if any(file.sentences[rows:]) or len(file.sentences) < rows:
        raise SigndataError(
            f"{file.path} has {len(file.sentences):,} lines, but {source} has {rows:,} rows. They "
            "are compared line by line: remove headings and stray blank lines, and keep an empty "
            "line for each missing sentence."
        )
    return file.sentences[:rows]


def _orders(wanted: Wanted) -> dict[Order, list[int]]:
    """For each order that the lines may be in, the row of each line. The first is expected."""
    orders: dict[Order, list[int]] = {}
    row_of = {name: row for row, name in enumerate(wanted.ids or ())}
    if wanted.listed:
        orders["listed"] = [row_of[name] for name in dict.fromkeys(wanted.listed) if name in row_of]
    orders["stored"] = list(range(len(wanted.references)))
    if row_of:
        orders["id"] = [row_of[name] for name in sorted(row_of)]
    return {name: rows for name, rows in orders.items() if len(rows) == len(wanted.references)}


def _by_position(file: SentenceFile, wanted: Wanted, order: Order | None) -> list[Sentence]:
    lines, orders = fitted(file, len(wanted.references), wanted.source), _orders(wanted)
    if order is None:
        order = _checked_order(file, lines, wanted, orders)
    elif order not in orders:
        raise SigndataError(f"{wanted.source} has no --order {order}. It has {some_of(orders)}.")
    return [lines[line] for line in np.argsort(orders[order]).tolist()]


def _checked_order(
    file: SentenceFile, lines: list[Sentence], wanted: Wanted, orders: Mapping[Order, list[int]]
) -> Order:
    """A wrong order scores as a bad system does, but another order then fits much better."""
    at = _spread(range(len(lines)))
    some = [lines[line] for line in at]
    fits = {name: _fit(some, [rows[n] for n in at], wanted) for name, rows in orders.items()}
    expected, best = next(iter(orders)), max(fits, key=lambda name: fits[name].mean())
    if not _clearly_better(fits[best], fits[expected]):
        best = expected
    elif best == "id":
        raise SigndataError(
            f"{file.path} has no ids, and its lines fit {ORDERS[best]} far better than "
            f"{ORDERS[expected]}, in which {wanted.source} is read. If it is sorted by id, give "
            "--order id; or write each line as the id, a tab and the sentence."
        )
    if "listed" in orders and orders["listed"] != orders["stored"]:
        log.info("The lines of %s are taken in %s.", file.path, ORDERS[best])

    rows = [orders[best][line] for line in at]
    chance = _fit(some, np.random.default_rng(0).permutation(rows).tolist(), wanted)
    unfit = not _clearly_better(fits[best], chance)
    if unfit and len(lines) > 2 and _is_shuffled(lines, wanted, orders[best]):
        raise SigndataError(
            f"The lines of {file.path} are the sentences of {wanted.source} in another order. "
            "Write each line as the id, a tab and the sentence, or put them in the references' "
            f"order. --order {best} scores them as they stand."
        )
    varied = len({*map(str, some)}) > max(len(some) / 2, 30)
    if unfit and varied:
        log.warning(
            "The lines of %s fit their references no better than other rows. Unless the system is "
            "that weak, they are in another order: give each its id.",
            file.path,
        )
    return best


def _spread(rows: range) -> Sequence[int]:
    return rows[:: len(rows) // _ROWS_COMPARED + 1]


def _fit(sentences: Sequence[Sentence], rows: Sequence[int], wanted: Wanted) -> Floats:
    """For each sentence, the share of words that it has in common with that row's references."""

    def dice(own: Sentence, other: Sentence) -> float:
        ours, theirs = _word_set(str(own)), _word_set(str(other))
        return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)

    pairs = zip(sentences, rows, strict=True)
    return np.array([max(dice(own, each) for each in wanted.references[row]) for own, row in pairs])


@lru_cache(maxsize=4 * _ROWS_COMPARED)
def _word_set(sentence: str) -> frozenset[str]:
    return frozenset(words(sentence))


def _clearly_better(one: Floats, other: Floats) -> bool:
    gains = (one - other)[one != other]
    if len(gains) < 2 or gains.mean() <= 0:
        return False
    if len(gains) < 10:  # Too few for a test: only next to perfect output counts.
        return bool(one.mean() > 0.9 and len(one) > 2 and gains.min() > 0)
    return bool(gains.mean() > 4 * gains.std(ddof=1) / len(gains) ** 0.5)


def _is_shuffled(lines: Sequence[Sentence], wanted: Wanted, rows: Sequence[int]) -> bool:
    """Whether the lines are the references themselves, but in other places.

    A system that picks among few labels, or recites sentences, does not hit each just once.
    """
    own = [str(line).lower() for line in lines]
    theirs = [str(wanted.references[row][0]).lower() for row in rows]
    if 2 * len({*theirs}) <= len(theirs) or 2 * sum(" " in each for each in theirs) < len(theirs):
        return False
    anywhere = (Counter(own) & Counter(theirs)).total()
    in_place = sum(map(str.__eq__, own, theirs))
    return anywhere >= 0.95 * len(own) and in_place < 0.9 * anywhere

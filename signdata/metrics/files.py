"""Hypotheses and references in files: plain lines, and the shapes that give each row an id.

A shape is read here only if the file alone proves it. Whether a line's first word is an id takes
the other side to tell, which `joining` does.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import orjson

from signdata.errors import SigndataError, some_of
from signdata.limits import MAX_DOCUMENT_BYTES, MAX_SENTENCE_CHARACTERS, MIB
from signdata.metrics.signbleu import Signing

Side = Literal["hypotheses", "references"]
Sentence = str | Signing
Row = tuple[int, str | None, Sentence]
"""A line's number, its id and its sentence."""

_ID_FIELDS = ("id", "sample_id", "name", "sample", "sentence_name", "utt_id", "key", "video")
_EITHER = ("text", "sentence", "translation", "glosses", "gloss")
_FIELDS: dict[Side, tuple[str, ...]] = {
    "hypotheses": ("hypothesis", "prediction", "hyp", "pred", "output", *_EITHER),
    "references": ("reference", "ref", "ground-truth", "ground_truth", "target", *_EITHER),
}
_TIME = r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_UNI_SIGN = re.compile(r"sample: (?P<id>.+?), (?:prediction|ground-truth):(?P<text>.*)")
_STM = re.compile(
    rf"(?P<id>\S+)\s+\S+\s+\S+\s+(?P<at>{_TIME})\s+{_TIME}(?:\s+<\S*>)?(?P<text>\s.*)?"
)
_CTM = re.compile(rf"(?P<id>\S+)\s+\S+\s+(?P<at>{_TIME})\s+{_TIME}\s+(?P<text>\S+)(?:\s+\S+)?")
_TRN = re.compile(r"(?P<text>.*)\((?P<id>[^\s()]*\d[^\s()]*)\)")
_TAB = re.compile(r"(?P<id>[^\t]+)\t(?P<text>.*)")
_BAR = re.compile(r"(?P<id>[^\s|]+) ?\|(?P<text>.*)")  # Signjoey's
_SEPARATOR = re.compile(r"[\t,;|]")
_TITLE_LINES = 5


@dataclass(frozen=True)
class SentenceFile:
    path: Path
    sentences: list[Sentence]
    ids: list[str] | None = None
    """None if its rows have only their position."""

    @classmethod
    def of(cls, path: Path, rows: Iterable[Row]) -> Self:
        """A row may be repeated, as runs on several GPUs do, but an id has one sentence."""
        plain, by_id = list[Sentence](), dict[str, Sentence]()
        for number, name, sentence in rows:
            if isinstance(sentence, str) and len(sentence) > MAX_SENTENCE_CHARACTERS:
                raise SigndataError(
                    f"{path}, line {number}, has {len(sentence):,} characters, and the limit is "
                    f"{MAX_SENTENCE_CHARACTERS:,}. Put one sentence on each line."
                )
            if name is None:
                plain.append(sentence)
            elif by_id.setdefault(unicodedata.normalize("NFC", name), sentence) != sentence:
                raise SigndataError(
                    f"{path}, line {number}, gives the id {name!r} a second sentence. Keep one, "
                    "or give further references in further files."
                )
            if plain and by_id:
                raise SigndataError(
                    f"{path}, line {number}: only some rows have an id. Give all one."
                )
        return cls(path, [*by_id.values()], [*by_id]) if by_id else cls(path, plain)


def read_sentences(path: Path, side: Side, *, plain: bool = False) -> SentenceFile:
    """`plain` takes every line as a sentence, whatever it looks like."""
    data, lines = _read(path)
    written = [(n, line) for n, line in enumerate(lines, 1) if line.strip("\t ,;")]
    rows = None if plain or not written else _rows_with_ids(path, data, written, side)
    return SentenceFile.of(path, rows or ((n, None, s.strip()) for n, s in enumerate(lines, 1)))


def read_signing(path: Path, side: Side) -> list[SentenceFile]:
    """SignBLEU's JSON. A file of references may hold several sets of them."""
    _, lines = _read(path)
    records = _json_records(path, [(n, line) for n, line in enumerate(lines, 1) if line.strip()])
    if not records:
        raise SigndataError(f"{path} is not JSON. SignBLEU reads a list of sentences on tiers.")
    sets = [records]
    if side == "references" and all(isinstance(record, list) for _, _, record in records):
        sets = [[(n, None, each) for n, each in enumerate(one, 1)] for _, _, one in records]

    def row(number: int, name: str | None, record: Any) -> Row:
        if isinstance(record, dict):
            name = str(record.pop("id")) if "id" in record else name
            record = record["tiers"] if isinstance(record.get("tiers"), dict) else record
        tiers = {} if record is None else record
        return number, name, Signing.of(tiers, f"Sentence {number} of {path}")

    return [SentenceFile.of(path, (row(*record) for record in one)) for one in sets]


def _read(path: Path) -> tuple[bytes, list[str]]:
    with path.open("rb") as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise SigndataError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES // MIB} MiB.")
    try:
        # Bytes break only at CR and LF. Text would break at U+0085 and U+2028 inside a sentence.
        lines = [line.decode().removeprefix("\ufeff") for line in data.splitlines()]
    except UnicodeDecodeError as error:
        raise SigndataError(f"{path} is not UTF-8 ({error.reason}). Save it as UTF-8.") from None
    if b"\0" in data:
        number = next(number for number, line in enumerate(lines, 1) if "\0" in line)
        raise SigndataError(f"{path}, line {number}, holds a NUL. Save the file as UTF-8 text.")
    return data, lines


def _rows_with_ids(
    path: Path, data: bytes, written: list[tuple[int, str]], side: Side
) -> Iterable[Row] | None:
    if records := _json_records(path, written):
        return [_json_row(path, *record, side) for record in records]
    if (columns := _header(written[:_TITLE_LINES], side)) is not None:
        from signdata.sources import read_table  # slow to import, and most files are no table

        name, text = columns
        return [(r.line, r[name], r[text]) for r in read_table(data, str(path), columns).whole()]
    if found := _matches(path, written, _UNI_SIGN):
        return [(number, each["id"], each["text"].strip()) for number, each in found]
    uncommented = [(number, line) for number, line in written if not line.startswith(";;")]
    # Whole numbers could be part of a sentence, so without the suffix it takes a decimal point.
    for suffix, shape in sorted({".ctm": _CTM, ".stm": _STM}.items(), key=_not_named(path)):
        named = path.suffix.lower() == suffix
        timed = _matches(path, uncommented, shape, lambda each: "." in each["at"], named)
        if timed or named:
            return _in_time_order(timed or [])
    if found := _matches(path, written, _TAB, lambda each: bool(each["text"].strip())) or _matches(
        path, written, _BAR
    ):
        return [_cells(path, number, each) for number, each in found]
    if found := _matches(path, written, _TRN, lambda each: not each["id"].isdigit()):
        return [(number, each["id"], each["text"].strip()) for number, each in found]
    return None


def _not_named(path: Path) -> Callable[[tuple[str, object]], bool]:
    return lambda entry: entry[0] != path.suffix.lower()


def _matches(
    path: Path,
    lines: Sequence[tuple[int, str]],
    shape: re.Pattern[str],
    telling: Callable[[re.Match[str]], bool] = bool,
    certain: bool = False,
) -> list[tuple[int, re.Match[str]]] | None:
    """If most lines have the shape, and one of them is `telling`, then every line must have it."""

    def match(line: str) -> re.Match[str] | None:
        bare = line.strip(" ")
        if shape is _TAB:  # An editor may have trimmed the tab of an empty sentence.
            return shape.fullmatch(bare) or (None if " " in bare else shape.fullmatch(f"{bare}\t"))
        return shape.fullmatch(bare.strip())

    # A few hundred lines from all over the file decide, so plain text is not searched six times.
    tried = [shape.fullmatch(line.strip(" ")) for _, line in lines[:: len(lines) // 300 + 1]]
    fitting = [each for each in tried if each]
    if not certain and not (2 * len(fitting) > len(tried) and any(map(telling, fitting))):
        return None
    found = []
    for number, line in lines:
        if (each := match(line)) is None:
            like = f" like {fitting[0][0][:60]!r}" if fitting else ""
            raise SigndataError(
                f"{path} has an id on its lines{like}, but line {number} is {line[:60]!r}. Correct "
                "that line or, if these are plain sentences, give --ids-in none."
            )
        found.append((number, each))
    return found


def _in_time_order(found: Iterable[tuple[int, re.Match[str]]]) -> Iterator[Row]:
    """NIST's files give a recording's words, or its segments, each with its time."""
    by_id: dict[str, list[tuple[float, int, str]]] = {}
    for number, each in found:
        by_id.setdefault(each["id"], []).append((float(each["at"]), number, each["text"] or ""))
    for name, parts in by_id.items():
        yield parts[0][1], name, " ".join(" ".join(part[2] for part in sorted(parts)).split())


def _cells(path: Path, number: int, found: re.Match[str]) -> Row:
    """A sentence may be a quotation, so its quotes go only if a writer of tables added them."""
    name, text = found["id"].strip(), found["text"].strip()
    if found.re is _TAB and "\t" in text:
        raise SigndataError(
            f"{path}, line {number}, has more than two columns. Keep the id and the sentence, or "
            "add a header that names them `id` and `hypothesis` or `reference`."
        )
    if text[:1] == text[-1:] == '"' and (name.startswith('"') or '""' in text[1:-1]):
        text = text[1:-1].replace('""', '"')
    return number, name.strip('"'), text


def _header(lines: Sequence[tuple[int, str]], side: Side) -> tuple[str, str] | None:
    for _, line in lines:
        cells = {cell.strip("\"' ").lower() for cell in _SEPARATOR.split(line)}
        name, text = _first(_ID_FIELDS, cells), _first(_FIELDS[side], cells)
        if name and text:
            return name, text
    return None


def _first(names: Sequence[str], present: Iterable[str]) -> str | None:
    return next((name for name in names if name in present), None)


def _json_records(
    path: Path, lines: Sequence[tuple[int, str]]
) -> list[tuple[int, str | None, Any]] | None:
    """From JSON lines, a list, or an object by id. None if the file is not meant as JSON."""
    start = "".join(line for _, line in lines[:3])
    if not re.match(r'\s*(\{\s*"|\[\s*(\[\s*)?([{"]|null))', start):
        return None
    try:
        whole = orjson.loads("\n".join(line for _, line in lines))
    except orjson.JSONDecodeError as error:
        records = []
        with suppress(orjson.JSONDecodeError):
            for number, line in lines:
                records.append((number, None, orjson.loads(line)))
            return list(records)
        number = lines[len(records) if records else min(error.lineno, len(lines)) - 1][0]
        raise SigndataError(f"{path}, line {number}, is not valid JSON. Correct it.") from None
    if isinstance(whole, list):
        return [(number, None, record) for number, record in enumerate(whole, 1)]
    if _first(_ID_FIELDS, whole) or any(isinstance(value, list) for value in whole.values()):
        return [(lines[0][0], None, whole)]
    return [(number, name, record) for number, (name, record) in enumerate(whole.items(), 1)]


def _json_row(path: Path, number: int, name: str | None, record: Any, side: Side) -> Row:
    text = record
    if isinstance(record, dict):
        fields = {key.lower(): value for key, value in record.items()}
        if (key := _first(_ID_FIELDS, fields)) and name is None:
            name = str(fields[key])
        text = fields[key] if (key := _first(_FIELDS[side], fields)) else record
    if side == "hypotheses" and isinstance(text, list) and all(isinstance(t, str) for t in text):
        text = " ".join(text) if all(" " not in gloss for gloss in text) else text
    if not isinstance(text, str | None):
        raise SigndataError(
            f"{path}, record {number}, has no sentence under {some_of(_FIELDS[side], 4)}: found "
            f"{str(record)[:80]}. Signing on tiers takes --metric signbleu."
        )
    return number, name, (text or "").strip()

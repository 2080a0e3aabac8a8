"""Hypotheses and references in plain text files, a sentence to a line."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from signdata.errors import SigndataError, UsageError, some_of
from signdata.limits import MAX_DOCUMENT_BYTES, MAX_SENTENCE_CHARACTERS, MIB

log = logging.getLogger(__name__)

# A JSON record, or a sentence behind its id: `id<TAB>sentence`, or Signjoey's `id|sentence`.
_RECORD = re.compile(r'\{".*\}$|[^\s|]+[\t|]')


def read_sentences(path: Path) -> list[str]:
    with path.open("rb") as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise SigndataError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES // MIB} MiB.")
    try:
        # Bytes break only at CR and LF. Text would break at U+0085 and U+2028 inside a sentence.
        lines = [line.decode("utf-8-sig").strip() for line in data.splitlines()]
    except UnicodeDecodeError as error:
        raise SigndataError(f"{path} is not UTF-8 ({error.reason}). Save it as UTF-8.") from None
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise SigndataError(f"{path}, line {number}, holds a NUL. Save the file as UTF-8 text.")
        if len(line) > MAX_SENTENCE_CHARACTERS:
            raise SigndataError(
                f"{path}, line {number}, has {len(line):,} characters, and the limit is "
                f"{MAX_SENTENCE_CHARACTERS:,}. Put one sentence on each line."
            )
    if (written := [*filter(None, lines)]) and 2 * sum(map(_is_record, written)) > len(written):
        raise SigndataError(
            f"{path} holds ids or other fields beside its sentences, as in {written[0][:60]!r}, "
            "and they would be scored as words. Keep only the sentence on each line."
        )
    return lines


def read_references(paths: Sequence[Path]) -> list[list[str]]:
    """Each row's references. A blank line means that this file has none for the row."""
    files = [read_sentences(path) for path in paths]
    rows = max(map(_up_to_last_sentence, files))
    if not rows:
        raise SigndataError(f"There is no sentence in {some_of(paths)}.")
    longest = next(p for p, lines in zip(paths, files, strict=True) if len(lines) >= rows)
    columns = [_fit(lines, rows, path, longest) for path, lines in zip(paths, files, strict=True)]
    references = [list(row) for row in zip(*columns, strict=True)]
    if blank := [number for number, row in enumerate(references, 1) if not any(row)]:
        log.warning("No reference on line %s; output there counts as wrong.", some_of(blank))
    return references


def read_systems(paths: Sequence[Path], rows: int, source: object) -> dict[str, list[str]]:
    """Each file's hypotheses by its name, checked against the `rows` references of `source`."""
    if len(set(paths)) < len(paths):
        raise UsageError("A file of hypotheses is given twice.")
    return {str(path): _fit(read_sentences(path), rows, path, source) for path in paths}


def _is_record(line: str) -> bool:
    return _RECORD.match(line) is not None


def _up_to_last_sentence(lines: list[str]) -> int:
    return max((number for number, line in enumerate(lines, 1) if line), default=0)


def _fit(lines: list[str], rows: int, path: Path, source: object) -> list[str]:
    if not _up_to_last_sentence(lines) <= rows <= len(lines):
        raise SigndataError(
            f"{path} has {len(lines):,} lines, but {source} has {rows:,} rows. They are compared "
            "line by line: remove headings and stray blank lines, and keep an empty line for "
            "each missing sentence."
        )
    return lines[:rows]

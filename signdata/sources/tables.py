"""Tables as people save them. The header, whose names are known, tells how the rest is written."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from signdata.errors import SigndataError, some_of
from signdata.sources.documents import decode_text

_SEPARATORS = "\t,;|"
_MOST_TITLE_LINES = 30
_ABOVE_HEADER = "this row stands above the header. Move it below, or delete it if it is a title."


@dataclass(frozen=True, slots=True)
class TableRow:
    line: int
    cells: dict[str, str]
    """Without outer white space. Known columns go by the caller's spelling, others as written."""

    def __getitem__(self, column: str) -> str:
        return self.cells[column]

    def get(self, column: str) -> str:
        """Empty if the table lacks the column."""
        return self.cells.get(column, "")


@dataclass(frozen=True, slots=True)
class BadRow:
    line: int
    reason: str


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[TableRow] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)

    def whole(self) -> list[TableRow]:
        """The rows, for callers that cannot go on without every one of them."""
        if self.bad_rows:
            first = self.bad_rows[0]
            raise SigndataError(f"{self.name}, line {first.line}: {first.reason}")
        return self.rows


class MissingColumnsError(SigndataError):
    def __init__(self, message: str, found: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.found = list(found)
        """The likeliest header, by which a caller may tell what the table really is."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool

    def records(self, lines: Iterator[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )


def read_table(
    data: bytes,
    name: str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    unquoted: str = "",
) -> Table:
    """Read a table separated by tabs, commas, semicolons or bars.

    Cells follow CSV quoting, except with the separators listed in ``unquoted``, where a quotation
    mark is ordinary text. Rows that cannot be read are set aside in ``bad_rows``.
    """
    # Not str.splitlines, which also breaks at U+0085 and other characters that real texts hold.
    lines = io.StringIO(decode_text(data, name), newline=None).readlines()
    known = {_plain(column): column for column in (*required, *optional)}
    place, separator, header = _find_header(lines, name, required, known)
    dialect = _Dialect(separator, separator not in unquoted or '"' in lines[place])
    while not header[-1]:
        header.pop()
    columns = [known.get(_plain(cell), cell) or f"column {n}" for n, cell in enumerate(header, 1)]
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise SigndataError(
            f"{name}, line {place + 1}: more than one column is called {some_of(repeated)}. "
            "Rename or remove the extra ones."
        )
    table = Table(name, columns)
    for line, cells in _records(lines[:place], 0, dialect, len(columns)):
        # A title fills a cell or two. Sorting a sheet can leave whole rows above its header.
        if not isinstance(cells, str) and _looks_like_a_row(cells):
            table.bad_rows.append(BadRow(line, _ABOVE_HEADER))
    for line, cells in _records(lines, place + 1, dialect, len(columns)):
        if isinstance(cells, str):
            table.bad_rows.append(BadRow(line, cells))
        elif cells[0].lstrip("\ufeff") != header[0] or cells[1:] != header[1:] or len(cells) == 1:
            # What is left out here is the header again, from files joined end to end.
            table.rows.append(TableRow(line, dict(zip(columns, cells, strict=True))))
    return table


def _looks_like_a_row(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > max(1, len(cells) // 2)


def _plain(column: str) -> str:
    return re.sub(r"[\s_-]+", "", column).casefold()


def _find_header(
    lines: list[str], name: str, required: Sequence[str], known: dict[str, str]
) -> tuple[int, str, list[str]]:
    candidates = []
    filled = ((n, line) for n, line in enumerate(lines) if line.strip(_SEPARATORS + ' "\n'))
    for place, line in islice(filled, _MOST_TITLE_LINES):
        for separator in _SEPARATORS:
            try:
                cells = next(_Dialect(separator, quoted=True).records(iter([line])))
            except csv.Error:
                continue
            header = [cell.strip() for cell in cells]
            present = {known[plain] for cell in header if (plain := _plain(cell)) in known}
            fit = (present.issuperset(required), len(present), -place, len(header))
            candidates.append((fit, place, separator, header, present))
    if not candidates:
        raise MissingColumnsError(
            f"{name} is empty or has no header. It needs the columns {', '.join(required)}."
        )
    _, place, separator, header, present = max(candidates, key=lambda candidate: candidate[0])
    if (missing := [column for column in required if column not in present]) or not present:
        raise MissingColumnsError(
            f"{name} has no column {', '.join(missing or known.values())}. Line {place + 1} has: "
            f"{some_of([cell[:40] for cell in header], 10)}. Give the table a header with these "
            "names, separated by tabs, commas, semicolons or bars.",
            header,
        )
    return place, separator, header


def _records(
    lines: list[str], start: int, dialect: _Dialect, width: int
) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's line number and its cells, or why it has none."""
    place = first = last_swallowed = start

    def unread() -> Iterator[str]:
        nonlocal place
        # A swallowed line that ran on would end as the one that swallowed it did, just as far off.
        while place < len(lines) and (place == first or first >= last_swallowed):
            place += 1
            yield lines[place - 1]

    records = dialect.records(unread())
    while (first := place) < len(lines):
        try:
            cells = [cell.strip() for cell in next(records)]
            fault = _fault(cells, dialect.separator, width)
        except csv.Error as error:
            too_long = "limit" in str(error) and len(lines[first]) > csv.field_size_limit()
            fault = "a cell is too long to be real." if too_long else _STRAY_QUOTE
        if fault:
            yield first + 1, fault
            # A stray quotation mark has swallowed the lines after it, which deserve their own try.
            place, last_swallowed = first + 1, max(last_swallowed, place - 1)
            records = dialect.records(unread())
        elif place > first + 1 and _may_be_rows(lines[first : first + 2], dialect.separator, width):
            reason = _ONE_ROW_OR_SEVERAL.format(first + 1, place)
            yield from ((line, reason) for line in range(first + 1, place + 1))
        elif any(cells):
            yield first + 1, cells[:width]


_STRAY_QUOTE = (
    "a cell opens with a quotation mark and does not end with one. "
    'Put the whole cell in quotation marks, and double those inside it ("").'
)


_ONE_ROW_OR_SEVERAL = (
    "lines {} to {} are either one row with a line break in a cell, or several rows with stray "
    "quotation marks. Remove the line break, or put each such cell in quotation marks and double "
    'those inside it ("").'
)


def _may_be_rows(lines: list[str], separator: str, width: int) -> bool:
    """Two stray quotation marks make valid CSV too, and nothing can tell the two apart."""
    return width > 1 and all(line.count(separator) == width - 1 for line in lines)


def _fault(cells: list[str], separator: str, width: int) -> str | None:
    if any(cells) and (len(cells) < width or any(cells[width:])):
        return (
            f"the row has {len(cells)} cells and the header {width}. Add the missing cells, or "
            f"put quotation marks around a cell that holds {separator!r}."
        )
    return None

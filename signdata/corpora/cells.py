"""Times, frames, boxes and flags as they are typed into tables."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

from signdata.errors import SigndataError, UsageError
from signdata.sources import TableRow

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):([0-5]\d(?:[.,]\d+)?)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")
# Thousands marks leave no doubt when a different mark, or none but spaces, goes with them.
_GROUPED = re.compile(r"\d{1,3}(?: \d{3}(?:[.,]\d+)?|,\d{3}\.\d+|\.\d{3},\d+)")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def seconds(row: TableRow, column: str) -> float | None:
    """`12.5`, `12,5` or `00:00:12.500`; None for an empty cell."""
    return parse_seconds(cell, column) if (cell := row.get(column)) else None


def parse_seconds(text: str, column: str) -> float:
    """A typed time. `column` is what an error calls it, and may be an option."""
    cell = unicodedata.normalize("NFKC", text)
    if _GROUPED.fullmatch(cell):
        return float(re.sub("[ .,]", "", cell, count=1).replace(",", "."))
    if _THOUSANDS_OR_DECIMALS.fullmatch(cell):
        raise SigndataError(
            f"{column} is {cell!r}, where the comma could mark thousands or decimals. "
            "Write it with a decimal point."
        )
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, rest = clock.groups("0")
        return round(3600 * int(hours) + 60 * int(minutes) + float(rest.replace(",", ".")), 9)
    if _NUMBER.fullmatch(cell) and 0 <= (time := float(cell.replace(",", "."))) < math.inf:
        return time
    raise SigndataError(f"{column} is {cell[:40]!r}. Give a time in seconds, such as 12.5.")


def span(row: TableRow, first: str, last: str) -> tuple[float | None, float | None]:
    start, end = seconds(row, first), seconds(row, last)
    if end is not None and end <= (start or 0):
        raise SigndataError(f"{last} ({end:g}) is not after {first} ({start or 0:g}).")
    return start, end


def flag(row: TableRow, column: str) -> bool | None:
    cell = row.get(column)
    if cell and cell.lower() not in _FLAGS:
        raise SigndataError(f"{column} is {cell[:40]!r}. Give true, false, or nothing if unknown.")
    return _FLAGS.get(cell.lower())


def _whole_number(cell: str, column: str) -> int:
    if not re.fullmatch(r"-?\d{1,12}(\.0*)?", cell):
        raise SigndataError(f"{column} is {cell[:40]!r}. Give a whole number.")
    return int(cell.partition(".")[0])


def frames(
    row: TableRow, first: str, last: str, counted_from: int
) -> tuple[int | None, int | None]:
    """As a slice. Where they are counted from 1, the last is included. -1 stands for the end."""
    start, end = (_whole_number(row.get(c), c) if row.get(c) else None for c in (first, last))
    if start is not None and start < counted_from:
        other = " For frames that count from 0, use start_frame and end_frame." * (start == 0)
        raise SigndataError(f"{first} is {start}, and counts from {counted_from:d}.{other}")
    start, end = None if start is None else start - counted_from, None if end == -1 else end
    if end is not None and end <= (start or 0):
        raise SigndataError(f"{last} ({end}) is not after {first} ({row.get(first) or 0}).")
    return start, end


def box(row: TableRow, column: str, parts: Sequence[str]) -> list[int] | None:
    """x, y, width and height in pixels, from one cell or from four."""
    text = row.get(column) or " ".join(map(row.get, parts)).strip()
    if not text:
        return None
    numbers = re.split(r"[\s,;]+", text.strip("[]() "))
    values = [round(float(n)) for n in numbers if re.fullmatch(r"-?\d{1,6}(\.\d*)?", n)]
    if len(values) != 4 or len(numbers) != 4 or min(values[2:]) < 2:
        raise SigndataError(
            f"the crop box is {text[:40]!r}. Give x, y, width and height in pixels."
        )
    return values


def pairs(given: Mapping[str, str] | Sequence[str], flag: str, form: str) -> dict[str, str]:
    """An option's `NAME=VALUE` pairs, which Python may also give as a mapping."""
    if isinstance(given, Mapping):
        return dict(given)
    made: dict[str, str] = {}
    for pair in [given] if isinstance(given, str) else given:
        name, equals, value = pair.partition("=")
        if not equals or made.setdefault(name.strip(), value.strip()) != value.strip():
            raise UsageError(f"{flag} takes {form}, once for each name, and not {pair!r}.")
    return made

"""Times and flags as they are typed into tables."""

import math
import re
import unicodedata

from signdata.errors import SigndataError
from signdata.sources import TableRow

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):([0-5]\d(?:[.,]\d+)?)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")
# Thousands marks leave no doubt when a different mark, or none but spaces, goes with them.
_GROUPED = re.compile(r"\d{1,3}(?: \d{3}(?:[.,]\d+)?|,\d{3}\.\d+|\.\d{3},\d+)")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def seconds(row: TableRow, column: str) -> float | None:
    """`12.5`, `12,5` or `00:00:12.500`; None for an empty cell."""
    if not (cell := unicodedata.normalize("NFKC", row.get(column))):
        return None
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

"""The apostrophe that keeps a spreadsheet from running a cell, such as a How2Sign id with a `-`."""

import re

FORMULA = r"'*[=+\-@\t\r]"
DESTROYED = "#NAME?"
"""What a spreadsheet saves in place of such a cell that had no apostrophe."""

_GUARD = re.compile(rf"^'(?={FORMULA})")


def guarded(cell: str) -> str:
    return f"'{cell}" if re.match(FORMULA, cell) else cell


def unguarded(cell: str) -> str:
    return _GUARD.sub("", cell)

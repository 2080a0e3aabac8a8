"""What tables of stimuli and of ratings have in common."""

import re
from collections.abc import Sequence
from pathlib import Path

from signdata.errors import SigndataError
from signdata.sources import Table, TableRow, check_document_size, read_table
from signdata.store.formula_guard import unguarded
from signdata.text import canonical, signer_key

_LEADING_ZEROS = re.compile(r"(?<![\d.,])0+(?=\d)")


def open_table(path: Path, required: Sequence[str], optional: Sequence[str]) -> Table:
    check_document_size(path.stat().st_size, str(path))
    table = read_table(path.read_bytes(), str(path), required, optional)
    if not table.whole():
        raise SigndataError(
            f"{path} has no rows below its header. Check that it is the right file."
        )
    return table


class Spellings:
    """The names met so far. `Image` beside `image`, or `01` beside `1`, would split one in two."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], tuple[str, str]] = {}

    def of(self, row: TableRow, column: str, path: Path) -> str:
        if not (name := canonical(unguarded(row[column]))):
            raise SigndataError(f"{path}, line {row.line}: the {column} is empty. Fill it in.")
        self.add(name, column, f"{path}, line {row.line},")
        return name

    def add(self, name: str, column: str, place: str) -> None:
        alike = _LEADING_ZEROS.sub("", signer_key(name)).rstrip(".")
        first, where = self._first.setdefault((column, alike), (name, place))
        if first != name:
            raise SigndataError(
                f"{place} has the {column} {name!r}, and {where} has {first!r}. Spell them alike "
                "or, if they are two, give them clearly different names."
            )

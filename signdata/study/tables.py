"""What tables of stimuli and of ratings have in common."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from signdata.errors import SigndataError
from signdata.sources import Table, TableRow, check_document_size, read_table
from signdata.store.formula_guard import unguarded
from signdata.text import canonical, signer_key


def open_table(path: Path, required: Sequence[str], optional: Sequence[str]) -> Table:
    check_document_size(path.stat().st_size, str(path))
    table = read_table(path.read_bytes(), str(path), required, optional)
    if not table.whole():
        raise SigndataError(
            f"{path} has no rows below its header. Check that it is the right file."
        )
    return table


class Spellings:
    """The names met so far. `Image` beside `image` would silently split a condition in two."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], tuple[str, Path, int]] = {}

    def of(self, row: TableRow, column: str, path: Path) -> str:
        if not (name := canonical(unguarded(row[column]))):
            raise SigndataError(f"{path}, line {row.line}: the {column} is empty. Fill it in.")
        # Sample ids, such as YouTube's, can differ in case alone.
        alike = unicodedata.normalize("NFKC", name) if column == "item" else signer_key(name)
        first, file, line = self._first.setdefault(
            (column, alike.rstrip(".")), (name, path, row.line)
        )
        if first != name:
            raise SigndataError(
                f"{path}, line {row.line}, has the {column} {name!r}, and {file}, line {line}, has "
                f"{first!r}. Spell them alike or, if they are two, give them clearly different "
                "names."
            )
        return name

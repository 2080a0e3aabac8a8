"""Selections and splits saved as ids alone, which can be shared without the data.

The readers are given the data set's own ids, which they take as they stand, however odd.
"""

import csv
import io
import unicodedata
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from signdata.atomic import write_text
from signdata.errors import SigndataError, some_of
from signdata.limits import MIB
from signdata.schema import SPLITS, Split, split_named
from signdata.store import layout
from signdata.store.formula_guard import DESTROYED, guarded, unguarded


def _content(path: Path) -> bytes:
    from signdata.sources import check_document_size

    if not (path := path.expanduser()).is_file():
        raise SigndataError(f"There is no file {path}.")
    check_document_size(path.stat().st_size, str(path))
    return path.read_bytes()


def _as_id(cell: str, known: Container[str], path: Path) -> str:
    if (sample_id := unicodedata.normalize("NFC", cell)) in known:
        return sample_id
    if sample_id == DESTROYED:
        raise SigndataError(
            f"{path} holds {DESTROYED}: a spreadsheet took an id that starts with - for a formula. "
            "Import the column as text, and save it again."
        )
    return unguarded(sample_id)


def _lone_cell(line: str) -> str:
    cell = line.strip(",;|\t ")
    return cell[1:-1].replace('""', '"').strip() if cell[:1] == cell[-1:] == '"' else cell


def read_ids(path: Path, known: Container[str]) -> list[str]:
    """One id a line, with or without a header, or the `id` column of a table."""
    from signdata.sources import MissingColumnsError, decode_text, read_table

    content = _content(path)
    lines = [line.strip() for line in decode_text(content, str(path)).splitlines()]
    if any(lines) and all(line in known for line in lines if line):
        return list(filter(None, lines))
    cells = [line if line in known else _lone_cell(line) for line in lines]
    with suppress(MissingColumnsError):
        if len((table := read_table(content, str(path), ["id"])).columns) > 1:
            cells = [row["id"] for row in table.whole()]
    ids = [_as_id(cell, known, path) for cell in cells if cell]
    if headers := [at for at, cell in enumerate(ids) if cell.lower() == "id" and cell not in known]:
        # Above the header stands a title, or ids that sorting the sheet has put there.
        ids = [*(cell for cell in ids[: headers[0]] if cell in known), *ids[headers[0] + 1 :]]
    if not ids:
        raise SigndataError(f"{path} is empty. It should hold one id a line.")
    return ids


def read_split_file(path: Path, known: Container[str]) -> dict[str, Split]:
    """A table with the columns `id` and `split`."""
    from signdata.sources import read_table

    splits: dict[str, Split] = {}
    for row in read_table(_content(path), str(path), ["id", "split"]).whole():
        if not (sample_id := _as_id(row["id"], known, path)):
            raise SigndataError(f"{path}, line {row.line}: the id is empty. Fill it in.")
        if (split := split_named(row["split"])) is None:
            raise SigndataError(
                f"{path}, line {row.line}: {row['split']!r} is no split. Use {some_of(SPLITS)}."
            )
        if splits.setdefault(sample_id, split) != split:
            raise SigndataError(
                f"{path}, line {row.line}: {sample_id} is in both {splits[sample_id]} and {split}. "
                "Keep one of its rows."
            )
    if not splits:
        raise SigndataError(f"{path} has no rows. It should give each id its split.")
    return splits


def _write(path: Path, text: str) -> None:
    if (path := path.expanduser()).is_dir():
        raise SigndataError(f"{path} is a folder. Name a file for the ids.")
    own_files = (layout.MANIFEST, layout.INDEX, layout.CARD, layout.REPORT)
    if path.name in own_files and path.with_name(layout.MANIFEST).exists():
        raise SigndataError(f"{path} is part of a data set. Name a file of your own for the ids.")
    write_text(path, text)


def _lists_ids(path: Path, known: Container[str]) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = iter(partial(file.readline, MIB), "")
        return all(line == "\n" or line.removesuffix("\n") in known for line in lines)


def write_ids(path: Path, ids: Iterable[str], known: Container[str]) -> None:
    """One a line. A file that is there is replaced only if it is such a list."""
    path = path.expanduser()
    if path.exists() and not path.is_dir() and not (path.is_file() and _lists_ids(path, known)):
        raise SigndataError(
            f"{path} exists and is not a list of this data set's ids. "
            "Name a file of its own for them, or delete this one first."
        )
    _write(path, "".join(f"{sample_id}\n" for sample_id in ids))


def write_split_file(path: Path, splits: Mapping[Split, Iterable[str]]) -> None:
    """Separated by tabs or, if it is named `.csv` and so meant for a spreadsheet, by commas."""
    separator, cell = (",", guarded) if path.suffix.lower() == ".csv" else ("\t", str)
    table = io.StringIO()
    writer = csv.writer(table, delimiter=separator, lineterminator="\n")
    writer.writerow(("id", "split"))
    writer.writerows((cell(name), split) for split, ids in splits.items() for name in ids)
    _write(path, table.getvalue())

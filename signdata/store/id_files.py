"""Selections and splits saved as ids alone, which can be shared without the data."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from signdata.atomic import write_text
from signdata.errors import SigndataError, some_of
from signdata.schema import SPLITS, Split, split_named


def _content(path: Path) -> bytes:
    from signdata.sources import check_document_size

    if not path.is_file():
        raise SigndataError(f"There is no file {path}.")
    check_document_size(path.stat().st_size, str(path))
    return path.read_bytes()


def read_ids(path: Path) -> list[str]:
    """One id a line."""
    from signdata.sources import decode_text

    text = unicodedata.normalize("NFC", decode_text(_content(path), str(path)))
    if not (ids := [line.strip() for line in text.splitlines() if line.strip()]):
        raise SigndataError(f"{path} is empty. It should hold one id a line.")
    return ids


def write_ids(path: Path, ids: Iterable[str]) -> None:
    write_text(path, "".join(f"{sample_id}\n" for sample_id in ids))


def read_split_file(path: Path) -> dict[str, Split]:
    """A table with the columns `id` and `split`."""
    from signdata.sources import read_table

    splits: dict[str, Split] = {}
    for row in read_table(_content(path), str(path), ["id", "split"]).whole():
        sample_id = unicodedata.normalize("NFC", row["id"].strip())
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


def write_split_file(path: Path, splits: Mapping[Split, Iterable[str]]) -> None:
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(("id", "split"))
    writer.writerows((sample_id, split) for split, ids in splits.items() for sample_id in ids)
    write_text(path, table.getvalue())

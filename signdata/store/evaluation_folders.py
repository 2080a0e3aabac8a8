"""Which of a run's evaluations are of which data set: `evaluate` writes them, `view` reads them."""

import os
import re
from pathlib import Path

import xxhash

from signdata.atomic import write_text
from signdata.schema import SPLITS

EVALUATIONS = "evaluations"
ROWS_FILE = "hypotheses.jsonl"
SEARCH_CHANGES = r"(-beams\d+)?(-penalty[-+\d.e]+)?(-ensemble-[0-9a-f]{8})?"
_MARK = "dataset.digest"


def place_digest(dataset: Path) -> str:
    """By its place: two data sets may differ in nothing but the values of their features."""
    return xxhash.xxh3_64_hexdigest(os.fsencode(dataset.resolve()))


def mark(folder: Path, dataset: Path) -> None:
    write_text(folder / _MARK, place_digest(dataset))


def is_marked_for(folder: Path, dataset: Path) -> bool | None:
    """None if the folder has no mark."""
    file = folder / _MARK
    return file.read_bytes() == place_digest(dataset).encode() if file.exists() else None


def evaluations_of(run: Path, dataset: Path) -> list[Path]:
    """Those under its name, oldest first. Marks tell namesakes apart, unless it has moved."""
    split = f"({'|'.join(SPLITS)})"
    name = rf"{re.escape(dataset.name)}-{split}(\+{split})*(-[0-9a-f]{{8}})?{SEARCH_CHANGES}"
    files = sorted(run.glob(f"{EVALUATIONS}/*/{ROWS_FILE}"), key=lambda file: file.stat().st_mtime)
    named = [file.parent for file in files if re.fullmatch(name, file.parent.name)]
    marks = {folder: is_marked_for(folder, dataset) for folder in named}
    if not any(marks.values()):
        return named
    return [folder for folder in named if marks[folder] is not False]

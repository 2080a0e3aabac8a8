"""A model's translations, from the files that `signdata evaluate` writes."""

from pathlib import Path

from signdata.errors import SigndataError, some_of
from signdata.sources import decode_text, parse_json
from signdata.store import Corpus
from signdata.store.evaluation_folders import EVALUATIONS, ROWS_FILE, evaluations_of


def read_translations(run: Path, corpus: Corpus) -> dict[str, str]:
    """By sample id. `run` is a run folder, or a file of JSON lines with `id` and `hypothesis`."""
    if not run.exists():
        raise SigndataError(
            f"{run} does not exist. Give --run the folder of a run, or a file of translations."
        )
    paths = [run] if run.is_file() else _evaluations(run, corpus)
    translations = dict(row for path in paths for row in _read(path).items())
    if translations.keys().isdisjoint(corpus.folder.row_of):
        raise SigndataError(
            f"{run} has no translation of any sample in {corpus.path}: its ids are "
            f"{some_of(translations, 2)}. Run `signdata evaluate` on this data set first."
        )
    return translations


def _evaluations(run: Path, corpus: Corpus) -> list[Path]:
    """Ids are unique only within a data set, so another one's translations are never shown."""
    if own := evaluations_of(run, corpus):
        return [folder / ROWS_FILE for folder in own]  # The latest wins.
    found = sorted(file.parent.name for file in run.glob(f"{EVALUATIONS}/*/{ROWS_FILE}"))
    others = f" It has {some_of(found)}." if found else ""
    raise SigndataError(
        f"{run} holds no evaluation on {corpus.path.name}.{others} Run `signdata evaluate {run} "
        f"{corpus.path}` first, or give --run the hypotheses.jsonl to show."
    )


def _read(path: Path) -> dict[str, str]:
    rows: dict[str, str] = {}
    for number, line in enumerate(decode_text(path.read_bytes(), str(path)).split("\n"), 1):
        if not line.strip():
            continue
        match parse_json(line.encode(), f"Line {number} of {path}"):
            case {"id": str() | int() as sample_id, "hypothesis": str() as hypothesis}:
                if rows.setdefault(str(sample_id), hypothesis) != hypothesis:
                    raise SigndataError(
                        f"{path}, line {number}, gives the id {sample_id!r} a second translation. "
                        "Keep one run's lines in each file."
                    )
            case _:
                raise SigndataError(
                    f'{path}, line {number}: expected {{"id": "...", "hypothesis": "..."}}, '
                    f"found {line[:60].strip()}"
                )
    return rows

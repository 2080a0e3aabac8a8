"""Sharing the samples of an export among workers."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from signdata.errors import SigndataError
from signdata.jobs import Engine, Task, per_worker
from signdata.progress import track
from signdata.store import Corpus, open_corpus
from signdata.store.files import capped


class Batch(NamedTuple):
    """`write(corpus, *arguments)` gets a corpus of just these positions."""

    positions: slice
    size: int
    """About how many bytes that writes."""
    arguments: tuple[Any, ...]


def cut(sizes: NDArray[np.int64], most_bytes: int, most_rows: int) -> Iterator[slice]:
    """Consecutive runs within both caps."""
    start = 0
    for group in capped(sizes.tolist(), int, most_bytes, most_rows):
        yield slice(start, start := start + len(group))


def require_samples(corpus: Corpus) -> None:
    if not len(corpus):
        raise SigndataError(
            f"No sample of {corpus.path} meets the selection ({corpus.selection.describe()})."
        )


def write_batches(
    corpus: Corpus, write: Callable[..., None], batches: Iterable[Batch], engine: Engine | None
) -> None:
    tasks = (
        Task(str(n), _write, (write, corpus.path, corpus.rows[positions], arguments), size)
        for n, (positions, size, arguments) in enumerate(batches)
    )
    with track("Writing", total=len(corpus)) as advance:
        for written in (engine or Engine()).run(tasks):
            advance(written)


def _write(
    write: Callable[..., None], path: Path, rows: NDArray[np.int64], arguments: tuple[Any, ...]
) -> int:
    write(Corpus(per_worker(open_corpus, path).folder, rows), *arguments)
    return len(rows)

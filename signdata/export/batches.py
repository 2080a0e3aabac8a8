"""Sharing the samples of an export among workers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from signdata.jobs import Engine, Task, per_worker
from signdata.progress import track
from signdata.store import Corpus, open_corpus


class Batch(NamedTuple):
    """`write(corpus, *arguments)` gets a corpus of just these rows of the data set."""

    rows: NDArray[np.int64]
    size: int
    """About how many bytes that writes."""
    arguments: tuple[Any, ...]


def write_batches(
    corpus: Corpus,
    write: Callable[..., None],
    batches: Iterable[Batch],
    engine: Engine | None,
    threads: bool = False,
) -> None:
    """`threads` suit work that releases the GIL, and spare the start of processes."""
    engine = engine or Engine()
    with track("Writing", total=len(corpus)) as advance:
        if threads and engine.scheduler is None:
            counts = _on_threads(corpus, write, batches, engine.processes)
        else:
            counts = engine.run(
                Task(str(n), _in_worker, (write, corpus.path, batch), batch.size)
                for n, batch in enumerate(batches)
            )
        for count in counts:
            advance(count)


def _on_threads(
    corpus: Corpus, write: Callable[..., None], batches: Iterable[Batch], threads: int
) -> Iterator[int]:
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(partial(_write, write, corpus), batches)


def _in_worker(write: Callable[..., None], path: Path, batch: Batch) -> int:
    return _write(write, per_worker(open_corpus, path), batch)


def _write(write: Callable[..., None], corpus: Corpus, batch: Batch) -> int:
    write(Corpus(corpus.folder, batch.rows), *batch.arguments)
    corpus.folder.unmap()
    return len(batch.rows)

"""From clips to features: decoders, batches that fill across clips, and a back end."""

import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from signdata.extraction.decoding import (
    Chunk,
    Decoder,
    DecoderProcess,
    Event,
    Finished,
    Framing,
    Group,
    decode_ahead,
    decode_here,
)
from signdata.extraction.features.backends import Backend, Pending
from signdata.video import Pixels

Features = NDArray[np.float16]


class Outcome(NamedTuple):
    id: str
    features: Features | None
    problem: str | None = None


@dataclass
class _Batch:
    frames: list[Pixels] = field(default_factory=list)
    owners: list[list[str]] = field(default_factory=list)
    finished: list[Finished] = field(default_factory=list)


class Pipeline:
    """A back end with its decoders. With no `processes`, one thread decodes."""

    def __init__(self, open_backend: Callable[[], Backend], processes: int = 0) -> None:
        self._processes = processes
        self._decoders: list[DecoderProcess] = []
        weakref.finalize(self, _close_all, self._decoders)
        self._start_decoders()  # They import their libraries while the model loads.
        self._backend = open_backend()
        # A cluster may run several tasks in one process, and a GPU has one set of buffers.
        self._turn = threading.Lock() if self._backend.exclusive else nullcontext()

    def run(self, groups: Sequence[Group], framing: Framing) -> Generator[Outcome, None, None]:
        """An outcome for each clip, in the order they finish."""
        with self._turn:
            self._start_decoders()
            decoders: Sequence[Decoder] = self._decoders or [decode_here]
            try:
                with closing(decode_ahead(groups, framing, decoders)) as events:
                    yield from _embed(_batches(events, self._backend.batch_size), self._backend)
            except BaseException:
                _close_all(self._decoders)  # They may be in the middle of a recording.
                raise

    def _start_decoders(self) -> None:
        while len(self._decoders) < self._processes:
            self._decoders.append(DecoderProcess())


def _batches(events: Iterable[Event], size: int) -> Iterator[_Batch]:
    batch = _Batch()
    for event in events:
        if not isinstance(event, Chunk):
            batch.finished.append(event)
            continue
        for frame, owners in zip(event.pixels, event.owners, strict=True):
            if len(batch.frames) == size:
                yield batch
                batch = _Batch()
            batch.frames.append(frame)
            batch.owners.append(owners)
    yield batch


def _embed(batches: Iterable[_Batch], backend: Backend) -> Iterator[Outcome]:
    rows: defaultdict[str, bytearray] = defaultdict(bytearray)
    counts: defaultdict[str, int] = defaultdict(int)

    def settle(batch: _Batch, pending: Pending | None) -> Iterator[Outcome]:
        if pending:
            with np.errstate(over="ignore"):
                features = pending().astype(np.float16)
            for row, owners in zip(features, batch.owners, strict=True):
                for owner in owners:
                    rows[owner] += row.tobytes()
                    counts[owner] += 1
        for sample, problem in batch.finished:
            yield _outcome(sample, rows.pop(sample, bytearray()), counts.pop(sample, 0), problem)

    started: deque[tuple[_Batch, Pending | None]] = deque()
    for batch in batches:
        started.append((batch, backend.submit(batch.frames) if batch.frames else None))
        batch.frames = []
        if len(started) == 2:
            yield from settle(*started.popleft())
    for last in started:
        yield from settle(*last)


def _outcome(sample: str, rows: bytearray, count: int, problem: str | None) -> Outcome:
    if problem or not count:
        return Outcome(sample, None, problem or "No frame starts inside this span.")
    features = np.frombuffer(rows, np.float16).reshape(count, -1)
    if not np.isfinite(features).all():
        return Outcome(sample, None, "The model gave values that are NaN or too large for float16.")
    return Outcome(sample, features)


def _close_all(decoders: list[DecoderProcess]) -> None:
    while decoders:
        decoders.pop().close()

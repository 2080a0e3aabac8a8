"""Decode recordings ahead of the model, into a bounded queue.

A CPU worker has one decoder, on a thread. A GPU needs every core, more than threads can use under
the interpreter's lock, so there each thread relays a process of its own.
"""

import contextvars
import os
import pickle
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from signdata.errors import SigndataError
from signdata.jobs import FatalFileError, working_on
from signdata.jobs.child import THREAD_SETTINGS, Child, widen
from signdata.schema import Clip
from signdata.video import Pixels, Shown, scan_clips

Group = dict[str, Clip]
"""The clips of one recording, by sample id."""

_CHUNK_FRAMES = 16
_CHUNKS_AHEAD = 4  # for each decoder


class Framing(NamedTuple):
    fps: float | None
    crop: tuple[int, int, int, int] | None
    size: int


class Chunk(NamedTuple):
    pixels: Pixels
    owners: list[list[str]]
    """For each frame, the ids whose next row it is."""


class Finished(NamedTuple):
    id: str
    problem: str | None = None


Event = Chunk | Finished


def decode(group: Group, framing: Framing) -> Iterator[Event]:
    ids = list(group)
    frames: list[Pixels] = []
    owners: list[list[str]] = []
    size = framing.size, framing.size
    for event in scan_clips(list(group.values()), framing.fps, framing.crop, size):
        if isinstance(event, Shown):
            frames.append(event.pixels)
            owners.append([ids[clip] for clip in event.clips])
            if len(frames) < _CHUNK_FRAMES:
                continue
        if frames:
            yield Chunk(np.stack(frames), owners)
            frames, owners = [], []
        if not isinstance(event, Shown):
            yield Finished(ids[event.clip], str(event.error) if event.error else None)


def decode_here(group: Group, framing: Framing) -> Iterator[Event]:
    try:
        working_on(_name(group))
    except FatalFileError as error:
        yield from (Finished(sample, str(error)) for sample in group)
    else:
        yield from decode(group, framing)


class DecoderProcess:
    """`decode` in a child process, which ends when its pipes close. A crash costs one video."""

    def __init__(self) -> None:
        self._start()

    def __call__(self, group: Group, framing: Framing) -> Iterator[Event]:
        unfinished = set(group)
        try:
            pickle.dump((group, framing), self._child.requests)
            self._child.requests.flush()
            while unfinished:
                event = pickle.load(self._child.replies)
                if isinstance(event, Finished):
                    unfinished.remove(event.id)
                yield event
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            status = self._child.process.wait()
            if status > 0:
                raise SigndataError(f"The decoder failed on {_name(group)}; see above.") from None
            self.close()
            self._start()
            problem = f"The process that decoded {_name(group)} ended with signal {-status}."
            yield from (Finished(sample, problem) for sample in group if sample in unfinished)

    def close(self) -> None:
        self._child.process.kill()
        self._child.wait_and_close()

    def _start(self) -> None:
        self._child = Child(
            "from signdata.extraction.decoding import serve; serve()",
            os.environ | dict.fromkeys(THREAD_SETTINGS, "1"),
        )
        widen(self._child.replies)


def serve() -> None:
    if sys.platform != "win32":
        os.nice(5)  # The one thread that feeds the GPU must not queue behind its decoders.
    events = os.fdopen(1, "wb")
    with suppress(EOFError, BrokenPipeError):
        while True:
            for event in decode(*pickle.load(sys.stdin.buffer)):
                pickle.dump(event, events, protocol=5)
                events.flush()
    os._exit(0)


Decoder = Callable[[Group, Framing], Iterable[Event]]


def decode_ahead(
    groups: Iterable[Group], framing: Framing, decoders: Sequence[Decoder]
) -> Generator[Event, None, None]:
    """Events of all groups, interleaved; those of one group stay in order."""
    waiting = deque(groups)
    events: queue.Queue[Event | Exception | None] = queue.Queue(_CHUNKS_AHEAD * len(decoders))
    stopped = threading.Event()

    def work(decoder: Decoder) -> None:
        try:
            while not stopped.is_set() and (group := _take(waiting)):
                for event in decoder(group, framing):
                    if stopped.is_set():
                        return
                    events.put(event)
        except Exception as error:
            events.put(error)
        finally:
            events.put(None)

    for decoder in decoders:
        # The context tells `working_on` which task this is.
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=(work, decoder), daemon=True).start()
    running = len(decoders)
    try:
        while running:
            event = events.get()
            if isinstance(event, Exception):
                raise event
            if event is None:
                running -= 1
            else:
                yield event
    finally:
        stopped.set()
        while running:
            running -= events.get() is None


def _take(waiting: deque[Group]) -> Group | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _name(group: Group) -> str:
    recording = next(iter(group.values())).recording
    return f"{recording.name} ({recording.extents[0].path})"

"""Decode recordings ahead of the model, into a bounded queue.

A CPU worker has one decoder, on a thread. A GPU needs every core, more than threads can use under
the interpreter's lock, so there each thread relays a process of its own.
"""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from signdata.errors import SigndataError
from signdata.jobs import FatalFileError, working_on
from signdata.jobs.child import THREAD_SETTINGS, Child, ChildEndedError, widen
from signdata.prefetch import interleave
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
    """`decode` in a child process. A crash costs one video."""

    def __init__(self) -> None:
        self._start()

    def __call__(self, group: Group, framing: Framing) -> Iterator[Event]:
        unfinished = set(group)
        try:
            for event in self._child.call(decode, group, framing):
                if isinstance(event, Finished):
                    unfinished.remove(event.id)
                yield event
        except ChildEndedError:
            ending = self._child.close()
            self._start()
            if not ending.startswith("SIG"):
                raise SigndataError(f"The decoder failed on {_name(group)}; see above.") from None
            problem = f"The process that decoded {_name(group)} was ended by {ending}."
            yield from (Finished(sample, problem) for sample in group if sample in unfinished)

    def close(self) -> None:
        self._child.close()

    def _start(self) -> None:
        setup = f"import os, {__name__}"
        if sys.platform != "win32":
            setup += "; os.nice(5)"  # The one thread that feeds the GPU must not wait for a core.
        self._child = Child(os.environ | dict.fromkeys(THREAD_SETTINGS, "1"), setup)
        widen(self._child.replies)


Decoder = Callable[[Group, Framing], Iterable[Event]]


def decode_ahead(
    groups: Iterable[Group], framing: Framing, decoders: Sequence[Decoder]
) -> Generator[Event, None, None]:
    """Events of all groups, interleaved; those of one group stay in order."""
    waiting = iter(list(groups))  # Threads can share a list's iterator.

    def events(decoder: Decoder) -> Iterator[Event]:
        for group in waiting:
            yield from decoder(group, framing)

    return interleave([events(decoder) for decoder in decoders], _CHUNKS_AHEAD)


def _name(group: Group) -> str:
    recording = next(iter(group.values())).recording
    return f"{recording.name} ({recording.extents[0].path})"

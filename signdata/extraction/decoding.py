"""Decode recordings ahead of the model, into a bounded queue.

A CPU worker has one decoder, on a thread. A GPU needs every core, more than threads can use under
the interpreter's lock, so there each thread relays a process of its own.
"""

import os
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from signdata.errors import SigndataError
from signdata.jobs import FatalFileError, working_on
from signdata.jobs.child import THREAD_SETTINGS, Child, ChildEndedError, widen
from signdata.prefetch import interleave
from signdata.schema import Clip, Span
from signdata.video import Pixels, Shown, scan_clips
from signdata.video.reading import FLOAT_NOISE

Pass = dict[str, Clip]
"""The clips that one pass over a recording serves, by sample id."""

_CHUNK_BYTES = 16 * 224 * 224 * 3
_CHUNKS_AHEAD = 4
# For each process: 77 MB, or some seconds of its work, which go on while a GPU's model starts.
_PROCESS_CHUNKS_AHEAD = 32


class Framing(NamedTuple):
    """Which frames an extractor sees, and what part of them, as `scan_clips` takes it."""

    fps: float | None
    crop: tuple[int, int, int, int] | None
    size: tuple[int, int] | None


class Chunk(NamedTuple):
    pixels: Pixels
    owners: list[list[str]]
    """For each frame, the ids whose next row it is."""


class LastFrame(NamedTuple):
    """A sample has had all its frames. With a problem, they must be thrown away."""

    id: str
    problem: str | None = None
    evenly: list[int] | None = None
    """Where the rate varies: `even_frames` of those that it had."""
    times: Sequence[float] = ()
    """Where the rate varies: when each of those appears in the recording."""


Event = Chunk | LastFrame


def decode(clips: Pass, framing: Framing) -> Iterator[Event]:
    ids = list(clips)
    frames: list[Pixels] = []
    owners: list[list[str]] = []
    times: dict[int, list[float]] = defaultdict(list)
    for event in scan_clips(list(clips.values()), *framing):
        if isinstance(event, Shown):
            for clip in () if framing.fps else event.clips:
                times[clip].append(event.time)
            frames.append(event.pixels)
            owners.append([ids[clip] for clip in event.clips])
            if len(frames) * event.pixels.nbytes < _CHUNK_BYTES:
                continue
        if frames:
            yield Chunk(np.stack(frames) if len(frames) > 1 else frames[0][None], owners)
            frames, owners = [], []
        if not isinstance(event, Shown):
            sample, problem = ids[event.clip], str(event.error) if event.error else None
            evenly = even_frames(own := times.pop(event.clip, []), clips[sample])
            yield LastFrame(sample, problem, evenly, own if evenly else ())


def even_frames(times: Sequence[float], clip: Clip) -> list[int] | None:
    """For each tick of the recording's mean rate, which of a clip's frames is on screen then.

    `times` are when they appear. None if they keep to that rate already.
    """
    info = clip.recording.info
    if not (info.fps and info.frames and len(times)):
        return None
    ticks = (np.asarray(times) - times[0]) * info.fps
    count = max(1, len(Span.of(clip.start, clip.end).frames(info.fps, info.frames)))
    if abs(count - len(ticks)) <= 1 and np.abs(ticks - np.arange(len(ticks))).max() < 0.5:
        return None
    middles = np.arange(count) + 0.5 + FLOAT_NOISE * info.fps
    return list((ticks.searchsorted(middles, "right") - 1).tolist())


def _decode_here(clips: Pass, framing: Framing) -> Iterator[Event]:
    try:
        working_on(_name(clips))
    except FatalFileError as error:
        yield from (LastFrame(sample, str(error)) for sample in clips)
    else:
        yield from decode(clips, framing)


class DecoderProcess:
    """`decode` in a child process. A crash costs one video."""

    def __init__(self) -> None:
        self.child = self._start()

    def __call__(self, clips: Pass, framing: Framing) -> Iterator[Event]:
        unfinished = set(clips)
        try:
            for event in self.child.call(decode, clips, framing):
                if isinstance(event, LastFrame):
                    unfinished.remove(event.id)
                yield event
        except ChildEndedError:
            ending, self.child = self.child.close(), self._start()
            if not ending.startswith("SIG"):
                raise SigndataError(f"The decoder failed on {_name(clips)}; see above.") from None
            problem = f"The process that decoded {_name(clips)} was ended by {ending}."
            yield from (LastFrame(sample, problem) for sample in clips if sample in unfinished)

    @staticmethod
    def _start() -> Child:
        setup = f"import os, {__name__}"
        if sys.platform != "win32":
            setup += "; os.nice(5)"  # The one thread that feeds the GPU must not wait for a core.
        child = Child(os.environ | dict.fromkeys(THREAD_SETTINGS, "1"), setup)
        widen(child.replies)
        return child


class Decoders:
    """Decoding processes, which start at once and last. With none, one thread decodes."""

    def __init__(self, processes: int = 0) -> None:
        self._count = processes
        self._processes = [DecoderProcess() for _ in range(processes)]
        weakref.finalize(self, _close_all, self._processes)

    def decode(self, passes: Iterable[Pass], framing: Framing) -> Generator[Event, None, None]:
        """The events of all passes, interleaved; those of one pass stay in order."""
        waiting = iter(list(passes))  # Threads can share a list's iterator.

        def events(decoder: Callable[[Pass, Framing], Iterator[Event]]) -> Iterator[Event]:
            for clips in waiting:
                yield from decoder(clips, framing)

        self._processes += (DecoderProcess() for _ in range(self._count - len(self._processes)))
        parts = list(map(events, self._processes)) or [events(_decode_here)]
        try:
            yield from interleave(parts, _PROCESS_CHUNKS_AHEAD if self._count else _CHUNKS_AHEAD)
        except BaseException:
            _close_all(self._processes)  # They may be in the middle of a recording.
            raise


def _close_all(processes: list[DecoderProcess]) -> None:
    while processes:
        processes.pop().child.close()


def _name(clips: Pass) -> str:
    recording = next(iter(clips.values())).recording
    return f"{recording.name} ({recording.extents[0].path})"

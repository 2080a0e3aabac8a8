"""Which frames of a sample's inputs show the same moment."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from signdata.pose.timing import even_positions
from signdata.schema import FRONT_VIEW, Clip, Recording, Span, StreamInfo
from signdata.store.folder import Folder
from signdata.video import VideoError
from signdata.video.fingerprints import check_unchanged
from signdata.video.probing import FrameTable, uneven_table

Seconds = NDArray[np.float64]
FrameNumbers = NDArray[Any]

_NOISE = 1e-6
_STEADY: set[object] = set()  # Recordings that need not be opened again.


class Timeline(NamedTuple):
    """When the frames of one input are shown, on the sample's clock. NaN if its rate is unknown."""

    moments: Seconds
    """What each frame shows."""
    changes: Seconds
    """When each frame gives way to the next."""
    end: float | None = None
    """Where the frames are unevenly timed: that of the last."""
    rate: float | None = None
    """Of a video whose own frames lie between these, and are reached by fractional numbers."""

    @classmethod
    def between(cls, edges: Seconds) -> Self:
        return cls((edges[:-1] + edges[1:]) / 2, edges[1:-1])

    @classmethod
    def uneven(cls, edges: Seconds) -> Self:
        return cls.between(edges)._replace(end=float(edges[-1]))

    def within(self, clip: Clip | None, rate: float) -> Self:
        """Tiers are cut at the span's end, and the middle of its last frame may lie past that."""
        end = clip.duration if clip else None
        if end is None or not len(self.moments) / rate <= end + 2 / rate:
            return self
        return self._replace(moments=np.minimum(self.moments, end - 1e-4))

    @property
    def known(self) -> bool:
        return not np.isnan(self.moments[0])

    def frames_at(self, times: Seconds) -> FrameNumbers:
        if self.rate:
            return np.asarray(np.maximum((times - self.moments[0]) * self.rate, -0.5))
        return self.changes.searchsorted(times + _NOISE)

    def spread(self, count: int) -> NDArray[np.intp]:
        """So many of the frames, evenly spaced in time."""
        if self.end is None:
            return spread(len(self.moments), count)
        times = (np.arange(count) + 0.5) * (self.end / count)
        return self.changes.searchsorted(times + _NOISE)


def video_timeline(clip: Clip | None, frames: int, rate: float, original: bool = False) -> Timeline:
    """Evenly spaced from the clip's first frame, which may come a little after the span's start.

    An `original` of variable rate has further frames between those, which a copy lacks.
    """
    timeline = Timeline.between(_first_time(clip) + np.arange(frames + 1) / rate).within(clip, rate)
    return timeline._replace(rate=rate) if original and clip and _uneven(clip) else timeline


def stream_timeline(
    folder: Folder, row: int, info: StreamInfo | None, frames: int, rate: float
) -> Timeline:
    """Of features or keypoints, whose rows show the video frames that they were made from."""
    clip = folder.clips(row).get(info.views[0] if info and info.views else FRONT_VIEW)
    if clip and (filmed := clip.recording.info.fps):
        if info and info.provenance.get("fps"):
            moments = _extracted_moments(clip, filmed, np.arange(frames) / rate)
            return Timeline(moments, (moments[:-1] + moments[1:]) / 2).within(clip, rate)
        # A track's rows were spaced evenly when it was stored.
        as_filmed = not (info and info.skeleton) and not np.isnan(rate)
        if as_filmed and (timeline := uneven_timeline(clip, frames)):
            return timeline
    return video_timeline(clip, frames, rate)


def may_vary(folder: Folder, view: str) -> NDArray[np.bool_]:
    """Whose video is not known to be steady. Looking up each clip would hold all of them."""
    rates, steady = (np.array(folder.clip_column(name, view), float) for name in ("fps", "steady"))
    return np.asarray((rates > 0) & (steady != 1))


def uneven_timeline(clip: Clip, frames: int) -> Timeline | None:
    """Of a row for each of the clip's frames. None if it is steady, or has another count."""
    if Span.of(clip.start, clip.end).whole and clip.recording.info.frames != frames:
        return None
    if not (table := _uneven(clip)) or len(shown := table.frames_of(clip)) != frames:
        return None
    edges = table.times[shown.start : shown.stop + 1] - (clip.start or 0)
    edges[-1] = min(edges[-1], clip.duration or np.inf)
    return Timeline.uneven(edges)


def _extracted_moments(clip: Clip, filmed: float, steps: Seconds) -> Seconds:
    """Extraction takes the frame on screen at the start of each step, not in its middle."""
    if (table := _uneven(clip)) is None:
        return _first_time(clip) + (np.floor(steps * filmed + _NOISE) + 0.5) / filmed
    steps = steps + table.times[table.frames_of(clip).start]
    taken = table.on_screen(steps)
    starts, ends = table.times[taken], table.times[taken + 1]
    # A frame that is held for long serves several steps, each at its own time.
    margin = np.minimum(ends - starts, 1 / filmed) / 2
    return np.asarray(np.clip(steps, starts + margin, ends - margin) - (clip.start or 0))


def _first_time(clip: Clip | None) -> float:
    if not (clip and clip.start and (info := clip.recording.info).fps and info.frames):
        return 0.0
    if table := _uneven(clip):
        return float(table.times[table.frames_of(clip).start]) - clip.start
    return Span.of(clip.start, clip.end).frames(info.fps, info.frames).start / info.fps - clip.start


def _is_usual(rate: float) -> bool:
    """Such as 25, 12.5 or 29.97. Any other may be the mean of unevenly timed frames."""
    return any(abs(halves - round(halves)) < 1e-4 for halves in (rate * 2, rate * 2.002))


def _uneven(clip: Clip) -> FrameTable | None:
    """When its recording's frames are shown, if their rate varies."""
    recording = clip.recording
    key = recording.fingerprint or recording.extents[0]
    if recording.info.steady or recording.kind == "frames" or key in _STEADY:
        return None
    try:
        table = _uneven_table(recording, recording.fingerprint)
    except VideoError as error:
        if not _is_usual(recording.info.fps or 1):
            raise VideoError(
                f"{error} Its frame rate may vary, so only the video itself can tell when each "
                "frame is shown."
            ) from None
        table = None
    if table is None:
        _STEADY.add(key)
    return table


# Recordings compare equal whatever their content, so the fingerprint is part of the key.
@lru_cache
def _uneven_table(recording: Recording, fingerprint: str | None) -> FrameTable | None:
    check_unchanged(recording)
    return uneven_table(recording)


def spread(frames: int, count: int) -> NDArray[np.intp]:
    """So many of the frames, evenly spaced."""
    return np.rint(even_positions(frames, count)).astype(np.intp)


def align(timelines: Sequence[Timeline], count: int) -> tuple[Seconds, list[FrameNumbers]]:
    """So many moments, and each input's frames then. One of unknown rate follows the first."""
    first = timelines[0]
    numbers: FrameNumbers = first.spread(count)
    times = first.moments[numbers]
    if not first.known:
        return times, [numbers] * len(timelines)
    # Unevenly timed rows are all that the video has, however few.
    even = (each for each in timelines if each.known and (each.end is None or each is first))
    sparsest = min(even, key=lambda each: len(each.moments))
    if sparsest is not first and len(sparsest.moments) >= count:
        # The others have its frames too, while it may lack theirs.
        times = sparsest.moments[sparsest.spread(count)]
        numbers = first.frames_at(times)
        if not first.rate and first.end is None:
            times = first.moments[numbers]
    whole = np.clip(np.rint(numbers), 0, len(first.moments) - 1).astype(np.intp)
    others = (each.frames_at(times) if each.known else whole for each in timelines[1:])
    # On the very edge of two frames, labels too are those of the later one.
    return times + _NOISE, [numbers, *others]

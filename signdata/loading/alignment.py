"""Which frames of a sample's inputs show the same moment."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from signdata.pose.timing import even_positions
from signdata.schema import FRONT_VIEW, Clip, Recording, Span, StreamInfo
from signdata.store.folder import Folder
from signdata.video import VideoError
from signdata.video.fingerprints import check_unchanged
from signdata.video.probing import FrameTable, frame_table

Seconds = NDArray[np.float64]
FrameNumbers = NDArray[np.intp]

_NOISE = 1e-6


class Timeline(NamedTuple):
    """When the frames of one input are shown, on the sample's clock. NaN if its rate is unknown."""

    moments: Seconds
    """What each frame shows."""
    changes: Seconds
    """When each frame gives way to the next."""

    @classmethod
    def between(cls, edges: Seconds) -> Self:
        return cls((edges[:-1] + edges[1:]) / 2, edges[1:-1])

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
        return self.changes.searchsorted(times + _NOISE)


def video_timeline(clip: Clip | None, frames: int, rate: float) -> Timeline:
    """Evenly spaced from the clip's first frame, which may come a little after the span's start."""
    return Timeline.between(_first_time(clip) + np.arange(frames + 1) / rate).within(clip, rate)


def stream_timeline(
    folder: Folder, row: int, info: StreamInfo | None, frames: int, rate: float
) -> Timeline:
    """Of features or keypoints, whose rows show the video frames that they were made from."""
    clip = folder.clips(row).get(info.views[0] if info and info.views else FRONT_VIEW)
    if clip and (filmed := clip.recording.info.fps):
        if info and info.provenance.get("fps"):
            # Extraction takes the frame on screen at the start of each step, not in its middle.
            taken = np.floor(np.arange(frames) * filmed / rate + _NOISE)
            moments = _first_time(clip) + (taken + 0.5) / filmed
            return Timeline(moments, (moments[:-1] + moments[1:]) / 2).within(clip, rate)
        if filmed == rate and not _is_usual(rate) and len(edges := _edges(clip)) == frames + 1:
            return Timeline.between(edges).within(clip, rate)
    return video_timeline(clip, frames, rate)


def _first_time(clip: Clip | None) -> float:
    if not (clip and clip.start and (info := clip.recording.info).fps and info.frames):
        return 0.0
    if not _is_usual(info.fps):
        return float(_edges(clip)[0])
    return Span.of(clip.start, clip.end).frames(info.fps, info.frames).start / info.fps - clip.start


def _is_usual(rate: float) -> bool:
    """Such as 25, 12.5 or 29.97. Any other may be the mean of unevenly timed frames."""
    return any(abs(halves - round(halves)) < 1e-4 for halves in (rate * 2, rate * 2.002))


def _edges(clip: Clip) -> Seconds:
    """When each stored frame appears, and the last one ends."""
    table = _frame_table(clip.recording)
    shown = table.frames_of(clip)
    return table.times[shown.start : shown.stop + 1] - (clip.start or 0)


@lru_cache
def _frame_table(recording: Recording) -> FrameTable:
    try:
        check_unchanged(recording)
        return frame_table(recording)
    except VideoError as error:
        raise VideoError(
            f"{error} Its frame rate may vary, so only the video itself can tell which frames "
            "and labels belong together."
        ) from None


def spread(frames: int, count: int) -> FrameNumbers:
    """So many of the frames, evenly spaced."""
    return np.rint(even_positions(frames, count)).astype(np.intp)


def align(timelines: Sequence[Timeline], count: int) -> list[FrameNumbers]:
    """So many frames of each input. One of unknown rate has the same numbers as the first."""
    first = timelines[0]
    numbers = spread(len(first.moments), count)
    if not first.known:
        return [numbers] * len(timelines)
    sparsest = min((each for each in timelines if each.known), key=lambda each: len(each.moments))
    if sparsest is not first and len(sparsest.moments) >= count:
        # The others have its frames too, while it may lack theirs.
        numbers = first.frames_at(sparsest.moments[spread(len(sparsest.moments), count)])
    times = first.moments[numbers]
    return [numbers, *(each.frames_at(times) if each.known else numbers for each in timelines[1:])]

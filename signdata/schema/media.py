"""Where a sample's video is: a span of a recording, which may serve many samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from xxhash import xxh3_64_hexdigest

FRONT_VIEW = "front"


class Extent(NamedTuple):
    """A byte range of a file or, without a size, a whole file or a folder of frames."""

    path: Path
    offset: int = 0
    size: int | None = None


@dataclass(frozen=True, slots=True)
class VideoInfo:
    """As displayed, after any rotation. None where unknown."""

    width: int | None = None
    height: int | None = None
    fps: float | None = None
    frames: int | None = None
    duration: float | None = None


@dataclass(frozen=True, slots=True)
class Recording:
    """A video file or a folder of frames, from one camera."""

    name: str
    view: str
    kind: Literal["file", "frames"]
    extents: tuple[Extent, ...]
    """A `file` has one. `frames` have one for each image, in order, or one for their folder."""
    info: VideoInfo = VideoInfo()
    linked_sizes: tuple[int | None, ...] = field(default=(), compare=False, repr=False)
    """Of each extent's file when a data set linked it."""
    fingerprint: str | None = field(default=None, compare=False, repr=False)
    """Of the bytes that it was converted from. Format 1 kept none."""
    modified: int | None = field(default=None, compare=False, repr=False)
    """When its file, or its newest frame, was last written before that, in nanoseconds."""


@dataclass(frozen=True, slots=True)
class Clip:
    """The frames shown from `start` (included) to `end` (excluded), in seconds."""

    recording: Recording
    start: float | None = None
    end: float | None = None
    timing: str | None = None
    """Which of a corpus's segmentations the span follows, where it has several."""
    crop: tuple[int, int, int, int] | None = None
    """The part of the picture that shows this sample: x, y, width and height in pixels."""

    @property
    def fingerprint(self) -> str:
        """The same for two clips only if they show the same frames."""
        recording, info = self.recording, self.recording.info
        identity: tuple[object, ...]
        if recording.fingerprint is None:  # As format 1 knew a clip.
            identity = (recording.name, self.start, self.end, info.frames, info.width, info.height)
        else:
            span = (float(self.start or 0), self.end and float(self.end))
            identity = (recording.fingerprint, *span, info.frames, info.fps and float(info.fps))
        return xxh3_64_hexdigest(repr(identity + (self.crop or ())).encode())

    @property
    def duration(self) -> float | None:
        ends = [end for end in (self.end, self.recording.info.duration) if end is not None]
        return max(min(ends) - (self.start or 0.0), 0.0) if ends else None


def front_clip(clips: Sequence[Clip]) -> Clip | None:
    """Of a sample's clips, main view first, the one by whose clock keypoints and tiers go."""
    return clips[0] if clips and clips[0].recording.view == FRONT_VIEW else None

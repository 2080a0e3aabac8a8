"""Where a sample's video is: a span of a recording, which may serve many samples."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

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
    name: str
    view: str
    kind: Literal["file", "frames"]
    extents: tuple[Extent, ...]
    """A `file` has one. `frames` have one for each image, in order, or one for their folder."""
    info: VideoInfo = VideoInfo()
    linked_sizes: tuple[int | None, ...] = field(default=(), compare=False, repr=False)
    """Of each extent's file when a data set linked it, by which it is known after a move."""


@dataclass(frozen=True, slots=True)
class Clip:
    """The frames shown from `start` (included) to `end` (excluded), in seconds."""

    recording: Recording
    start: float | None = None
    end: float | None = None
    timing: str | None = None
    """Which of a corpus's segmentations the span follows, where it has several."""

    @property
    def duration(self) -> float | None:
        ends = [end for end in (self.end, self.recording.info.duration) if end is not None]
        return max(min(ends) - (self.start or 0.0), 0.0) if ends else None

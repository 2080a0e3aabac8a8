"""Where a sample's video is: a span of a recording, which may serve many samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from xxhash import xxh3_64_hexdigest

FRONT_VIEW = "front"
"""The name of the camera view that faces the signer."""


class Extent(NamedTuple):
    """Where some bytes of a recording lie on disk.

    Attributes:
        path: A file, or a folder of frames.
        offset: The first byte in that file.
        size: The number of bytes. None stands for the whole file or folder.
    """

    path: Path
    offset: int = 0
    size: int | None = None


@dataclass(frozen=True, slots=True)
class VideoInfo:
    """The size and length of a recording as it is displayed, after any rotation.

    A field is None where it is unknown.

    Attributes:
        width: In pixels.
        height: In pixels.
        fps: Frames a second.
        frames: The number of frames.
        duration: In seconds.
        steady: Whether its frames are evenly timed. If not, `fps` is their mean rate.
    """

    width: int | None = None
    height: int | None = None
    fps: float | None = None
    frames: int | None = None
    duration: float | None = None
    # It is the same video whether or not a data set recorded this.
    steady: bool | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Recording:
    """A video file or a folder of frames, from one camera. Many samples may share one.

    Attributes:
        name: What the data set calls it.
        view: The camera, such as `front`.
        kind: `file` for a video file, or `frames` for numbered images.
        extents: Where its bytes are. A `file` has one extent. `frames` have one for each image, in
            order, or one for their folder.
        info: Its size, rate and length.
        linked_sizes: The size of each extent's file when a data set linked it.
        fingerprint: A hash of the bytes that it was converted from. Format 1 kept none.
        modified: When its file, or its newest frame, was last written before it was converted, in
            nanoseconds.
    """

    name: str
    view: str
    kind: Literal["file", "frames"]
    extents: tuple[Extent, ...]
    info: VideoInfo = VideoInfo()
    linked_sizes: tuple[int | None, ...] = field(default=(), compare=False, repr=False)
    fingerprint: str | None = field(default=None, compare=False, repr=False)
    modified: int | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Clip:
    """The part of a recording that shows one sample.

    Attributes:
        recording: The video that it is part of.
        start: The second at which it begins, included. None is the recording's start.
        end: The second at which it ends, excluded. None is the recording's end.
        timing: Which of a corpus's segmentations the span follows, where it has several.
        crop: The part of the picture that shows the sample: x, y, width and height in pixels.
    """

    recording: Recording
    start: float | None = None
    end: float | None = None
    timing: str | None = None
    crop: tuple[int, int, int, int] | None = None

    @property
    def fingerprint(self) -> str:
        """A hash that two clips share only if they show the same frames."""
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
        """Its seconds, up to the recording's end at most. None if neither end is known."""
        ends = [end for end in (self.end, self.recording.info.duration) if end is not None]
        return max(min(ends) - (self.start or 0.0), 0.0) if ends else None


def front_clip(clips: Sequence[Clip]) -> Clip | None:
    """Of a sample's clips, main view first, the one by whose clock keypoints and tiers go."""
    return clips[0] if clips and clips[0].recording.view == FRONT_VIEW else None

"""The size, rate and length of a video, from its table of frames and its first picture."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from signdata.schema import FRONT_VIEW, Clip, Extent, Recording, Span, VideoInfo
from signdata.video.errors import VideoError
from signdata.video.extents import describe, open_range
from signdata.video.files import VideoFile, open_file
from signdata.video.fingerprints import fingerprint_of
from signdata.video.images import decode_image, images_of, list_frames, read_image
from signdata.video.pictures import Orientation
from signdata.video.reading import FLOAT_NOISE
from signdata.video.truncation import broken_at, is_mp4

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts"}
    | {".m2ts", ".wmv", ".flv", ".ogv", ".mxf", ".m2t", ".vob", ".dv", ".asf"}
    | {".f4v", ".3g2", ".qt", ".divx", ".ogm", ".y4m", ".h264", ".264", ".hevc"}
)


class FrameTable(NamedTuple):
    """When each frame of a recording is shown."""

    times: NDArray[np.float64]
    """Seconds, with the recording's end as the last. Frames of unknown rate have their numbers."""
    rate: float
    """The steady one, from which the times may depart."""
    rounding: float = 0.0
    """By how much the container may have moved a time."""
    origin: float = 0.0
    """The time that the file itself gives its first frame."""
    pixel_shape: Fraction = Fraction(1)

    def frames_of(self, clip: Clip) -> range:
        """The numbers of the frames that reading the clip gives."""
        edges = np.array(Span.of(clip.start, clip.end)) - self.rounding - FLOAT_NOISE
        return range(*self.times[:-1].searchsorted(edges))

    def rate_of(self, frames: range, mean: float) -> float:
        """That of these frames, which is the recording's `mean` unless its rate varies."""
        seconds = float(self.times[frames.stop] - self.times[frames.start])
        for rate in (mean, self.rate):
            if abs(len(frames) / rate - seconds) <= 2 * (self.rounding + FLOAT_NOISE):
                return rate
        return len(frames) / seconds if seconds > 0 else mean

    def unrounded(self, time: float) -> float:
        steady = round(time * self.rate) / self.rate
        return steady if abs(steady - time) <= self.rounding + FLOAT_NOISE else time


def is_video_name(name: str) -> bool:
    stem, dot, suffix = name.rpartition("/")[2].rpartition(".")  # A Path costs ten times as much.
    return bool(stem) and dot + suffix.lower() in VIDEO_SUFFIXES and not stem.startswith("._")


def probe(source: Extent | bytes, name: str | None = None) -> VideoInfo:
    """Describe a video file as it is shown. `name` is what an error calls it.

    Only the first frame is decoded, so damage further in is found by reading. The rate is the mean
    one where it varies.
    """
    name = name or ("The video" if isinstance(source, bytes) else describe(source))
    with open_range(source, name) as file:
        has_table, broken = is_mp4(file), broken_at(file)
    if has_table:
        with open_file(source, name, analyse=False) as video:
            if (frames := _steady_frames(video)) and (first := video.first_packet_alone()):
                return _file_info(first, frames, frames / video.rate)
    with open_file(source, name) as video:
        first = video.first_frame()
    if broken is not None:
        raise VideoError(f"{name} is damaged at byte {broken:,}. Download or copy it again.")
    with open_file(source, name) as video:
        times = video.frame_times()
    frames, duration = len(times) - 1, Fraction(round(times[-1] / video.tick)) * video.tick
    # Stored times are rounded, and the last frame's duration is often arbitrary.
    if abs(duration * video.rate - frames) < 0.5 or duration <= 0:
        duration = frames / video.rate
    return _file_info(first, frames, duration)


def probe_frames(first: bytes, count: int, fps: float | None, name: str = "A frame") -> VideoInfo:
    """Describe a recording of `count` images from the first of them."""
    return _frames_info(decode_image(first, name), count, fps)


def recording_at(
    path: str | Path, fps: float | None = None, name: str | None = None, view: str = FRONT_VIEW
) -> Recording:
    """A video file or a folder of frames. Folders store no rate: `fps` gives it."""
    path = Path(path).absolute()
    extent = Extent(path=path)
    if not path.is_dir():
        return _known(Recording(name or path.stem, view, "file", (extent,), probe(extent)))
    images = list_frames(path)
    info = _frames_info(read_image(images[0], describe(images[0])), len(images), fps)
    return _known(Recording(name or path.name, view, "frames", (extent,), info))


def frame_table(recording: Recording) -> FrameTable:
    """Only the first frame is decoded."""
    if recording.kind == "frames":
        rate = recording.info.fps or 1.0
        count = recording.info.frames or len(images_of(recording))
        return FrameTable(np.arange(count + 1) / rate, rate)
    source, name = recording.extents[0], describe(recording.extents[0], recording.name)
    with open_file(source, name) as video:
        shape = Orientation.of(video.first_frame()).pixel_shape(video.pixel_shape)
        origin = video.origin
    with open_file(source, name) as video:
        frames = _steady_frames(video)
        if frames and np.ptp(np.diff([each.timestamp for each in video.stream.index_entries])) == 0:
            times = np.arange(frames + 1) / float(video.rate)
        else:
            times = np.array(video.frame_times())
        return FrameTable(times, float(video.rate), video.rounding, origin, shape)


def pixel_shape_of(recording: Recording) -> Fraction:
    """How much wider than high a pixel of the upright picture is shown."""
    if recording.kind == "frames":
        return Fraction(1)
    with open_file(recording.extents[0], describe(recording.extents[0], recording.name)) as video:
        if video.pixel_shape == 1:
            return Fraction(1)
        return Orientation.of(video.first_frame()).pixel_shape(video.pixel_shape)


def _known(recording: Recording) -> Recording:
    return replace(recording, fingerprint=fingerprint_of(recording))


def _file_info(first: av.VideoFrame, frames: int, duration: Fraction) -> VideoInfo:
    width, height = Orientation.of(first).size(first.width, first.height)
    fps = float(frames / duration)
    return VideoInfo(width=width, height=height, fps=fps, frames=frames, duration=float(duration))


def _frames_info(first: av.VideoFrame, count: int, fps: float | None) -> VideoInfo:
    width, height = Orientation.of(first).size(first.width, first.height)
    duration = count / fps if fps else None
    return VideoInfo(width=width, height=height, fps=fps, frames=count, duration=duration)


def _steady_frames(video: VideoFile) -> int | None:
    """MP4 lists every frame, so a steady one is measured without touching its packets."""
    entries = video.stream.index_entries
    if "mp4" not in video.container.format.name or not 1 < len(entries) == video.stream.frames:
        return None
    if video.fields or any(entry.is_discard for entry in entries):
        return None
    span = (entries[len(entries) - 1].timestamp - entries[0].timestamp) * video.tick
    steady = abs(span * video.rate - (len(entries) - 1)) < 0.01
    return len(entries) if steady else None

"""The size, rate and length of a video, from its table of frames and its first picture."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from signdata.schema import FRONT_VIEW, Clip, Extent, Recording, Span, VideoInfo
from signdata.schema.span import SLACK_FRAMES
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
# Of an MP4 whose frames are stored out of order, the one shown last is among so many packets.
_LAST_PACKETS = 10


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

    def frames_of(self, clip: Clip) -> range:
        """The numbers of the frames that reading the clip gives."""
        edges = np.array(Span.of(clip.start, clip.end)) - self.rounding - FLOAT_NOISE
        return range(*self.times[:-1].searchsorted(edges))

    def on_screen(self, times: NDArray[np.float64]) -> NDArray[np.intp]:
        """The frame that reading at another rate takes at each of these times."""
        return self.times[1:-1].searchsorted(times + 2 * (self.rounding + FLOAT_NOISE), "right")

    def rate_of(self, frames: range, mean: float) -> float:
        """That of these frames, which is the recording's `mean` unless its rate varies."""
        seconds = float(self.times[frames.stop] - self.times[frames.start])
        for rate in (mean, self.rate):
            if abs(len(frames) / rate - seconds) <= 2 * (self.rounding + FLOAT_NOISE):
                return rate
        return len(frames) / seconds if seconds > 0 else mean

    def keeps_to(self, fps: float) -> bool:
        """Whether every frame starts when this steady rate would start it."""
        drift = np.abs(self.times[:-1] - np.arange(len(self.times) - 1) / fps).max()
        return bool(drift <= 2 * (self.rounding + FLOAT_NOISE))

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
            if (first := video.first_packet_alone()) and (frames := _steady_frames(video)):
                return _file_info(first, frames, frames / video.rate, steady=True)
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
    table = FrameTable(np.array(times), float(video.rate), video.rounding)
    return _file_info(first, frames, duration, table.keeps_to(float(frames / duration)))


def probe_frames(first: bytes, count: int, fps: float | None, name: str = "A frame") -> VideoInfo:
    """Describe a recording of `count` images from the first of them."""
    return _frames_info(decode_image(first, name), count, fps)


def recording_at(
    path: str | Path, fps: float | None = None, name: str | None = None, view: str = FRONT_VIEW
) -> Recording:
    """Describe a video file or a folder of frames, so that it can be read.

    Args:
        path: The file or the folder.
        fps: The frame rate of a folder, which stores none. A file has its own.
        name: What to call the recording. By default, the folder's name or the file's stem.
        view: The name of the camera that filmed it.

    Returns:
        The recording, whose `info` has its size, rate and length.

    Raises:
        VideoError: The path holds no readable video.
    """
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
        video.first_frame()  # which sets the origin
        origin, frames = video.origin, _steady_frames(video)
    if frames:
        times = np.arange(frames + 1) / float(video.rate)
    else:
        with open_file(source, name) as video:
            times = np.array(video.frame_times())
    return FrameTable(times, float(video.rate), video.rounding, origin)


def uneven_table(recording: Recording) -> FrameTable | None:
    """The table of a recording of variable rate. None if its frames keep to `info.fps`."""
    if recording.kind == "frames" or not (fps := recording.info.fps):
        return None
    source, name = recording.extents[0], describe(recording.extents[0], recording.name)
    with open_file(source, name, analyse=False) as video:
        if _steady_frames(video) and float(video.rate) == fps:
            return None
    table = frame_table(recording)
    return None if table.keeps_to(fps) else table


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


def _file_info(first: av.VideoFrame, frames: int, duration: Fraction, steady: bool) -> VideoInfo:
    width, height = Orientation.of(first).size(first.width, first.height)
    return VideoInfo(width, height, float(frames / duration), frames, float(duration), steady)


def _frames_info(first: av.VideoFrame, count: int, fps: float | None) -> VideoInfo:
    width, height = Orientation.of(first).size(first.width, first.height)
    duration = count / fps if fps else None
    return VideoInfo(width, height, fps, count, duration, steady=True)


def _steady_frames(video: VideoFile) -> int | None:
    """MP4 lists every frame, so a steady one is measured from that list and its last packets."""
    stream, entries = video.stream, video.stream.index_entries
    if "mp4" not in video.container.format.name or not 1 < len(entries) == stream.frames:
        return None
    stamps = [entry.timestamp for entry in entries if not entry.is_discard]
    if video.fields or len(stamps) < len(entries):
        return None
    step, steps = stamps[1] - stamps[0], len(stamps) - 1
    if abs(step * video.tick * video.rate - 1) * steps >= 0.01:
        return None
    if stamps != list(range(stamps[0], stamps[-1] + 1, step)):
        return None
    # The list has times of decoding, which lag behind and so say nothing of the last frames.
    try:
        video.container.seek(stamps[-_LAST_PACKETS:][0], any_frame=True, stream=stream)
        tail = [
            (p.pts, p.duration or 0) for p in video.container.demux(stream) if p.pts is not None
        ]
    except (av.FFmpegError, OSError):
        return None
    (last, held), first = max(tail, default=(0, 0)), stream.start_time or 0
    even = last - first == steps * step and not any((time - first) % step for time, _ in tail)
    return len(stamps) if even and held <= SLACK_FRAMES * step else None

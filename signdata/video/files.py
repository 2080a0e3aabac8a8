"""Decode a video file into timed frames, losing none in silence."""

import heapq
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from signdata.schema import Extent
from signdata.video.errors import VideoError
from signdata.video.extents import open_range
from signdata.video.pictures import check_resolution
from signdata.video.truncation import promised_size

# Playlist and script formats, which make FFmpeg open other files or addresses, are left out.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,gif,yuv4mpegpipe,h264,hevc"
# These do not give every frame a time of display, so their frames are counted.
_UNTIMED = {"avi", "mpeg", "h264", "hevc"}
# These may begin, and seeks in them may land, in the middle of a group of pictures.
_BROADCAST = {"mpegts", "mpeg", "h264", "hevc"}
_SETTLING_FRAMES = 8
# PyAV 18 must be told to put up with tags that are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


def as_fraction(ratio: Any) -> Fraction:
    """PyAV 18 gives ratios as fractions, and 19 as a type of its own."""
    return Fraction(ratio.numerator, ratio.denominator)


class TimedFrame(NamedTuple):
    frame: av.VideoFrame
    time: float  # seconds after the first frame
    until: float  # when the next frame replaces it


class VideoFile:
    def __init__(self, container: InputContainer, source: Extent | bytes, name: str) -> None:
        covers = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & covers]
        if not streams or streams[0].codec_context is None or not streams[0].time_base:
            raise VideoError(f"{name} holds no video track that can be decoded.")
        self.name = name
        self._source = source
        self.container = container
        self.stream = streams[0]
        codec = self.stream.codec_context
        check_resolution(codec.width, codec.height, name)
        # Callers decode many videos at once; and by default the decoder paints over damage.
        codec.thread_count = 1
        codec.options = {"err_detect": "crccheck+explode"}
        self.tick = as_fraction(self.stream.time_base)
        self.timed = container.format.name not in _UNTIMED
        self.starts_anywhere = container.format.name in _BROADCAST
        self.rate = as_fraction(self.stream.guessed_rate or self.stream.average_rate or 25)
        # Matroska rounds times to the millisecond: frame 1 of 30 a second is stored as 0.033.
        self.rounding = float(self.tick) / 2 if self.timed and self.tick <= Fraction(1, 600) else 0
        self._origin: int | None = None
        self._seeks = self.timed

    def frames(self, start: float = 0.0) -> Iterator[TimedFrame]:
        """Frames in display order, from one at or before `start` to the last."""
        previous, shown = None, 0.0
        for frame, time in self._decode_from(start):
            if previous is not None:
                yield TimedFrame(previous, shown, time)
            previous, shown = frame, time
        if previous is None:
            raise VideoError(f"{self.name} holds no frames.")
        stated = previous.duration * self.tick if self.timed else 0
        yield TimedFrame(previous, shown, shown + float(stated or 1 / self.rate))

    def first_frame(self) -> av.VideoFrame:
        for frame, _ in self._decode_from(0.0):
            return frame
        raise VideoError(f"{self.name} holds no frames.")

    def first_packet_alone(self) -> av.VideoFrame | None:
        """Its picture, if it gives a sound one. Nothing more can be decoded after this."""
        with suppress(av.FFmpegError, OSError):
            packet = next(self.container.demux(self.stream))
            for frame in self.stream.decode(packet) or self.stream.decode(None):
                return None if packet.is_corrupt or frame.is_corrupt else frame
        return None

    def skips_to(self, now: float, start: float) -> bool:
        """Whether a key frame lies far enough ahead that seeking beats decoding on."""
        if not self._seeks or start - now < 2:
            return False
        entries = self.stream.index_entries
        key = entries.search_timestamp(self._ticks(start - 0.5))
        return key >= 0 and entries[key].timestamp > self._ticks(now + 1)

    def _ticks(self, time: float) -> int:
        return (self._origin or 0) + math.floor(time / self.tick)

    def _decode_from(self, start: float) -> Iterator[tuple[av.VideoFrame, float]]:
        if self._origin is None:
            if start <= 0 or not self.timed:
                yield from self._decode()
                return
            self.first_frame()  # sets the origin
        # Containers seek by decoding time or by guess and can land late: back off until not.
        for margin in (0, 1, 4, 16):
            if start <= margin:
                break
            try:
                self.container.seek(self._ticks(start - margin), stream=self.stream)
                decoded = self._decode()
                head = list(islice(decoded, 1))
                if not head or head[0][1] > start:
                    continue
                head += islice(decoded, _SETTLING_FRAMES)
            except (VideoError, av.FFmpegError):
                # Entering an open group of pictures looks like damage. Only the top can tell.
                self._seeks = False
                break
            while head:
                yield head.pop(0)
            yield from decoded
            return
        with open_file(self._source, self.name) as again:
            yield from again._decode()

    def _decode(self) -> Iterator[tuple[av.VideoFrame, float]]:
        awaited: list[int] = []  # display times of packets that have yet to give their frame
        key: int | None = None
        started = False
        time, count = 0.0, 0
        period, tick = float(1 / self.rate), float(self.tick)
        try:
            for packet in self.container.demux(self.stream):
                if packet.size and not started:
                    if self.starts_anywhere and not packet.is_keyframe:
                        continue
                    started, key = True, packet.pts
                if not packet.size and packet.dts is not None:
                    continue  # "Repeat the last frame"; a decoder would take it for the end.
                if packet.is_corrupt:
                    raise self._damaged(time, "a packet is incomplete")
                # Frames shown before the first key frame refer to pictures that were never read.
                due = None if packet.is_discard or not self.timed else packet.pts
                if key is not None and due is not None and due >= key:
                    heapq.heappush(awaited, due)
                for frame in self.stream.decode(packet):
                    if frame.is_corrupt:
                        raise self._damaged(time, "a frame is incomplete")
                    if self._origin is None:
                        self._origin = frame.pts or 0
                    if not self.timed or frame.pts is None:
                        now = time + period if count else 0.0
                    else:
                        now = (frame.pts - self._origin) * tick
                        if count and now < time:
                            raise self._damaged(time, "its clock runs backwards")
                        lost = False
                        while awaited and awaited[0] <= frame.pts:
                            lost |= heapq.heappop(awaited) < frame.pts
                        # Second fields and hidden reference frames give no frame, and leave no gap.
                        if lost and (not count or now - time > 1.5 * period):
                            raise self._damaged(time, "frames are lost")
                    time, count = now, count + 1
                    yield frame, time
        except av.FFmpegError as error:
            raise self._damaged(time, str(error.strerror).lower()) from None
        except OSError as error:
            raise VideoError(f"{self.name} cannot be read: {error.strerror}.") from None
        if count and awaited and max(awaited) > self._ticks(time + 0.75 * period):
            raise self._damaged(time, "its last frames are lost")

    def _damaged(self, time: float, cause: str) -> VideoError:
        return VideoError(
            f"{self.name} is damaged near {time:.2f} s ({cause}). Download or copy it again."
        )


@contextmanager
def open_file(source: Extent | bytes, name: str, analyse: bool = True) -> Iterator[VideoFile]:
    """To `analyse` it, FFmpeg decodes a few frames, and learns how far they are reordered."""
    with open_range(source, name) as file:
        if file.size == 0:
            raise VideoError(f"{name} is empty. Download or copy it again.")
        _check_size(name, file.size, promised_size(file))
        file.seek(0)
        try:
            # Given a file object, FFmpeg never takes a name for an option or a protocol.
            container = av.open(
                file,
                "r",
                options={} if analyse else {"skip_frame": "all"},
                container_options={"format_whitelist": _CONTAINERS},
                **_ANY_TAGS,
            )
        except (av.FFmpegError, OSError) as error:
            raise VideoError(
                f"{name} is not a readable video ({str(error.strerror).lower()}). "
                "If it was cut short, download or copy it again."
            ) from None
        with container:
            video = VideoFile(container, source, name)
            if entries := video.stream.index_entries:
                last = entries[len(entries) - 1]
                _check_size(name, file.size, last.pos + last.size)
            yield video


def _check_size(name: str, size: int, promised: int) -> None:
    if promised > size:
        raise VideoError(
            f"{name} is truncated: it has {size:,} of at least {promised:,} bytes. "
            "Download or copy it again."
        )

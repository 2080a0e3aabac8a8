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
from signdata.video.fields import FieldPairs
from signdata.video.pictures import check_resolution
from signdata.video.truncation import promised_size

# Playlist and script formats, which make FFmpeg open other files or addresses, are left out.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,gif,yuv4mpegpipe,h264,hevc"
# These do not give every frame a time of display, so they are read from the start.
_UNTIMED = {"avi", "mpeg", "h264", "hevc"}
# These may begin, and seeks in them may land, in the middle of a group of pictures.
_BROADCAST = {"mpegts", "mpeg", "h264", "hevc"}
_SETTLING_FRAMES = 8
_WANTED_EARLY = 0.05  # seconds before a span, for times that are rounded
# A longer jump of a program stream's clock is a join, as FFmpeg takes it, and no pause.
_LONGEST_PAUSE = 10.0
# PyAV 18 must be told to put up with tags that are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


def as_fraction(ratio: Any) -> Fraction:
    """PyAV 18 gives ratios as fractions, and 19 as a type of its own."""
    return Fraction(ratio.numerator, ratio.denominator)


class TimedFrame(NamedTuple):
    frame: av.VideoFrame
    time: float  # seconds after the first frame
    until: float  # when the next frame replaces it


class _Packet(NamedTuple):
    data: "av.Packet[av.VideoStream]"
    begins_frame: bool
    due: float
    """Seconds from the first packet to the start of its frame, in the order of decoding."""


class _Clock:
    """Times the frames of a file that gives at most their times of decoding.

    In an AVI these are `exact`: a dropped frame leaves an empty chunk, which takes time. A program
    stream stamps only some packets, so its frames are counted and its stamps only reveal pauses.
    """

    def __init__(self, tick: float, exact: bool) -> None:
        self._tick, self._exact = tick, exact
        self._time: float | None = None
        self._offset = 0.0  # from the stamps to our time

    def advance(self, stamp: int | None, period: float) -> float:
        time = 0.0 if self._time is None else self._time + period
        if stamp is not None:
            ahead = stamp * self._tick + self._offset - time
            if self._time is None or not (self._exact or -1 < ahead < _LONGEST_PAUSE):
                self._offset -= ahead
            elif self._exact or ahead > 1.5 * period:
                time += ahead
        self._time = time
        return time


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
        self.pixel_shape = as_fraction(self.stream.sample_aspect_ratio or 1)
        self.fields = FieldPairs.of(codec)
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
        stated = previous.duration * self.tick if self.timed and not self.fields else 0
        yield TimedFrame(previous, shown, shown + float(stated or 1 / self.rate))

    def first_frame(self) -> av.VideoFrame:
        for frame, _ in self._decode_from(0.0):
            return frame
        raise VideoError(f"{self.name} holds no frames.")

    def frame_times(self) -> list[float]:
        """When each frame appears and, last, when the video ends. Only packets are read."""
        times: list[float] = []
        last = 0.0  # how long the latest frame lasts, where that is stated
        tick, key, latest = float(self.tick), None, -math.inf
        try:
            for packet, begins_frame, due in self._packets():
                if not begins_frame or packet.is_discard:
                    continue
                if not self.timed:
                    times.append(due)
                elif packet.pts is None:
                    times.append(latest := latest + float(1 / self.rate) if times else 0.0)
                elif packet.pts >= (key := packet.pts if key is None else key):
                    times.append(packet.pts * tick)
                    if times[-1] >= latest:
                        latest, last = times[-1], (packet.duration or 0) * tick
        except av.FFmpegError as error:
            raise VideoError(f"{self.name} is damaged: {error.strerror}.") from None
        if not times:
            raise VideoError(f"{self.name} holds no frames.")
        times.sort()
        period = float(1 / self.rate)
        if not self.timed:
            # A decoder holds back frames that are stored out of order, and gives them at the end.
            held = min(self.stream.codec_context.reorder_depth, len(times) - 1)
            times = times[held:] + [times[-1] + period * (n + 1) for n in range(held)]
        times.append(times[-1] + (period if self.fields or not last else last))
        return [time - times[0] for time in times]

    @property
    def origin(self) -> float:
        """The time that the file itself gives its first frame, once that has been decoded."""
        return float((self._origin or 0) * self.tick)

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
                decoded = self._decode(wanted_from=self._ticks(start - _WANTED_EARLY))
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

    def _packets(self) -> Iterator[_Packet]:
        """From here to the empty packet that ends the stream."""
        clock = _Clock(float(self.tick), exact=self.container.format.name == "avi")
        started, due, stamp = False, 0.0, None
        for packet in self.container.demux(self.stream):
            if not packet.size:
                # With a time it says "repeat the last frame"; a decoder would take it for the end.
                if packet.dts is None:
                    yield _Packet(packet, False, due)
                continue
            if not (started := started or packet.is_keyframe or not self.starts_anywhere):
                continue
            second_field = bool(self.fields and self.fields.completes_frame(memoryview(packet)))
            if second_field and stamp is not None and packet.dts is not None:
                # Some containers take each field for a frame, and so state twice the rate.
                if 0.75 < (packet.dts - stamp) * self.tick * self.rate < 1.25:
                    self.rate /= 2
            elif not second_field and not self.timed:
                due = clock.advance(packet.dts, float(1 / self.rate))
            stamp = packet.dts
            yield _Packet(packet, not second_field, due)

    def _decode(self, wanted_from: int | None = None) -> Iterator[tuple[av.VideoFrame, float]]:
        """Before `wanted_from`, H.264 frames that no other refers to are passed over."""
        codec = self.stream.codec_context
        if codec.name != "h264" or self.fields:
            wanted_from = None
        codec.skip_frame = "DEFAULT"
        awaited: list[int] = []  # display times of packets that have yet to give their frame
        key: int | None = None
        time, count, first_due = 0.0, 0, 0.0
        tick = float(self.tick)
        try:
            for packet, begins_frame, due in self._packets():
                if packet.is_corrupt:
                    raise self._damaged(time, "a packet is incomplete")
                early = False
                if wanted_from is not None:
                    early = packet.pts is not None and packet.pts < wanted_from
                    codec.skip_frame = "NONREF" if early else "DEFAULT"
                if begins_frame and self.timed and packet.pts is not None:
                    key = packet.pts if key is None else key
                    # Frames shown before the first key frame refer to pictures never read.
                    if packet.pts >= key and not packet.is_discard and not early:
                        heapq.heappush(awaited, packet.pts)
                for frame in self.stream.decode(packet):
                    if frame.is_corrupt:
                        raise self._damaged(time, "a frame is incomplete")
                    if self._origin is None:
                        self._origin = frame.pts or 0
                    if not self.timed or frame.pts is None:
                        first_due = first_due if count else due
                        now = due - first_due
                        if count and now <= time:
                            now = time + float(1 / self.rate)
                    else:
                        now = (frame.pts - self._origin) * tick
                        if count and now < time:
                            raise self._damaged(time, "its clock runs backwards")
                        lost = False
                        while awaited and awaited[0] <= frame.pts:
                            lost |= heapq.heappop(awaited) < frame.pts
                        # Hidden reference frames give no frame, and leave no gap.
                        if lost and (not count or now - time > 1.5 / self.rate):
                            raise self._damaged(time, "frames are lost")
                    time, count = now, count + 1
                    yield frame, time
        except av.FFmpegError as error:
            raise self._damaged(time, str(error.strerror).lower()) from None
        except OSError as error:
            raise VideoError(f"{self.name} cannot be read: {error.strerror}.") from None
        if count and awaited and max(awaited) > self._ticks(time + 0.75 / self.rate):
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

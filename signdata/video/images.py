"""Decode a recording that is stored as one image for each frame."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av

from signdata.limits import MAX_FRAME_SIDE
from signdata.schema import Extent, Recording
from signdata.video.errors import VideoError
from signdata.video.extents import describe, missing, open_range
from signdata.video.files import TimedFrame
from signdata.video.pictures import Pixels, check_resolution

_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".webp"}
_CODECS = {b"\x89PNG": "png", b"\xff\xd8": "mjpeg", b"BM": "bmp", b"RIFF": "webp"}


def is_frame_name(name: str) -> bool:
    stem, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return stem[:1] not in ("", ".") and dot + suffix.lower() in _SUFFIXES


def frame_order(name: str) -> tuple[str | int, ...]:
    """A sort key that puts `2.png` before `10.png`."""
    parts = re.split(r"([0-9]+)", name.lower())
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))


def list_frames(folder: Path) -> list[Extent]:
    try:
        names = sorted(filter(is_frame_name, (p.name for p in folder.iterdir())), key=frame_order)
    except FileNotFoundError:
        raise missing(Extent(path=folder)) from None
    except OSError as error:
        raise VideoError(f"{folder} cannot be listed: {error.strerror}.") from None
    if not names:
        raise VideoError(f"{folder} holds no frames ({', '.join(sorted(_SUFFIXES))}).")
    return [Extent(path=folder / name) for name in names]


def images_of(recording: Recording) -> Sequence[Extent]:
    first, *others = recording.extents
    one_folder = not others and first.size is None and not first.path.is_file()
    return list_frames(first.path) if one_folder else recording.extents


def decode_image(data: bytes, name: str) -> av.VideoFrame:
    codec = next((codec for magic, codec in _CODECS.items() if data.startswith(magic)), None)
    if codec is None:
        raise VideoError(f"{name} is {'not an image' if data else 'empty'}. Copy it again.")
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    decoder.options = {"err_detect": "crccheck+explode", "max_pixels": str(MAX_FRAME_SIDE**2)}
    try:
        (frame,) = decoder.decode(av.Packet(data))
    except (av.FFmpegError, ValueError):
        raise VideoError(
            f"{name} is damaged, truncated or over {MAX_FRAME_SIDE:,} pixels a side. Copy it again."
        ) from None
    check_resolution(frame.width, frame.height, name)
    return frame


def encode_png(pixels: Pixels) -> bytes:
    encoder = av.CodecContext.create("png", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = pixels.shape[:2]
    encoder.pix_fmt, encoder.thread_count = "rgb24", 1
    (packet,) = [*encoder.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")), *encoder.encode()]
    return bytes(packet)


def read_image(extent: Extent, name: str) -> av.VideoFrame:
    with open_range(extent, name) as file:
        return decode_image(file.read(file.size), name)


class ImageSequence:
    rounding = 0.0
    timed = True
    pixel_shape = Fraction(1)

    def __init__(self, recording: Recording) -> None:
        self.name = describe(recording.extents[0], recording.name)
        self._images = images_of(recording)
        # With no rate, a frame's number stands in for its time.
        self._rate = recording.info.fps or 1.0

    def frames(self, start: float = 0.0) -> Iterator[TimedFrame]:
        first = min(math.floor(max(start, 0) * self._rate), len(self._images) - 1)
        for number in range(first, len(self._images)):
            image = self._images[number]
            frame = read_image(image, describe(image, f"frame {number + 1}"))
            yield TimedFrame(frame, number / self._rate, (number + 1) / self._rate)

    def skips_to(self, now: float, start: float) -> bool:
        return (start - now) * self._rate > 2

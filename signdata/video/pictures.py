"""Turn decoded frames into the pixels that a player would show: upright, in RGB."""

from fractions import Fraction
from numbers import Integral
from threading import Lock
from typing import NamedTuple, cast

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from signdata.errors import UsageError
from signdata.limits import MAX_FRAME_SIDE
from signdata.video.errors import VideoError

Pixels = NDArray[np.uint8]
Picture = Pixels | av.VideoFrame

# Without the last two flags, scaling to RGB comes out one to two levels too dark.
_BICUBIC = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


# FFmpeg's codes for colour matrices. It cannot convert the first kind. The reserved code is read
# as no tag, and constant-luminance BT.2020 with the ordinary BT.2020 matrix, as players do.
_ODD_MATRICES = {
    **dict.fromkeys((8, 16, 17), "YCgCo"),
    **dict.fromkeys((12, 13), "a chroma-derived matrix"),
    11: "SMPTE 2085",
    14: "ICtCp",
    15: "IPT-C2",
}
_READ_AS = {3: 2, 10: 9}


class Crop(NamedTuple):
    """A box in pixels of the upright frame."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "Crop":
        try:
            return cls(*map(int, text.split(","))).checked()
        except (TypeError, ValueError):
            raise UsageError(
                f"The crop box {text!r} is not X,Y,WIDTH,HEIGHT in whole pixels, "
                "such as 280,0,720,720."
            ) from None

    def checked(self) -> "Crop":
        if not all(isinstance(number, Integral) for number in self):
            raise UsageError(f"{self} must be in whole pixels.")
        if min(self.x, self.y) < 0 or min(self.width, self.height) < 1:
            raise UsageError(f"{self} needs a corner at 0,0 or beyond, and a positive size.")
        return self

    def fits(self, width: int, height: int) -> bool:
        return self.x + self.width <= width and self.y + self.height <= height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class Orientation(NamedTuple):
    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        # The angle alone would lose mirroring, which swaps a signer's hands.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(True, c < 0, b < 0)
        return cls(False, a < 0, d < 0)

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transposed else (width, height)

    def pixel_shape(self, stored: Fraction) -> Fraction:
        return 1 / stored if self.transposed else stored

    def apply(self, pixels: Pixels) -> Pixels:
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]


class Renderer:
    """Renders the frames of one recording, all at the size of the first."""

    def __init__(self, name: str, size: tuple[int, int] | None, pixel_shape: Fraction) -> None:
        self._name = name
        self._pixel_shape = pixel_shape
        self._size = size
        self._first: tuple[Orientation, tuple[int, int]] | None = None
        self._scaler, self._resizer, self._converter = (VideoReformatter() for _ in range(3))
        self._converting = Lock()
        self._upright: tuple[av.VideoFrame, Pixels] | None = None

    @property
    def pixel_shape(self) -> Fraction:
        """How much wider than high a pixel of the upright frame is shown."""
        return (self._first[0] if self._first else Orientation()).pixel_shape(self._pixel_shape)

    def __call__(self, frame: av.VideoFrame, crop: Crop | None) -> Picture:
        """The frame itself where only its colours would change, which an encoder does not need."""
        if frame.colorspace in _READ_AS:
            frame.colorspace = _READ_AS[frame.colorspace]
        elif matrix := _ODD_MATRICES.get(frame.colorspace):
            raise VideoError(
                f"{self._name} stores its colours in {matrix}, which cannot be turned into RGB. "
                "Encode it again as BT.709, with ffmpeg's zscale filter."
            )
        if self._first is None:
            self._first = Orientation.of(frame), (frame.width, frame.height)
        orientation, stored_size = self._first
        if not crop:
            if self._size:
                # Scaling straight from YUV never builds the large RGB frame.
                return orientation.apply(_rgb(self._scaler, frame, orientation.size(*self._size)))
            if self._first == (Orientation(), (frame.width, frame.height)):
                return frame
        # Two signers in one picture ask for two boxes of the same frame.
        if self._upright is None or self._upright[0] is not frame:
            self._upright = frame, orientation.apply(_rgb(self._scaler, frame, stored_size))
        pixels = self._cut(self._upright[1], crop) if crop else self._upright[1]
        if self._size:
            cut = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24")
            pixels = _rgb(self._resizer, cut, self._size)
        return pixels

    def pixels_of(self, picture: Picture) -> Pixels:
        """It has a scaler of its own, so other threads may call it while this one renders."""
        if not isinstance(picture, av.VideoFrame):
            return picture
        with self._converting:
            return _rgb(self._converter, picture, (picture.width, picture.height))

    def _cut(self, pixels: Pixels, crop: Crop) -> Pixels:
        height, width = pixels.shape[:2]
        if not crop.fits(width, height):
            raise VideoError(f"{crop} does not fit in {self._name}, which is {width}x{height}.")
        return pixels[crop.slices]


def _rgb(scaler: VideoReformatter, frame: av.VideoFrame, size: tuple[int, int]) -> Pixels:
    # The scaler follows the frame's own matrix and range; untagged video is limited BT.601.
    # Unscaled, its fast path is 15 times quicker than the exact one, and within two levels of it.
    # Scaled, planar RGB has the same values as packed, in half the time; the array is packed.
    unscaled = size == (frame.width, frame.height)
    layout, flags = ("rgb24", Interpolation.BICUBIC) if unscaled else ("gbrp", _BICUBIC)
    scaled = scaler.reformat(frame, *size, format=layout, interpolation=flags, threads=1)
    return cast(Pixels, scaled.to_ndarray())


def check_resolution(width: int, height: int, name: str) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise VideoError(
            f"{name} is {width}x{height}; the limit is {MAX_FRAME_SIDE:,} a side. Scale it down."
        )

"""Tell which packets of field-coded H.264 hold the second half of a frame.

Camcorders store 1080i as two fields for each frame, and may switch to whole frames at any time.
FFmpeg hands each field over as a packet and does not say so. The slice header does (H.264, 7.3).
"""

import re
from typing import NamedTuple

import av

_SEQUENCE = re.compile(rb"\x00\x00\x01[\x27\x47\x67]")
_SLICE = re.compile(rb"\x00\x00\x01[\x01\x21\x41\x61\x25\x45\x65]")
_PROFILES_WITHOUT_CHROMA_FORMAT = {66, 77, 88}
_SLICE_HEADER_BYTES = 16


class _Bits:
    def __init__(self, escaped: bytes) -> None:
        data = escaped.replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        """Raises ValueError past the end."""
        self._left -= count
        return self._value >> self._left & (1 << count) - 1

    def number(self) -> int:
        zeros = 0
        while not self.take(1):
            zeros += 1
        return (1 << zeros) - 1 + self.take(zeros)


class _Field(NamedTuple):
    frame_number: int
    bottom: bool


class FieldPairs:
    """Follows the packets of one stream, in the order in which they are stored."""

    def __init__(self, length_bytes: int, plane_bits: int, number_bits: int) -> None:
        self._length_bytes = length_bytes  # before each unit, or 0 where start codes part them
        self._plane_bits, self._number_bits = plane_bits, number_bits
        self._unpaired: _Field | None = None

    @classmethod
    def of(cls, codec: av.VideoCodecContext) -> "FieldPairs | None":
        """None for a stream that cannot hold fields."""
        if codec.name != "h264" or len(header := codec.extradata or b"") < 10:
            return None
        if header[0] == 1:
            length_bytes, sequence = header[4] % 4 + 1, header[9:]
        elif found := _SEQUENCE.search(header):
            length_bytes, sequence = 0, header[found.end() :]
        else:
            return None
        try:
            widths = _header_widths(_Bits(sequence))
        except ValueError:  # The decoder will say what is wrong with it.
            return None
        return widths and cls(length_bytes, *widths)

    def completes_frame(self, packet: memoryview) -> bool:
        first, field = self._unpaired, self._field(packet)
        second = first is not None and field == _Field(first.frame_number, not first.bottom)
        self._unpaired = None if second else field
        return second

    def _field(self, packet: memoryview) -> _Field | None:
        start = self._first_slice(packet)
        bits = _Bits(bytes(packet[start : start + _SLICE_HEADER_BYTES]))
        try:
            for _ in ("first macroblock", "slice type", "parameter set"):
                bits.number()
            bits.take(self._plane_bits)
            number = bits.take(self._number_bits)
            return _Field(number, bool(bits.take(1))) if bits.take(1) else None
        except ValueError:
            return None

    def _first_slice(self, packet: memoryview) -> int:
        if not self._length_bytes:
            return found.end() if (found := _SLICE.search(packet)) else len(packet)
        start = self._length_bytes
        while start < len(packet) and packet[start] % 32 not in (1, 5):
            start += int.from_bytes(packet[start - self._length_bytes : start]) + self._length_bytes
        return start + 1


def _header_widths(sequence: _Bits) -> tuple[int, int] | None:
    """How many bits a slice gives its colour plane and frame number; None if all are frames."""
    profile, plane_bits = sequence.take(24) >> 16, 0
    sequence.number()  # the set's id
    if profile not in _PROFILES_WITHOUT_CHROMA_FORMAT:
        full_chroma = sequence.number() == 3
        plane_bits = 2 * sequence.take(full_chroma)
        sequence.number(), sequence.number(), sequence.take(1)  # bit depths, lossless
        for matrix in range((12 if full_chroma else 8) * sequence.take(1)):
            if sequence.take(1):
                _skip_scaling_list(sequence, 16 if matrix < 6 else 64)
    number_bits = sequence.number() + 4
    ordering = sequence.number()
    if ordering == 0:
        sequence.number()
    elif ordering == 1:
        sequence.take(1), sequence.number(), sequence.number()
        for _ in range(sequence.number()):
            sequence.number()
    sequence.number(), sequence.take(1), sequence.number(), sequence.number()  # references, size
    return None if sequence.take(1) else (plane_bits, number_bits)


def _skip_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.number()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return

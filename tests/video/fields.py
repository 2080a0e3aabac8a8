"""Field-coded H.264, as camcorders write it. No free encoder does, so it is put together here.

Every macroblock is raw (I_PCM), and each picture is two fields or, where asked, one frame.
"""

import re
from fractions import Fraction

import av
import numpy as np

from tests.video.numbered import HEIGHT, WIDTH, picture

KEY_EVERY = 10


def _golomb(value):
    return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)


def _packed(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8, "big")


def _unit(header, body):
    return b"\0\0\0\1" + bytes([header]) + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", body)


def _parameters(fps):
    sequence = f"{77:08b}{0:08b}{30:08b}" + _golomb(0)  # Main profile, level 3
    sequence += _golomb(4) + _golomb(0) + _golomb(4)  # 8 bits of frame number, and of order count
    sequence += _golomb(2) + "0" + _golomb(WIDTH // 16 - 1) + _golomb(HEIGHT // 32 - 1)
    sequence += "0" + "0" + "1" + "0"  # fields, not adaptive within a frame, no cropping
    sequence += "1" + "0000" + f"1{fps.denominator:032b}{2 * fps.numerator:032b}1" + "0000"
    pictures = "11" + "00" + "111" + "000" + "111" + "000"
    return _unit(0x67, _packed(sequence + "1")) + _unit(0x68, _packed(pictures + "1"))


def _slice(luma, index, field):
    """`field` is 0 for the top one, 1 for the bottom one, and None for a whole frame."""
    number = index % KEY_EVERY
    key = number == 0 and not field
    bits = _golomb(0) + _golomb(7) + _golomb(0) + f"{number:08b}"
    bits += "0" if field is None else f"1{field}"
    bits += _golomb(index // KEY_EVERY) * key + f"{2 * number + (field or 0):08b}"
    bits += ("00" if key else "0") + "1"
    body = b""
    for block in luma.reshape(-1, 16, WIDTH // 16, 16).swapaxes(1, 2).reshape(-1, 256):
        body += _packed(bits + _golomb(25)) + block.tobytes() + b"\x80" * 128
        bits = ""
    return _unit(0x65 if key else 0x41, body + b"\x80")


def write_fields(path, frames=30, fps=25, whole=(), paired=False):
    """A packet for each field or, if `paired`, for both. Pictures in `whole` are single frames."""
    fps = Fraction(fps)
    packets = []  # bytes, and the first field and count of fields that they show
    for index in range(frames):
        luma = picture(index)[..., 1].clip(16, 235)
        head = _parameters(fps) if index % KEY_EVERY == 0 else b""
        top, bottom = (_slice(np.ascontiguousarray(luma[n::2]), index, n) for n in (0, 1))
        if index in whole:
            packets.append((head + _slice(luma, index, None), 2 * index, 2))
        elif paired:
            packets.append((head + top + bottom, 2 * index, 2))
        else:
            packets += [(head + top, 2 * index, 1), (bottom, 2 * index + 1, 1)]
    raw = path.with_suffix(".h264")
    raw.write_bytes(b"".join(data for data, _, _ in packets))
    if path == raw:
        return path
    with av.open(str(raw)) as source, av.open(str(path), "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        stream.time_base = 1 / (2 * fps)
        for data, field, length in packets:
            packet = av.Packet(data)
            packet.stream, packet.time_base = stream, 1 / (2 * fps)
            packet.pts = packet.dts = field
            packet.duration, packet.is_keyframe = length, field % (2 * KEY_EVERY) == 0
            container.mux(packet)
    return path

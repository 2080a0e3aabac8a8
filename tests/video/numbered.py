"""Videos whose frames show their own index, written without any of signdata's code."""

from fractions import Fraction

import av
import cv2
import numpy as np

from signdata.schema import Clip
from signdata.video import read_frames, recording_at

BITS = 12
WIDTH, HEIGHT = 96, 64


def picture(index, width=WIDTH, height=HEIGHT):
    """The index in binary stripes, over a red quarter on the left and a blue one on the right."""
    pixels = np.zeros((height, width, 3), np.uint8)
    stripes = (index >> (np.arange(width) * BITS // width)) & 1
    pixels[: height // 2] = (255 * stripes)[:, None]
    pixels[height // 2 :, : width // 2] = (200, 40, 40)
    pixels[height // 2 :, width // 2 :] = (40, 60, 200)
    return pixels


def indices(frames):
    _, height, width, _ = frames.shape
    centres = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    return ((frames[:, height // 4, centres, 1] > 128) @ (1 << np.arange(BITS))).tolist()


def write_video(
    path,
    frames=30,
    fps=25,
    *,
    times=None,
    slots=None,
    first=0,
    codec="libx264",
    draw=picture,
    options=None,
    muxing=None,
    prepare=None,
):
    """`times` are milliseconds, for a variable rate; `slots` are ticks of the steady one.

    Key frames come every ten frames.
    """
    tick = Fraction(1, 1000) if times else 1 / Fraction(fps)
    with av.open(f"file:{path}", "w", options={"fflags": "bitexact"} | (muxing or {})) as container:
        stream = container.add_stream(codec, Fraction(fps))
        encoder = stream.codec_context
        encoder.height, encoder.width = draw(0).shape[:2]
        encoder.time_base = tick
        encoder.thread_count = 1
        encoder.gop_size = 10
        encoder.bit_rate = 0 if codec == "libx264" else 2_000_000
        if codec == "libx264":
            encoder.options = {"crf": "12", "x264-params": "b-adapt=0:scenecut=0"} | (options or {})
        if prepare:
            prepare(stream)
        for index, pts in enumerate(times or slots or range(frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(draw(first + index)), "rgb24")
            frame.pts, frame.time_base = pts, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_folder(folder, frames=12, name="images{:04}.png", first=0):
    folder.mkdir(parents=True)
    for index in range(frames):
        cv2.imwrite(str(folder / name.format(index + 1)), picture(first + index)[..., ::-1])
    return folder


def clip_of(path, start=None, end=None, fps=None):
    return Clip(recording=recording_at(path, fps), start=start, end=end)


def shown(path, start=None, end=None, **options):
    return indices(read_frames(clip_of(path, start, end), **options))


def damage(path, frame):
    """Overwrite most of one frame's packet, leaving the container sound."""
    with av.open(str(path)) as container:
        packets = sorted((p.pts, p.pos, p.size) for p in container.demux(video=0) if p.size)
    _, position, size = packets[frame]
    data = bytearray(path.read_bytes())
    data[position + 12 : position + size] = b"\xff" * (size - 12)
    path.write_bytes(data)

"""All the frames of a clip as one array."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from queue import Queue
from threading import Thread

import numpy as np

from signdata.schema import Clip
from signdata.video.errors import VideoError
from signdata.video.pictures import Pixels
from signdata.video.reading import Shown, check_length, check_rate, expected_frames, scan_clip

_FRAMES_AHEAD = 8


def read_frames(
    clip: Clip,
    fps: float | None = None,
    crop: tuple[int, int, int, int] | None = None,
    size: tuple[int, int] | None = None,
) -> Pixels:
    """RGB frames as (frames, height, width, 3). `crop` is x, y, width, height."""
    check_rate(fps)
    check_length(clip, fps)
    info = clip.recording.info
    width, height = size or (crop[2:] if crop else (info.width or 0, info.height or 0))
    frames = np.empty((0, height, width, 3), np.uint8)
    count = 0

    def store(shown: Shown) -> None:
        nonlocal frames, count
        pixels, end = shown.pixels, count + len(shown.clips)
        if not count:
            frames = _room_for(max(end, expected_frames(clip, fps) + 1), pixels, clip)
        elif end > len(frames):
            # Grown in place: collecting and stacking would need the memory twice.
            frames.resize((end + 16 + end // 8, *pixels.shape), refcheck=False)
        frames[count:end] = pixels
        count = end

    # Filling fresh memory with RGB takes as long as decoding, so the two go side by side.
    _consume_on_a_thread(scan_clip(clip, fps, crop, size), store)
    frames.resize((count, *frames.shape[1:]), refcheck=False)
    return frames


def _consume_on_a_thread(frames: Iterator[Shown], consume: Callable[[Shown], None]) -> None:
    """Not an executor, which refuses work once the program's main thread has ended."""
    waiting: Queue[Shown | None] = Queue(_FRAMES_AHEAD)
    failures: list[Exception] = []

    def work() -> None:
        while (shown := waiting.get()) is not None:
            try:
                consume(shown)
            except Exception as error:
                failures.append(error)

    (consumer := Thread(target=work, daemon=True)).start()
    try:
        for shown in takewhile(lambda _: not failures, frames):
            waiting.put(shown)
    finally:
        waiting.put(None)
        consumer.join()
    if failures:
        raise failures[0]


def _room_for(count: int, frame: Pixels, clip: Clip) -> Pixels:
    """All at once, since NumPy asks for huge pages only then."""
    try:
        return np.empty((count, *frame.shape), np.uint8)
    except MemoryError:
        raise VideoError(
            f"This clip of {clip.recording.name} needs {count * frame.nbytes / 1e9:,.0f} GB as RGB "
            "frames, more than this machine has. Crop it, or lower the frame rate."
        ) from None

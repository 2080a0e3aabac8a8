"""All the frames of a clip as one array."""

from contextlib import closing

import numpy as np

from signdata.prefetch import prefetch
from signdata.schema import Clip
from signdata.video.errors import VideoError
from signdata.video.pictures import Pixels
from signdata.video.reading import check_length, check_rate, expected_frames, scan_clip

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
    # Filling fresh memory with RGB takes as long as decoding, so the two go side by side.
    scan = scan_clip(clip, fps, crop, size)
    with closing(prefetch([scan], threads=1, items_each=_FRAMES_AHEAD)) as decoded:
        for shown in decoded:
            pixels, end = shown.pixels, count + len(shown.clips)
            if not count:
                frames = _room_for(max(end, expected_frames(clip, fps) + 1), pixels, clip)
            elif end > len(frames):
                # Grown in place: collecting and stacking would need the memory twice.
                frames.resize((end + 16 + end // 8, *pixels.shape), refcheck=False)
            frames[count:end] = pixels
            count = end
    frames.resize((count, *frames.shape[1:]), refcheck=False)
    return frames


def _room_for(count: int, frame: Pixels, clip: Clip) -> Pixels:
    """All at once, since NumPy asks for huge pages only then."""
    try:
        return np.empty((count, *frame.shape), np.uint8)
    except MemoryError:
        raise VideoError(
            f"This clip of {clip.recording.name} needs {count * frame.nbytes / 1e9:,.0f} GB as RGB "
            "frames, more than this machine has. Crop it, or lower the frame rate."
        ) from None

"""Video as a browser can take it."""

import math
from contextlib import suppress
from functools import lru_cache
from threading import Lock

from signdata.errors import SigndataError
from signdata.schema import Clip, Extent, Recording
from signdata.video import encode_clip, probe
from signdata.video.extents import describe
from signdata.video.files import open_file
from signdata.video.reading import FLOAT_NOISE

_TALLEST = 1080
# A browser asks for several ranges at once, and each would encode the same clip.
_encoding = Lock()


def encoded(clip: Clip, tallest: int = _TALLEST) -> bytes:
    """Just the clip's span, as H.264."""
    width, height = clip.recording.info.width, clip.recording.info.height
    if width and height and height > tallest:
        return encode_clip(clip, (round(width * tallest / height), tallest))
    return encode_clip(clip)


_recently_encoded = lru_cache(maxsize=8)(encoded)


def encoded_once(clip: Clip) -> bytes:
    with _encoding:
        return _recently_encoded(clip)


@lru_cache(maxsize=256)
def original(clip: Clip) -> Extent:
    """The whole recording as it lies. A data set can link any path, so it must prove a video."""
    extent = clip.recording.extents[0]
    probe(extent, describe(extent, clip.recording.name))
    return extent


def span_in_original(clip: Clip) -> dict[str, float]:
    """When the span's first frame appears, and how many it has.

    As in `scan_clips`, a frame that is already on screen at the start is not part of the span.
    """
    start, fps = clip.start or 0, clip.recording.info.fps
    if not ((start or clip.end) and fps and clip.duration):
        return {"start": start}
    slack = _rounding(clip.recording) + FLOAT_NOISE
    first, after = (math.ceil((time - slack) * fps) for time in (start, start + clip.duration))
    return {"start": first / fps, "frames": after - first}


@lru_cache(maxsize=256)
def _rounding(recording: Recording) -> float:
    # What is wrong with the file is told when the page asks for the video.
    with suppress(SigndataError), open_file(recording.extents[0], recording.name) as video:
        return video.rounding
    return 0

"""Video as a browser can take it."""

from functools import lru_cache
from threading import Lock

from signdata.schema import Clip, Extent
from signdata.video import encode_clip, probe
from signdata.video.extents import describe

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

"""What a recording is known by: its size and samples of its bytes, whatever its name or place."""

import os
from collections.abc import Callable, Sequence

from xxhash import xxh3_64

from signdata.schema import Extent, Recording
from signdata.video.extents import open_range
from signdata.video.images import list_frames

_RANGES = 16
_RANGE_BYTES = 8 << 10


def fingerprint_of(recording: Recording) -> str:
    """Read from where its bytes lie now. A link and an unchanged copy have the same one."""
    first = recording.extents[0]
    if recording.kind == "file":
        return file_fingerprint(first, recording.name)
    in_folder = first.size is None and first.path.is_dir()
    images = list_frames(first.path) if in_folder else recording.extents
    sizes = [_size(image, recording.name) for image in images]
    return frames_fingerprint(sizes, lambda at: file_fingerprint(images[at], recording.name))


def file_fingerprint(source: Extent | bytes, name: str) -> str:
    """Of the size and of ranges spread from first byte to last. A small file is read whole."""
    with open_range(source, name) as file:
        digest = xxh3_64(str(file.size).encode())
        if file.size <= _RANGES * _RANGE_BYTES:
            digest.update(file.read_at(0, file.size))
        else:
            for step in range(_RANGES):
                start = (file.size - _RANGE_BYTES) * step // (_RANGES - 1)
                digest.update(file.read_at(start, _RANGE_BYTES))
    return digest.hexdigest()


def frames_fingerprint(sizes: Sequence[int], image_fingerprint: Callable[[int], str]) -> str:
    """Of every image's size, and of the first, middle and last image."""
    sampled = map(image_fingerprint, sorted({0, len(sizes) // 2, len(sizes) - 1}))
    return xxh3_64(f"{list(sizes)} {' '.join(sampled)}".encode()).hexdigest()


def _size(image: Extent, name: str) -> int:
    if image.size is not None:
        return image.size
    try:
        return os.path.getsize(image.path)  # noqa: PTH202 (a million frames)
    except OSError:
        with open_range(image, name) as file:  # It words the cause.
            return file.size

"""What a recording is known by: its size and samples of its bytes, whatever its name or place."""

import os
from collections.abc import Callable, Sequence

from xxhash import xxh3_64

from signdata.schema import Extent, Recording
from signdata.video.errors import ChangedVideoError
from signdata.video.extents import open_range
from signdata.video.images import images_of, read_image
from signdata.video.pictures import Orientation

_RANGES = 16
_RANGE_BYTES = 8 << 10


def fingerprint_of(recording: Recording) -> str:
    """Read from where its bytes lie now. A link and an unchanged copy have the same one."""
    if recording.kind == "file":
        return file_fingerprint(recording.extents[0], recording.name)
    images = images_of(recording)
    sizes = [_size(image, recording.name) for image in images]
    return frames_fingerprint(sizes, lambda at: file_fingerprint(images[at], recording.name))


def check_unchanged(recording: Recording) -> None:
    """Refuse linked video that is missing, or is not what was converted. Copies pass.

    Format 1 kept no fingerprint. There a file must have its size, and a folder as many images of
    the same width and height.
    """
    if recording.extents[0].size is None and (change := _change(recording)):
        raise ChangedVideoError(
            f"{recording.extents[0].path} is not the video that was converted: {change}. To take "
            "it as it is now, repeat `signdata convert` with --update. If the original lies "
            "elsewhere, point the data set at it with `signdata relink`."
        )


def _change(recording: Recording) -> str | None:
    for extent, size in zip(recording.extents, recording.linked_sizes, strict=False):
        if size is not None and (found := _size(extent, recording.name)) != size:
            cause = ", so it is truncated or replaced" if found < size else ""
            return f"it has {found:,} bytes, and had {size:,}{cause}"
    known, info = recording.fingerprint, recording.info
    if known and fingerprint_of(recording) == known:
        return None
    if recording.kind == "frames" and info.frames:
        images = images_of(recording)
        if len(images) != info.frames:
            return f"it has {len(images):,} frames, and had {info.frames:,}"
        if not known and info.width:
            first = read_image(images[0], str(images[0].path))
            width, height = Orientation.of(first).size(first.width, first.height)
            if (width, height) != (info.width, info.height):
                return f"it is {width}x{height}, and was {info.width}x{info.height}"
    return "its content has changed" if known else None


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

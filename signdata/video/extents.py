"""A whole file, a byte range of a shard, or bytes in memory, as one kind of seekable file."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signdata.blobs import ByteRange
from signdata.schema import Extent
from signdata.video.errors import VideoError


@contextmanager
def open_range(source: Extent | bytes, name: str) -> Iterator[ByteRange]:
    if isinstance(source, bytes):
        yield ByteRange.within(io.BytesIO(source), 0, len(source))
        return
    try:
        file = Path(source.path).open("rb", buffering=0)  # noqa: SIM115
    except FileNotFoundError:
        raise missing(source) from None
    except OSError as error:
        raise VideoError(f"{name} cannot be opened: {error.strerror}.") from None
    with file:
        available = os.fstat(file.fileno()).st_size - source.offset
        size = available if source.size is None else source.size
        if size > available:
            raise VideoError(
                f"{name} is truncated: it should hold {size:,} bytes and {max(0, available):,} "
                f"are left in {source.path}. Restore that file, or convert again."
            )
        yield ByteRange.within(file, source.offset, size)


def missing(extent: Extent) -> VideoError:
    return VideoError(
        f"{extent.path} is missing. If the videos have moved, point the data set at them with "
        "`signdata relink`."
    )


def describe(extent: Extent, recording: str | None = None) -> str:
    """What messages call a video: its own path, or its name and the shard that holds it."""
    if extent.offset == 0:
        return str(extent.path)
    return f"{recording or f'the video at byte {extent.offset:,}'} in {extent.path}"

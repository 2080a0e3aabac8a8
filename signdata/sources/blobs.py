"""Bytes that lie in ranges of one or more files, read as if they were one file."""

from __future__ import annotations

import io
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

from signdata.limits import MIB
from signdata.sources.members import DamagedSourceError, Member

_SAMPLED_BYTES = 1 << 16


class Range(NamedTuple):
    path: Path
    offset: int
    size: int


class Blob:
    """Holds no open file, so that it can be pickled and shared between threads."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self.ranges = tuple(ranges)
        self._starts = list(accumulate((part.size for part in self.ranges), initial=0))
        self.size = self._starts[-1]

    @classmethod
    def of_file(cls, path: Path) -> Blob:
        return cls([Range(path, 0, path.stat().st_size)])

    @classmethod
    def joined(cls, blobs: Iterable[Blob]) -> Blob:
        return cls(part for blob in blobs for part in blob.ranges)

    def slice(self, offset: int, size: int) -> Blob:
        return Blob(self._ranges_of(offset, size))

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes than asked for only at the blob's end."""
        return b"".join(map(_read_range, self._ranges_of(offset, size)))

    def blocks(self, size: int = MIB) -> Iterator[bytes]:
        return (self.read(offset, size) for offset in range(0, self.size, size))

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_BlobFile(self), _SAMPLED_BYTES)

    def fingerprint(self, *, dated: bool) -> str:
        """Of the size and both ends, which a change in the middle leaves as they are.

        So it must be ``dated``, unless the archive `checks_each_member`.
        """
        digest = xxh3_128(str(self.size).encode())
        digest.update(self.read(0, _SAMPLED_BYTES))
        digest.update(self.read(max(0, self.size - _SAMPLED_BYTES), _SAMPLED_BYTES))
        if dated:
            digest.update(str([part.path.stat().st_mtime_ns for part in self.ranges]).encode())
        return digest.hexdigest()

    def _ranges_of(self, offset: int, size: int) -> Iterator[Range]:
        end = min(offset + size, self.size)
        index = bisect_right(self._starts, offset) - 1
        while 0 <= offset < end:
            part, start = self.ranges[index], self._starts[index]
            length = min(end, start + part.size) - offset
            yield Range(part.path, part.offset + offset - start, length)
            offset += length
            index += 1


def _read_range(part: Range) -> bytes:
    with part.path.open("rb") as file:
        file.seek(part.offset)
        data = file.read(part.size)
    if len(data) < part.size:
        raise DamagedSourceError(
            f"{part.path} became shorter while it was being read. "
            "Let whatever is writing it finish, then run the command again."
        )
    return data


class _BlobFile(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob = blob
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._blob.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._blob.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class BlobMember(Member):
    __slots__ = ("blob",)

    def __init__(self, name: str, blob: Blob) -> None:
        self.name = name
        self.size = blob.size
        self.blob = blob

    def _read(self) -> bytes:
        return self.blob.read(0, self.size)

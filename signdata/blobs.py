"""Bytes that lie in ranges of one or more files, read as if they were one file."""

from __future__ import annotations

import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from xxhash import xxh3_128

from signdata.errors import DamagedSourceError
from signdata.limits import MIB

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
        if len(self.ranges) == 1 and 0 <= offset < self.size:  # nearly every call
            path, start, _ = self.ranges[0]
            return _read_range((path, start + offset, min(size, self.size - offset)))
        return b"".join(map(_read_range, self._ranges_of(offset, size)))

    def blocks(self, size: int = MIB) -> Iterator[bytes]:
        return (self.read(offset, size) for offset in range(0, self.size, size))

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(ByteRange(self.read, self.size), _SAMPLED_BYTES)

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


def _read_range(part: tuple[Path, int, int]) -> bytes:
    path, offset, size = part
    with io.FileIO(path) as file:
        file.seek(offset)
        data = file.read(size)
        while len(data) < size and (more := file.read(size - len(data))):
            data += more
    if len(data) < size:
        raise DamagedSourceError(
            f"{path} became shorter while it was being read. "
            "Let whatever is writing it finish, then run the command again."
        )
    return data


class ByteRange(io.RawIOBase):
    """A seekable file of `size` bytes, which `read_at(position, count)` supplies."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at = read_at
        self._position = 0
        self.size = size

    @classmethod
    def within(cls, file: BinaryIO, offset: int, size: int) -> ByteRange:
        """A part of a file that stays open, such as one video of a shard."""

        def read_at(position: int, count: int) -> bytes:
            file.seek(offset + position)
            return file.read(count)

        return cls(read_at, size)

    def read_at(self, position: int, count: int) -> bytes:
        data = self._read_at(position, max(0, min(count, self.size - position)))
        self._position = position + len(data)
        return data

    def read(self, count: int = -1) -> bytes:
        return self.read_at(self._position, self.size if count < 0 else count)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

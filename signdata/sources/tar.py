"""Tar archives, plain or compressed.

The headers are read here because `tarfile` spends several times longer on each than it takes to
inflate the file behind it, and How2Sign has five million.
"""

from __future__ import annotations

import bz2
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Protocol
from zlib import adler32

from isal import igzip_lib

from signdata.limits import MIB
from signdata.prefetch import prefetch
from signdata.progress import Advance
from signdata.sources.archive import Archive
from signdata.sources.blobs import Blob, BlobMember
from signdata.sources.members import HeldMember, Member, RefusedMember
from signdata.sources.names import MemberNames, decode_name
from signdata.sources.streams import (
    CORRUPT,
    EAGER_BYTES,
    Chunk,
    Decompressor,
    PassingMember,
    Stream,
    decompressed,
)

BLOCK = 512
_EMPTY_BLOCK = bytes(BLOCK)
_MOST_PADDING = 16 * MIB
_FILES, _LINKS, _EXTENSIONS, _SPARSE = b"0\x007", b"12", b"LKxXg", ord("S")

_COMPRESSIONS: dict[bytes, Callable[[], Decompressor]] = {
    b"\x1f\x8b": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
    b"\xfd7zXZ\0": lzma.LZMADecompressor,
    b"BZh": bz2.BZ2Decompressor,
}


def is_tar_header(header: bytes) -> bool:
    try:
        stated = int(header[148:156].strip(b"\0 "), 8)
    except ValueError:
        return False
    # Adler-32's low half is one more than the sum of the bytes, and ten times quicker than sum().
    total = (adler32(header) & 0xFFFF) - 1 - sum(header[148:156]) + 8 * ord(" ")
    return len(header) == BLOCK and (total - stated) % 65521 == 0


def is_compressed_tar(blob: Blob) -> bool:
    if (decompressor := _decompressor_for(blob.read(0, 8))) is None:
        return False
    try:
        return is_tar_header(decompressor.decompress(blob.read(0, MIB), BLOCK))
    except CORRUPT:
        return False


def _decompressor_for(head: bytes) -> Decompressor | None:
    return next((make() for magic, make in _COMPRESSIONS.items() if head.startswith(magic)), None)


class _Readable(Protocol):
    def read(self, size: int) -> bytes: ...
    def skip(self, size: int) -> None: ...
    def at_end(self) -> bool: ...


def _entries(archive: Archive, stream: _Readable) -> Iterator[tuple[str, int] | RefusedMember]:
    """Each file's name and size. The caller takes exactly that many bytes from the stream."""
    read, skip, names = stream.read, stream.skip, MemberNames(archive.name)
    name: str | None = None
    long_name = b""
    long_size = None
    padding = 0
    while not (padding and stream.at_end()):
        header = read(BLOCK)
        if header == _EMPTY_BLOCK:
            # Reading on finds a second archive joined to the first, and lets gzip check its sum.
            if (padding := padding + BLOCK) > _MOST_PADDING:
                raise archive.truncated("its end is blank")
            continue
        padding = 0
        if not is_tar_header(header) or (size := _size(header)) < 0:
            raise archive.damaged(f"the entry after {name or 'its start'} is unreadable")
        kind = header[156]
        if kind in _EXTENSIONS:
            if size > MIB:
                raise archive.damaged(f"the entry after {name or 'its start'} is too long")
            body = read(size + -size % BLOCK)[:size]
            if kind == ord("L"):
                long_name = body.rstrip(b"\0")
            elif kind in b"xX":
                long_name, long_size = _pax_name_and_size(body)
            continue
        raw_name, size = long_name or _short_name(header), long_size or size
        long_name, long_size = b"", None
        name = None if raw_name.endswith(b"/") else names(raw_name)
        if name is not None and kind in _FILES and "/GNUSparseFile." not in name:
            yield name, size
            skip(-size % BLOCK)
            continue
        if name is not None and (kind in _FILES or kind in _LINKS or kind == _SPARSE):
            target = decode_name(header[157:257].partition(b"\0")[0])
            what = f"a link to {target}" if kind in _LINKS else "a sparse file"
            yield RefusedMember(name, 0, f"{name} is {what}. Unpack the archive to convert it.")
        skip(size + -size % BLOCK)


def _size(header: bytes) -> int:
    if header[124] == 0x80:  # base 256, from 8 GiB on
        return int.from_bytes(header[125:136])
    try:
        return int(header[124:136].strip(b"\0 ") or b"0", 8)
    except ValueError:
        return -1


def _short_name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name


_PAX_NAME = re.compile(rb"^\d+ path=(.*)$", re.MULTILINE)
_PAX_SIZE = re.compile(rb"^\d+ size=(\d{1,20})$", re.MULTILINE)


def _pax_name_and_size(body: bytes) -> tuple[bytes, int | None]:
    name, size = _PAX_NAME.search(body), b" size=" in body and _PAX_SIZE.search(body)
    return name[1] if name else b"", int(size[1]) if size else None


class CompressedTar(Archive):
    def _members(self, advance: Advance) -> Iterator[Member]:
        with closing(prefetch([self._chunks()], threads=1, items_each=8)) as chunks:
            stream = Stream(self, chunks, advance)
            for entry in _entries(self, stream):
                if not isinstance(entry, tuple):
                    yield entry
                elif entry[1] <= EAGER_BYTES:
                    yield HeldMember(entry[0], stream.read(entry[1]))
                else:
                    yield (member := PassingMember(*entry, stream))
                    member.leave()

    def _chunks(self) -> Iterator[Chunk]:
        """Parallel compressors write many streams end to end."""
        blocks = self.blob.blocks(2 * MIB)
        rest = b""
        while True:
            if len(rest) < 1 << 16:  # so that no stream's header is split between two blocks
                rest += next(blocks, b"")
            if (decompressor := _decompressor_for(rest)) is None:
                return
            try:
                yield from decompressed(decompressor, chain([rest], blocks))
            except CORRUPT as error:
                if getattr(error, "errno", None):
                    raise
                raise self.damaged(f"it does not decompress ({error})") from None
            if not decompressor.eof:
                raise self.truncated(f"it ends early, after {self.size:,} bytes")
            rest = decompressor.unused_data


class PlainTar(Archive):
    """Its members are ranges of the file, so that an archive inside it is read in place."""

    inner: frozenset[str] = frozenset()
    """Members that are sources of their own."""

    def _members(self, advance: Advance) -> Iterator[Member]:
        cursor = _Cursor(self)
        for entry in _entries(self, cursor):
            if not isinstance(entry, tuple):
                yield entry
                continue
            name, size = entry
            member = BlobMember(name, self.blob.slice(cursor.position, size))
            cursor.skip(size)
            if name not in self.inner:
                yield member
                advance(size + BLOCK)


class _Cursor:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._file = archive.blob.open()
        self.position = 0

    def read(self, size: int) -> bytes:
        self._file.seek(self.position)
        self.skip(size)
        return self._file.read(size)

    def skip(self, size: int) -> None:
        self.position += size
        if self.position > self._archive.blob.size:
            raise self._archive.truncated(f"it ends early, after {self._archive.blob.size:,} bytes")

    def at_end(self) -> bool:
        return self.position == self._archive.blob.size

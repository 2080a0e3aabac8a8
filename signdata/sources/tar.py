"""Tar archives, plain or compressed.

The headers are read here because `tarfile` spends several times longer on each than it takes to
inflate the file behind it, and How2Sign has five million.
"""

from __future__ import annotations

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import NamedTuple, Protocol
from zlib import adler32

from isal import igzip_lib

from signdata.blobs import Blob
from signdata.limits import MIB
from signdata.prefetch import prefetch
from signdata.progress import Advance
from signdata.sources.archives import (
    CORRUPT,
    EAGER_BYTES,
    Archive,
    Chunk,
    Decompressor,
    PassingMember,
    Stream,
    decompressed,
)
from signdata.sources.members import (
    BlobMember,
    HeldMember,
    Member,
    RefusedMember,
    UnreadableMemberError,
)
from signdata.sources.names import UTF_8, MemberNames

BLOCK = 512
_EMPTY_BLOCK = bytes(BLOCK)
_MOST_PADDING = _LONGEST_MAP = 16 * MIB
_FILES, _LINKS, _EXTENSIONS, _SPARSE = b"0\x007S", b"12", b"LKxXg", ord("S")
_PAX_RECORD = re.compile(rb"^\d+ ([\w.]+)=(.*)$", re.MULTILINE)
_TELLING_PAX = re.compile(rb" (?:path=|size=|GNU\.sparse\.)")  # Most hold only times.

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


class _Holes(NamedTuple):
    """A sparse file, of which only the stretches between runs of zeros are stored."""

    size: int
    stretches: list[int]
    """Each one's offset, then its length."""


class Tar(Archive):
    def __init__(self, name: str, blob: Blob, names_encoding: str | None) -> None:
        super().__init__(name, blob)
        self._encodings = [names_encoding, UTF_8] if names_encoding else [UTF_8]

    def _entries(self, stream: _Readable) -> Iterator[tuple[str, int, _Holes | None] | Member]:
        """Each file's name and stored size. The caller takes that many bytes from the stream."""
        read, skip, names = stream.read, stream.skip, MemberNames(self.name, self._encodings)
        name: str | None = None
        long_name = pax = b""
        padding = 0
        while not (padding and stream.at_end()):
            header = read(BLOCK)
            if header == _EMPTY_BLOCK:
                # Reading on finds an archive joined to the first, and lets gzip check its sum.
                if (padding := padding + BLOCK) > _MOST_PADDING:
                    raise self.truncated("its end is blank")
                continue
            padding, kind, holes = 0, header[156], None
            try:
                size = _number(header[124:136])
                if not is_tar_header(header) or size < 0 or (kind in _EXTENSIONS and size > MIB):
                    raise ValueError
                if kind in _EXTENSIONS:
                    body = read(size + -size % BLOCK)[:size]
                    if kind == ord("L"):
                        long_name = body.rstrip(b"\0")
                    elif kind in b"xX" and _TELLING_PAX.search(body):
                        pax = body
                    continue
                raw_name, unicode = long_name or _short_name(header), None
                if pax:
                    records = dict(_PAX_RECORD.findall(pax))
                    size = int(records.get(b"size", size))
                    if path := records.get(b"GNU.sparse.name") or records.get(b"path"):
                        raw_name, unicode = path, _pax_text(path)
                    if b" GNU.sparse." in pax:
                        holes, size = _pax_holes(pax, records, size, stream)
                elif kind == _SPARSE:
                    holes = _gnu_holes(header, stream)
            except (ValueError, KeyError):
                raise self.damaged(f"the entry after {name or 'its start'} is unreadable") from None
            long_name = pax = b""
            if not raw_name.endswith(b"/") and (
                name := names.of_unicode(unicode) if unicode else names(raw_name)
            ):
                if kind in _FILES:
                    yield name, size, holes
                    skip(-size % BLOCK)
                    continue
                if kind in _LINKS:
                    target = header[157:257].partition(b"\0")[0].decode(errors="replace")
                    reason = f"{name} is a link to {target}. Unpack the archive to convert it."
                    yield RefusedMember(name, 0, reason)
            skip(size + -size % BLOCK)


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # base 256, from 8 GiB on
        return int.from_bytes(field[1:])
    return int(field.strip(b"\0 ") or b"0", 8)


def _short_name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name


def _pax_text(path: bytes) -> str | None:
    """It should be UTF-8, but GNU tar passes on whatever bytes the disk has."""
    try:
        return path.decode()
    except UnicodeDecodeError:
        return None


def _gnu_holes(header: bytes, stream: _Readable) -> _Holes:
    """Four stretches are listed in the header, and 21 in each block that continues it."""
    fields, continues = bytearray(header[386:482]), header[482]
    while continues and len(fields) < _LONGEST_MAP:
        block = stream.read(BLOCK)
        fields += block[:504]
        continues = block[504]
    numbers = [_number(bytes(fields[at : at + 12])) for at in range(0, len(fields), 12)]
    return _Holes(_number(header[483:495]), numbers)


def _pax_holes(
    pax: bytes, records: dict[bytes, bytes], size: int, stream: _Readable
) -> tuple[_Holes, int]:
    """And how many stored bytes are left, since version 1.0 lists the stretches before them."""
    if b"GNU.sparse.major" not in records:
        listed = b",".join(re.findall(rb"GNU\.sparse\.(?:map|offset|numbytes)=(.*)", pax))
        return _Holes(int(records[b"GNU.sparse.size"]), list(map(int, listed.split(b",")))), size
    text = bytearray(stream.read(BLOCK))
    count = 2 * int(text.partition(b"\n")[0])
    lines = text.count(b"\n")
    while lines <= count and len(text) < _LONGEST_MAP:
        text += (block := stream.read(BLOCK))
        lines += block.count(b"\n")
    numbers = list(map(int, text.split(b"\n")[1 : count + 1]))
    return _Holes(int(records[b"GNU.sparse.realsize"]), numbers), size - len(text)


class SparseMember(Member):
    __slots__ = ("_holes", "_stored")

    def __init__(self, stored: Member, holes: _Holes) -> None:
        self.name, self.size, self._stored, self._holes = stored.name, holes.size, stored, holes

    @property
    def carried(self) -> int:
        return self._stored.carried

    def keep(self) -> Member:
        return SparseMember(self._stored.keep(), self._holes)

    def _read(self) -> bytes:
        stored, whole, numbers = (
            io.BytesIO(self._stored.read()),
            bytearray(self.size),
            self._holes.stretches,
        )
        for offset, length in zip(numbers[::2], numbers[1::2], strict=False):
            stored.readinto(memoryview(whole)[offset : offset + length])
        if not stored.tell() == sum(numbers[1::2]) == self._stored.size:
            raise UnreadableMemberError(
                f"{self.name} is damaged inside its archive. Download the archive again."
            )
        return bytes(whole)


class CompressedTar(Tar):
    def _members(self, advance: Advance) -> Iterator[Member]:
        with closing(prefetch([self._chunks()], threads=1, items_each=8)) as chunks:
            stream = Stream(self, chunks, advance)
            for entry in self._entries(stream):
                if not isinstance(entry, tuple):
                    yield entry
                    continue
                name, size, holes = entry
                if size <= EAGER_BYTES and not holes:
                    yield HeldMember(name, stream.read(size))
                else:
                    member = PassingMember(name, size, stream)
                    yield SparseMember(member, holes) if holes else member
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


class PlainTar(Tar):
    """Its members are ranges of the file, so that an archive inside it is read in place."""

    inner: frozenset[str] = frozenset()
    """Members that are sources of their own."""

    def _members(self, advance: Advance) -> Iterator[Member]:
        cursor = _Cursor(self)
        for entry in self._entries(cursor):
            if not isinstance(entry, tuple):
                yield entry
                continue
            name, size, holes = entry
            member = BlobMember(name, self.blob.slice(cursor.position, size))
            cursor.skip(size)
            if name not in self.inner:
                yield SparseMember(member, holes) if holes else member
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

"""Zip archives, whole or as a set of .z01, .z02, ... and .zip.

They are read here because `zipfile` refuses such sets, and How2Sign's largest download is one:
joining it first would take another 290 GB. It also lacks the Deflate64 of Windows Explorer.
"""

from __future__ import annotations

import bz2
import io
import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from isal import igzip_lib, isal_zlib

from signdata.blobs import Blob
from signdata.errors import DamagedSourceError
from signdata.limits import MIB
from signdata.progress import Advance
from signdata.sources.archives import CORRUPT, Archive, decompressed
from signdata.sources.members import (
    Member,
    RefusedMember,
    UnreadableMemberError,
)
from signdata.sources.names import UTF_8, MemberNames, one_encoding

MAGICS = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08", b"PK00")

# The layouts are those of PKWARE's APPNOTE.TXT, sections 4.3.7 to 4.3.16.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENTRY = struct.Struct("<4s4xHH4xIIIHHHH6xI")
_END = struct.Struct("<4xHH2xHIIH")
_END_LOCATOR = struct.Struct("<4sIQI")
_END_64 = struct.Struct("<4s16xI8xQQQ")
_LONGEST_TAIL = _END_LOCATOR.size + _END.size + 0xFFFF
_STORED, _DEFLATE, _DEFLATE64, _BZIP2 = 0, 8, 9, 12
_ENCRYPTED, _NAME_IN_UTF_8 = 1, 1 << 11
_WIDE_NUMBERS, _UNICODE_PATH = 1, 0x7075  # Tags of extra fields, in sections 4.5.3 and 4.6.9.
_USUAL_EXTRA_BYTES = 128


def ends_like_zip(blob: Blob) -> bool:
    return b"PK\x05\x06" in _tail(blob)


def _tail(blob: Blob) -> bytes:
    return blob.read(max(0, blob.size - _LONGEST_TAIL), _LONGEST_TAIL)


class Zip(Archive):
    def __init__(
        self, name: str, last: Blob, earlier: Mapping[int, Blob], names_encoding: str | None
    ) -> None:
        """``earlier`` holds the other files of a set by their numbers: 1 for .z01."""
        super().__init__(name, last)
        tail = _tail(last)
        end = tail.rfind(b"PK\x05\x06")
        if end < 0 or len(tail) - end < _END.size:
            raise self.truncated("the list of files that ends a zip archive is not there")
        last_disk, disk, self._count, size, offset, _ = _END.unpack_from(tail, end)
        locator = tail[max(0, end - _END_LOCATOR.size) : end]
        is_64_bit = len(locator) == _END_LOCATOR.size and locator.startswith(b"PK\x06\x07")
        if is_64_bit:
            _, end_disk, end_offset, disks = _END_LOCATOR.unpack(locator)
            last_disk = max(disks, 1) - 1
        pieces = [*self._earlier_pieces(earlier, last_disk), last]
        super().__init__(name, Blob.joined(pieces))
        self._starts = list(accumulate((piece.size for piece in pieces[:-1]), initial=0))
        if is_64_bit:
            record = self.blob.read(self._place(end_disk, end_offset), _END_64.size)
            if len(record) < _END_64.size or not record.startswith(b"PK\x06\x06"):
                raise self.damaged("its list of files is not where it should be")
            _, disk, self._count, size, offset = _END_64.unpack(record)
        self._directory = self.blob.slice(self._place(disk, offset), size)
        bare = [raw for raw, unicode, _, _ in self._entries() if not (unicode or raw.isascii())]
        offered = [names_encoding, UTF_8] if names_encoding else []
        self._encoding = one_encoding(name, bare, offered)

    def _earlier_pieces(self, earlier: Mapping[int, Blob], count: int) -> list[Blob]:
        for number in range(1, count + 1):
            if number not in earlier:
                raise DamagedSourceError(
                    f"{self.name} is the last of {count + 1} pieces, and "
                    f"{self.name.rpartition('.')[0]}.z{number:02} is missing. "
                    "Download it into the same folder, then repeat the command."
                )
        pieces = [earlier[number] for number in range(1, count + 1)]
        # A piece may stop a little short, so as not to split a header.
        for number, piece in enumerate(pieces, 1):
            if piece.size + 0xFFFF < max(other.size for other in pieces):
                raise self.truncated(f"its piece .z{number:02} is shorter than the others")
        return pieces

    def _place(self, disk: int, offset: int) -> int:
        if disk >= len(self._starts):
            raise self.damaged("its list of files points to a piece that it does not have")
        return self._starts[disk] + offset

    def _entries(self) -> Iterator[tuple[bytes, str | None, bytes, tuple[int, ...]]]:
        """Each one's stored name, its Unicode name if any, its extra fields and its numbers."""
        read, count = self._directory.open().read, 0
        while fixed := read(_ENTRY.size):
            if len(fixed) < _ENTRY.size or not fixed.startswith(b"PK\x01\x02"):
                raise self.damaged("its list of files is unreadable")
            fields = _ENTRY.unpack(fixed)
            raw, extra, _ = read(fields[6]), read(fields[7]), read(fields[8])
            try:
                unicode = _unicode_name(raw, fields[1], extra)
            except UnicodeDecodeError:
                unicode = None  # Some packers set the mark whatever they write.
            yield raw, unicode, extra, fields
            count += 1
        if (count - self._count) % 0x10000:  # some packers let the count wrap around
            raise self.damaged(f"it lists {count:,} of its {self._count:,} files")

    def _members(self, advance: Advance) -> Iterator[Member]:
        names = MemberNames(self.name, [self._encoding], settled=True)
        for raw, unicode, extra, fields in self._entries():
            _, flags, method, crc, packed, size, _, _, _, disk, offset = fields
            if 0xFFFFFFFF in (size, packed, offset):
                size, packed, offset = _widened(extra, size, packed, offset)
            if raw.endswith(b"/") or (not size and raw.endswith(b"\\")):
                continue
            if (name := names(raw) if unicode is None else names.of_unicode(unicode)) is None:
                continue
            if flags & _ENCRYPTED or method not in (_STORED, _DEFLATE, _DEFLATE64, _BZIP2):
                why = "encrypted" if flags & _ENCRYPTED else f"packed by zip method {method}"
                yield RefusedMember(name, size, f"{name} is {why}. Unpack the archive with 7z.")
            else:
                place = self._place(disk, offset)
                yield ZipMember(name, size, self.blob, place, packed, method, crc, raw)
            advance(packed)


def _extra_field(extra: bytes, wanted: int) -> bytes:
    while len(extra) >= 4:
        tag, length = struct.unpack_from("<HH", extra)
        if tag == wanted:
            return extra[4 : 4 + length]
        extra = extra[4 + length :]
    return b""


def _unicode_name(raw: bytes, flags: int, extra: bytes) -> str | None:
    if flags & _NAME_IN_UTF_8:
        return None if raw.isascii() else raw.decode()
    field = _extra_field(extra, _UNICODE_PATH) if b"up" in extra else b""
    # The checksum tells that no older tool has renamed the file since.
    if field[5:] and field[:5] == b"\1" + isal_zlib.crc32(raw).to_bytes(4, "little"):
        return field[5:].decode()
    return None


def _widened(extra: bytes, *numbers: int) -> Iterator[int]:
    """Numbers too large for their fields stand in an extra field, in this order."""
    wide = io.BytesIO(_extra_field(extra, _WIDE_NUMBERS))
    return (int.from_bytes(wide.read(8), "little") if n == 0xFFFFFFFF else n for n in numbers)


class ZipMember(Member):
    __slots__ = ("_blob", "_crc", "_method", "_packed", "_place", "_raw_name")

    def __init__(
        self,
        name: str,
        size: int,
        blob: Blob,
        place: int,
        packed: int,
        method: int,
        crc: int,
        raw_name: bytes,
    ) -> None:
        self.name, self.size, self._raw_name = name, size, raw_name
        self._blob, self._place, self._packed = blob, place, packed
        self._method, self._crc = method, crc

    def _read(self) -> bytes:
        # A small file comes with its header, in one read.
        name_end = _LOCAL_HEADER.size + len(self._raw_name)
        head = self._blob.read(self._place, name_end + _USUAL_EXTRA_BYTES + min(self._packed, MIB))
        # No checksum covers a name, so its two copies must agree.
        if head[:4] != b"PK\x03\x04" or head[_LOCAL_HEADER.size : name_end] != self._raw_name:
            raise self._damaged()
        start = name_end + _LOCAL_HEADER.unpack_from(head)[2]
        blocks: Iterable[bytes] = [head[start : start + self._packed]]
        if len(head) < start + self._packed:
            packed = self._blob.slice(self._place + start, self._packed)
            blocks = packed.blocks(self._packed + 1 if self._method == _STORED else MIB)
        data = b"".join(blocks) if self._method == _STORED else self._unpack(blocks)
        if len(data) != self.size or isal_zlib.crc32(data) != self._crc:
            raise self._damaged()
        return data

    def _unpack(self, blocks: Iterable[bytes]) -> bytes:
        gathered = io.BytesIO()
        try:
            if self._method == _DEFLATE and self._packed <= MIB:
                inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
                return inflater.decompress(b"".join(blocks), self.size + 1)
            for chunk in _chunks(self._method, blocks):
                gathered.write(chunk)
                if gathered.tell() > self.size:
                    break
        except CORRUPT as error:
            if getattr(error, "errno", None):
                raise
            raise self._damaged() from None
        return gathered.getvalue()

    def _damaged(self) -> UnreadableMemberError:
        return UnreadableMemberError(
            f"{self.name} is damaged inside its archive. Download the archive again."
        )


def _chunks(method: int, blocks: Iterable[bytes]) -> Iterator[bytes]:
    if method == _DEFLATE64:  # what Windows Explorer uses for large archives
        from inflate64 import Inflater

        # It has no bound on its output, so it is given little at a time.
        bits = (block[at : at + 8192] for block in blocks for at in range(0, len(block), 8192))
        return map(Inflater().inflate, bits)
    decompressor = bz2.BZ2Decompressor() if method == _BZIP2 else igzip_lib.IgzipDecompressor()
    return (chunk for chunk, _ in decompressed(decompressor, blocks))

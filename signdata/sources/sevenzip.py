"""7z archives. py7zr reads the table of contents; the data is streamed here, on several cores."""

from __future__ import annotations

import lzma
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from isal.isal_zlib import crc32

from signdata.blobs import Blob
from signdata.errors import DamagedSourceError, SigndataError
from signdata.jobs import available_cores
from signdata.limits import MIB
from signdata.prefetch import prefetch
from signdata.progress import Advance
from signdata.sources.archives import (
    CHUNK_BYTES,
    EAGER_BYTES,
    Archive,
    Chunk,
    PassingMember,
    Stream,
    decompressed,
)
from signdata.sources.members import Member
from signdata.sources.names import member_name

MAGIC = b"7z\xbc\xaf\x27\x1c"

_START_HEADER = struct.Struct("<8xIQQ4x")
_LZMA, _LZMA2, _DELTA = b"\x03\x01\x01", b"\x21", b"\x03"
_MOST_THREADS = 4
# 7-Zip restarts after four dictionaries: 64 or 128 MiB at its usual settings.
_AHEAD_BYTES = 128 * MIB
_LONGEST_RUN = 2 * _AHEAD_BYTES


class _File(NamedTuple):
    name: str | None
    size: int
    crc: int | None


class SevenZip(Archive):
    checks_each_member = True

    def __init__(self, name: str, blob: Blob) -> None:
        super().__init__(name, blob)
        head = blob.read(0, _START_HEADER.size)
        if len(head) < _START_HEADER.size:
            raise self.truncated(f"it has only {blob.size} bytes")
        crc, offset, size = _START_HEADER.unpack(head)
        if crc != crc32(head[12:]):
            raise self.damaged("its first bytes fail their checksum")
        if (whole := _START_HEADER.size + offset + size) > blob.size:
            raise self.truncated(f"it has {blob.size:,} of its {whole:,} bytes")

    def _members(self, advance: Advance) -> Iterator[Member]:
        files, blocks = self._contents()
        runs = (self._guarded(run) for folder, packed in blocks for run in _runs(folder, packed))
        threads = min(available_cores(), _MOST_THREADS)
        with closing(prefetch(runs, threads, _AHEAD_BYTES // CHUNK_BYTES)) as chunks:
            stream = Stream(self, chunks, advance)
            for file in files:
                name = f"{self.name}/{file.name or 'an ignored file'}"
                member = PassingMember(name, file.size, stream, partial(self._check, file))
                if file.name is not None:
                    yield member.keep() if file.size <= EAGER_BYTES else member
                member.leave()

    def _check(self, file: _File, data: bytes) -> None:
        if file.crc is not None and crc32(data) != file.crc:
            raise self.damaged(f"{file.name} fails its checksum")

    def _contents(self) -> tuple[list[_File], list[tuple[Any, Blob]]]:
        """The files in order, and the solid blocks ("folders") with their packed bytes."""
        import py7zr

        try:
            with py7zr.SevenZipFile(self.blob.open()) as archive:
                if archive.needs_password():
                    raise py7zr.PasswordRequired
                files = [
                    _File(member_name(file.filename), file.uncompressed, file.crc32)
                    for file in archive.files
                    if not file.is_directory
                ]
                return files, list(self._blocks(archive.header.main_streams))
        except py7zr.PasswordRequired:
            raise self._needs_unpacking("it is encrypted") from None
        except Exception as error:
            raise self._explain(error, "its table of contents is unreadable") from None

    def _blocks(self, streams: Any) -> Iterator[tuple[Any, Blob]]:
        if streams is None:
            return
        start = _START_HEADER.size + streams.packinfo.packpos
        if len(streams.packinfo.packsizes) != len(streams.unpackinfo.folders):
            raise self._needs_unpacking("it uses a filter for programs")
        for folder, size in zip(
            streams.unpackinfo.folders, streams.packinfo.packsizes, strict=True
        ):
            folder.files = None  # a kilobyte for each file, and no longer needed
            yield folder, self.blob.slice(start, size)
            start += size

    def _guarded(self, run: Iterator[Chunk]) -> Iterator[Chunk]:
        try:
            yield from run
        except Exception as error:
            raise self._explain(error, "it does not decompress") from None

    def _explain(self, error: Exception, detail: str) -> Exception:
        """py7zr and its codecs answer bad bytes with exceptions of every kind."""
        import py7zr

        if isinstance(error, SigndataError) or getattr(error, "errno", None):
            return error
        if isinstance(error, py7zr.UnsupportedCompressionMethodError):
            return self._needs_unpacking("it uses an unusual compression method")
        return self.damaged(f"{detail} ({str(error) or type(error).__name__})")

    def _needs_unpacking(self, why: str) -> DamagedSourceError:
        return DamagedSourceError(
            f"{self.name} cannot be read in place: {why}. Unpack it with 7z and give the folder."
        )


def _runs(folder: Any, packed: Blob) -> Iterator[Iterator[Chunk]]:
    """A solid block as stretches that can be decompressed independently."""
    size = folder.get_unpack_size()
    methods = [coder["method"] for coder in folder.coders]
    properties = folder.coders[0]["properties"]
    if methods == [_LZMA2]:
        for run, run_size in _lzma2_runs(packed, size):
            yield _exactly(run_size, _lzma_chunks(_lzma2_filter, properties, run, run_size))
    elif methods == [_LZMA]:
        yield _exactly(size, _lzma_chunks(_lzma_filter, properties, packed, size))
    elif methods[1:] == [_DELTA] and methods[0] not in (_LZMA, _LZMA2):
        # 7-Zip adds this filter for sound, and py7zr knows it only as a part of LZMA.
        distance = folder.coders.pop()["properties"][0] + 1
        yield _undo_delta(_exactly(size, _other_chunks(folder, packed, size)), distance)
    else:
        yield _exactly(size, _other_chunks(folder, packed, size))


def _lzma2_runs(packed: Blob, size: int) -> Iterator[tuple[Blob, int]]:
    """Cut where the dictionary is reset, as it is wherever a multi-threaded packer split its work.

    Each LZMA2 packet states both of its sizes, so that finding the cuts decompresses nothing.
    """
    start = position = unpacked = 0
    while unpacked < min(_LONGEST_RUN, size):
        control, plain, coded = struct.unpack(">BHH", packed.read(position, 5).ljust(5, b"\0"))
        if control == 0:
            break
        if unpacked >= CHUNK_BYTES and (control == 1 or control >= 0xE0):
            yield packed.slice(start, position - start), unpacked
            start, size, unpacked = position, size - unpacked, 0
        if control < 0x80:
            position += 3 + plain + 1
            unpacked += plain + 1
        else:
            position += (6 if control >= 0xC0 else 5) + coded + 1
            unpacked += ((control & 0x1F) << 16) + plain + 1
    yield packed.slice(start, packed.size - start), size


def _lzma2_filter(properties: bytes) -> dict[str, int]:
    return {
        "id": lzma.FILTER_LZMA2,
        "dict_size": (2 | properties[0] & 1) << properties[0] // 2 + 11,
    }


def _lzma_filter(properties: bytes) -> dict[str, int]:
    bits, dict_size = struct.unpack("<BI", properties)
    contexts = {"lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45}
    return {"id": lzma.FILTER_LZMA1, "dict_size": dict_size, **contexts}


def _lzma_chunks(
    read_filter: Callable[[bytes], dict[str, int]], properties: bytes, packed: Blob, size: int
) -> Iterator[Chunk]:
    settings = read_filter(properties)
    settings["dict_size"] = max(4096, min(settings["dict_size"], size))
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[settings])
    yield from decompressed(decompressor, packed.blocks(CHUNK_BYTES))


def _other_chunks(folder: Any, packed: Blob, size: int) -> Iterator[Chunk]:
    import py7zr

    try:
        decompressor, file = folder.get_decompressor(packed.size), packed.open()
    except lzma.LZMAError as error:  # The list of methods has passed its checksum.
        raise py7zr.UnsupportedCompressionMethodError(folder.coders, str(error)) from None
    while size > 0:
        before = file.tell()
        # py7zr takes in a megabyte at every call, so asking for little would pile the input up.
        chunk = decompressor.decompress(file, min(size, 4 * CHUNK_BYTES))
        if not chunk and file.tell() == before:
            return
        size -= len(chunk)
        yield bytes(chunk), file.tell() - before


def _undo_delta(chunks: Iterator[Chunk], distance: int) -> Iterator[Chunk]:
    """Each byte was stored as its difference from the one `distance` before it."""
    import numpy as np

    before = bytes(distance)
    for chunk, packed in chunks:
        steps = np.frombuffer(before + chunk + bytes(-len(chunk) % distance), np.uint8)
        sums = steps.reshape(-1, distance).cumsum(axis=0, dtype=np.uint8).tobytes()
        end = distance + len(chunk)
        before = sums[end - distance : end]
        yield sums[distance:end], packed


def _exactly(size: int, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """LZMA has no end mark here, and may invent a few bytes past the true end."""
    while size > 0:
        chunk, packed = next(chunks, (None, 0))
        if chunk is None:
            raise EOFError("a block ends early")
        yield chunk[:size], packed
        size -= len(chunk)

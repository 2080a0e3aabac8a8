"""Packs named files as the corpora's publishers do. The same files give the same bytes."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import py7zr
from py7zr.helpers import ArchiveTimestamp

Files = Iterable[tuple[str, bytes]]


def write_folder(folder: Path, files: Files) -> Path:
    made: set[Path] = set()
    for name, data in files:
        path = folder / name
        if path.parent not in made:
            path.parent.mkdir(parents=True, exist_ok=True)
            made.add(path.parent)
        path.write_bytes(data)
    return folder


def write_zip(path: Path, files: Files) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return path


def write_7z(path: Path, files: Files) -> Path:
    """One solid LZMA2 block, whatever the file is called."""
    path.parent.mkdir(parents=True, exist_ok=True)
    filters = [{"id": py7zr.FILTER_LZMA2, "preset": 1}]
    with py7zr.SevenZipFile(path, "w", filters=filters) as archive:
        for name, data in files:
            archive.writestr(data, name)
        for entry in archive.header.files_info.files:
            entry["lastwritetime"] = ArchiveTimestamp.from_datetime(0)
    return path


def write_tar(path: Path, files: Files) -> Path:
    """Compressed if the name ends in .gz."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stream: io.BufferedIOBase = stack.enter_context(path.open("wb"))
        if path.suffix == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 1, stream, mtime=0))
        archive = stack.enter_context(
            tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT)
        )
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def split_into_parts(path: Path, pieces: int = 3) -> list[Path]:
    """Replace a file by NAME.part<N> pieces. N is the byte offset, so text order is not enough."""
    size = path.stat().st_size
    step = -(-size // pieces)
    parts = []
    with path.open("rb") as whole:
        for offset in range(0, size, step):
            parts.append(path.with_name(f"{path.name}.part{offset}"))
            parts[-1].write_bytes(whole.read(step))
    path.unlink()
    return parts

"""From the paths that a user gives to the sources that they hold."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from signdata.errors import SigndataError
from signdata.sources import sevenzip, tar, zips
from signdata.sources.blobs import Blob, BlobMember
from signdata.sources.folder import FileMember, Folder, SingleFile
from signdata.sources.members import DamagedSourceError, Source
from signdata.sources.names import name_on_disk
from signdata.sources.pieces import Whole, put_together, whole_name

_ARCHIVE_ENDING = re.compile(r"\.(zip|7z|tar|tgz|tar\.(gz|xz|bz2))$", re.IGNORECASE)
_ZIPS_BY_ANOTHER_NAME = (".xlsx", ".docx", ".ods", ".npz", ".pt", ".pth")
_DEEPEST_TAR = 2


def open_sources(
    paths: Iterable[str | os.PathLike[str]], ignore: str | os.PathLike[str] | None = None
) -> list[Source]:
    """The folders, archives and files at ``paths``, in an order that depends on their names alone.

    An archive in a folder or in a plain tar is a source of its own, and one piece of a download
    stands for all. ``ignore`` is a folder to pass over: the output, should it lie in a source.
    """
    ignored = None if ignore is None else Path(ignore).resolve()
    given = sorted(map(Path, paths))
    sources: list[Source] = []
    try:
        files = [
            (_absolute(path), path.resolve())
            for path in given
            if path.is_file() and not is_archive_name(path.name)
        ]
        for name, path in _named(_distinct(given)).items():
            if path.is_dir():
                sources.extend(_open_folder(name, path, ignored, _files_within(path, files)))
            else:
                sources.extend(_open_file(name, path))
    except OSError as error:
        raise DamagedSourceError(
            f"Cannot read {error.filename}: {error.strerror}. Check that it is there, that its "
            "disk is mounted and that you may read it, then repeat the command."
        ) from None
    return sorted(sources, key=lambda source: source.name)


def is_archive_name(name: str) -> bool:
    suffix = name.rpartition(".")[2]
    if suffix in ("json", "png", "mp4") or suffix == name:  # nearly every call
        return False
    return bool(_ARCHIVE_ENDING.search(name)) or whole_name(name) != name


def _distinct(paths: list[Path]) -> list[Path]:
    """Without repeats, pieces of one download, and whatever lies in another of the paths."""
    by_place: dict[Path, Path] = {}
    for given in paths:
        if not given.exists():
            raise SigndataError(f"{given} does not exist. Check the path, and its disk's mount.")
        if not (given.is_dir() or given.is_file()):
            raise SigndataError(f"{given} is a pipe or a device. Save it to a file and give that.")
        path, place = _absolute(given), given.resolve()
        if path.is_file() and (whole := whole_name(path.name)) != path.name:
            place = path.with_name(whole)
        by_place.setdefault(place, path)
    return [path for place, path in by_place.items() if by_place.keys().isdisjoint(place.parents)]


def _absolute(path: Path) -> Path:
    """A link keeps its own name: in download caches, only the link has a telling one."""
    return path.parent.resolve() / path.name if path.is_symlink() else path.resolve()


def _files_within(folder: Path, files: list[tuple[Path, Path]]) -> Iterator[Path]:
    """Those that `_distinct` left to the folder, relative to it."""
    root = folder.resolve()
    for path, place in files:
        if place.is_relative_to(root):
            yield (path if path.is_relative_to(root) else place).relative_to(root)


def _named(paths: list[Path]) -> dict[str, Path]:
    """By their last component, and as many before it as tell them apart."""
    depths = dict.fromkeys(paths, 1)
    while True:
        names = {path: _tail(path, depth) for path, depth in depths.items()}
        counts = Counter(names.values())
        clashing = [path for path in paths if counts[names[path]] > 1]
        if not clashing:
            return {name: path for path, name in names.items()}
        if all(depths[path] >= len(path.parts) for path in clashing):
            raise SigndataError(f"Two sources are both called {names[clashing[0]]}. Rename one.")
        for path in clashing:
            depths[path] += 1


def _tail(path: Path, depth: int) -> str:
    name = "/".join(map(name_on_disk, path.parts[1:][-depth:])) or "root"
    return whole_name(name) if path.is_file() else name


def _open_folder(
    name: str, path: Path, ignore: Path | None, given: Iterable[Path]
) -> Iterator[Source]:
    folder = Folder(name, path, is_archive_name, ignore, given)
    if folder.count or not folder.archives:
        yield folder
    yield from _open_all({name: Blob.of_file(path) for name, path in folder.archives.items()})


def _open_file(name: str, path: Path) -> Iterator[Source]:
    prefix, _, whole = name.rpartition("/")
    files = {path}
    if is_archive_name(path.name):
        files.update(p for p in path.parent.iterdir() if whole_name(name_on_disk(p.name)) == whole)
    return _open_all(
        {f"{prefix}/{name_on_disk(file.name)}".lstrip("/"): Blob.of_file(file) for file in files}
    )


def _open_all(files: Mapping[str, Blob], depth: int = 0) -> Iterator[Source]:
    for whole in put_together(files):
        source = _open(whole)
        if isinstance(source, tar.PlainTar) and depth < _DEEPEST_TAR:
            inner = {
                member.name: member.blob
                for member in source.members()
                if isinstance(member, BlobMember) and is_archive_name(member.name)
            }
            source.inner = frozenset(inner)
            source.size -= sum(blob.size for blob in inner.values())
            yield from _open_all(inner, depth + 1)
        yield source


def _open(whole: Whole) -> Source:
    """By content, since AI Hub calls its 7z archives .zip."""
    name, blob, earlier_disks = whole
    head = blob.read(0, tar.BLOCK)
    if head.startswith(sevenzip.MAGIC):
        return sevenzip.SevenZip(name, blob)
    if tar.is_tar_header(head):
        return tar.PlainTar(name, blob)
    if tar.is_compressed_tar(blob):
        return tar.CompressedTar(name, blob)
    is_page = head.lstrip().lower().startswith((b"<!doctype", b"<html"))
    is_zip = head.startswith(zips.MAGICS) and not name.lower().endswith(_ZIPS_BY_ANOTHER_NAME)
    # The last piece of a set starts anywhere, and must get as far as naming the missing ones.
    if is_zip or earlier_disks or (name.lower().endswith(".zip") and zips.ends_like_zip(blob)):
        return zips.Zip(name, blob, earlier_disks)
    if is_archive_name(name):
        what = "empty" if not head else "a web page" if is_page else "damaged or lacks its start"
        raise DamagedSourceError(
            f"{name} is not an archive that can be read: it is {what}. Download it again, with "
            "all its pieces if it has any, or move it away if it is not needed."
        )
    path, offset, _ = blob.ranges[0]
    if len(blob.ranges) == 1 and not offset:
        return SingleFile(FileMember(name, blob.size, str(path), path.stat().st_mtime_ns), blob)
    return SingleFile(BlobMember(name, blob), blob)

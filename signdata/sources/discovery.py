"""From the paths that a user gives to the sources that they hold, with pieces put together."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from signdata.blobs import Blob
from signdata.errors import DamagedSourceError, SigndataError
from signdata.sources import sevenzip, tar, zips
from signdata.sources.folder import FileMember, Folder, SingleFile
from signdata.sources.members import BlobMember, Source
from signdata.sources.names import check_encoding, name_on_disk

_ARCHIVE_ENDING = re.compile(r"\.(zip|7z|tar|tgz|txz|tbz2?|tar\.(gz|xz|bz2))$", re.IGNORECASE)
# AI Hub's NAME.part<N>, 7-Zip's NAME.7z.001, and the NAME.partaa or NAME.tar.00 of `split`.
# Letters stop short of the likes of .gz, .md and .sh.
_PIECE = re.compile(
    r"(.+)(\.part[._-]?)(\d+|[a-f][a-z])"
    r"|(.+\.(?:7z|zip|tar|t?gz|t?xz|t?bz2))([._-](?:part[._-]?)?)(\d{2,3}|(?!bz)[a-f][a-z])",
    re.IGNORECASE,
)
_ZIP_DISK = re.compile(r"(.+)\.z(\d{2,})", re.IGNORECASE)
_NO_ARCHIVES = frozenset(("json", "png", "jpg", "mp4", "eaf", "pose", "xml", "npy"))
_ZIPS_BY_ANOTHER_NAME = (".xlsx", ".docx", ".ods", ".npz", ".pt", ".pth")
_DEEPEST_TAR = 2


def open_sources(
    paths: Iterable[str | os.PathLike[str]],
    ignore: str | os.PathLike[str] | None = None,
    names_encoding: str | None = None,
    rename: Callable[[dict[str, Path]], dict[str, Path]] = dict,
) -> list[Source]:
    """The folders, archives and files at ``paths``, in an order that depends on their names alone.

    An archive in a folder or in a plain tar is a source of its own, and one piece of a download
    stands for all. ``ignore`` is a folder to pass over: the output, should it lie in a source.
    ``names_encoding``, such as ``cp949``, is that of file names which are not in Unicode.
    ``rename`` may give the paths other names than their own.
    """
    if names_encoding is not None:
        check_encoding(names_encoding)
    ignored = None if ignore is None else Path(ignore).resolve()
    given = sorted(map(Path, paths))
    sources: list[Source] = []
    try:
        files = [
            (_absolute(path), path.resolve())
            for path in given
            if path.is_file() and not is_archive_name(path.name)
        ]
        for name, path in rename(_named(_distinct(given), names_encoding)).items():
            if path.is_dir():
                inside = list(_files_within(path, files))
                folder = Folder(name, path, is_archive_name, ignored, inside, names_encoding)
                if folder.count or not folder.archives:
                    sources.append(folder)
                packed = folder.archives
            else:
                packed = _with_pieces(name, path, names_encoding)
            blobs = {name: Blob.of_file(file) for name, file in packed.items()}
            sources.extend(_open_all(blobs, names_encoding))
    except OSError as error:
        raise DamagedSourceError(
            f"Cannot read {error.filename}: {error.strerror}. Check that it is there, that its "
            "disk is mounted and that you may read it, then repeat the command."
        ) from None
    return sorted(sources, key=lambda source: source.name)


def is_archive_name(name: str) -> bool:
    suffix = name.rpartition(".")[2]
    if suffix in _NO_ARCHIVES or suffix == name:  # nearly every call
        return False
    return bool(_ARCHIVE_ENDING.search(name)) or _whole_name(name) != name


def _distinct(paths: list[Path]) -> list[Path]:
    """Without repeats, pieces of one download, and whatever lies in another of the paths."""
    by_place: dict[Path, Path] = {}
    for given in paths:
        if not given.exists():
            raise SigndataError(f"{given} does not exist. Check the path, and its disk's mount.")
        if not (given.is_dir() or given.is_file()):
            raise SigndataError(f"{given} is a pipe or a device. Save it to a file and give that.")
        path, place = _absolute(given), given.resolve()
        if path.is_file() and (whole := _whole_name(path.name)) != path.name:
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


def _named(paths: list[Path], encoding: str | None) -> dict[str, Path]:
    """By their last component, and as many before it as tell them apart."""
    depths = dict.fromkeys(paths, 1)
    while True:
        names = {path: _tail(path, depth, encoding) for path, depth in depths.items()}
        counts = Counter(names.values())
        clashing = [path for path in paths if counts[names[path]] > 1]
        if not clashing:
            return {name: path for path, name in names.items()}
        if all(depths[path] >= len(path.parts) for path in clashing):
            raise SigndataError(f"Two sources are both called {names[clashing[0]]}. Rename one.")
        for path in clashing:
            depths[path] += 1


def _tail(path: Path, depth: int, encoding: str | None) -> str:
    name = "/".join(_given_name(part, encoding) for part in path.parts[1:][-depth:]) or "root"
    return _whole_name(name) if path.is_file() else name


def _given_name(name: str, encoding: str | None) -> str:
    """As the user saw and typed it, if it is UTF-8."""
    try:
        return name_on_disk(name, "A path")
    except DamagedSourceError:
        return name_on_disk(name, "A path", encoding)


def _with_pieces(name: str, path: Path, encoding: str | None) -> dict[str, Path]:
    prefix, files = name.rpartition("/")[0], {path}
    if is_archive_name(path.name):
        whole = _whole_name(path.name)
        files.update(p for p in path.parent.iterdir() if _whole_name(p.name) == whole)
    return {f"{prefix}/{_given_name(file.name, encoding)}".lstrip("/"): file for file in files}


def _open_all(files: Mapping[str, Blob], encoding: str | None, depth: int = 0) -> Iterator[Source]:
    for whole in _put_together(files):
        source = _open(whole, encoding)
        if isinstance(source, tar.PlainTar) and depth < _DEEPEST_TAR:
            inner = {
                member.name: member.blob
                for member in source.members()
                if isinstance(member, BlobMember) and is_archive_name(member.name)
            }
            source.inner = frozenset(inner)
            source.size -= sum(blob.size for blob in inner.values())
            yield from _open_all(inner, encoding, depth + 1)
        yield source


def _open(whole: _Whole, encoding: str | None) -> Source:
    """By content, since AI Hub calls its 7z archives .zip."""
    name, blob, earlier_disks = whole
    head = blob.read(0, tar.BLOCK)
    if head.startswith(sevenzip.MAGIC):
        return sevenzip.SevenZip(name, blob)
    if tar.is_tar_header(head):
        return tar.PlainTar(name, blob, encoding)
    if tar.is_compressed_tar(blob):
        return tar.CompressedTar(name, blob, encoding)
    is_page = head.lstrip().lower().startswith((b"<!doctype", b"<html"))
    is_zip = head.startswith(zips.MAGICS) and not name.lower().endswith(_ZIPS_BY_ANOTHER_NAME)
    # The last piece of a set starts anywhere, and must get as far as naming the missing ones.
    if is_zip or earlier_disks or (name.lower().endswith(".zip") and zips.ends_like_zip(blob)):
        return zips.Zip(name, blob, earlier_disks, encoding)
    if is_archive_name(name):
        what = "empty" if not head else "a web page" if is_page else "damaged or lacks its start"
        raise DamagedSourceError(
            f"{name} is not an archive that can be read: it is {what}. Download it again, with "
            "all its pieces if it has any, or move it away if it is not needed."
        )
    path, offset, _ = blob.ranges[0]
    if len(blob.ranges) == 1 and not offset:
        return SingleFile(FileMember(name, blob.size, str(path), path.stat().st_ctime_ns), blob)
    return SingleFile(BlobMember(name, blob), blob)


class _Whole(NamedTuple):
    name: str
    blob: Blob
    earlier_disks: Mapping[int, Blob]
    """The .z01, .z02, ... that go before a .zip."""


def _whole_name(name: str) -> str:
    """The file that ``name`` is a piece of, or else ``name``."""
    if part := _PIECE.fullmatch(name):
        name = part[1] or part[4]
    return f"{disk[1]}.zip" if (disk := _ZIP_DISK.fullmatch(name)) else name


def _put_together(files: Mapping[str, Blob]) -> Iterator[_Whole]:
    joined = _join_parts(files)
    disks: dict[str, dict[int, Blob]] = defaultdict(dict)
    for name in list(joined):
        if disk := _ZIP_DISK.fullmatch(name):
            disks[disk[1]][int(disk[2])] = joined.pop(name)
    for name, blob in joined.items():
        is_zip = name.lower().endswith(".zip")
        yield _Whole(name, blob, disks.pop(name[:-4], {}) if is_zip else {})
    for stem in disks:
        raise _missing(f"{stem}.zip", "which is the last piece of its .z01 set")


def _join_parts(files: Mapping[str, Blob]) -> dict[str, Blob]:
    joined: dict[str, Blob] = {}
    sets: dict[tuple[str, str], dict[str, Blob]] = defaultdict(dict)
    for name, blob in files.items():
        if part := _PIECE.fullmatch(name):
            whole, mark, number = (group for group in part.groups() if group)
            sets[whole, mark][number] = blob
        else:
            joined[name] = blob
    for (whole, mark), parts in sets.items():
        # A joined copy beside its pieces counts, unless the joining was cut short.
        if whole not in joined or joined[whole].size < sum(part.size for part in parts.values()):
            numbered = {_number(label): part for label, part in parts.items()}
            _check_complete(whole + mark, numbered, like=min(parts, key=len))
            joined[whole] = Blob.joined(numbered[number] for number in sorted(numbered))
    return joined


def _number(label: str) -> int:
    """Pieces aa, ab, ... count from 1."""
    if label.isdigit():
        return int(label)
    return 26 * ascii_lowercase.index(label[0].lower()) + ord(label[1].lower()) - ord("a") + 1


def _label(number: int, like: str) -> str:
    if like.isdigit():
        return f"{number:0{len(like) if like.startswith('0') else 0}}"
    return "".join(ascii_lowercase[letter] for letter in divmod(number - 1, 26))


def _check_complete(stem: str, parts: Mapping[int, Blob], like: str) -> None:
    """The numbers count either pieces or, as AI Hub's do, the bytes before each piece."""
    numbers = sorted(parts)
    offsets = list(accumulate((parts[number].size for number in numbers[:-1]), initial=0))
    first = min(numbers[0], 1)
    places = list(range(first, first + len(numbers)))
    if numbers in (offsets, places):
        return
    counts_bytes = like.isdigit() and numbers[-1] >= max(part.size for part in parts.values())
    expected = offsets if counts_bytes else places
    place = next(n for n, number in enumerate(numbers) if number != expected[n])
    if counts_bytes and place:
        raise DamagedSourceError(
            f"{stem}{numbers[place - 1]} ends at byte {offsets[place]:,}, and the next piece "
            f"starts at {numbers[place]:,}: it is cut short, or {stem}{offsets[place]} is missing. "
            "Download it into the same folder, then repeat the command."
        )
    raise _missing(stem + _label(expected[place], like), "a piece of a larger download")


def _missing(name: str, what: str) -> DamagedSourceError:
    return DamagedSourceError(
        f"{name}, {what}, is missing. Download it into the same folder, then repeat the command."
    )

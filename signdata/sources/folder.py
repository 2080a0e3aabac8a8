"""Files that lie on disk as they are."""

from __future__ import annotations

import os
import stat
from array import array
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from xxhash import xxh3_128

from signdata.blobs import Blob
from signdata.errors import DamagedSourceError
from signdata.progress import Advance
from signdata.sources.members import (
    Member,
    RefusedMember,
    Source,
    UnreadableMemberError,
)
from signdata.sources.names import LITTER, name_on_disk

# A job's own log may well be growing in the folder that it converts.
_LOGS = (".log", ".out", ".err")
_NOT_A_FILE = -1

Identity = tuple[int, int]
Listing = list[tuple[str, os.DirEntry[str]]]


class FileMember(Member):
    __slots__ = ("_changed", "_path")

    def __init__(self, name: str, size: int, path: str, changed: int) -> None:
        self.name = name
        self.size = size
        self._path = path
        self._changed = changed

    @property
    def changed(self) -> int:
        return self._changed

    @property
    def path(self) -> Path:
        return Path(self._path)

    def _read(self) -> bytes:
        try:
            with open(self._path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more)
                data = file.readall()
        except PermissionError:
            raise UnreadableMemberError(
                f"{self.name} may not be read. Change its permissions."
            ) from None
        if len(data) != self.size:
            raise _changed(self._path)
        return data

    def __reduce__(self) -> tuple[type[FileMember], tuple[str, int, str, int]]:
        return FileMember, (self.name, self.size, self._path, self._changed)


class SingleFile(Source):
    """A file that is no archive, given by itself or joined from pieces."""

    def __init__(self, member: Member, blob: Blob) -> None:
        self._member = member
        self.name = member.name
        self.given = frozenset([member.name])
        self.location = blob.ranges[0].path
        self.size, self.changed = blob.size, member.changed
        self.fingerprint = blob.fingerprint(dated=True)

    def _members(self, advance: Advance) -> Iterator[Member]:
        yield self._member


class Folder(Source):
    """Surveyed when opened. Of each file the size and date are kept, and the rest listed again."""

    def __init__(
        self,
        name: str,
        location: Path,
        is_archive: Callable[[str], object],
        ignore: Path | None,
        given: Sequence[Path],
        names_encoding: str | None,
    ) -> None:
        self.name = name
        self.location = location
        self.archives: dict[str, Path] = {}
        """By name. They are not among the members."""
        self._is_archive = is_archive
        self._ignore = ignore
        self._encoding: str | None = None
        try:
            self._survey(given)
        except DamagedSourceError:
            if names_encoding is None:
                raise
            # One name that is not UTF-8 shows that the whole folder came with other names.
            self._encoding = names_encoding
            self._survey(given)

    def _survey(self, given: Sequence[Path]) -> None:
        name = self.name
        self.size = self.count = 0
        self.archives.clear()
        self._surveyed: dict[str, tuple[int, array[int], array[int]]] = {}
        inside = sorted("/".join(map(self._name, path.parts)) for path in given)
        self.given = frozenset(f"{name}/{path}" for path in inside)
        # Giving a file by name can change how it is read.
        digest = xxh3_128("\0".join(inside).encode())
        for folder, files in self._walk(self.archives):
            statuses = [_size_and_date(entry) for _, entry in files]
            names, sizes = "/".join(name for name, _ in files), [status[0] for status in statuses]
            dates = array("q", [status[2] for status in statuses])
            self.changed = max(self.changed or 0, *dates)
            self._surveyed[folder] = (hash(names), array("q", sizes), dates)
            self.size += sum(size for size in sizes if size > 0)
            self.count += len(files)
            written = [status[:2] for status in statuses]
            digest.update(f"{folder.removeprefix(name)}\0{names}\0{written}\0".encode())
        self.fingerprint = digest.hexdigest()

    def _members(self, advance: Advance) -> Iterator[Member]:
        # Work is cut by position, so a file that came or went since the survey must stop it
        # before any later file takes that place.
        surveyed = iter(self._surveyed.items())
        for folder, files in self._walk({}):
            expected, (names, sizes, dates) = next(surveyed, (None, (0, (), ())))
            if folder != expected or names != hash("/".join(name for name, _ in files)):
                raise _changed(folder)
            for (name, entry), size, date in zip(files, sizes, dates, strict=True):
                if size == _NOT_A_FILE:
                    reason = f"{folder}/{name} is a broken link or a special file. Replace it."
                    yield RefusedMember(f"{folder}/{name}", 0, reason)
                else:
                    yield FileMember(f"{folder}/{name}", size, entry.path, date)
                    advance(size)
        for folder, _ in surveyed:
            raise _changed(folder)

    def _walk(self, archives: dict[str, Path]) -> Iterator[tuple[str, Listing]]:
        """Each folder that has files. Links are followed, unless they lead back up."""
        barred = {_identity(path) for path in self.location.parents}
        if self._ignore is not None and self._ignore != self.location and self._ignore.exists():
            barred.add(_identity(self._ignore))
        waiting = [(self.name, str(self.location), frozenset(barred))]
        while waiting:
            folder, path, above = waiting.pop()
            if (identity := _identity(Path(path))) in above:
                continue
            files: Listing = []
            inner: Listing = []
            for name, entry in self._listing(path):
                if _is_folder(entry):
                    inner.append((name, entry))
                elif self._is_archive(name) and _size_and_date(entry)[0] != _NOT_A_FILE:
                    archives[f"{folder}/{name}"] = Path(entry.path)
                elif not name.endswith(_LOGS):
                    files.append((name, entry))
            if files:
                yield folder, files
            above |= {identity}
            waiting.extend((f"{folder}/{name}", entry.path, above) for name, entry in inner[::-1])

    def _listing(self, path: str) -> Listing:
        with os.scandir(path) as entries:
            listing = [
                (name if name.isascii() else self._name(name), entry)
                for entry in entries
                if (name := entry.name) not in LITTER and name[:2] != "._"
            ]
        if not all(name.isascii() for name, _ in listing):
            listing.sort(key=lambda item: item[1].name)  # Two may be equal once they are in NFC.
        listing.sort(key=itemgetter(0))
        return listing

    def _name(self, name: str) -> str:
        return name_on_disk(name, self.name, self._encoding)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _size_and_date(entry: os.DirEntry[str]) -> tuple[int, int, int]:
    try:
        status = entry.stat()
    except OSError:
        if not entry.is_symlink():
            raise
        return _NOT_A_FILE, 0, 0
    if not stat.S_ISREG(status.st_mode):
        return _NOT_A_FILE, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _identity(path: Path) -> Identity:
    status = path.stat()
    return status.st_dev, status.st_ino


def _changed(where: str) -> DamagedSourceError:
    return DamagedSourceError(
        f"{where} changed while it was being read. Let any download or copy into it finish, or "
        "put back what was removed, then repeat the command."
    )

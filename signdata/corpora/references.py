"""Which file of the sources a cell of a table means.

A cell is only ever matched against the files that were found. It is never opened, so a table
cannot pull in anything that the user did not give. A name only proposes a match: a file goes to
the cells that fit it best, and one that merely has the right name is pointed out, not taken.
"""

import os
import posixpath
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

from signdata.corpora.reader import Found, FoundFile, Role
from signdata.errors import SigndataError, some_of
from signdata.schema import split_named
from signdata.sources import is_archive_name
from signdata.video import VIDEO_SUFFIXES

_SUFFIXES = {
    Role.VIDEO: VIDEO_SUFFIXES | {".gif"},
    Role.KEYPOINTS: {".pose"},
    Role.ATTACHMENT: {".eaf"},
}
_USUAL_FOLDER = re.compile(
    r"(raw_)?videos?|clips?|recordings?|media|mp4s?|frames|poses?|keypoints|elan|eafs?|annotations?"
)
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")
_ARCHIVE_EXTENSION = re.compile(r"(\.tar)?\.[^.]+$", re.IGNORECASE)
_MOST_PLACES = 30
_IN_SUBFOLDER, _BY_ENDING, _EXACT = range(3)


class Cell(NamedTuple):
    table: str
    text: str
    signer: str | None = None
    """A folder of that name may hold the file."""


class _Match(NamedTuple):
    kind: int
    steps: int
    """How many steps at their ends the two paths share."""
    same_case: bool
    file: FoundFile
    above: str = ""
    """What the cell has before those steps or, in a subfolder, what the file has."""

    @property
    def fit(self) -> tuple[int, int, bool]:
        return self.kind, self.steps, self.same_case


def unpacked_names(name: str) -> Iterator[str]:
    """Where a file of an archive lands: beside the archive, or in a folder named after it."""
    *folders, file = name.split("/")
    choices = [
        (folder, None, _ARCHIVE_EXTENSION.sub("", folder)) if is_archive_name(folder) else (folder,)
        for folder in folders
    ]
    for place in islice(product(*choices), 1, _MOST_PLACES):
        yield "/".join(step for step in (*place, file) if step is not None)


def without_extension(name: str, role: Role = Role.VIDEO) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if f".{suffix.lower()}" in _SUFFIXES[role] else name


class References:
    """The cells of a column, matched together, since what one names another cannot have.

    A path is looked up beside its table, then by its ending in the folders that were given. With
    `links`, as in an ELAN file, any path may be another machine's, and its last step is enough.
    """

    def __init__(
        self, found: Found, role: Role, cells: Iterable[Cell], links: bool = False
    ) -> None:
        self._found, self._role, self._links = found, role, links
        self._files = {file.path: file for file in found.files(role)}
        self._homes: dict[str, str] = {}
        self._keys: dict[tuple[str, str], str] = {}
        self._matches: dict[tuple[str, str], list[_Match]] = {}
        self._failures: dict[tuple[str, str], str] = {}
        unsure: dict[tuple[str, str], Cell] = {}
        for cell in cells:
            file = self._files.get(self._beside(cell))
            if file and file.key and without_extension(cell.text, role) != cell.text:
                self._keys[cell[:2]] = file.key
            else:
                unsure[cell[:2]] = cell
        if unsure and self._files:
            self._matches = {name: self._match(cell) for name, cell in unsure.items()}
            self._drop_strays(unsure)
            self._award()

    def get(self, table: str, text: str) -> str | None:
        return self._keys.get((table, text))

    def key(self, table: str, text: str) -> str:
        """Fails with the reason, and any near match, if the cell means no one file."""
        if key := self._keys.get((table, text)):
            return key
        if failure := self._failures.get((table, text)):
            raise SigndataError(failure)
        name = without_extension(posixpath.basename(_path(text)), self._role)
        near = sorted({file.name for _, file in islice(self._ending(name), 100)})
        hint = (
            f"Of that name, there is only {some_of(near, 3)}. If it is the one, say so"
            if near
            else "Check the name"
        )
        raise SigndataError(
            f"{text} is not among the usable files of the sources. {hint}"
            f"{' in the cell' * bool(near)}, or give its folder as a further source."
        )

    def is_near(self, table: str, text: str) -> bool:
        """Whether some file has its name."""
        return any(self._ending(without_extension(posixpath.basename(_path(text)), self._role)))

    def _beside(self, cell: Cell) -> str:
        if cell.table not in self._homes:
            self._homes[cell.table] = posixpath.dirname(self._found.path(cell.table))
        path = _path(cell.text)
        if _ABSOLUTE.match(path):
            return path
        joined = f"{self._homes[cell.table]}/{path}"
        return posixpath.normpath(joined) if path.startswith("..") else joined

    @cached_property
    def _index(self) -> tuple[list[str], list[tuple[str, FoundFile]]]:
        """Paths by how they end, since very many may share a name, as in `s0123/color.mp4`."""
        packed = tuple(f"{root}/" for root in self._found.roots if is_archive_name(root))
        entries = sorted(
            (
                (without_extension(path, self._role).casefold()[::-1], path, file)
                for file in self._files.values()
                for path in (
                    file.path,
                    *(unpacked_names(file.path) if file.path.startswith(packed) else ()),
                )
            ),
            key=lambda entry: entry[:2],
        )
        return [entry[0] for entry in entries], [entry[1:] for entry in entries]

    def _ending(self, stem: str) -> Iterator[tuple[str, FoundFile]]:
        """The files whose path ends in these steps, whatever the letter case or extension."""
        keys, entries = self._index
        key = f"/{stem.lstrip('/')}".casefold()[::-1]
        return map(
            entries.__getitem__,
            range(bisect_left(keys, key), bisect_right(keys, f"{key}\U0010ffff")),
        )

    @cached_property
    def _roots(self) -> set[str]:
        roots = self._found.roots
        return {*roots, *(_ARCHIVE_EXTENSION.sub("", r) for r in roots if is_archive_name(r))}

    def _match(self, cell: Cell) -> list[_Match]:
        """The files that end most like the cell, if they lie where it could mean."""
        path = _path(cell.text)
        stem = without_extension(path, self._role)
        suffix = path[len(stem) :].lower()

        def ending(steps: list[str]) -> Iterator[tuple[str, bool, FoundFile]]:
            tail = "/".join(steps)
            for alias, file in self._ending(tail):
                own = without_extension(alias, self._role)
                if alias[len(own) :].lower() == suffix if suffix else alias[-4:].lower() != ".gif":
                    yield own.rsplit("/", len(steps))[0], own.endswith(tail), file

        beside = without_extension(self._beside(cell), self._role)
        for whole in dict.fromkeys(
            [beside, os.path.realpath(beside)] if path[0] in "/." else [beside]
        ):
            steps = whole.strip("/").split("/")
            if exact := [
                _Match(_EXACT, 0, same, file) for rest, same, file in ending(steps) if not rest
            ]:
                return _best(exact)
        # As ELAN does, look for a link's last step beside its file.
        home = f"{self._homes[cell.table]}/{posixpath.basename(stem)}".strip("/").split("/")
        if self._links and (
            own := [_Match(_EXACT, 0, *each) for rest, *each in ending(home) if not rest]
        ):  # type: ignore[arg-type]
            return _best(own)
        steps = [step for step in stem.split("/") if step not in ("", ".", "..")]
        for start in range(len(steps)):
            if shared := list(islice(ending(steps[start:]), 10_000)):
                matches = (self._judge(cell, steps, start, *each) for each in shared)
                return _best([match for match in matches if match])
        return []

    def _judge(
        self, cell: Cell, steps: list[str], start: int, above: str, same: bool, file: FoundFile
    ) -> _Match | None:
        """`above` is the file's path before the steps from `start`, which it shares."""
        home, path, shared = self._homes[cell.table], _path(cell.text), steps[start:]
        absolute = bool(_ABSOLUTE.match(path))
        match = _Match(_BY_ENDING, len(shared), same, file, "/".join(steps[:start]))
        if absolute and _is_another_file(path, file):
            return None
        if above != home and above in self._home_folders and not self._links and not start:
            return None  # Where each signer's folder has a table and a `1.mp4`, each keeps its own.
        bases = (f"{above}/{'/'.join(shared[:n])}" for n in range(1, len(shared) + 1))
        if any(base in self._roots or base == home for base in bases):
            return match
        if above in self._roots or above == home:
            return match if not start or self._links or (absolute and len(shared) > 1) else None
        if not start or self._links or (absolute and len(shared) > 1):
            return match._replace(kind=_IN_SUBFOLDER, above=above)
        return None

    @cached_property
    def _home_folders(self) -> set[str]:
        return set(self._homes.values())

    def _drop_strays(self, cells: dict[tuple[str, str], Cell]) -> None:
        """A subfolder that a cell does not name must be where such files are kept.

        Its name may show that, or that it holds most of a table's files and nothing else does.
        """

        def group(table: str) -> str:
            return "" if self._links else table  # An ELAN file has too few links to tell by.

        placed = {group(table) for table, _ in self._keys}
        held: dict[str, Counter[str]] = defaultdict(Counter)
        cells_held: Counter[str] = Counter()
        for (table, _), matches in self._matches.items():
            if matches and matches[0].kind != _IN_SUBFOLDER:
                placed.add(group(table))
            elif matches:
                held[group(table)].update({match.above for match in matches})
                cells_held[group(table)] += 1
        for name, matches in self._matches.items():
            if matches and matches[0].kind == _IN_SUBFOLDER:
                table = group(name[0])
                least = (
                    max(2, cells_held[table] // 2 + 1) if table not in placed else len(cells) + 1
                )
                matches[:] = [
                    match
                    for match in matches
                    if held[table][match.above] >= least or self._is_usual(match.above, cells[name])
                ]

    @cached_property
    def _wrappers(self) -> set[str]:
        """The folders that hold all such files of a source, as an archive's top folder does."""
        inside: dict[str, set[str]] = defaultdict(set)
        for folder in {posixpath.dirname(path) for path in self._files}:
            root = folder
            while root and root not in self._roots:
                root = root.rpartition("/")[0]
            inside[root].add(folder)
        wrappers = set()
        for root, folders in inside.items():
            folder = posixpath.commonpath(folders)
            while len(folder) > len(root) > 0:
                wrappers.add(folder)
                folder = posixpath.dirname(folder)
        return wrappers

    def _is_usual(self, folder: str, cell: Cell) -> bool:
        while folder not in self._roots and folder != self._homes[cell.table]:
            folder, _, step = folder.rpartition("/")
            repeated = f"/{step}." in f"/{posixpath.basename(folder)}"  # videos.zip/videos
            named = _USUAL_FOLDER.fullmatch(step.lower()) or split_named(step)
            if (
                f"{folder}/{step}" in self._wrappers
                and not f"{self._homes[cell.table]}/".startswith(f"{folder}/")
            ):
                continue
            if not folder or not (named or repeated or step == cell.signer):
                return False
        return True

    def _award(self) -> None:
        taken = {key: text for (_, text), key in self._keys.items()}
        claims: dict[str, list[tuple[_Match, tuple[str, str]]]] = defaultdict(list)
        for name, matches in self._matches.items():
            files = {match.file.key or match.file.name: match for match in matches}
            if len({match.file.content or key for key, match in files.items()}) > 1:
                self._failures[name] = (
                    f"{name[1]} could mean {some_of(sorted(files))}. Give more of its path."
                )
            elif files and (file := matches[0].file).key is None:
                self._failures[name] = (
                    f"{file.name} was rejected; its own line in the report says why."
                )
            elif files:
                claims[min(files)].append((files[min(files)], name))
        for key, rivals in claims.items():
            best = (_EXACT, 0, True) if key in taken else max(match.fit for match, _ in rivals)
            winners = [(match, name) for match, name in rivals if match.fit == best]
            spellings = {(m.above, "" if m.same_case else n[1]) for m, n in winners}
            for match, name in rivals:
                if match.fit == best and len(spellings) == 1:
                    self._keys[name] = key
                    continue
                other = taken.get(key) or next(n[1] for _, n in winners if n != name)
                self._failures[name] = (
                    f"{name[1]} is not among the sources. {key} is like it, but fits {other} at "
                    "least as well. Check the name, or give its folder as a further source."
                )


def _path(text: str) -> str:
    path = text if text.isascii() else unicodedata.normalize("NFC", text)
    if "\\" in path or "./" in path or "//" in path or path.endswith("/"):
        return posixpath.normpath(path.replace("\\", "/"))
    return path


def _best(matches: list[_Match]) -> list[_Match]:
    fit = max((match.fit for match in matches), default=None)
    return [match for match in matches if match.fit == fit]


def _is_another_file(path: str, file: FoundFile) -> bool:
    """A path that is there on this machine names that file, or a copy of the same size."""
    try:
        there, ours = os.stat(path), os.stat(file.path)  # noqa: PTH116
    except (OSError, ValueError):
        return False
    return os.path.isfile(path) and there.st_size != ours.st_size  # noqa: PTH113

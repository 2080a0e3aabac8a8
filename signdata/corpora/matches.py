"""The files that a cell of a table could mean, going by where they lie.

A cell is only ever matched against the files that were found. It is never opened, so a table
cannot pull in anything that the user did not give. A file that merely has the right name is no
match. `references` decides between cells that match one file.
"""

import os
import posixpath
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from signdata.corpora.file_names import (
    ARCHIVE_EXTENSION,
    TEXT_FOLDER,
    USUAL_FOLDER,
    unpacked_names,
    without_extension,
)
from signdata.corpora.reader import Found, FoundFile, Role
from signdata.schema import FRONT_VIEW, split_named
from signdata.sources import is_archive_name

_BIN = re.compile(
    r"discard|trash|reject|delet|unused|backup|retake|^(old|bad|bak|te?mp)(\b|_)", re.I
)
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")
_IN_SUBFOLDER, _BY_ENDING, EXACT = range(3)
BEST_FIT = True, EXACT, 0, True

# A file's path before the steps that it shares with a cell, whether those have the same case, and
# the file.
_Ending = tuple[str, bool, FoundFile]


class Cell(NamedTuple):
    table: str
    text: str
    signer: str | None = None
    split: str | None = None
    view: str = FRONT_VIEW
    """A folder named after one of these three may hold the file."""


class Match(NamedTuple):
    kind: int
    steps: int
    """How many steps at their ends the two paths share."""
    same_case: bool
    file: FoundFile
    before: str = ""
    """What the cell has before those steps."""
    folder: str = ""
    """What the file has before them, if it is in a subfolder."""
    same_format: bool = True

    @property
    def fit(self) -> tuple[bool, int, int, bool]:
        return self.same_format, self.kind, self.steps, self.same_case


class Matcher:
    """Looks a path up beside its table, then by its ending in the folders that were given.

    With `links`, as in an ELAN file, any path may be another machine's, and its last step is
    enough. With `shared`, a session may take another's file.
    """

    def __init__(
        self, found: Found, role: Role, cells: Iterable[Cell], *, links: bool, shared: bool
    ) -> None:
        self._found, self._role, self._links, self._shared = found, role, links, shared
        self._files = {file.path: file for file in found.files(role)}
        tables = {cell.table for cell in cells}
        self._homes = {table: posixpath.dirname(found.path(table)) for table in tables}

    def named(self, cell: Cell) -> str | None:
        """The key of the file that a cell names to the letter."""
        file = self._files.get(self.place(cell))
        return file.key if file and without_extension(cell.text, self._role) != cell.text else None

    def matches(self, cells: Iterable[Cell], named: Iterable[Cell]) -> dict[Cell, list[Match]]:
        """For cells that name no file to the letter. Those that do show where files are kept."""
        if not self._files:
            return {}
        matches = {cell: self._match(cell) or self._in_other_format(cell) for cell in cells}
        matches = self._without_strays(matches, named) if matches else {}
        return {cell: self._of_own_name(cell, own) for cell, own in matches.items()}

    def namesakes(self, cell: Cell) -> list[str]:
        name = without_extension(posixpath.basename(plain_path(cell.text)), self._role)
        return sorted({file.name for _, file in islice(self._ending(name), 100)})

    def gives_path(self, cell: Cell, key: str) -> bool:
        """Whether a cell leads to a file from above its table, as `videos/1.mp4` may in `train`."""
        path = without_extension(plain_path(cell.text), self._role)
        file = without_extension(self._found.path(key), self._role)
        above = file.removesuffix(f"/{path}")
        is_path = "/" in path and above != file and not self._links
        return is_path and f"{self._homes[cell.table]}/".startswith(f"{above}/")

    def place(self, cell: Cell) -> str:
        """Where the path of a cell leads from its table."""
        path = plain_path(cell.text)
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
        return {*roots, *(ARCHIVE_EXTENSION.sub("", r) for r in roots if is_archive_name(r))}

    def _match(self, cell: Cell) -> list[Match]:
        """The files that end most like the cell, if they lie where it could mean."""
        path = plain_path(cell.text)
        stem = without_extension(path, self._role)
        suffix = path[len(stem) :].lower()

        def ending(steps: list[str]) -> Iterator[_Ending]:
            tail = "/".join(steps)
            for alias, file in self._ending(tail):
                own = without_extension(alias, self._role)
                if alias[len(own) :].lower() == suffix if suffix else alias[-4:].lower() != ".gif":
                    yield own.rsplit("/", len(steps))[0], own.endswith(tail), file

        beside = without_extension(self.place(cell), self._role)
        places = [beside, os.path.realpath(beside)] if path[0] in "/." else [beside]
        if self._links:  # As ELAN does, look for a link's last step beside its file.
            places.append(f"{self._homes[cell.table]}/{posixpath.basename(stem)}")
        for whole in dict.fromkeys(places):
            steps = whole.strip("/").split("/")
            if exact := [
                Match(EXACT, 0, same, file) for rest, same, file in ending(steps) if not rest
            ]:
                return _best(exact)
        steps = [step for step in stem.split("/") if step not in ("", ".", "..")]
        for start in range(len(steps)):
            if shared := list(islice(ending(steps[start:]), 10_000)):
                shared = self._of_own_session(cell, shared)
                matches = (self._judge(cell, steps, start, *each) for each in shared)
                return _best([match for match in matches if match])
        return []

    def _in_other_format(self, cell: Cell) -> list[Match]:
        """A link to `talk.mpg` outlives that video's conversion to `talk.mp4`."""
        stem = without_extension(cell.text, self._role)
        if not self._links or stem == cell.text or not posixpath.basename(stem):
            return []
        return [
            match._replace(same_format=False) for match in self._match(cell._replace(text=stem))
        ]

    @cached_property
    def _sessions(self) -> dict[str, str]:
        """Each table's folder, or the one above it if that is the likes of `jan/subtitles`."""
        sessions = {}
        for table, home in self._homes.items():
            above, _, name = home.rpartition("/")
            inner = TEXT_FOLDER.fullmatch(name.lower()) and home not in self._roots
            sessions[table] = above if inner else home
        return sessions

    @cached_property
    def _session_of(self) -> Callable[[str], str]:
        """Gives the session that a folder lies in, if any. A folder that was given is in none."""
        sessions = set(self._sessions.values())

        @cache
        def session_of(folder: str) -> str:
            if not folder or folder in sessions:
                return folder
            return "" if folder in self._roots else session_of(folder.rpartition("/")[0])

        return session_of

    @cached_property
    def _sessions_with_files(self) -> set[str]:
        return {self._session_of(posixpath.dirname(path)) for path in self._files}

    def _of_own_session(self, cell: Cell, files: list[_Ending]) -> list[_Ending]:
        """A session that has such files of its own takes no other session's.

        A link or `shared` may still lead to another's, if the session has none of that name.
        """
        own = self._sessions[cell.table]
        if own not in self._sessions_with_files:
            return files
        owners = [self._session_of(above) for above, _, _ in files]
        if own not in owners and (self._links or self._shared):
            return files
        return [
            file
            for file, owner in zip(files, owners, strict=True)
            if f"{own}/".startswith(f"{owner}/") or owner.startswith(f"{own}/")
        ]

    @cached_property
    def _session_names(self) -> set[str]:
        return set(map(posixpath.basename, self._sessions.values()))

    def _of_own_name(self, cell: Cell, matches: list[Match]) -> list[Match]:
        """With a file in `videos/jan`, the session `jan` has no use for one in `videos/feb`."""
        if len(matches) < 2:
            return matches
        own = posixpath.basename(self._sessions[cell.table])
        folders = (reversed(match.file.path.split("/")[:-1]) for match in matches)
        owners = [next(filter(self._session_names.__contains__, each), None) for each in folders]
        if own not in owners:
            return matches
        return [m for m, owner in zip(matches, owners, strict=True) if owner in (own, None)]

    def _judge(
        self, cell: Cell, steps: list[str], start: int, above: str, same: bool, file: FoundFile
    ) -> Match | None:
        """`above` is the file's path before the steps from `start`, which it shares."""
        home, path, shared = self._homes[cell.table], plain_path(cell.text), steps[start:]
        absolute = bool(_ABSOLUTE.match(path))
        match = Match(_BY_ENDING, len(shared), same, file, "/".join(steps[:start]))
        if absolute and _is_another_file(path, file):
            return None
        if above != home and above in self._home_folders and not self._links and not start:
            return None  # Where each signer's folder has a table and a `1.mp4`, each keeps its own.
        bases = (f"{above}/{'/'.join(shared[:n])}" for n in range(1, len(shared) + 1))
        if any(base in self._roots or base == home for base in bases):
            return match
        if above in self._roots or above in (home, self._sessions[cell.table]):
            return match if not start or self._links or len(shared) > 1 else None
        if (not start or self._links or len(shared) > 1) and file.path.startswith(f"{above}/"):
            return match._replace(kind=_IN_SUBFOLDER, folder=above)
        return None

    @cached_property
    def _home_folders(self) -> set[str]:
        return set(self._homes.values())

    def _without_strays(
        self, matches: dict[Cell, list[Match]], named: Iterable[Cell]
    ) -> dict[Cell, list[Match]]:
        """A subfolder that a cell does not name must be where such files are kept.

        Its name may show that. Or the table's files may all lie in such subfolders, and then only
        one that holds a single file beside a main folder, or is named like a bin, is left out.
        """

        def group(cell: Cell) -> str:
            return "" if self._links else cell.table  # An ELAN file has too few links to tell by.

        placed = set(map(group, named))
        held: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        sure, signers = {}, {cell.signer for cell in matches}
        for cell, own in matches.items():
            own[:] = [
                match
                for match in own
                if not any(
                    _is_anothers(step, cell, signers)
                    for _, step in self._steps_below_base(match.folder, cell)
                )
            ]
            sure[cell] = [
                m for m in own if m.kind != _IN_SUBFOLDER or self._is_usual(m.folder, cell)
            ]
            if sure[cell]:
                placed.add(group(cell))
            for match in own:
                held[group(cell)][match.folder].add(cell.text)
        sizes = {
            name: (len(set().union(*own.values())), max(map(len, own.values())))
            for name, own in held.items()
        }

        def is_kept_there(cell: Cell, folder: str) -> bool:
            files, most = sizes[group(cell)]
            stray = len(held[group(cell)][folder]) == 1 and (files == 1 or 2 * most > files)
            steps = self._steps_below_base(folder, cell)
            return not stray and not any(_BIN.search(step) for _, step in steps)

        mirrored = {
            cell: [m for m in own if self._mirrors(m.folder, cell)] for cell, own in matches.items()
        }
        housed = {self._sessions[c.table] for c in matches if mirrored[c] and not self._shared}

        def anywhere(cell: Cell) -> list[Match]:
            if group(cell) in placed or self._sessions[cell.table] in housed:
                return []
            return [m for m in matches[cell] if is_kept_there(cell, m.folder)]

        return {cell: sure[cell] or mirrored[cell] or anywhere(cell) for cell in matches}

    @cached_property
    def _wrappers(self) -> dict[str, str]:
        """The folders that hold all such files of a source, as an archive's top one, with it."""
        inside: dict[str, set[str]] = defaultdict(set)
        for folder in {posixpath.dirname(path) for path in self._files}:
            root = folder
            while root and root not in self._roots:
                root = root.rpartition("/")[0]
            inside[root].add(folder)
        wrappers = {}
        for root, folders in inside.items():
            folder = posixpath.commonpath(folders)
            while len(folder) > len(root) > 0:
                wrappers[folder] = root
                folder = posixpath.dirname(folder)
        return wrappers

    def _steps_below_base(self, folder: str, cell: Cell) -> Iterator[tuple[str, str]]:
        """Each step from a folder up to its source or the session, with the folder it is in."""
        bases = (self._homes[cell.table], self._sessions[cell.table])
        while folder and folder not in self._roots and folder not in bases:
            folder, _, step = folder.rpartition("/")
            yield folder, step

    def _is_usual(self, folder: str, cell: Cell) -> bool:
        home = f"{self._homes[cell.table]}/"
        return all(
            USUAL_FOLDER.fullmatch(step.lower())
            or step.lower() == cell.view
            or step == cell.signer
            or split_named(step) == (cell.split or "") != "unassigned"
            or f"/{step}." in f"/{posixpath.basename(above)}"  # videos.zip/videos
            or not home.startswith(self._wrappers.get(f"{above}/{step}", "") + "/")
            for above, step in self._steps_below_base(folder, cell)
        )

    def _mirrors(self, folder: str, cell: Cell) -> bool:
        """As `videos/jan` does for `annotations/jan/samples.csv`."""
        above, _, name = folder.rpartition("/")
        is_named = name == posixpath.basename(self._sessions[cell.table])
        return is_named and self._is_usual(above, cell)


def _is_anothers(step: str, cell: Cell, signers: set[str | None]) -> bool:
    """Whether a folder is named after another signer, split or camera than the cell's."""
    split = split_named(step)
    other_split = split and cell.split not in (split, "unassigned", None)
    other_view = step.lower() == FRONT_VIEW != cell.view
    return bool(other_split) or other_view or (step in signers and step != cell.signer)


def plain_path(text: str) -> str:
    path = text if text.isascii() else unicodedata.normalize("NFC", text)
    if "\\" in path or "./" in path or "//" in path or path.endswith("/"):
        return posixpath.normpath(path.replace("\\", "/"))
    return path


def _best(matches: list[Match]) -> list[Match]:
    fit = max((match.fit for match in matches), default=None)
    return [match for match in matches if match.fit == fit]


def _is_another_file(path: str, file: FoundFile) -> bool:
    """A path that is there on this machine names that file, or a copy of the same size."""
    try:
        there, ours = os.stat(path), os.stat(file.path)  # noqa: PTH116
    except (OSError, ValueError):
        return False
    return os.path.isfile(path) and there.st_size != ours.st_size  # noqa: PTH113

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
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import islice, pairwise, product
from typing import NamedTuple

from signdata.corpora.reader import Found, FoundFile, OptionsNeededError, Role
from signdata.errors import SigndataError, some_of
from signdata.schema import FRONT_VIEW, split_named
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
_TEXT_FOLDER = re.compile(r"elan|eafs?|annotations?|labels|subs|subtitles|srts?|vtts?|captions")
_BIN = re.compile(
    r"discard|trash|reject|delet|unused|backup|retake|^(old|bad|bak|te?mp)(\b|_)", re.I
)
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")
_ARCHIVE_EXTENSION = re.compile(r"(\.tar)?\.[^.]+$", re.IGNORECASE)
_MOST_PLACES = 30
_IN_SUBFOLDER, _BY_ENDING, _EXACT = range(3)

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


class _Match(NamedTuple):
    kind: int
    steps: int
    """How many steps at their ends the two paths share."""
    same_case: bool
    file: FoundFile
    before: str = ""
    """What the cell has before those steps."""
    folder: str = ""
    """What the file has before them, if it is in a subfolder."""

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
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in _SUFFIXES[role] else name


class NearbyVideos:
    """Videos, each a name and a fingerprint, for telling apart subtitle files of one name."""

    def __init__(self, videos: Iterable[tuple[str, str | None]]) -> None:
        self._beside = {without_extension(name): content for name, content in videos}
        self._near = {_in_session(stem): self._beside[stem] for stem in sorted(self._beside)}

    def of(self, file: str) -> str | None:
        """The fingerprint of the video that a file is named after, beside it or in its session."""
        stem = posixpath.splitext(file)[0]
        untagged = stem, posixpath.splitext(stem)[0]  # It may still end in a language.
        near = map(self._near.get, map(_in_session, untagged))
        return next(filter(None, (*map(self._beside.get, untagged), *near)), None)


def _in_session(path: str) -> tuple[str, ...]:
    """`jan/subtitles/talk`, `jan/videos/talk` and `videos/jan/talk` all give `jan`, `talk`."""
    *folders, name = path.split("/")
    kinds = (_USUAL_FOLDER, _TEXT_FOLDER)
    return *(step for step in folders if not any(k.fullmatch(step.lower()) for k in kinds)), name


class References:
    """The cells of a column, matched together, since what one names another cannot have.

    A path is looked up beside its table, then by its ending in the folders that were given. With
    `links`, as in an ELAN file, any path may be another machine's, and its last step is enough.

    Cells of several tables share a file that none of them names exactly only if something shows
    that they mean one: their paths, their `identity`, or the user's word, which is `shared`. A
    video's identity is the full address of its link, and any other file's is its row's video.
    """

    def __init__(
        self,
        found: Found,
        role: Role,
        cells: Iterable[Cell],
        identity: Callable[[Cell], str | None],
        *,
        links: bool,
        shared: bool,
    ) -> None:
        self._found, self._role, self._identity = found, role, identity
        self._links, self._shared = links, shared
        self._files = {file.path: file for file in found.files(role)}
        self._homes: dict[str, str] = {}
        self._keys: dict[Cell, str] = {}
        self._failures: dict[Cell, str] = {}
        unsure: dict[Cell, None] = {}
        for cell in cells:
            file = self._files.get(self._beside(cell))
            if file and file.key and without_extension(cell.text, role) != cell.text:
                self._keys[cell] = file.key
            else:
                unsure[cell] = None
        if unsure and self._files:
            matches = self._without_strays({cell: self._match(cell) for cell in unsure})
            self._award(matches)
            if links:
                self._drop_namesakes(unsure)
            if len(self._homes) > 1:
                self._refuse_doubtful_sharing(matches)

    def get(self, cell: Cell) -> str | None:
        return self._keys.get(cell)

    def key(self, cell: Cell) -> str:
        """Fails with the reason, and any near match, if the cell means no one file."""
        if key := self._keys.get(cell):
            return key
        if failure := self._failures.get(cell):
            raise SigndataError(failure)
        hint = "Check the name"
        if near := self.namesakes(cell):
            hint = f"Of that name, there is only {some_of(near, 3)}. If it is meant, name it so"
        raise SigndataError(
            f"{cell.text} is not among the usable files of the sources. {hint}, or give its folder "
            "as a further source."
        )

    def namesakes(self, cell: Cell) -> list[str]:
        name = without_extension(posixpath.basename(_path(cell.text)), self._role)
        return sorted({file.name for _, file in islice(self._ending(name), 100)})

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

        def ending(steps: list[str]) -> Iterator[_Ending]:
            tail = "/".join(steps)
            for alias, file in self._ending(tail):
                own = without_extension(alias, self._role)
                if alias[len(own) :].lower() == suffix if suffix else alias[-4:].lower() != ".gif":
                    yield own.rsplit("/", len(steps))[0], own.endswith(tail), file

        beside = without_extension(self._beside(cell), self._role)
        places = [beside, os.path.realpath(beside)] if path[0] in "/." else [beside]
        if self._links:  # As ELAN does, look for a link's last step beside its file.
            places.append(f"{self._homes[cell.table]}/{posixpath.basename(stem)}")
        for whole in dict.fromkeys(places):
            steps = whole.strip("/").split("/")
            if exact := [
                _Match(_EXACT, 0, same, file) for rest, same, file in ending(steps) if not rest
            ]:
                return _best(exact)
        steps = [step for step in stem.split("/") if step not in ("", ".", "..")]
        for start in range(len(steps)):
            if shared := list(islice(ending(steps[start:]), 10_000)):
                shared = self._of_own_session(cell, shared)
                matches = (self._judge(cell, steps, start, *each) for each in shared)
                return _best([match for match in matches if match])
        return []

    @cached_property
    def _sessions(self) -> dict[str, str]:
        """Each table's folder, or the one above it if that is the likes of `jan/subtitles`."""
        sessions = {}
        for table, home in self._homes.items():
            above, _, name = home.rpartition("/")
            inner = _TEXT_FOLDER.fullmatch(name.lower()) and home not in self._roots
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
        if above in self._roots or above in (home, self._sessions[cell.table]):
            return match if not start or self._links or len(shared) > 1 else None
        if (not start or self._links or len(shared) > 1) and file.path.startswith(f"{above}/"):
            return match._replace(kind=_IN_SUBFOLDER, folder=above)
        return None

    @cached_property
    def _home_folders(self) -> set[str]:
        return set(self._homes.values())

    def _without_strays(self, matches: dict[Cell, list[_Match]]) -> dict[Cell, list[_Match]]:
        """A subfolder that a cell does not name must be where such files are kept.

        Its name may show that. Or the table's files may all lie in such subfolders, and then only
        one that holds a single file beside a main folder, or is named like a bin, is left out.
        """

        def group(cell: Cell) -> str:
            return "" if self._links else cell.table  # An ELAN file has too few links to tell by.

        placed = set(map(group, self._keys))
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

        def anywhere(cell: Cell) -> list[_Match]:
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
            _USUAL_FOLDER.fullmatch(step.lower())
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

    def _drop_namesakes(self, unsure: Iterable[Cell]) -> None:
        """Two links of one file, such as `anna/take.mp4` and `ben/take.mp4`, are two videos."""
        texts: dict[tuple[str, str], set[str]] = defaultdict(set)
        for cell, key in self._keys.items():
            texts[cell.table, key].add(cell.text)
        for cell in unsure:
            if len(own := texts.get((cell.table, self._keys.get(cell, "")), ())) > 1:
                self._failures[cell] = (
                    f"{self._keys.pop(cell)} could be any of {some_of(sorted(own))}. "
                    "Link the videos again in ELAN, where they lie now."
                )

    def _refuse_doubtful_sharing(self, matches: dict[Cell, list[_Match]]) -> None:
        """`jan/talk.eaf` and `feb/talk.eaf` may mean one `talk.mp4`, or one each."""
        guessed = {
            self._keys[cell]
            for cell, own in matches.items()
            if cell in self._keys
            # A link that leads elsewhere may have been matched by its last step.
            and (own[0].kind != _EXACT or (self._links and "/" in _path(cell.text)))
        }
        takers: dict[str, dict[str, Cell]] = defaultdict(dict)
        for cell, key in self._keys.items() if guessed else ():
            if key in guessed:
                takers[key][cell.table] = cell
        for key, cells in takers.items():
            # Those that have an identity must meet, since two may differ and each fit a third.
            ordered = sorted(cells.values(), key=lambda cell: not self._identity(cell))
            for one, other in pairwise(ordered):
                if doubt := self._doubt(one, other):
                    raise OptionsNeededError(
                        f"{key} could belong to {one.table}, to {other.table}, or to both. "
                        f"{doubt} each in a folder of its own, with its own files."
                    )

    def _doubt(self, one: Cell, other: Cell) -> str | None:
        """The readings of two cells that take one file, unless it is surely that of both."""
        ours, theirs = self._identity(one), self._identity(other)
        places = {without_extension(self._beside(cell), self._role) for cell in (one, other)}
        if ours and theirs and ours != theirs and self._role is not Role.VIDEO:
            return None if len(places) == 1 else "They show different videos, so keep"
        if self._shared or (ours == theirs if ours and theirs else len(places) == 1):
            return None
        return "If they describe one recording, add --shared-files. If they describe two, keep"

    def _award(self, matches: dict[Cell, list[_Match]]) -> None:
        """Each file goes to the cells that fit it best, and each cell must be left with one."""

        def group(cell: Cell) -> str:
            return cell.table if self._shared else ""

        exact = {key: cell for cell, key in self._keys.items()}
        claims: dict[str, list[tuple[_Match, Cell]]] = defaultdict(list)
        for cell, own in matches.items():
            for match in own:
                claims[match.file.key or match.file.name].append((match, cell))
        won: dict[Cell, dict[str, FoundFile]] = defaultdict(dict)
        for key, rivals in claims.items():
            best = (_EXACT, 0, True) if key in exact else max(match.fit for match, _ in rivals)
            winners = [(match, cell) for match, cell in rivals if match.fit == best]
            spellings: dict[str, set[tuple[str, str]]] = defaultdict(set)
            for match, cell in winners:
                spellings[group(cell)].add((match.before, "" if match.same_case else cell.text))
            for match, cell in rivals:
                if match.fit == best and len(spellings[group(cell)]) == 1:
                    won[cell][key] = match.file
                    continue
                other = exact.get(key) or next((c for _, c in winners if c != cell), cell)
                tied = match.fit == best and other.table != cell.table and not self._shared
                self._failures[cell] = (
                    f"{cell.text} is not among the sources. {key} is like it, but fits "
                    f"{other.text} at least as well. Check the name, or give its folder as a "
                    f"further source.{' If both mean it, add --shared-files.' * tied}"
                )
        for cell, files in won.items():
            files = {key: f for key, f in files.items() if self._found.preferred(key)} or files
            file = files[min(files)]
            if len({each.content or key for key, each in files.items()}) > 1:
                self._failures[cell] = (
                    f"{cell.text} could mean {some_of(sorted(files))}. Give more of its path."
                )
            elif file.key is None:
                self._failures[cell] = (
                    f"{file.name} was rejected; its own line in the report says why."
                )
            else:
                self._keys[cell] = file.key


def _is_anothers(step: str, cell: Cell, signers: set[str | None]) -> bool:
    """Whether a folder is named after another signer, split or camera than the cell's."""
    split = split_named(step)
    other_split = split and cell.split not in (split, "unassigned", None)
    other_view = step.lower() == FRONT_VIEW != cell.view
    return bool(other_split) or other_view or (step in signers and step != cell.signer)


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

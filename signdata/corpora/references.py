"""Which file of the sources each cell of a column means.

A name only proposes a match: a file goes to the cells that fit it best, and one that merely has
the right name is pointed out, not taken.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise

from signdata.corpora.file_names import without_extension, without_language_folder
from signdata.corpora.matches import BEST_FIT, EXACT, Cell, Match, Matcher, plain_path
from signdata.corpora.reader import Found, FoundFile, OptionsNeededError, Role
from signdata.errors import SigndataError, some_of


class References:
    """The cells of a column, matched together, since what one names another cannot have.

    Cells of several tables share a file that none of them names exactly only if something shows
    that they mean one: their paths, their `identity`, or the user's word, which is `shared`. A
    video's identity is the full address of its link, and any other file's is its row's video.
    `divided` gives the names of videos that the splits take different spans of, which shows it too.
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
        divided: Callable[[], set[str]] = set,
    ) -> None:
        self._found, self._role, self._identity = found, role, identity
        self._links, self._shared, self._divided = links, shared, cache(divided)
        cells = list(cells)
        self._matcher = Matcher(found, role, cells, links=links, shared=shared)
        self._keys = {cell: key for cell in cells if (key := self._matcher.named(cell))}
        self._failures: dict[Cell, str] = {}
        unsure = dict.fromkeys(cell for cell in cells if cell not in self._keys)
        if matches := self._matcher.matches(unsure, self._keys):
            self._award(matches)
            if links:
                self._drop_namesakes(unsure)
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
        return self._matcher.namesakes(cell)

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

    def _refuse_doubtful_sharing(self, matches: dict[Cell, list[Match]]) -> None:
        """`jan/talk.eaf` and `feb/talk.eaf` may mean one `talk.mp4`, or one each."""
        guessed = {
            self._keys[cell]
            for cell, own in matches.items()
            if cell in self._keys
            # A link that leads elsewhere may have been matched by its last step.
            and (own[0].kind != EXACT or (self._links and "/" in plain_path(cell.text)))
        }
        takers: dict[str, dict[str, Cell]] = defaultdict(dict)
        for cell, key in self._keys.items() if guessed else ():
            if key in guessed:
                takers[key][cell.table] = cell
        for key, cells in takers.items():
            # Those that have an identity must meet, since two may differ and each fit a third.
            ordered = sorted(cells.values(), key=lambda cell: not self._identity(cell))
            for one, other in pairwise(ordered):
                if self._are_in_doubt(one, other, key):
                    fitting = [m.file for cell in (one, other) for m in matches.get(cell, ())]
                    raise OptionsNeededError(
                        f"{key} could belong to {one.table}, to {other.table}, or to both. "
                        + self._cures(key, one, other, fitting)
                    )

    def _are_in_doubt(self, one: Cell, other: Cell, key: str) -> bool:
        """Whether nothing shows that a file which two cells take is that of both."""
        ours, theirs = self._identity(one), self._identity(other)
        places = {without_extension(self._matcher.place(c), self._role) for c in (one, other)}
        if self._show_different_videos(one, other):
            return len(places) > 1
        if self._shared or (ours and theirs):
            return not self._shared and ours != theirs
        return not (
            len(set(map(without_language_folder, places))) == 1
            or all(self._matcher.gives_path(cell, key) for cell in (one, other))
            or (one.text == other.text and one.text in self._divided())
        )

    def _show_different_videos(self, one: Cell, other: Cell) -> bool:
        identities = {self._identity(one), self._identity(other)} - {None}
        return self._role is not Role.VIDEO and len(identities) > 1

    def _cures(self, key: str, one: Cell, other: Cell, fitting: list[FoundFile]) -> str:
        """In an update, `key` may have displaced an earlier file, which is among the `fitting`."""
        apart = "keep each in a folder of its own, with its own files."
        if self._show_different_videos(one, other):
            return f"They show different videos, so {apart}"
        share = "add --shared-files"
        keys = {file.key for file in fitting if file.key} - {key}
        if displaced := sorted(each for each in keys if not self._found.preferred(each)):
            share += f" and --prune, and give all the sources but {some_of(displaced)}"
            apart = f"put {key} beside the one that means it, or name its folder there."
        elif self._found.stored():
            share += " and --update, and give all the sources"
        return f"If they describe one recording, {share}. If they describe two, {apart}"

    def _award(self, matches: dict[Cell, list[Match]]) -> None:
        """Each file goes to the cells that fit it best, and each cell must be left with one."""

        def group(cell: Cell) -> str:
            return cell.table if self._shared else ""

        exact = {key: cell for cell, key in self._keys.items()}
        claims: dict[str, list[tuple[Match, Cell]]] = defaultdict(list)
        for cell, own in matches.items():
            for match in own:
                claims[match.file.key or match.file.name].append((match, cell))
        won: dict[Cell, dict[str, FoundFile]] = defaultdict(dict)
        for key, rivals in claims.items():
            best = BEST_FIT if key in exact else max(match.fit for match, _ in rivals)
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

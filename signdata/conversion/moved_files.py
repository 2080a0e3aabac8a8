"""Which stored annotation files an update is given again from another place, perhaps edited.

Taking a further file for an edit loses samples, and taking an edit for a further file doubles
them. So the two files' sentences and videos decide, and where they do not, the update stops.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Literal

from signdata.conversion.catalog import Catalog, FoundFiles
from signdata.conversion.staged import AnnotationFile
from signdata.conversion.unused_files import Refusal
from signdata.corpora.elan_links import linked_videos
from signdata.corpora.file_names import stem_of, unpacked_names
from signdata.corpora.reader import address_of, path_of
from signdata.schema import FRONT_VIEW
from signdata.store.folder import Folder

_MOST_COMPARED = 20
"""Stored files for each new one, since thousands of sessions may follow one script."""

_Verdict = Literal["moved", "unclear"]


@dataclass
class _Traits:
    """What shows whether two annotation files are one."""

    file: str
    digest: str
    name: str
    links: set[str]
    """The names of its videos, without their folders."""
    addresses: set[str | None]
    people: set[str | None]
    sentences: set[tuple[float, float, str]]
    videos: set[str | None]
    """Their fingerprints."""

    @classmethod
    def of(cls, file: AnnotationFile, videos: set[str | None]) -> "_Traits":
        outline = file.outline
        return cls(
            file.file,
            file.digest,
            posixpath.basename(file.file),
            {stem_of(path_of(link)) for link in outline.media},
            set(map(address_of, outline.media)) - {None},
            {tier.participant for tier in outline.tiers} - {None},
            {row for own in outline.labels.values() for row in own},
            videos,
        )

    @property
    def folders(self) -> list[str]:
        return self.file.split("/")[:-1]

    def marks(self) -> set[object]:
        """Two files that share none of these are unrelated."""
        spans = (row[:2] for row in self.sentences)
        texts = (row[2] for row in self.sentences)
        named = (self.digest, *self.addresses, *self.videos, *self.folders, *spans, *texts)
        return {*((self.name, mark) for mark in named), *self.sentences}


def find_moves(
    stored: Sequence[AnnotationFile],
    arrivals: Sequence[AnnotationFile],
    catalog: Catalog,
    folder: Folder,
    rows: Mapping[str, int],
    orphans: Collection[str],
) -> dict[str, str]:
    """For each `stored` file that is among the `arrivals`, its new name.

    `rows` has a sample of each stored file that gave any. `orphans` have left their sources.
    """

    def shown(file: str) -> set[str | None]:
        clips = folder.clips(rows[file]).values() if file in rows else ()
        return {clip.recording.fingerprint for clip in clips}

    linked, gone = _linked_videos(catalog), cache(partial(is_gone, catalog, orphans))
    olds = {file.file: _Traits.of(file, shown(file.file)) for file in stored}
    news = {file.file: _Traits.of(file, linked[file.file]) for file in arrivals}
    moves: dict[str, str] = {}
    while True:  # The files that are paired off make room for others to be compared.
        pairs = sorted(_pairs(olds, news.values(), gone), key=lambda p: _unlikeness(*p))
        if not pairs:
            return moves
        if pairs[0][2] == "unclear":
            old, new, _ = pairs[0]
            both = "rename the new file" if gone(old.file) else "give both"
            raise Refusal(
                f"{new.file} could be an edit of {old.file}, which was not given, or a further "
                f"file. So nothing was changed in {folder.root}.\nTo replace the old file, add "
                f"--prune and give all the sources. To keep both, {both}."
            )
        for old, new, verdict in pairs:
            if verdict == "moved" and old.file in olds and new.file in news:
                moves[old.file] = new.file
                del olds[old.file], news[new.file]


def _linked_videos(catalog: Catalog) -> dict[str, set[str | None]]:
    """For each given annotation file, the fingerprints of the given videos that it means."""
    given = {name: {FRONT_VIEW: video} for name, video in catalog.videos.items()}
    return linked_videos(FoundFiles(replace(catalog, recordings=given)), catalog.annotations)


def _pairs(
    olds: Mapping[str, _Traits], news: Collection[_Traits], gone: Callable[[str], bool]
) -> Iterator[tuple[_Traits, _Traits, _Verdict]]:
    """Each new file is compared with the stored ones that share its rarest marks."""
    marked: dict[object, list[str]] = defaultdict(list)
    for name in sorted(olds, key=gone, reverse=True) if news else ():
        for mark in olds[name].marks():
            marked[mark].append(name)
    for new in news if marked else ():
        groups = (marked[mark] for mark in new.marks() if mark in marked)
        rarest = sorted((len(group), group[:_MOST_COMPARED]) for group in groups)
        likely = dict.fromkeys(name for _, group in rarest for name in group)
        for name in islice(likely, _MOST_COMPARED):
            if verdict := _verdict(olds[name], new, gone(name)):
                yield olds[name], new, verdict


def is_gone(catalog: Catalog, orphans: Collection[str], file: str) -> bool:
    """Whether a stored file, or the archive that held it, has left its place."""
    path = Path(catalog.path_of(file))
    return file in orphans or not any(each.is_file() for each in (path, *path.parents))


def _verdict(old: _Traits, new: _Traits, gone: bool) -> _Verdict | None:
    """None if the new file is a further one. `gone` says that the old one has left its place."""

    def mostly(part: slice) -> bool:
        ours, theirs = ({row[part] for row in each.sentences} for each in (old, new))
        return 2 * len(ours & theirs) >= len(ours) > 0

    sentences, times, texts = mostly(slice(3)), mostly(slice(2)), mostly(slice(2, 3))
    named, filmed = old.name == new.name, bool(old.videos and new.videos)
    if filmed and old.videos.isdisjoint(new.videos):
        # Its video was encoded again, or every session has the same script and timing.
        return "unclear" if gone and named and sentences and old.people == new.people else None
    recording = filmed or old.addresses == new.addresses != set()
    alike = (old.links, old.people) == (new.links, new.people)
    if not named:
        if sentences and alike and (old.links or recording):
            return "moved" if gone else "unclear"
        return None
    left = gone or new.file in unpacked_names(old.file)  # Nobody edits a file inside an archive.
    if old.digest == new.digest or (left and alike and (sentences or (recording and times))):
        return "moved"
    if not old.sentences:  # It gave no samples, so none can be lost or doubled.
        return "moved" if recording else None
    related = sentences or (gone and (times or texts))
    return "unclear" if recording or (related and old.links == new.links) else None


def _unlikeness(old: _Traits, new: _Traits, verdict: _Verdict) -> tuple[bool, bool, int, int]:
    sentences, folders = old.sentences ^ new.sentences, {*old.folders} ^ {*new.folders}
    return verdict != "moved", old.digest != new.digest, len(sentences), len(folders)

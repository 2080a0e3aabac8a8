"""Which stored annotation files an update is given again from another place, perhaps edited.

Taking a further file for an edit loses samples, and taking an edit for a further file doubles
them. So the two files' sentences and videos decide, and where they do not, the update stops.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

from signdata.conversion.catalog import Catalog
from signdata.conversion.staged import AnnotationFile
from signdata.conversion.unused_files import Refusal
from signdata.corpora.reader import address_of
from signdata.store.folder import Folder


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
    def of(cls, file: AnnotationFile) -> "_Traits":
        outline = file.outline
        return cls(
            file.file,
            file.digest,
            posixpath.basename(file.file),
            {_stem(link.relative_url or link.url) for link in outline.media},
            set(map(address_of, outline.media)) - {None},
            {tier.participant for tier in outline.tiers} - {None},
            {row for own in outline.labels.values() for row in own},
            set(),
        )

    def marks(self) -> Iterator[object]:
        """Two files that share none of these are unrelated."""
        spans = (row[:2] for row in self.sentences)
        texts = (row[2] for row in self.sentences)
        named = (self.digest, *self.addresses, *self.videos, *spans, *texts)
        yield from ((self.name, mark) for mark in named)
        yield from self.sentences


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
    olds = {file.file: _Traits.of(file) for file in stored}
    marked: dict[object, list[str]] = defaultdict(list)
    for name, old in olds.items():
        if name in rows:
            old.videos = {clip.recording.fingerprint for clip in folder.clips(rows[name]).values()}
        for mark in set(old.marks()):
            marked[mark].append(name)
    videos: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for name, video in catalog.videos.items():
        for above in _folders(name):
            videos[above, _stem(name)].add(video.recording.fingerprint)

    gone = cache(partial(is_gone, catalog, orphans))
    pairs = []
    for new in map(_Traits.of, arrivals):
        for stem in new.links or [_stem(new.file)]:
            nearest = (videos.get((above, stem)) for above in _folders(new.file))
            new.videos |= next(filter(None, nearest), set())
        for name in sorted({name for mark in new.marks() for name in marked.get(mark, ())}):
            if verdict := _verdict(olds[name], new, gone(name)):
                pairs.append((olds[name], new, verdict))

    moves: dict[str, str] = {}
    taken: set[str] = set()
    pairs.sort(key=lambda pair: (pair[2] != "moved", *_unlikeness(*pair[:2])))
    for old, new, verdict in pairs:
        if old.file in moves or new.file in taken:
            continue
        if verdict == "unclear":
            both = "give it under another name" if gone(old.file) else "give both"
            raise Refusal(
                f"{new.file} could be an edit of {old.file}, which was not given, or a further "
                f"file. So nothing was changed in {folder.root}.\nTo replace the old file, add "
                f"--prune and give all the sources. To add the new one beside it, {both}."
            )
        moves[old.file] = new.file
        taken.add(new.file)
    return moves


def is_gone(catalog: Catalog, orphans: Collection[str], file: str) -> bool:
    """Whether a stored file, or the archive that held it, has left its place."""
    path = Path(catalog.path_of(file))
    return file in orphans or not any(each.is_file() for each in (path, *path.parents))


def _verdict(old: _Traits, new: _Traits, gone: bool) -> Literal["moved", "unclear"] | None:
    """None if the new file is a further one. `gone` says that the old one has left its place."""

    def mostly(part: slice) -> bool:
        ours, theirs = ({row[part] for row in each.sentences} for each in (old, new))
        return 2 * len(ours & theirs) >= len(ours) > 0

    sentences, times, texts = mostly(slice(3)), mostly(slice(2)), mostly(slice(2, 3))
    named, filmed = old.name == new.name, bool(old.videos and new.videos)
    if filmed and old.videos.isdisjoint(new.videos):
        # Its video was encoded again, or every session has the same script and timing.
        return "unclear" if gone and named and sentences else None
    recording = filmed or old.addresses == new.addresses != set()
    alike = (old.links, old.people) == (new.links, new.people)
    if not named:
        if sentences and alike and (old.links or recording):
            return "moved" if gone else "unclear"
        return None
    if old.digest == new.digest or (gone and alike and (sentences or (recording and times))):
        return "moved"
    if not old.sentences:  # It gave no samples, so none can be lost or doubled.
        return "moved" if recording else None
    related = sentences or (gone and (times or texts))
    return "unclear" if recording or (related and old.links == new.links) else None


def _unlikeness(old: _Traits, new: _Traits) -> tuple[bool, int]:
    return old.digest != new.digest, len(old.sentences ^ new.sentences)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path.replace("\\", "/")))[0]


def _folders(file: str) -> Iterator[str]:
    """Those that hold it, the innermost first."""
    while file:
        yield (file := file.rpartition("/")[0])

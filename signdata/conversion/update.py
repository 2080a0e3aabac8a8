"""What an existing data set brings to a conversion into it.

An update is a conversion that is spared work: what is unchanged, and what comes from sources that
are not given again, enters the catalog from the ledger instead of from a task.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import orjson

from signdata.conversion.catalog import Catalog, KnownSource, nearby_videos
from signdata.conversion.format_1 import Adoption
from signdata.conversion.ledger import Ledger, RecordingEntry
from signdata.conversion.moved_files import find_moves
from signdata.conversion.report import STORED, ReportLine
from signdata.conversion.scope import Scope
from signdata.conversion.staged import (
    AnnotationFile,
    Candidate,
    KeypointFile,
    LabelFile,
    TableFile,
    stamp_of,
)
from signdata.conversion.tasks import HASH_RANGE
from signdata.corpora.reader import Entry, Origin
from signdata.schema import Recording
from signdata.sources import Member
from signdata.startup import uncollected
from signdata.store.folder import Folder
from signdata.store.reports import read_report

File = TypeVar("File", LabelFile, TableFile, AnnotationFile, KeypointFile)


@dataclass(frozen=True)
class Earlier:
    """The data set as it is before this conversion, if there is one, and what is asked of it."""

    folder: Folder | None
    ledger: Ledger
    scope: Scope
    updating: bool
    prune: bool
    fixed: bool
    """The samples are not made again: only their video, or corrections, can change them."""
    same_options: bool
    orphans: set[str] = field(default_factory=set)
    """The files found to stay although their source no longer holds them."""
    moved: dict[str, str] = field(default_factory=dict)
    """The annotation files found to have come again, with their new names."""

    @property
    def subset(self) -> bool:
        return bool(self.folder and self.folder.manifest.selections)

    @cached_property
    def sources(self) -> dict[str, KnownSource]:
        return {source.name: source for source in self.ledger.sources}

    @cached_property
    def rows(self) -> Mapping[str, int]:
        return self.folder.row_of if self.folder else {}

    @cached_property
    def notes(self) -> list[ReportLine]:
        """The lines of its report but those of stored samples."""
        lines = read_report(self.folder.root, ReportLine) if self.folder else ()
        return [line for line in lines if line.kind != "sample" or line.status not in STORED]

    @cached_property
    def adoption(self) -> Adoption | None:
        video = self.folder.video if self.folder and not self.subset else None
        if self.folder and video and video.recordings["fingerprint"].null_count:
            return Adoption(self.folder, self.ledger.format_1_written)
        return None

    @cached_property
    def recordings(self) -> dict[str, Candidate]:
        """By file. Those of a subset may be cut, and so stand for no file."""
        if not self.folder or not self.folder.video or self.subset:
            return {}
        exact = {(each.name, each.view): each for each in self.folder.video.all_recordings()}
        in_any_view = {name: each for (name, _), each in exact.items()}

        def candidate(entry: RecordingEntry) -> Candidate:
            recording = exact.get((entry.key, entry.view))
            recording = recording or replace(in_any_view[entry.key], view=entry.view)
            if recording.fingerprint is None and self.adoption:
                recording = self.adoption.adopt(recording, entry.file)
            return Candidate(
                recording, entry.file, entry.stamp, entry.size, entry.rank, entry.fault, True
            )

        return {entry.file: candidate(entry) for entry in self.ledger.recordings}

    @cached_property
    def copies(self) -> dict[str | None, Recording]:
        """The recordings whose bytes it holds, by fingerprint."""
        held = (each.recording for each in self.recordings.values() if not each.linked)
        return {recording.fingerprint: recording for recording in held}

    def copied_as(self, files: Iterable[str]) -> set[str]:
        held = (self.recordings.get(file) for file in files)
        return {str(each.recording.fingerprint) for each in held if each and not each.linked}

    def holds_any(self, candidates: Iterable[Candidate]) -> bool:
        """Whether it has one of these videos, or another under the same key."""
        keys = {entry.key for entry in self.ledger.recordings}
        recordings = (candidate.recording for candidate in candidates)
        return any(each.name in keys or each.fingerprint in self.copies for each in recordings)

    def is_given(self, catalog: Catalog, file: str) -> bool:
        """Whether the sources of this conversion hold the file, and not only the data set."""
        source = catalog.source_of(file)
        return bool(source and source.name in self.scope.given) and file not in self.orphans

    @cached_property
    @uncollected()
    def stamps(self) -> dict[str, LabelFile | KeypointFile | Candidate]:
        """The loose files whose whole content the data set can supply."""
        held = {entry.keypoints for entry in self.ledger.samples}
        whole = (file for file in self.ledger.keypoints if file.digest in held)
        files: list[LabelFile | KeypointFile | Candidate]
        files = [*self.ledger.labels, *whole, *self.recordings.values()]
        return {file.file: file for file in files if file.stamp and self.same_options}

    def recall(self, catalog: Catalog, source: str, entry: Entry, member: Member) -> bool:
        """Enter a file from the ledger if it is unchanged, and say whether it was."""
        file = self.stamps.get(member.name)
        if file is None or file.stamp != stamp_of(member):
            return False
        known = catalog.sources[source]
        if isinstance(file, Candidate):
            link = file.linked and file.recording.extents[0].path
            if link and str(link) != catalog.path_of(file.file) and link != member.path:
                return False
            catalog.videos[file.file] = file
            return True
        if known.path != self.sources.get(source, known).path:
            return False  # The folders above a label can tell its split.
        known.content = (known.content + file.content) % HASH_RANGE
        if isinstance(file, LabelFile):
            catalog.labels.append(file._replace(position=entry.number))
        elif not self.fixed:
            catalog.add_keypoints([file])
        return True

    def restore(self, catalog: Catalog) -> list[LabelFile]:
        """Enter the tables, annotations and keypoints that stay unread, and return such labels."""
        ledger, rejected = self.ledger, {line.file for line in catalog.notes}
        if self.fixed:
            catalog.labels.clear()

        def staying(files: list[File], seen: Iterable[str]) -> list[File]:
            return files if self.fixed else list(self._unseen(catalog, files, {*seen, *rejected}))

        labels = staying(ledger.labels, (each.file for each in catalog.labels))
        catalog.tables |= {file.file: file for file in staying(ledger.tables, catalog.tables)}
        annotations = self._unmoved(catalog, staying(ledger.annotations, catalog.annotations))
        catalog.annotations |= {file.file: file for file in annotations}
        for file in staying(ledger.keypoints, (f.file for f in catalog.keypoints.values())):
            catalog.keypoints.setdefault(file.key, file)
        return labels

    def _unmoved(self, catalog: Catalog, files: list[AnnotationFile]) -> list[AnnotationFile]:
        """Without those that have come again from another place, as they were or edited."""
        known = {file.file for file in self.ledger.annotations}
        arrivals = [file for name, file in catalog.annotations.items() if name not in known]
        if files and arrivals and self.folder:
            rows = {entry.file: row for row, entry in enumerate(self.ledger.samples)}
            self.moved.update(find_moves(files, arrivals, catalog, self.folder, rows, self.orphans))
        return [old for old in files if old.file not in self.moved]

    def _unseen(self, catalog: Catalog, files: list[File], seen: set[str]) -> Iterator[File]:
        """A source that shares no file with its earlier self is taken for a further part."""
        orphans = set(self.ledger.orphans)
        sources = [s.name if (s := catalog.source_of(file.file)) else "" for file in files]
        pairs = list(zip(files, sources, strict=True))
        continued = {
            source for file, source in pairs if file.file in seen and file.file not in orphans
        }
        for file, source in pairs:
            gone = file.file in orphans or source in self.scope.read
            if file.file in seen or (self.prune and (gone or source not in self.scope.given)):
                continue
            if file.file in orphans or source not in continued:
                if gone:
                    self.orphans.add(file.file)
                yield file

    def staying_recordings(self, catalog: Catalog) -> list[Candidate]:
        """Those that no task has found again."""
        orphans, staying = set(self.ledger.orphans), []
        unfound = [
            each for file, each in self.recordings.items() if not self._was_found(catalog, each)
        ]
        videos = catalog.videos if unfound else {}
        with_video = {source.name for file in videos if (source := catalog.source_of(file))}
        by_path = {catalog.path_of(file): file for file in videos}
        by_content = {
            each.recording.fingerprint: file for file, each in videos.items() if not each.stored
        }
        for each in unfound:
            file, recording, source = each.file, each.recording, catalog.source_of(each.file)
            name = source.name if source else ""
            looked = name in self.scope.read and recording.view in catalog.sources[name].views
            if self.prune and (looked or name not in self.scope.given or file in orphans):
                continue
            link = recording.extents[0].path if each.linked else None
            if recording.name == file:  # Where keys are paths, a moved file has a new one.
                twin = by_path.get(catalog.path_of(file)) if link else None
                if not (looked or (link or Path(catalog.path_of(file))).exists()):
                    twin = by_content.get(recording.fingerprint)
                if twin:
                    catalog.originals[file] = twin
                    continue
            # A copy may be the only one left, and a folder with no video at all may be unmounted.
            if looked and link and name in with_video and not self.fixed and not link.exists():
                continue
            if looked or file in orphans:
                self.orphans.add(file)
            staying.append(each)
        return staying

    def _was_found(self, catalog: Catalog, stored: Candidate) -> bool:
        if (found := catalog.videos.get(stored.file)) is None or found is stored:
            return found is stored
        source = catalog.source_of(stored.file)
        if self.adoption and source and (old := self.sources.get(source.name)):
            same = old.fingerprint == source.fingerprint
            if shrunk := self.adoption.recognise(found.recording, old.mode == "compact", same):
                self.copies[shrunk.fingerprint] = shrunk
        new, then = found.recording, stored.recording
        if new == then and new.fingerprint == then.fingerprint:
            catalog.videos[stored.file] = found._replace(stored=True)
        return True

    def origins(self, catalog: Catalog) -> Callable[[], Mapping[str, list[Origin]]]:
        """Gives `Found.stored`, which few readers ask for."""

        @cache
        def by_file() -> dict[str, list[Origin]]:
            origins, last = defaultdict[str, list[Origin]](list), None
            parts = self.folder.samples.chunks("metadata") if self.folder else ()
            texts = (text for part in parts for text in part.to_pylist())
            for name, entry, text in zip(self.rows, self.ledger.samples, texts, strict=True):
                if (run := (entry.file, name.rpartition("_")[0])) != last:
                    origins[entry.file].append(Origin(name, entry.file, orjson.loads(text)))
                last = run
            for old, new in self._moves(catalog, origins.keys()).items():
                origins[new] = origins.pop(old)
            return dict(origins)

        return by_file

    def _moves(self, catalog: Catalog, files: Iterable[str]) -> dict[str, str]:
        """Where files of the same name and content lie now, or edited ones in a renamed source."""

        def digests(*groups: Iterable[TableFile | AnnotationFile | Candidate]) -> dict[str, object]:
            return {
                each.file: each.recording.fingerprint
                if isinstance(each, Candidate)
                else each.digest
                for group in groups
                for each in group
            }

        then = digests(self.ledger.tables, self.ledger.annotations, self.recordings.values())
        tables = (table for table in catalog.tables.values() if table.data)
        videos = [each for views in catalog.recordings.values() for each in views.values()]
        now = digests(tables, catalog.annotations.values(), videos)
        gone, arrived = [file for file in files if file not in now], now.keys() - then.keys()
        if not (gone and arrived):
            return {}

        def by_content(file: str, known: Mapping[str, object]) -> object:
            return posixpath.basename(file), known.get(file)

        def by_place(file: str, known: Mapping[str, object]) -> object:
            source = catalog.source_of(file)
            return file[len(source.name) :] if source else file[file.find("/") :]

        filmed = nearby_videos((*self.recordings.values(), *videos))
        moves = {
            old: new
            for old in gone
            if (new := self.moved.get(old)) and posixpath.basename(old) == posixpath.basename(new)
        }
        for key in (by_content, by_place):
            candidates = {key(file, now): file for file in sorted(arrived - {*moves.values()})}
            renamed = {old.partition("/")[0] for old in moves}
            for old in gone:
                if old in moves or not (new := candidates.get(key(old, then))):
                    continue
                # A table that was only not given may have a namesake in a further part.
                unproven = key is by_place and old.partition("/")[0] not in renamed
                two_videos = len({filmed.of(file) for file in (old, new)} - {None}) > 1
                if old not in catalog.tables or not (unproven or two_videos):
                    moves[old] = candidates.pop(key(old, then))
        return moves

    def staying_notes(self, catalog: Catalog) -> Iterator[ReportLine]:
        """The lines of the report on files that this conversion has not looked at."""
        if not self.fixed and self.scope.read >= catalog.sources.keys() and not self.orphans:
            return
        rewritten = {line.file for line in catalog.notes} | self.moved.keys()
        with_video = self.scope.read - self.scope.reread
        for line in self.notes:
            source = catalog.source_of(line.file)
            of_video = line.kind == "video" or (line.kind == "file" and line.status == "ignored")
            if line.file in rewritten or (source is None and self.prune):
                continue
            if line.status in STORED and not (self.subset if of_video else self.fixed):
                continue
            looked = with_video if line.kind == "video" else self.scope.read
            if not source or source.name not in looked or (self.fixed and not of_video):
                yield line

"""What an existing data set brings to a conversion into it.

An update is a conversion that is spared work: what is unchanged, and what comes from sources that
are not given again, enters the catalog from the ledger instead of from a task.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from signdata.conversion.catalog import Catalog, KnownSource
from signdata.conversion.ledger import Ledger, RecordingEntry
from signdata.conversion.report import STORED, ReportLine
from signdata.conversion.staged import (
    AnnotationFile,
    Candidate,
    KeypointFile,
    LabelFile,
    TableFile,
    VideoMode,
    stamp_of,
)
from signdata.conversion.tasks import HASH_RANGE
from signdata.conversion.unused_files import Refusal
from signdata.corpora.reader import Entry, Reader
from signdata.errors import SigndataError, some_of
from signdata.schema import Clip, Recording
from signdata.sources import Member, Source
from signdata.store import layout
from signdata.store.folder import Folder
from signdata.store.reports import read_report
from signdata.video import VideoError, probe
from signdata.video.fingerprints import fingerprint_of
from signdata.video.images import list_frames

File = TypeVar("File", LabelFile, TableFile, AnnotationFile, KeypointFile, Candidate)

_COPIED = ("copy", "compact")


def path_of(source: Source) -> str:
    """Where a source lies, with an archive inside another as if in a folder."""
    steps, own = source.name.split("/"), unicodedata.normalize("NFC", source.location.name)
    first = next((at for at in range(len(steps))[::-1] if own.startswith(steps[at])), -1)
    path = "/".join([source.location.parent.as_posix().rstrip("/"), *steps[first:]])
    return unicodedata.normalize("NFC", path.encode(errors="replace").decode())


class Earlier:
    """The data set as it is before this conversion; empty if there is none."""

    def __init__(self, folder: Folder | None, reader: Reader, update: bool, prune: bool) -> None:
        self.folder, self.updating, self.prune = folder, update, prune
        self.subset = bool(folder and folder.manifest.selections)
        self.fixed = bool(folder) and (not update or self.subset)
        """The samples stay as they are, and only their video may change."""
        ledger = Ledger.read(folder) if folder else Ledger()
        self.has_ledger = ledger is not None and all(e.digest for e in ledger.samples[:1])
        """Without one, what each file gave the samples is unknown."""
        self.ledger = ledger or Ledger.from_report(folder, reader)  # type: ignore[arg-type]
        self.sources = {source.name: source for source in self.ledger.sources}
        self.read: set[str] = set()
        """The sources that this conversion walks."""
        self.given: set[str] = set()
        self.orphans: set[str] = set()
        self._adopted: dict[str, Recording] = {}
        self._same_options = True

    @cached_property
    def rows(self) -> Mapping[str, int]:
        return self.folder.row_of if self.folder else {}

    @cached_property
    def notes(self) -> list[ReportLine]:
        """The lines of its report but those of stored samples."""
        lines = read_report(self.folder.root, ReportLine) if self.folder else ()
        return [line for line in lines if line.kind != "sample" or line.status not in STORED]

    @cached_property
    def recordings(self) -> dict[str, Candidate]:
        """By file. Those of a subset may be cut, and so stand for no file."""
        if not self.folder or not self.folder.video or self.subset:
            return {}
        exact = {(each.name, each.view): each for each in self.folder.video.all_recordings()}
        stored = {name: each for (name, _), each in exact.items()}

        def candidate(entry: RecordingEntry) -> Candidate:
            recording = exact.get((entry.key, entry.view))
            recording = recording or replace(stored[entry.key], view=entry.view)
            if recording.fingerprint is None:
                recording = self._adopt(entry.file, recording)
            return Candidate(recording, entry.file, entry.stamp, *entry[4:], stored=True)

        return {entry.file: candidate(entry) for entry in self.ledger.recordings}

    @cached_property
    def copies(self) -> dict[str | None, Recording]:
        """The recordings whose bytes it holds, by fingerprint."""
        held = (each.recording for each in self.recordings.values() if not each.linked)
        return {recording.fingerprint: recording for recording in held}

    def holds(self, candidate: Candidate) -> bool:
        """Whether it has that video, or another under the same key."""
        return (
            candidate.recording.name in self._keys or candidate.recording.fingerprint in self.copies
        )

    @cached_property
    def _keys(self) -> set[str]:
        return {entry.key for entry in self.ledger.recordings}

    def copied_as(self, files: Iterable[str]) -> set[str]:
        held = (self.recordings.get(file) for file in files)
        return {str(each.recording.fingerprint) for each in held if each and not each.linked}

    # Which source is which

    def rename(self, paths: dict[str, Path]) -> dict[str, Path]:
        """A source keeps the name that it had, and a new one takes no other's."""
        by_path = {source.path: name for name, source in self.sources.items()}
        named: dict[str, Path] = {}
        places = {name: unicodedata.normalize("NFC", p.as_posix()) for name, p in paths.items()}
        for name in sorted(paths, key=lambda name: places[name] not in by_path):
            path, steps = paths[name], places[name].split("/")
            new = by_path.get(places[name], name)
            while places[name] not in by_path and (new in named or self._is_taken(new, path)):
                above = steps[: -new.count("/") - 1]
                new = f"{above[-1] if above and above[-1] else 'more'}/{new}"
            named[new] = path
        return named

    def _is_taken(self, name: str, path: Path) -> bool:
        """Unless by a source that has moved. Nothing may be lost if that is a mistake."""
        for other, source in self.sources.items():
            if other != name and not other.startswith(f"{name}/"):
                continue
            old = source.path.removesuffix(other[len(name) :]) if source.path else self._home(name)
            if old and path.parent == Path(old).parent:
                return False
            only_copy = source.mode in _COPIED and not source.content
            if Path(old).exists() if old and not only_copy else only_copy:
                return True
        return False

    def _home(self, name: str) -> str | None:
        """Format 1 kept no source's place, but links tell it."""
        for file, each in self.recordings.items():
            if each.linked and file.startswith(f"{name}/"):
                return each.recording.extents[0].path.as_posix().removesuffix(file[len(name) :])
        return None

    def know(
        self, sources: Sequence[Source], video: VideoMode, views: Sequence[str], same_options: bool
    ) -> dict[str, KnownSource]:
        """All sources, given or remembered. It settles which of them have to be `read`."""
        known = {} if self.prune else {name: replace(each) for name, each in self.sources.items()}
        for source in sources:
            old, path = self.sources.get(source.name), path_of(source)
            mode, own_views = video, tuple(views)
            if old and old.mode != "none":
                if video not in ("auto", "none", old.mode) and self.folder and self.folder.video:
                    raise SigndataError(
                        f"{self.folder.root} has the video of {source.name} already, stored by "
                        f"--video {old.mode}, not {video}. Convert into a new folder."
                    )
                mode = old.mode if video == "auto" and old.mode != "link" else video
                own_views = tuple(dict.fromkeys((*old.views, *views)))
            facts = (source.name, path, source.size, source.fingerprint, source.changed, mode)
            now = KnownSource(*facts, () if mode == "none" else own_views)
            moved = None if old else self._moved_archive(now, sources)
            if moved and same_options and self._adds_nothing(moved, now):
                known[moved.name] = replace(moved)
                self.given.add(moved.name)
                continue
            self.given.add(source.name)
            if old and same_options and self._adds_nothing(old, now):
                known[source.name] = replace(old)
            else:
                known[source.name] = now
                self.read.add(source.name)
        self._same_options = same_options
        return dict(sorted(known.items()))

    def _moved_archive(self, now: KnownSource, given: Sequence[Source]) -> KnownSource | None:
        twins = (old for old in self.sources.values() if old.fingerprint == now.fingerprint)
        return next((old for old in twins if all(old.name != each.name for each in given)), None)

    def _adds_nothing(self, old: KnownSource, now: KnownSource) -> bool:
        same = old.fingerprint == now.fingerprint and old.changed == now.changed
        in_place = old.mode != "link" or old.path == now.path
        return (
            same and in_place and set(old.views) >= set(now.views) and (self.fixed or old.complete)
        )

    def check_sources(self, catalog: Catalog) -> bool:
        """Refuse sources that cannot give what is asked. True if any of them makes samples."""
        if self.folder and self.fixed:
            return self.require_same_samples(catalog)
        given = any(catalog.sources[name].content for name in self.given)
        absent = [
            name for name, old in self.sources.items() if old.content and name not in self.given
        ]
        anew = not (self.has_ledger and self._same_options)
        if self.folder and absent and anew and not self.prune:
            if given or not self._same_options:
                raise Refusal(
                    f"This update makes every sample of {self.folder.root} again, so it needs "
                    f"{some_of(absent)} too. Give all its labels, tables and keypoints, or add "
                    "--prune to do without those."
                )
            self.fixed = True
        return given

    def require_same_samples(self, catalog: Catalog) -> bool:
        """Without `--update`, files that make samples may be given again but not changed.

        True if some were given.
        """
        assert self.folder
        then = {source.content for source in self.sources.values()}
        now = {name: catalog.sources[name].content for name in self.given}
        lost = [name for name in self.read & self.sources.keys() if not now[name]]
        for name in lost:
            catalog.sources[name].content = self.sources[name].content
        if changed := sorted(name for name in now if now[name] and now[name] not in then):
            cure = "To bring it in line with them, add --update."
            if self.subset:
                cure = "It is a subset: update the whole data set, and filter that again."
            raise Refusal(
                f"{some_of(changed)} has other labels, tables or keypoints than those that "
                f"{self.folder.root} was made from. {cure}"
            )
        return any(now.values())

    # What need not be read again

    @cached_property
    def stamps(self) -> dict[str, LabelFile | KeypointFile | Candidate]:
        """The loose files whose whole content the data set can supply."""
        if not self._same_options:
            return {}
        held = {entry.keypoints for entry in self.ledger.samples}
        whole = (file for file in self.ledger.keypoints if file.digest in held)
        files: list[LabelFile | KeypointFile | Candidate]
        files = [*self.ledger.labels, *whole, *self.recordings.values()]
        return {file.file: file for file in files if file.stamp}

    def recall(self, catalog: Catalog, source: str, entry: Entry, member: Member) -> bool:
        """Enter a file from the ledger if it is unchanged, and say whether it was."""
        file = self.stamps.get(member.name)
        if file is None or file.stamp != stamp_of(member):
            return False
        known = catalog.sources[source]
        if isinstance(file, Candidate):
            linked = file.linked and str(file.recording.extents[0].path)
            if linked and linked != catalog.path_of(file.file) and Path(linked) != member.path:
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

    # What stays although it was not read

    def restore(self, catalog: Catalog) -> list[LabelFile]:
        """Enter the tables, annotations and keypoints that stay, and return such labels."""
        ledger, rejected = self.ledger, {line.file for line in catalog.notes}
        if self.fixed:
            catalog.labels.clear()

        def staying(files: Iterable[File], seen: Iterable[str]) -> Iterator[File]:
            return iter(files) if self.fixed else self._staying(catalog, files, {*seen, *rejected})

        labels = list(staying(ledger.labels, (each.file for each in catalog.labels)))
        catalog.tables |= {f.file: f for f in staying(ledger.tables, list(catalog.tables))}
        annotations = list(staying(ledger.annotations, catalog.annotations))
        catalog.annotations |= {file.file: file for file in annotations}
        for file in list(staying(ledger.keypoints, (f.file for f in catalog.keypoints.values()))):
            catalog.keypoints.setdefault(file.key, file)
        return labels

    def staying_recordings(self, catalog: Catalog) -> list[Candidate]:
        self._match_shrunk(catalog)
        with_video = {source.name for f in catalog.videos if (source := catalog.source_of(f))}
        staying = []
        for file, each in self.recordings.items():
            if (found := catalog.videos.get(file)) is not None:
                if not found.stored and found.recording == each.recording and _same(found, each):
                    catalog.videos[file] = found._replace(stored=True)
                continue
            source = catalog.source_of(file)
            name = source.name if source else ""
            looked = name in self.read and each.recording.view in catalog.sources[name].views
            if self.prune and (looked or name not in self.given or file in self._old_orphans):
                continue
            # A copy may be the only one left, and a folder with no video at all may be unmounted.
            if looked and each.linked and name in with_video and not self.fixed:
                continue
            if looked or file in self._old_orphans:
                self.orphans.add(file)
            staying.append(each)
        return staying

    @cached_property
    def _old_orphans(self) -> set[str]:
        return set(self.ledger.orphans)

    def _staying(self, catalog: Catalog, files: Iterable[File], seen: set[str]) -> Iterator[File]:
        """A source that shares no file with its earlier self is taken for a further part."""
        files = list(files)
        sources = [s.name if (s := catalog.source_of(file.file)) else "" for file in files]
        continued = {
            source
            for file, source in zip(files, sources, strict=True)
            if file.file in seen and file.file not in self._old_orphans
        }
        for file, source in zip(files, sources, strict=True):
            orphan = file.file in self._old_orphans or source in self.read
            if file.file in seen or (self.prune and (orphan or source not in self.given)):
                continue
            if file.file in self._old_orphans or source not in continued:
                self.orphans.update([file.file] * orphan)
                yield file

    def staying_notes(self, catalog: Catalog) -> Iterator[ReportLine]:
        """The lines of the report on files that this conversion has not looked at."""
        if not self.fixed and self.read >= catalog.sources.keys() and not self.orphans:
            return
        rewritten = {line.file for line in catalog.notes}
        for line in self.notes:
            source = catalog.source_of(line.file)
            of_video = line.kind == "video" or (line.kind == "file" and line.status == "ignored")
            if line.file in rewritten or (source is None and self.prune):
                continue
            if line.status in STORED and not (self.subset if of_video else self.fixed):
                continue
            if not source or source.name not in self.read or (self.fixed and not of_video):
                yield line

    # Format 1, which knew recordings by name

    @cached_property
    def _written(self) -> int:
        """A linked file that is no newer than this is the one that was converted and extracted."""
        assert self.folder
        root = self.folder.root
        files = [root / layout.VIDEO / layout.STREAM_MANIFEST, *root.glob("features/*/clips.json")]
        return min(file.stat().st_mtime_ns for file in files)

    def _adopt(self, file: str, recording: Recording) -> Recording:
        """Give it the fingerprint of its bytes, if they can be taken for the original ones."""
        first = recording.extents[0]
        try:
            if first.size is None:
                images = list_frames(first.path) if first.path.is_dir() else recording.extents
                statuses = [image.path.stat() for image in images]
                if recording.kind == "file":
                    same = tuple(status.st_size for status in statuses) == recording.linked_sizes
                else:
                    same = len(statuses) == recording.info.frames
                if not same or max(status.st_mtime_ns for status in statuses) > self._written:
                    return recording
            self._adopted[file] = replace(recording, fingerprint=fingerprint_of(recording))
            # Format 1 miscounted some kinds of video, and what was made from those is stale.
            info = probe(first, file) if recording.kind == "file" else recording.info
        except (OSError, VideoError):
            return recording
        return replace(self._adopted[file], info=info)

    def _match_shrunk(self, catalog: Catalog) -> None:
        """Shrunk video has other bytes than its source, which must then be no newer than it."""
        for file in [file for file in self.recordings if file in self._adopted]:
            found, source = catalog.videos.get(file), catalog.source_of(file)
            if not (found and source and (old := self.sources.get(source.name))):
                continue
            new, stored = found.recording, self._adopted[file]
            untouched = (
                old.fingerprint == source.fingerprint or (new.modified or 2**63) <= self._written
            )
            if old.mode == "compact" and untouched and new.info.frames == stored.info.frames:
                self._adopted[file] = replace(stored, fingerprint=new.fingerprint)
                self.copies[new.fingerprint] = self._adopted[file]

    def renamed_clips(self) -> dict[str, str]:
        """The fingerprint that a stored clip has now, by the one that format 1 gave it."""
        if not (self._adopted and self.folder and self.folder.video):
            return {}
        adopted = {(each.name, each.view): each for each in self._adopted.values()}
        clips: Iterator[Clip] = (clip for own in self.folder.video.values() for clip in own)
        return {
            clip.fingerprint: replace(clip, recording=adopted[place]).fingerprint
            for clip in clips
            if (place := (clip.recording.name, clip.recording.view)) in adopted
        }

    def not_given(self, files: Iterable[str], catalog: Catalog) -> Counter[str]:
        """How many of these files come from each source that was left out, or has lost them."""
        return Counter(
            source.name
            for file in files
            if (source := catalog.source_of(file))
            and (source.name not in self.given or file in self.orphans)
        )


def _same(one: Candidate, other: Candidate) -> bool:
    return one.recording.fingerprint == other.recording.fingerprint

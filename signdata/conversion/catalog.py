"""Everything that the sources hold, with one choice made wherever they hold a thing twice."""

import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson

from signdata.conversion.report import Kind, ReportLine
from signdata.conversion.staged import (
    UNREADABLE_FRAME,
    AnnotationFile,
    Candidate,
    FrameRun,
    KeypointFile,
    LabelFile,
    TableFile,
    TaskResult,
    VideoMode,
)
from signdata.conversion.tasks import HASH_RANGE
from signdata.corpora.file_names import NearbyVideos, unpacked_names
from signdata.corpora.reader import FoundFile, Origin, Outline, Role
from signdata.errors import SigndataError
from signdata.schema import FRONT_VIEW, Recording, Shard
from signdata.sources import is_archive_name
from signdata.video import VideoError
from signdata.video.probing import FrameTable, frame_table

File = TypeVar("File", TableFile, AnnotationFile, KeypointFile, Candidate)

_REPLACED = "a later file of the same name replaces it."


class StrictError(SigndataError):
    """A record was rejected under `--strict`."""


@dataclass
class KnownSource:
    """A source of this conversion, or of an earlier one into the same data set."""

    name: str
    path: str | None
    """Where it lay. An archive inside another is taken for a file in a folder."""
    size: int
    fingerprint: str
    changed: int | None
    mode: VideoMode
    """How its video is to be stored or, from an earlier conversion, how it was."""
    views: tuple[str, ...]
    content: int = 0
    """The sum of the hashes of its files that make samples."""
    complete: bool = False
    """All that it holds is in the data set, so it need not be read again while it is unchanged."""


@dataclass
class Catalog:
    spool: Path
    strict: bool
    sources: dict[str, KnownSource]
    roots: Sequence[str] = ()
    """The folders that were given, also those that lie in another source."""
    notes: list[ReportLine] = field(default_factory=list)
    """Every line of the report but those of stored samples."""
    shards: dict[str, Shard] = field(default_factory=dict)
    """Those that tasks have written, by path."""
    labels: list[LabelFile] = field(default_factory=list)
    tables: dict[str, TableFile] = field(default_factory=dict)
    annotations: dict[str, AnnotationFile] = field(default_factory=dict)
    keypoints: dict[str, KeypointFile] = field(default_factory=dict)
    recordings: dict[str, dict[str, Candidate]] = field(default_factory=dict)
    """By key and view, once `choose_recordings` has chosen among the `videos` and `frames`."""
    videos: dict[str, Candidate] = field(default_factory=dict)
    frames: dict[tuple[str, bool], list[FrameRun]] = field(
        default_factory=lambda: defaultdict(list)
    )
    originals: dict[str, str] = field(default_factory=dict)
    """For a file in an archive that also lies unpacked, the name of the unpacked one."""
    _sequences: dict[str, list[KeypointFile]] = field(default_factory=lambda: defaultdict(list))
    _sources_by_folder: dict[str, KnownSource | None] = field(default_factory=dict)

    def note(self, line: ReportLine) -> None:
        if self.strict and line.status == "rejected":
            raise StrictError(f"Stopped by --strict at {line.describe()}")
        self.notes.append(line)

    def ignore(self, kind: Kind, file: str, reason: str) -> None:
        self.note(ReportLine("ignored", kind, file, (reason,)))

    def source_of(self, file: str) -> KnownSource | None:
        if file in self.sources:
            return self.sources[file]
        folder = file.rpartition("/")[0]
        if folder not in self._sources_by_folder:
            self._sources_by_folder[folder] = self.source_of(folder) if folder else None
        return self._sources_by_folder[folder]

    def path_of(self, file: str) -> str:
        """Where a file lies or lay on this machine, as far as that is known."""
        source = self.source_of(file)
        return source.path + file[len(source.name) :] if source and source.path else f"/{file}"

    def add(self, result: TaskResult) -> None:
        source = self.sources[result.source]
        source.content = (source.content + result.content) % HASH_RANGE
        for line in result.rejected:
            self.note(line)
        self.shards |= {shard.path: shard for shard in result.shards}
        self.labels += result.labels
        self._add_files("table", self.tables, result.tables)
        self._add_files("file", self.annotations, result.annotations)
        self._add_files("video", self.videos, result.videos)
        self.add_keypoints(result.keypoints)
        for run in result.frames:
            self.frames[run.folder, run.offsets is None].append(run)

    def add_keypoints(self, files: Iterable[KeypointFile]) -> None:
        for file in files:
            self._sequences[file.key].append(file)

    def _add_files(self, kind: Kind, known: dict[str, File], files: Iterable[File]) -> None:
        for file in files:
            if file.file in known:  # `tar -u` adds a changed file under its old name.
                self.ignore(kind, file.file, _REPLACED)
            known[file.file] = file

    def settle(self) -> None:
        """Choose among the copies of tables, annotations and keypoints."""
        while self._sequences:
            key, files = self._sequences.popitem()
            self.keypoints[key] = self._one_sequence(files)
        self.drop_packed_copies("keypoints", self.keypoints, lambda file: file.digest)
        self.drop_packed_copies("file", self.annotations, lambda file: file.digest)
        # An archive often lies beside its unpacked self, which must not double the samples.
        twins: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in sorted(self.tables):
            twins[self.tables[name].digest, posixpath.basename(name)].append(name)
        repeated = [names for names in twins.values() if len(names) > 1]
        filmed = nearby_videos(self.videos.values() if repeated else ())
        for names in repeated:
            # The same subtitles beside another video are no copy.
            videos = {name: filmed.of(name) for name in names}
            firsts = {video: name for name, video in reversed(videos.items()) if video}
            for name, video in videos.items():
                first = firsts[video] if video else min(firsts.values(), default=names[0])
                if first != name:
                    del self.tables[name]
                    self.ignore("table", name, f"a copy of {first}.")

    def drop_packed_copies(
        self, kind: Kind, files: dict[str, File], content: Callable[[File], object]
    ) -> None:
        """Where keys are paths, an archive beside its unpacked self has each file under two."""
        archives = {name for name in self.sources if is_archive_name(name)}
        packed = (key for key in files if (own := self.source_of(key)) and own.name in archives)
        for key in sorted(packed) if archives else ():
            for name in unpacked_names(key):
                if name in files and content(files[name]) == content(files[key]):
                    self.originals[key] = name
                    self.ignore(kind, files.pop(key).file, f"a copy of {name}.")
                    break

    def _one_sequence(self, files: list[KeypointFile]) -> KeypointFile:
        """The first file, or the copy of a folder that has the most readable frames."""
        by_name: dict[str, KeypointFile] = {}
        if files[0].files is None:
            self._add_files("keypoints", by_name, files)
            copies = list(by_name.values())
        else:
            copies = [self._merged(runs) for runs in self._copies(files)]
        taken = max(copies, key=_readable_frames)
        for other in (copy for copy in copies if copy is not taken):
            reasons = (f"{taken.file} has the same id, and was taken instead.",)
            self.note(
                ReportLine(
                    "ignored", "keypoints", other.file, reasons, other.key, files=other.files
                )
            )
        return taken

    def _copies(self, runs: list[KeypointFile]) -> list[list[KeypointFile]]:
        """Folders that share no frame are parts of one copy, as in Google Drive's zips."""
        folders: dict[str, list[KeypointFile]] = defaultdict(list)
        for run in runs:
            folders[run.file].append(run)
        if len(folders) == 1:
            return [runs]
        copies: list[tuple[set[int], list[KeypointFile]]] = []
        for own in folders.values():
            numbers = {number for run in own for number in run.numbers(self.spool)}
            if rest := next((copy for copy in copies if copy[0].isdisjoint(numbers)), None):
                rest[0].update(numbers)
                rest[1].extend(own)
            else:
                copies.append((numbers, own))
        return [own for _, own in copies]

    def _merged(self, runs: list[KeypointFile]) -> KeypointFile:
        content = sum(run.content for run in runs) % HASH_RANGE
        oddities = sum((Counter(dict(run.oddities)) for run in runs), Counter[str]())
        whole = runs[0]._replace(
            content=content,
            digest=f"{content:x}",
            frames=max(run.frames for run in runs),
            oddities=tuple(sorted(oddities.items())),
            parts=tuple(part for run in runs for part in run.parts),
        )
        present = whole.numbers(self.spool)
        gaps = orjson.dumps(sorted(set(range(whole.frames)) - present)).decode()
        repair = {"kind": "absent_frames", "where": "keypoints", "original": gaps}
        return whole._replace(files=len(present), repairs=(repair,) * (gaps != "[]"))


def nearby_videos(videos: Iterable[Candidate]) -> NearbyVideos:
    return NearbyVideos((each.file, each.recording.fingerprint) for each in videos)


def _readable_frames(file: KeypointFile) -> int:
    return (file.files or 0) - dict(file.oddities).get(UNREADABLE_FRAME, 0)


class FoundFiles:
    """The catalog as readers see it, which is `Found`. They change nothing but their claims."""

    def __init__(
        self,
        catalog: Catalog,
        preferred: Callable[[str], bool] = bool,
        stored: Callable[[], Mapping[str, Sequence[Origin]]] = dict,
    ) -> None:
        """Of files that fit a name equally well, one that is `preferred` is taken."""
        self._catalog, self.preferred, self._stored = catalog, preferred, stored
        self._tables: dict[str | None, FrameTable] = {}
        self.claimed: set[tuple[Role, str]] = set()

    def _of(self, role: Role) -> Mapping[str, Any]:
        catalog = self._catalog
        if role is Role.VIDEO:
            return catalog.recordings
        files: dict[Role, Mapping[str, object]] = {
            Role.TABLE: {name: file for name, file in catalog.tables.items() if file.data},
            Role.ATTACHMENT: catalog.annotations,
            Role.KEYPOINTS: catalog.keypoints,
        }
        return files[role]

    def names(self, role: Role) -> list[str]:
        return sorted(self._of(role))

    def files(self, role: Role) -> Iterator[FoundFile]:
        catalog, keys = self._catalog, self._of(role)

        def content(key: str) -> str | None:
            file = keys[key]
            found: str | None = (
                file[FRONT_VIEW].recording.fingerprint if role is Role.VIDEO else file.digest
            )
            return found

        yield from (FoundFile(catalog.path_of(key), key, key, content(key)) for key in keys)
        for name, original in catalog.originals.items():
            while original in catalog.originals:
                original = catalog.originals[original]
            if original in keys:
                yield FoundFile(catalog.path_of(name), name, original, content(original))
        kind = {Role.VIDEO: "video", Role.KEYPOINTS: "keypoints"}.get(role, "file")
        for line in catalog.notes:
            if line.status == "rejected" and line.kind == kind and line.file not in keys:
                yield FoundFile(catalog.path_of(line.file), line.file, None)

    def stored(self) -> Mapping[str, Sequence[Origin]]:
        return self._stored()

    def path(self, name: str) -> str:
        return self._catalog.path_of(name)

    @cached_property
    def roots(self) -> list[str]:
        paths = (self.path(name) for name in self._catalog.sources)
        return sorted({*paths, *(unicodedata.normalize("NFC", p) for p in self._catalog.roots)})

    def read(self, name: str) -> bytes:
        data = self._catalog.tables[name].data
        assert data
        return data.read(self._catalog.spool).tobytes()

    def outline(self, key: str) -> Outline:
        return self._catalog.annotations[key].outline

    def recordings(self, key: str) -> dict[str, Recording]:
        views = self._catalog.recordings.get(key, {})
        return {view: candidate.recording for view, candidate in views.items()}

    def keypoint_frames(self, key: str) -> int:
        return file.frames if (file := self._catalog.keypoints.get(key)) else 0

    def keypoint_file(self, key: str) -> str | None:
        return file.file if (file := self._catalog.keypoints.get(key)) else None

    def frame_times(self, recording: Recording) -> FrameTable:
        if (key := recording.fingerprint) not in self._tables:
            try:
                self._tables[key] = frame_table(recording)
            except VideoError:  # A dry run keeps no copy, and damage shows when it is read.
                frames, rate = recording.info.frames or 0, recording.info.fps or 1.0
                self._tables[key] = FrameTable(np.arange(frames + 1) / rate, rate)
        return self._tables[key]

    def claim(self, role: Role, key: str) -> None:
        self.claimed.add((role, key))

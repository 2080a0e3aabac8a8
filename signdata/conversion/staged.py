"""What tasks make of the sources' files, while it waits to be joined into samples.

Bulk lies in the workspace's spool, and these records say where. One that an update remembers from
the ledger has no bulk: its content is found in the samples that were made from it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import orjson
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from signdata.conversion.report import ReportLine, Status
from signdata.corpora.reader import Entry, Outline, Reader
from signdata.jobs.spool import Spooled
from signdata.schema import (
    OPENPOSE_137,
    Keypoints,
    Recording,
    Repair,
    Shard,
    Skeleton,
    Split,
    TierFile,
    VideoInfo,
)
from signdata.sources import Member
from signdata.sources.members import HeldMember
from signdata.store.updating import Place

VideoMode = Literal["auto", "link", "copy", "compact", "none"]
VIDEO_MODES: tuple[VideoMode, ...] = get_args(VideoMode)

UNREADABLE_FRAME = "an unreadable file, stored as missing"


@dataclass(frozen=True)
class Job:
    """What every task is told."""

    reader: Reader
    root: Path
    spool: Path
    revision: int = 0
    dry_run: bool = False
    """Everything is read and checked, but no bulk stays on disk."""
    source: str = ""
    """The name of the source being read, with which its files' names start."""
    above: str = ""
    """The folder in which that source lies."""
    video: VideoMode = "auto"

    @property
    def skeleton(self) -> Skeleton:
        """The corpus's or, where it has no keypoints, the one that gives the column its width."""
        return self.reader.skeleton or OPENPOSE_137

    def shard_key(self, number: int) -> str:
        """An update's shards lie beside those that they replace, until it is complete."""
        return f"r{self.revision}-{number:05}" if self.revision else f"{number:05}"

    def measured(self, shard: Shard) -> Shard:
        """A dry run wants a shard for its size alone."""
        if self.dry_run:
            (self.root / shard.path).unlink()
        return shard


class Files(list[tuple[Entry, Member]]):
    """A task's files. They travel as plain tuples, which pickle four times faster than objects."""

    def __reduce__(self) -> tuple[Any, ...]:
        members = [
            (member.name, member.read()) if type(member) is HeldMember else member
            for _, member in self
        ]
        return _unpack, ([tuple(entry) for entry, _ in self], members)


def _unpack(entries: list[tuple[Any, ...]], members: list[Any]) -> Files:
    rebuilt = (HeldMember(*member) if type(member) is tuple else member for member in members)
    return Files(zip(map(Entry._make, entries), rebuilt, strict=True))


def stamp_of(member: Member) -> int | None:
    """While this stays the same, a loose file need not be read again."""
    return member.changed and xxh3_64_intdigest(b"%d %d" % (member.size, member.changed))


def skeleton_digest(skeleton: Skeleton) -> str:
    return xxh3_64_hexdigest(skeleton.model_dump_json().encode())


class LabelFile(NamedTuple):
    file: str
    stamp: int | None
    content: int
    """A hash of its bytes and of its path within its source."""
    position: int
    """Among the files of its source."""
    id: str
    split: Split
    reasons: tuple[str, ...]
    repairs: tuple[str, ...]
    """The kind of each one."""
    has_keypoints: bool
    place: Place | None = None
    """Where its sample has been written."""


class TableFile(NamedTuple):
    file: str
    digest: str
    data: Spooled | None = None


class AnnotationFile(NamedTuple):
    file: str
    digest: str
    outline: Outline
    parts: tuple[Spooled, Spooled] | None = None
    """Its times, and the JSON of its labels and their further fields."""

    def load(self, spool: Path) -> TierFile:
        assert self.parts
        labels, extras = orjson.loads(self.parts[1].read(spool).data)
        return TierFile(self.outline.tiers, self.parts[0].read(spool), labels, dict(extras))


class KeypointFile(NamedTuple):
    """A sequence from one file, or from a folder with a file for each frame."""

    file: str
    stamp: int | None
    content: int
    key: str
    digest: str
    frames: int
    fields: dict[str, Any]
    """Those of `Keypoints` but its values and skeleton."""
    skeleton: str
    """A digest."""
    repairs: tuple[dict[str, str], ...] = ()
    files: int | None = None
    """How many frames have a file, in a folder."""
    oddities: tuple[tuple[str, int], ...] = ()
    """What was unusual about frames, and about how many."""
    parts: tuple[tuple[Spooled, Spooled | None], ...] = ()
    """Values and, from a folder, the numbers of those frames."""
    skeleton_json: Spooled | None = None

    def numbers(self, spool: Path) -> set[int]:
        return {n for _, numbers in self.parts if numbers for n in numbers.read(spool).tolist()}

    def load(self, spool: Path, skeleton: Skeleton, frames: range) -> Keypoints:
        first, numbers = self.parts[0]
        if numbers is None:
            return Keypoints(values=first.read(spool, frames), skeleton=skeleton, **self.fields)
        values = np.full((self.frames, *first.shape[1:]), np.nan, np.float32)
        for part, numbers in self.parts:  # Where a tar repeats a frame, the later is the newer.
            assert numbers
            values[numbers.read(spool)] = part.read(spool)
        return Keypoints(
            values=values[frames.start : frames.stop], skeleton=skeleton, **self.fields
        )

    def repaired(self, prefix: str = "") -> list[Repair]:
        return [Repair(**each | {"where": prefix + each["where"]}) for each in self.repairs]


class FrameRun(NamedTuple):
    """Those images of one folder that fell to one task."""

    entry: Entry
    folder: str
    path: str
    """The folder on disk or, with `offsets`, the shard that they were copied to."""
    names: list[str]
    numbers: list[int]
    sizes: list[int]
    offsets: list[int] | None
    info: VideoInfo
    fault: str | None
    fingerprints: list[str] | None = None
    """In a dry run, which leaves no copy to take them from."""


class Candidate(NamedTuple):
    """A recording, with where it was found. Several may compete for one key and view."""

    recording: Recording
    file: str
    stamp: int | None
    size: int
    rank: int = 0
    fault: str | None = None
    """Why it is incomplete."""
    stored: bool = False
    """Its bytes, or the link to them, were in the data set before."""

    @property
    def linked(self) -> bool:
        return self.recording.extents[0].size is None

    def line(self, status: Status, *reasons: str) -> ReportLine:
        recording = self.recording
        files = recording.info.frames if recording.kind == "frames" else None
        return ReportLine(
            status, "video", self.file, reasons, recording.name, view=recording.view, files=files
        )


@dataclass
class TaskResult:
    source: str = ""
    content: int = 0
    """A sum of the hashes of the files that make samples, which no order or packing changes."""
    shards: list[Shard] = field(default_factory=list)
    rejected: list[ReportLine] = field(default_factory=list)
    labels: list[LabelFile] = field(default_factory=list)
    tables: list[TableFile] = field(default_factory=list)
    annotations: list[AnnotationFile] = field(default_factory=list)
    keypoints: list[KeypointFile] = field(default_factory=list)
    frames: list[FrameRun] = field(default_factory=list)
    videos: list[Candidate] = field(default_factory=list)

"""What passes between the planning process and its tasks."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from signdata.corpora.reader import Entry, Reader, Role
from signdata.corpora.report import Record
from signdata.schema import FRONT_VIEW, OPENPOSE_137, Shard, Skeleton
from signdata.sources import Member
from signdata.sources.members import HeldMember

VideoMode = Literal["auto", "link", "copy", "compact", "none"]
VIDEO_MODES: tuple[VideoMode, ...] = get_args(VideoMode)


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


@dataclass(frozen=True)
class Job:
    reader: Reader
    root: Path
    spool: Path
    video: VideoMode
    views: tuple[str, ...]
    dry_run: bool = False
    """Everything is read and checked, but no bulk stays on disk."""
    adding: bool = False
    """The samples exist, and only video is being added."""
    source: str = ""
    """The name of the source being read, with which its files' names start."""
    above: str = ""
    """The folder in which that source lies."""

    @property
    def skeleton(self) -> Skeleton:
        """The corpus's or, where it has no keypoints, the one that gives the column its width."""
        return self.reader.skeleton or OPENPOSE_137

    def measured(self, shard: Shard) -> Shard:
        """A dry run wants a shard for its size alone."""
        if self.dry_run:
            (self.root / shard.path).unlink()
        return shard


@dataclass(slots=True)
class Piece:
    """Something that waits for the join: a table, keypoints, a video, or a run of frames."""

    role: Role
    key: str
    file: str
    """Its name in the source; for frames, their folder's."""
    path: str = ""
    offset: int = 0
    size: int = 0
    view: str = FRONT_VIEW
    rank: int = 0
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass
class Harvest:
    """What a task made of its files."""

    shards: list[Shard] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    source: int = 0
    content: int = 0
    """A sum of the hashes of the files that make samples, which no order or packing changes."""

"""What a corpus has to say about itself. The conversion engine does everything else.

The engine walks each source once and asks ``classify`` what every file is. Samples then come
about in one of two ways:

* a `LabelReader` has one self-contained file for each sample, read on the workers and written
  straight to its final shard;
* a `TableReader` has tables, which may come last in an archive, and is asked for its rows once
  everything has been seen.

Video and separate keypoint files are joined to the samples by key at the end. A reader is sent
to the workers, so it must be picklable, and it raises `SigndataError` for a file it cannot use:
the engine reports that file and goes on.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Protocol

from signdata.errors import SigndataError
from signdata.schema import (
    FRONT_VIEW,
    Annotation,
    Clip,
    CorpusInfo,
    FloatArray,
    Keypoints,
    Recording,
    Repair,
    Sample,
    Skeleton,
    Split,
)


class Role(StrEnum):
    LABEL = "label"  # one sample: LabelReader.read_label
    TABLE = "table"  # many samples: TableReader.read_tables
    ATTACHMENT = "attachment"  # kept unread until a table's row asks for it
    KEYPOINTS = "keypoints"  # a whole sequence: read_keypoints
    POSE_FRAME = "pose-frame"  # one frame of a sequence: read_pose_frame
    VIDEO = "video"
    VIDEO_FRAME = "video-frame"  # one image of a recording
    IGNORED = "ignored"  # part of this corpus, left out on purpose
    FOREIGN = "foreign"  # part of something that users mistake for this corpus


class Entry(NamedTuple):
    """What a file is, going by its name alone."""

    role: Role
    key: str = ""
    """What joins it to a sample. For IGNORED and FOREIGN, what it is: "skeleton drawings"."""
    number: int = 0
    """A frame's place in its sequence."""
    view: str = FRONT_VIEW
    rank: int = 0
    """Among recordings of one key and view, the lowest rank wins."""


class ForeignFileError(SigndataError):
    """The file's content shows that it belongs to another corpus, which the message names."""


class Origin(NamedTuple):
    """A sample, as far as finding its video needs to know it."""

    id: str
    file: str
    metadata: Mapping[str, Any]
    """The sample's metadata for a `TableReader`; empty for a `LabelReader`."""


class Found(Protocol):
    """What the walk over the sources turned up."""

    def names(self, role: Role) -> list[str]:
        """The sorted keys of one role; VIDEO includes folders of frames."""

    def paths_like(self, role: Role, path: str, whole: bool = False) -> dict[str, str]:
        """The files that end in `path`, or are the `whole` of it, whatever the case or extension.

        Each comes with its key, which for a copy in an archive is that of its unpacked self.
        """

    def has_table_in(self, folder: str) -> bool:
        """Whether samples come from a table that lies directly in this folder."""

    def was_rejected(self, name: str) -> bool:
        """Whether a file of this name is there, and could not be used."""

    def read(self, name: str) -> bytes:
        """The content of a table or an attachment, whose key is its file's name."""

    def recordings(self, key: str) -> dict[str, Recording]:
        """The usable recordings of a key, by view."""

    def keypoint_frames(self, key: str) -> int:
        """The length of a key's keypoint sequence, or 0."""


@dataclass(frozen=True)
class Row:
    """A sample from a table, and the keypoint sequence that the engine is to attach to it."""

    sample: Sample
    file: str
    line: int | None = None
    keypoints: str | None = None
    """The key of the sequence."""
    keypoint_facts: Mapping[str, Any] | None = None
    """Fields of `Keypoints` that the keypoint files lack, such as fps and timing."""
    lacks: Mapping[str, str] = field(default_factory=dict)
    """What makes it incomplete, and why. The engine itself notices absent video and keypoints."""
    remarks: tuple[str, ...] = ()
    """Worth a line in the report, although nothing was changed."""
    tier_file: str | None = None
    """The key of an attachment, from which a worker takes the tiers with `read_tiers`."""


@dataclass(frozen=True)
class Rejected:
    """A table, or a row of one, that gives no sample."""

    file: str
    reason: str
    line: int | None = None
    id: str | None = None
    split: str | None = None


class Reader(ABC):
    """The part that both kinds of reader share. Options are keyword arguments of ``__init__``."""

    info: CorpusInfo
    expects: ClassVar[str]
    """What the samples come from, to finish the sentence "Expected ..." in a refusal."""
    skeleton: ClassVar[Skeleton | None] = None
    """None where the corpus has no keypoints, or where its files name their own skeleton."""
    views: ClassVar[tuple[str, ...]] = (FRONT_VIEW,)
    frame_rate: float | None = None
    """Of recordings that are folders of images, which store none."""
    first_frame: ClassVar[int | None] = None
    """Where their numbers start, if the corpus numbers them without gaps."""
    track: ClassVar[str] = "keypoints_2d"
    """Where a KEYPOINTS file goes when its sample's label file has keypoints already."""

    @abstractmethod
    def classify(self, name: str) -> Entry | None:
        """Place a file by its posix path; None if unrelated. Called millions of times."""

    def note_given(self, names: Iterable[str]) -> None:  # noqa: B027 (few readers care)
        """Told, before any `classify`, of the files that the user gave by their own names."""

    def recognises(self, name: str) -> bool:
        """Whether the name points to this corpus, for telling users what they really gave."""
        entry = self.classify(name)
        return entry is not None and entry.role is not Role.FOREIGN

    def read_keypoints(self, data: bytes, name: str) -> tuple[Keypoints, list[Repair]]:
        raise NotImplementedError

    def read_pose_frame(self, data: bytes, name: str) -> tuple[FloatArray, str | None]:
        """One frame's (points, 3) values, and what was unusual about it ("no person")."""
        raise NotImplementedError

    def clips(self, origin: Origin, found: Found) -> list[Clip]:
        """A sample's video, one clip for each view: by default, whole recordings keyed by its id.

        A `SigndataError` leaves the sample without video, for the reason it gives.
        """
        return [Clip(recording=recording) for recording in found.recordings(origin.id).values()]


class LabelReader(Reader):
    @abstractmethod
    def read_label(self, data: bytes, name: str) -> Sample:
        """The sample in one file. ``name`` is its whole path, which may tell the split."""

    def split_above(self, folder: str) -> Split:
        """The split that the folders above a source tell, for a sample whose path tells none.

        Those folders are the user's, so only names that the corpus itself uses may count.
        """
        return "unassigned"

    def remarks(self, sample: Sample) -> list[str]:
        """Oddities worth a line in the report. Repairs are reported from ``sample.repairs``."""
        return []

    def fit_keypoints(self, sample: Sample, keypoints: Keypoints) -> Keypoints:
        """Add what the label knows, such as the rate, to the keypoints of a file of their own."""
        return keypoints


class TableReader(Reader):
    @abstractmethod
    def read_tables(self, found: Found) -> Iterator[Row | Rejected]:
        """Every row of every table, in an order that does not depend on the sources' order."""

    def read_tiers(self, data: bytes, name: str) -> dict[str, list[Annotation]]:
        """A `SigndataError` leaves the sample without tiers, for the reason it gives."""
        raise NotImplementedError

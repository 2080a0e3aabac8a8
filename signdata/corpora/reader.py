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

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol
from urllib.parse import unquote

from signdata.errors import SigndataError, UsageError
from signdata.schema import (
    FRONT_VIEW,
    Clip,
    CorpusInfo,
    FloatArray,
    Keypoints,
    Recording,
    Repair,
    Sample,
    Skeleton,
    Span,
    Split,
    TierFile,
    only_split,
)
from signdata.schema.tiers import Media, Tier

if TYPE_CHECKING:
    from signdata.video.probing import FrameTable


class Role(StrEnum):
    """What a file is to a corpus, which decides how the engine reads it.

    Attributes:
        LABEL: One sample, which goes to `LabelReader.read_label`.
        TABLE: Many samples, which `TableReader.read_tables` reads.
        ATTACHMENT: Annotations from which rows cut their tiers. It goes to `read_tiers`.
        KEYPOINTS: A whole sequence of keypoints, which goes to `read_keypoints`.
        POSE_FRAME: One frame of such a sequence, which goes to `read_pose_frame`.
        VIDEO: A video file.
        VIDEO_FRAME: One image of a recording that is a folder of frames.
        IGNORED: A part of this corpus that is left out on purpose.
        FOREIGN: A part of something that users mistake for this corpus.
    """

    LABEL = "label"
    TABLE = "table"
    ATTACHMENT = "attachment"
    KEYPOINTS = "keypoints"
    POSE_FRAME = "pose-frame"
    VIDEO = "video"
    VIDEO_FRAME = "video-frame"
    IGNORED = "ignored"
    FOREIGN = "foreign"


class Entry(NamedTuple):
    """What a file is, going by its name alone. `Reader.classify` returns it.

    Attributes:
        role: How the engine is to read it.
        key: What joins it to a sample, usually the sample's id. For a table, the file's name. For
            `IGNORED` and `FOREIGN`, words for the report, such as "skeleton drawings".
        number: A frame's place in its sequence.
        view: The camera of a video.
        rank: Of several recordings with one key and view, the one with the lowest rank is used.
    """

    role: Role
    key: str = ""
    number: int = 0
    view: str = FRONT_VIEW
    rank: int = 0


class ForeignFileError(SigndataError):
    """The file's content shows that it belongs to another corpus, which the message names."""


class OptionsNeededError(UsageError):
    """The sources cannot be read with these options. `suggested` are some that probably fit."""

    def __init__(self, message: str, suggested: str = "") -> None:
        super().__init__(message)
        self.suggested = suggested


class Origin(NamedTuple):
    """As much of a sample as a reader needs to find its video.

    Attributes:
        id: The sample's id.
        file: The label file or table that it came from.
        metadata: Its metadata for a `TableReader`, and empty for a `LabelReader`.
        duration: Its length in seconds, if its row tells that.
        signer: Its signer, if its row tells that.
        split: Its split, if it came from a row.
    """

    id: str
    file: str
    metadata: Mapping[str, Any]
    duration: float | None = None
    signer: str | None = None
    split: str | None = None


ClipFinder = Callable[[Origin, Callable[[str], None]], list[Clip]]
"""Gives a sample's clips, and tells its second argument why any view is lacking."""


class FoundFile(NamedTuple):
    path: str
    """Where it lies on this machine, with an archive as if it were a folder."""
    name: str
    key: str | None
    """None if it was rejected. A copy in an archive has the key of its unpacked self."""
    content: str | None = None
    """The same for files that are."""


class TierCut(NamedTuple):
    """The part of an annotation file that a sample takes."""

    file: str
    span: Span
    """On the file's clock."""
    names: tuple[str, ...] | None = None
    """Of the tiers; None for all."""
    glosses: tuple[str, ...] = ()
    """The tiers from which the sample's `glosses` come."""


class Outline(NamedTuple):
    """What a reader needs to know of an annotation file to make rows of it."""

    tiers: Sequence[Tier]
    media: Sequence[Media]
    end: float
    """Of its last annotation."""
    exported: bool
    labels: Mapping[str, Sequence[tuple[float, float, str]]]
    """The annotations of those tiers that the reader asked for."""
    edits: Sequence[tuple[str, Any, Any]] = ()
    """In an edited export, each field of its sample that has changed, as it was and as it is."""


def path_of(link: Media) -> str:
    """ELAN writes paths after `file:` as they are. Other tools and addresses encode them."""
    url = link.relative_url or link.url
    if address := re.match("(https?|rtsp|ftp)://[^/]*([^?#]*)", url):
        return unquote(address[2])
    path = re.sub(r"^file:(/*(?=[A-Za-z]:)|//(localhost)?)?", "", url).replace("\\", "/")
    return unquote(path) if re.search("%(20|[C-E][0-9A-F]%)", path) else path


def address_of(link: Media) -> str | None:
    """Where a video lay in full. A relative link is the same in every session's folder."""
    return link.url if re.match(r"(/|\w+:[/\\]+)[^./\\].*[/\\]", link.url) else None


class Found(Protocol):
    """The files that the engine found in the sources, as a reader may look them up."""

    @property
    def roots(self) -> list[str]:
        """The paths of the sources, and of the folders within them that were also given."""

    @property
    def preferred(self) -> Callable[[str], bool]:
        """Whether a file goes before an equal rival, as a given one before a remembered one."""

    def names(self, role: Role) -> list[str]:
        """The sorted keys of the usable files in a `role`. `VIDEO` includes folders of frames."""

    def files(self, role: Role) -> Iterator[FoundFile]:
        """The files in a `role` whose keys are their names, with the rejected ones too."""

    def stored(self) -> Mapping[str, Sequence[Origin]]:
        """In an update, samples that each file gave before, so that a reader can keep their ids.

        One stands for all that follow it and differ only after the last `_` of their ids. A file
        that has moved goes by its new name.
        """

    def path(self, name: str) -> str:
        """Where the file called `name` lies on this machine."""

    def read(self, name: str) -> bytes:
        """The bytes of the table called `name`."""

    def outline(self, key: str) -> Outline:
        """The tiers and media links of the attachment that has this `key`."""

    def recordings(self, key: str) -> dict[str, Recording]:
        """The usable recordings that have this `key`, by view."""

    def keypoint_frames(self, key: str) -> int:
        """The number of frames in the keypoint sequence that has this `key`, or 0."""

    def keypoint_file(self, key: str) -> str | None:
        """The name of the file or folder that holds the keypoint sequence with this `key`."""

    def frame_times(self, recording: Recording) -> FrameTable:
        """When each frame of a `recording` is shown."""

    def claim(self, role: Role, key: str) -> None:
        """Say that the files with this `role` and `key` belong to a sample, even if unused."""


_WHOLE = Span()


@dataclass(frozen=True, slots=True)
class Row:
    """A sample from a table, with what the engine is to attach to it.

    Attributes:
        sample: The sample, without keypoints or video.
        file: The name of its table.
        line: Its line in that table, for the report.
        keypoints: The key of its keypoint sequence.
        keypoint_facts: Fields of `Keypoints` that the keypoint files lack, such as `fps`.
        lacks: What makes it incomplete, each with the reason. The engine itself notices absent
            video and keypoints.
        remarks: Sentences for the report on oddities that changed nothing.
        tiers: The part of an attachment that becomes its tiers.
        span: The part of its recording that it shows, to which its keypoints are cut.
    """

    sample: Sample
    file: str
    line: int | None = None
    keypoints: str | None = None
    keypoint_facts: Mapping[str, Any] | None = None
    lacks: Mapping[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    tiers: TierCut | None = None
    span: Span = _WHOLE


@dataclass(frozen=True)
class Remark:
    """Something for a table's own line of the report, or why an attachment is ignored."""

    file: str
    text: str


@dataclass(frozen=True)
class Rejected:
    """A table, or a row of one, that gives no sample. It becomes a line of the report.

    Attributes:
        file: The name of the table.
        reason: What is wrong, and what to do about it.
        line: The row's line. With neither this nor an id, the whole table is rejected.
        id: The id that the sample would have had.
        split: The split that it would have been in.
    """

    file: str
    reason: str
    line: int | None = None
    id: str | None = None
    split: str | None = None


class Reader(ABC):
    """What the engine knows of a corpus. Subclass `LabelReader` or `TableReader`.

    A reader's options are the keyword arguments of its `__init__`. It is sent to the workers, so
    it must be picklable. For a file that it cannot use it raises `SigndataError`, and the engine
    reports that file and goes on. Only `info` and `expects` have to be set.

    Attributes:
        info: The corpus's name, languages, licence and published counts.
        expects: What the samples come from, to finish the sentence "Expected ..." in a refusal.
        skeleton: The skeleton of its keypoints. None if it has none, or its files name their own.
        views: The names of its cameras. The first is taken by default.
        frame_rate: The rate of recordings that are folders of images, which store none.
        first_frame: The number of the first such image, if the corpus numbers them without gaps.
        track: The track that a `KEYPOINTS` file becomes if its sample has keypoints already.
        names_encoding: The encoding of file names that are not in Unicode, if it has such.
        only_explains: True if an option is missing, and the sources are read only to suggest it.
        typed_times: Whether spans were typed into a table, and so may not be in seconds.
        misaligned: Advice for a clip whose `timing` makes it longer or shorter than its sample.
    """

    info: CorpusInfo
    expects: ClassVar[str]
    skeleton: ClassVar[Skeleton | None] = None
    views: ClassVar[tuple[str, ...]] = (FRONT_VIEW,)
    frame_rate: float | None = None
    first_frame: ClassVar[int | None] = None
    track: ClassVar[str] = "keypoints_2d"
    names_encoding: ClassVar[str | None] = None
    only_explains = False
    typed_times: ClassVar[bool] = False
    misaligned: ClassVar[str] = ""

    @abstractmethod
    def classify(self, name: str) -> Entry | None:
        """Say what a file is, or return None if it is unrelated. It is called millions of times.

        Args:
            name: The file's path with `/`, starting with the name of its source.
        """

    def note_given(self, names: Iterable[str]) -> None:  # noqa: B027 (few readers care)
        """Learn the `names` of the files that the user gave singly, before any is classified."""

    def recognises(self, name: str) -> bool:
        """Whether a file's `name` points to this corpus, to tell users what they really gave."""
        entry = self.classify(name)
        return entry is not None and entry.role is not Role.FOREIGN

    def read_keypoints(self, data: bytes, name: str) -> tuple[Keypoints, list[Repair]]:
        """Parse the `data` of the `KEYPOINTS` file called `name`, and list any repairs."""
        raise NotImplementedError

    def read_pose_frame(self, data: bytes, name: str) -> tuple[FloatArray, str | None]:
        """Parse the `data` of the `POSE_FRAME` file called `name`.

        Returns:
            Its values as (points, 3), and anything unusual about it, such as "no person".
        """
        raise NotImplementedError

    def clips(self, origin: Origin, found: Found) -> list[Clip]:
        """Find a sample's video. By default, that is the whole recordings whose key is its id.

        Args:
            origin: The sample.
            found: The files of the sources.

        Returns:
            One clip for each view, the main view first.

        Raises:
            SigndataError: The sample is to have no video, for the reason in the message.
        """
        found.claim(Role.VIDEO, origin.id)
        return [Clip(recording=recording) for recording in found.recordings(origin.id).values()]

    def clip_finder(self, origins: Sequence[Origin], found: Found) -> ClipFinder:
        """Make the function that gives each sample its clips. By default, it calls `clips`.

        Args:
            origins: All the samples, for a reader that must see them all to match one.
            found: The files of the sources.
        """
        return lambda origin, lacking: self.clips(origin, found)

    def left_out(self, key: str, file: str, found: Found) -> str | None:
        """Say why a video is not the corpus's own, where only the files around it can tell.

        Args:
            key: The video's key.
            file: Its name.
            found: The files of the sources.
        """
        return None


class LabelReader(Reader):
    """A reader for a corpus that has one self-contained file for each sample."""

    @abstractmethod
    def read_label(self, data: bytes, name: str) -> Sample:
        """Parse one sample, on a worker.

        Args:
            data: The bytes of a `LABEL` file.
            name: Its path, which may tell the split.
        """

    def split_above(self, folder: str) -> Split:
        """The split that the `folder` around a source tells, for a sample whose path tells none.

        That folder is the user's, so only names that the corpus itself uses may count.
        """
        return "unassigned"

    def remarks(self, sample: Sample) -> list[str]:
        """Sentences for the report on what is odd about a `sample`, apart from its repairs."""
        return []

    def fit_keypoints(self, sample: Sample, keypoints: Keypoints) -> Keypoints:
        """Add what a `sample` knows, such as the rate, to `keypoints` from a separate file."""
        return keypoints


class TableReader(Reader):
    """A reader for a corpus whose samples are rows of tables, read once all files are known."""

    @abstractmethod
    def read_tables(self, found: Found) -> Iterator[Row | Rejected | Remark]:
        """Yield every row of every table, in an order that does not depend on that of the sources.

        Args:
            found: The files of the sources. `found.names(Role.TABLE)` lists the tables, and
                `found.read` gives their bytes.
        """

    def fit_rows(self, rows: Sequence[tuple[Row, Sequence[Clip]]], found: Found) -> Iterator[Row]:
        """Yield each row again, with whatever only its video can tell.

        Args:
            rows: Each row with its clips.
            found: The files of the sources.
        """
        return (row for row, _ in rows)

    def read_tiers(self, data: bytes, name: str) -> TierFile:
        """Parse the `data` of the `ATTACHMENT` called `name`, on a worker. See `TierFile.of`."""
        raise NotImplementedError

    def outline(self, file: TierFile) -> Outline:
        end = float(file.times[:, 1].max(initial=0))
        return Outline(file.tiers, file.media, end, file.exported, {})


@dataclass(frozen=True)
class TableNames:
    """What the name of a corpus's table tells about it."""

    official: re.Pattern[str]
    folders_tell_split: bool

    def split(self, table: str) -> Split:
        *folders, file = table.split("/")
        by_folder = only_split(folders) if self.folders_tell_split else None
        return only_split(re.findall("[a-zA-Z]+", file)) or by_folder or "unassigned"

    def precedence(self, table: str) -> tuple[bool, bool]:
        """Of two rows of one name the first is kept, and that must not be a user's own edit."""
        return not self.official.search(table), self.split(table) == "unassigned"

"""What a stored data set, and each of its further streams, says about itself."""

from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from signdata.schema.record import Record
from signdata.schema.skeleton import Skeleton
from signdata.schema.splits import Split

FORMAT_VERSION = 2

STREAM_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"

StreamKind = Literal["features", "tracks", "copies"]


def _inside_folder(path: str) -> str:
    parsed = PureWindowsPath(path)  # It knows both separators.
    if parsed.anchor or ".." in parsed.parts:
        raise ValueError("must lie inside the data set")
    return path


class Shard(Record):
    path: Annotated[str, AfterValidator(_inside_folder)]
    """From the top of the data set."""
    split: Split | None = None
    rows: int
    size: int
    checksum: str
    """XXH3-128 of the file, in hexadecimal."""


class CorpusInfo(Record):
    name: str
    title: str = ""
    language: str | None = None
    sign_language: str | None = None
    licence: str = ""
    citation: str = ""
    homepage: str = ""
    published_counts: dict[str, int] = Field(default_factory=dict)
    """Samples in the full release, by split or under `total`."""
    source_pattern: str | None = None
    """Its group `source` finds, in an id, the longer video that the sample was cut from."""
    translation_pattern: str | None = None
    """Its group `number` finds, in an id, which of its text's translations the sample is."""

    @property
    def published_total(self) -> int:
        return self.published_counts.get("total", sum(self.published_counts.values()))


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    corpus: CorpusInfo
    skeleton: Skeleton
    sources: list[dict[str, Any]] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)
    selections: list[str] = Field(default_factory=list)
    """The filters that led here from the converted data set."""
    origin: str | None = None
    """A digest of the data set and rows that a subset was made from."""
    converted_samples: int
    """How many samples the conversion kept; translations were counted among those."""
    recorded: list[str]
    """The optional columns that the conversion found a value for."""
    shards: list[Shard]
    index: Shard
    ledger: Shard | None = None
    """What each source file gave, so that an update need not read it again."""
    revision: int = 0
    """How often the data set has been updated."""

    @property
    def partial(self) -> bool:
        return self.converted_samples < self.corpus.published_total


class StreamInfo(Record):
    """An array for each sample: features, a further keypoint track, or a small copy of video."""

    name: str = Field(pattern=STREAM_NAME)
    width: int = Field(gt=0)
    dtype: Literal["float16", "float32", "uint8"] = "float16"
    """A copy is uint8: an MP4 file, in rows of `width` bytes."""
    fps: float | None = None
    """None if each sample keeps the rate of its source."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    view: str | None = None
    """The camera whose clips it was made from, or several with commas between them."""
    skeleton: Skeleton | None = None
    """Of a track, where it is not the data set's own."""

    @property
    def views(self) -> list[str]:
        view = self.view or self.provenance.get("view")  # Format 1 has it in the recipe.
        return str(view).split(",") if view else []


class StreamManifest(Record):
    format_version: int = FORMAT_VERSION
    info: StreamInfo
    shards: list[Shard]
    index: Shard


class VideoManifest(Record):
    format_version: int = FORMAT_VERSION
    shards: list[Shard]
    recordings: Shard
    clips: Shard
    sources: list[dict[str, Any]] = Field(default_factory=list)
    """In format 1, those whose video was added later."""

"""What each source file gave a data set, kept in it so that an update reads only what changed."""

import gzip
import logging
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson
from isal import igzip
from pydantic import TypeAdapter

from signdata.atomic import checksum_of, replacing
from signdata.conversion.catalog import KnownSource
from signdata.conversion.report import STORED, ReportLine
from signdata.conversion.staged import AnnotationFile, KeypointFile, LabelFile, TableFile
from signdata.corpora.reader import Reader
from signdata.schema import Shard
from signdata.startup import uncollected
from signdata.store import layout
from signdata.store.folder import Folder
from signdata.store.reports import read_report

logger = logging.getLogger(__name__)


class SampleEntry(NamedTuple):
    """A sample's line of the report before its video was joined, and digests of its makings."""

    file: str
    line: int | None = None
    reasons: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    digest: str | None = None
    keypoints: str | None = None
    tiers: str | None = None


class RecordingEntry(NamedTuple):
    """Where a row of the table of recordings came from."""

    file: str
    key: str
    view: str
    stamp: int | None = None
    size: int = 0
    rank: int = 0
    fault: str | None = None


@dataclass
class Ledger:
    sources: list[KnownSource] = field(default_factory=list)
    samples: list[SampleEntry] = field(default_factory=list)
    """In the order of the index."""
    labels: list[LabelFile] = field(default_factory=list)
    tables: list[TableFile] = field(default_factory=list)
    annotations: list[AnnotationFile] = field(default_factory=list)
    keypoints: list[KeypointFile] = field(default_factory=list)
    recordings: list[RecordingEntry] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    """Files that their source no longer holds, and that the data set keeps all the same."""
    links: str | None = None
    """The checksum of the table of recordings, which `relink` changes."""
    format_1_written: int | None = None
    """While some recording still has no fingerprint: when format 1 stored it."""

    @property
    def knows_samples(self) -> bool:
        """Whether it says what each sample was made of, as one taken from a report cannot."""
        return all(entry.digest for entry in self.samples[:1])

    def write(self, folder: Path) -> Shard:
        document = vars(self) | {
            "sources": list(map(astuple, self.sources)),
            # Their last fields say where their bulk lay in the workspace.
            "labels": [each[:-1] for each in self.labels],
            "tables": [each[:-1] for each in self.tables],
            "annotations": [each[:-1] for each in self.annotations],
            "keypoints": [each[:-2] for each in self.keypoints],
        }
        data = igzip.compress(orjson.dumps(document, default=tuple), compresslevel=1, mtime=0)
        with replacing(path := folder / layout.LEDGER) as temporary:
            temporary.write_bytes(data)
        rows = len(self.samples)
        return Shard(path=layout.LEDGER, rows=rows, size=len(data), checksum=checksum_of(path))

    @classmethod
    @uncollected()
    def read(cls, folder: Folder) -> Self | None:
        """None if the data set has none that can be believed."""
        if (stored := folder.manifest.ledger) is None:
            return None
        if (
            not (path := folder.root / stored.path).is_file()
            or checksum_of(path) != stored.checksum
        ):
            logger.warning("%s is missing or damaged, so every source is read again.", path)
            return None
        parts: dict[str, Any] = orjson.loads(gzip.decompress(path.read_bytes()))
        # The long lists are flat, and their checksum vouches for them.
        return cls(
            sources=[KnownSource(*each) for each in parts["sources"]],
            samples=list(map(SampleEntry._make, parts["samples"])),
            labels=[LabelFile(*each) for each in parts["labels"]],
            tables=[TableFile(*each) for each in parts["tables"]],
            annotations=TypeAdapter(list[AnnotationFile]).validate_python(parts["annotations"]),
            keypoints=[KeypointFile(*each) for each in parts["keypoints"]],
            recordings=list(map(RecordingEntry._make, parts["recordings"])),
            orphans=parts["orphans"],
            links=parts["links"],
            format_1_written=parts["format_1_written"],
        )

    @classmethod
    def from_report(cls, folder: Folder, reader: Reader) -> Self:
        """As much as the manifest and report tell, for format 1 and for subsets."""
        ledger, samples, videos = cls(), {}, {}
        for line in read_report(folder.root, ReportLine):
            if line.status not in STORED:
                continue
            if line.kind == "sample":
                reasons = tuple(text for text in line.reasons if not text.startswith("video: "))
                lacks = tuple(what for what in line.lacks if what != "video")
                samples[line.id] = SampleEntry(line.file, line.line, reasons, lacks, line.repairs)
            elif line.kind == "video":
                videos[line.id, line.view] = line
            elif line.kind == "table":
                ledger.tables.append(TableFile(line.file, ""))
        ledger.samples = [samples.get(name, SampleEntry("")) for name in folder.row_of]
        if video := folder.video:
            for key, view in zip(
                *(video.recordings[c].to_pylist() for c in ("name", "view")), strict=True
            ):
                line = videos.get((key, view)) or ReportLine("kept", "video", key)
                entry, fault = reader.classify(line.file), " ".join(line.reasons) or None
                rank = entry.rank if entry else 0
                ledger.recordings.append(RecordingEntry(line.file, key, view, None, 0, rank, fault))
        if not folder.manifest.selections:  # A subset is not what its parent's sources would give.
            listed = [*folder.manifest.sources, *(video.manifest.sources if video else ())]
            ledger.sources = _listed_sources(listed)
        return ledger


def _listed_sources(entries: list[dict[str, Any]]) -> list[KnownSource]:
    sources: dict[str, KnownSource] = {}
    for entry in entries:
        facts = (entry["name"], None, entry["size"], entry["fingerprint"], None)
        source = KnownSource(*facts, entry["video"], entry["views"], int(entry["content"], 16))
        if earlier := sources.get(source.name):
            source.content = source.content or earlier.content
            source.mode = earlier.mode if source.mode == "none" else source.mode
        sources[source.name] = source
    return list(sources.values())

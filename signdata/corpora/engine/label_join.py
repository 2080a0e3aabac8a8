"""Label shards made final: duplicates dropped, and separate keypoint files joined by id."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePosixPath

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.job import Harvest, Job, Piece
from signdata.corpora.engine.sequences import claim_sequence, note_keypoints, with_keypoints
from signdata.corpora.engine.spool import load_keypoints
from signdata.corpora.reader import LabelReader, Role
from signdata.corpora.report import ABSENT, Record
from signdata.jobs import Task
from signdata.schema import OPENPOSE_137, FloatArray, Sample, Shard, StreamInfo
from signdata.store import keep_rows, write_sample_shard, write_stream_shard
from signdata.store.sample_rows import read_sample_fields
from signdata.store.shard_set import ShardSet


@dataclass
class LabelShard:
    """A shard as a task wrote it, and the rows whose ids turned out to be the first of theirs."""

    shard: Shard
    rows: list[int] = field(default_factory=list)


def add_label_shards(catalog: Catalog, harvest: Harvest) -> list[LabelShard]:
    by_split: dict[str | None, LabelShard] = {
        shard.split: LabelShard(shard) for shard in harvest.shards if shard.split
    }
    rows = {split: count() for split in by_split}
    for record in harvest.records:
        if record.status == "rejected":
            continue
        written = by_split[record.split]
        row = next(rows[record.split])
        if catalog.add_sample(record, written.shard.path):
            written.rows.append(row)
    return list(by_split.values())


class LabelJoin:
    """Most label shards are final as written. The others lose duplicates or gain keypoints."""

    def __init__(self, job: Job, catalog: Catalog, shards: list[LabelShard]) -> None:
        self._job, self._catalog = job, catalog
        self._shards = [written for written in shards if written.rows]
        self.skeleton = job.reader.skeleton or OPENPOSE_137
        tracked = any(
            "keypoints" in record.has and record.id and catalog.keypoint_frames(record.id)
            for record, _ in (catalog.samples() if catalog.has_any("pieces") else ())
        )
        width = self.skeleton.width
        self.track = (
            StreamInfo(name=job.reader.track, width=width, dtype="float32") if tracked else None
        )
        self._expects_keypoints = next(catalog.shelf(Role.KEYPOINTS), None) is not None or any(
            "keypoints" in record.has for record, _ in catalog.samples()
        )

    def tasks(self) -> Iterator[Task[tuple[Shard, Shard | None]]]:
        for number, written in enumerate(self._shards):
            records = self._catalog.samples_in(written.shard.path)
            found = {str(record.id): claim_sequence(self._catalog, record.id) for record in records}
            # In a list, so that every record is brought up to date.
            changes = any([self._note(record, found[str(record.id)]) for record in records])  # noqa: C419
            size = sum(piece.size for pieces in found.values() for piece in pieces)
            args = (self._job, written, number, found, changes, self.track)
            yield Task(f"labels-{number}", complete_labels, args, size, local=not size)

    def _note(self, record: Record, pieces: list[Piece]) -> bool:
        """Whether the sample itself must be written again."""
        own = "keypoints" in record.has
        if own and not pieces:
            return False
        if pieces:
            record.has = ["keypoints"]
            note_keypoints(record, pieces, f"{self._job.reader.track}: " if own else "")
        elif self._expects_keypoints:
            record.note_lack("keypoints", ABSENT)
        self._catalog.update_sample(record)
        return bool(pieces) and (not own or bool(pieces[0].facts.get("repairs")))


def complete_labels(
    job: Job,
    written: LabelShard,
    number: int,
    found: dict[str, list[Piece]],
    changes: bool,
    track: StreamInfo | None,
) -> tuple[Shard, Shard | None]:
    reader, shard = job.reader, written.shard
    assert isinstance(reader, LabelReader) and shard.split
    skeleton, split = reader.skeleton or OPENPOSE_137, shard.split
    if job.dry_run:
        added = sum(piece.size for pieces in found.values() for piece in pieces)
        return shard.model_copy(update={"size": shard.size + added}), None
    stored = ShardSet(job.root, [shard])

    def samples() -> Iterator[Sample]:
        for row, pieces in zip(written.rows, found.values(), strict=True):
            sample = Sample(**read_sample_fields(stored, row, skeleton), split=split)
            if pieces:
                keypoints, repairs = load_keypoints(pieces, skeleton)
                if sample.keypoints is None:
                    keypoints = reader.fit_keypoints(sample, keypoints)
                else:
                    keypoints = sample.keypoints
                    repairs = [
                        repair.model_copy(update={"where": f"{reader.track}: {repair.where}"})
                        for repair in repairs
                    ]
                sample = with_keypoints(sample, keypoints, repairs)
            yield sample

    def track_rows() -> Iterator[tuple[str, FloatArray | None]]:
        for row, (sample_id, pieces) in zip(written.rows, found.items(), strict=True):
            second = pieces and stored.values(row, ["keypoint_kind"])["keypoint_kind"]
            yield sample_id, load_keypoints(pieces, skeleton)[0].values if second else None

    key = f"{PurePosixPath(shard.path).stem.removeprefix('data-')}b"
    if changes:
        shard = write_sample_shard(job.root, split, key, samples(), skeleton)
    elif len(written.rows) < shard.rows:
        shard = keep_rows(job.root, shard, written.rows, key, skeleton)
    if track is None:
        return shard, None
    return shard, write_stream_shard(job.root, "tracks", track, split, number, track_rows())

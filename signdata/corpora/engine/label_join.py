"""Label shards made final: duplicates dropped, and separate keypoint files joined by id."""

from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.job import Harvest, Job, Piece
from signdata.corpora.engine.sequences import claim_sequence, note_keypoints, with_keypoints
from signdata.corpora.engine.spool import load_keypoints
from signdata.corpora.reader import LabelReader, Role
from signdata.corpora.report import ABSENT, Record
from signdata.jobs import Task
from signdata.schema import FloatArray, Sample, Shard, StreamInfo
from signdata.store import keep_rows, write_sample_shard, write_stream_shard
from signdata.store.sample_rows import read_sample_fields
from signdata.store.shard_set import ShardSet


def add_label_shards(catalog: Catalog, harvest: Harvest) -> list[Shard]:
    """Enter each sample with its row. The catalog decides which of two with one id stays."""
    shards: dict[str | None, Shard] = {each.split: each for each in harvest.shards if each.split}
    rows = {split: count() for split in shards}
    for record in harvest.records:
        if record.status != "rejected":
            catalog.add_sample(record, shards[record.split].path, next(rows[record.split]))
    return list(shards.values())


class LabelJoin:
    """Most label shards are final as written. The others lose duplicates or gain keypoints."""

    def __init__(self, job: Job, catalog: Catalog, shards: list[Shard]) -> None:
        self._job, self._catalog, self._shards = job, catalog, shards
        tracked = any(
            "keypoints" in record.has and record.id and catalog.keypoint_frames(record.id)
            for record, _ in (catalog.samples() if catalog.count("pieces") else ())
        )
        width = job.skeleton.width
        self.track = (
            StreamInfo(name=job.reader.track, width=width, dtype="float32") if tracked else None
        )
        self._expects_keypoints = next(catalog.shelf(Role.KEYPOINTS), None) is not None or any(
            "keypoints" in record.has for record, _ in catalog.samples()
        )

    def tasks(self) -> Iterator[Task[tuple[Shard, Shard | None]]]:
        for number, shard in enumerate(self._shards):
            if not (records := self._catalog.samples_in(shard.path)):
                continue
            found, changes = {}, False
            for row, record in records.items():
                found[row] = claim_sequence(self._catalog, record.id)
                changes |= self._note(record, found[row])
            size = sum(piece.size for pieces in found.values() for piece in pieces)
            args = (self._job, shard, number, found, changes, self.track)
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
    shard: Shard,
    number: int,
    found: dict[int, list[Piece]],
    changes: bool,
    track: StreamInfo | None,
) -> tuple[Shard, Shard | None]:
    """`found` has the rows that stay, each with the pieces of its separate keypoints."""
    reader, skeleton, split = job.reader, job.skeleton, shard.split
    assert isinstance(reader, LabelReader) and split
    if job.dry_run:
        added = sum(piece.size for pieces in found.values() for piece in pieces)
        return shard.model_copy(update={"size": shard.size + added}), None
    stored = ShardSet(job.root, [shard])

    def samples() -> Iterator[Sample]:
        for row, pieces in found.items():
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
        for row, pieces in found.items():
            sample_id, own = stored.values(row, ["id", "keypoint_kind"]).values()
            yield sample_id, load_keypoints(pieces, skeleton)[0].values if pieces and own else None

    key = f"{PurePosixPath(shard.path).stem.removeprefix('data-')}b"
    if changes:
        shard = write_sample_shard(job.root, split, key, samples(), skeleton)
    elif len(found) < shard.rows:
        shard = keep_rows(job.root, shard, found, key, skeleton)
    if track is None:
        return shard, None
    return shard, write_stream_shard(job.root, "tracks", track, split, number, track_rows())

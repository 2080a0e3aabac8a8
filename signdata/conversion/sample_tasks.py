"""The task that makes samples from their parts, and writes them to a shard."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from signdata.conversion.corrections import uncorrected, with_corrections
from signdata.conversion.staged import (
    AnnotationFile,
    Job,
    KeypointFile,
    LabelFile,
)
from signdata.corpora.reader import LabelReader, TierCut
from signdata.schema import (
    FloatArray,
    Keypoints,
    Sample,
    Shard,
    Skeleton,
    Split,
    StreamInfo,
)
from signdata.schema.tiers import TierRows, as_tiers, signing_order
from signdata.store import write_sample_shard, write_stream_shard
from signdata.store.folder import Folder
from signdata.store.sample_rows import read_keypoints, read_sample_fields
from signdata.store.shard_set import ShardSet
from signdata.store.updating import Place

Written = tuple[Shard | None, Shard | None]


class Parts(NamedTuple):
    """All that a worker needs to make one sample."""

    id: str
    base: Sample | Place | None
    """None if its row is written already, and only its track is wanted."""
    label: LabelFile | None = None
    keypoints: KeypointFile | None = None
    frames: range = range(0)
    facts: Mapping[str, Any] | None = None
    tiers: tuple[AnnotationFile, TierCut] | None = None
    keypoints_row: int | None = None
    tiers_row: int | None = None
    corrected_row: int | None = None
    """Rows of the data set as it was, which hold what is not in the spool."""


class Maker(NamedTuple):
    job: Job
    skeleton: Skeleton
    track: StreamInfo | None
    shards: Mapping[str, Shard]
    folder: Folder | None
    prune: bool


def write_samples(maker: Maker, split: Split, key: str, group: Sequence[Parts]) -> Written:
    job, skeleton, folder = maker.job, maker.skeleton, maker.folder
    reader, stored = job.reader, folder.manifest.skeleton if folder else skeleton
    shards = {path: ShardSet(job.root, [shard]) for path, shard in maker.shards.items()}
    files = {parts.tiers[0].file: parts.tiers[0] for parts in group if parts.tiers}
    load_tiers = lru_cache(maxsize=64)(lambda name: files[name].load(job.spool))

    def stored_sample(row: int) -> Sample:
        assert folder
        return Sample(**read_sample_fields(folder.samples, row, stored))

    def keypoints_of(parts: Parts) -> Keypoints:
        file, row = parts.keypoints, parts.keypoints_row
        assert file
        if row is None:
            return file.load(job.spool, skeleton, parts.frames)
        assert folder
        held = read_keypoints(folder.samples, row, stored)
        values = held.values if held else None
        if reader.track in folder.stream_names("tracks") and isinstance(reader, LabelReader):
            tracked = folder.stream("tracks", reader.track).stored(row)
            values = tracked.reshape(len(tracked), skeleton.size, -1) if len(tracked) else values
        assert values is not None
        values = values[parts.frames.start : parts.frames.stop]
        return Keypoints(values=values, skeleton=skeleton, **file.fields)

    def make(parts: Parts) -> tuple[Sample, TierRows | None]:
        base, label, changes, rows = parts.base, parts.label, dict[str, Any](), None
        if isinstance(base, Place):
            base = Sample(**read_sample_fields(shards[base.path], base.row, stored))
        assert base
        if label:  # A stored sample may hold what an earlier keypoint file gave it.
            changes["keypoints"] = base.keypoints if label.has_keypoints else None
            changes["repairs"] = base.repairs[: len(label.repairs)]
            changes |= {} if label.place else uncorrected(base)
        if file := parts.keypoints:
            own = bool(label and label.has_keypoints)
            repairs = file.repaired(f"{reader.track}: " if own else "")
            changes["repairs"] = changes.get("repairs", base.repairs) + repairs
            if isinstance(reader, LabelReader) and not own:
                changes["keypoints"] = reader.fit_keypoints(base, keypoints_of(parts))
            elif not own:
                changes["keypoints"] = keypoints_of(parts).replace(**parts.facts or {})
        if parts.tiers and parts.tiers_row is not None:
            holder = stored_sample(parts.tiers_row)
            changes["tiers"] = holder.tiers
            changes |= {"glosses": holder.glosses} if parts.tiers[1].glosses else {}
        elif parts.tiers:
            annotations, cut = parts.tiers
            rows = load_tiers(annotations.file).cut(cut.span, cut.names)
            changes |= (
                {"glosses": signing_order(rows[n] for n in cut.glosses)} if cut.glosses else {}
            )
        sample = base.model_copy(update=changes) if changes else base
        if parts.corrected_row is None:
            return sample, rows
        sample = sample if rows is None else sample.model_copy(update={"tiers": as_tiers(rows)})
        return with_corrections(sample, stored_sample(parts.corrected_row), maker.prune), None

    def track_row(parts: Parts) -> tuple[str, FloatArray | None]:
        tracked = parts.keypoints and parts.label and parts.label.has_keypoints
        return parts.id, keypoints_of(parts).values if tracked else None

    samples = tracks = None
    if wanted := [parts for parts in group if parts.base]:
        samples = job.measured(
            write_sample_shard(job.root, split, key, map(make, wanted), skeleton)
        )
    if maker.track:
        rows = map(track_row, group)
        tracks = job.measured(write_stream_shard(job.root, "tracks", maker.track, split, key, rows))
    return samples, tracks

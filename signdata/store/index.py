"""The index: a row for each sample and no arrays, so that selecting opens no shard."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from signdata.errors import SigndataError, some_of
from signdata.schema import Shard
from signdata.store.sample_rows import PLAIN_COLUMNS
from signdata.store.shard_set import ShardSet
from signdata.store.tier_counts import tier_counts
from signdata.text import canonical

OPTIONAL_COLUMNS = ("text", "signer", "synthetic", "category", "studio", "complete_dates")
TWIN_COLUMNS = ("text_group", "translations")
MISALIGNED_SECONDS = 1.0

_COPIED = (*PLAIN_COLUMNS, "keypoint_kind", "keypoint_fps", "keypoint_timing")
_VIDEO_COLUMNS = {
    "recording": pa.string(),
    "video_start": pa.float64(),
    "video_end": pa.float64(),
    "video_timing": pa.string(),
    "video_duration": pa.float64(),
}


def _shard_rows(root: Path, shard: Shard) -> pa.Table:
    """Copied out, so that only one shard is mapped at a time."""
    rows = ShardSet(root, [shard])
    columns = {name: pa.concat_arrays(rows.chunks(name)) for name in (*_COPIED, "repairs")}
    repairs = columns["repairs"]
    columns |= {
        "split": pa.repeat(shard.split, shard.rows),
        "keypoint_frames": pa.concat_arrays([c.value_lengths() for c in rows.chunks("keypoints")]),
        "repairs": pa.ListArray.from_arrays(repairs.offsets, repairs.values.field("kind")),
    }
    columns |= tier_counts(rows.chunks("tiers"))
    return pa.table({"id": None, "split": None} | columns)


def _twins(texts: pa.ChunkedArray) -> dict[str, pa.Array]:
    """Number the distinct texts, and count each one's translations."""
    numbers: dict[str, int] = {}
    groups = [
        numbers.setdefault(canonical(text), len(numbers)) if text else None
        for text in texts.to_pylist()
    ]
    sizes = Counter(groups)
    counts = [None if group is None else sizes[group] for group in groups]
    return {
        "text_group": pa.array(groups, pa.int32()),
        "translations": pa.array(counts, pa.int32()),
    }


def _video_columns(ids: pa.ChunkedArray, clips: pa.Table | None) -> dict[str, pa.Array]:
    if clips is None:
        return {name: pa.nulls(len(ids), kind) for name, kind in _VIDEO_COLUMNS.items()}
    # A sample's first clip is its main view.
    main = clips.take(pc.index_in(ids, value_set=clips["id"]))
    return {name: main[name.removeprefix("video_")] for name in _VIDEO_COLUMNS}


def aligned(own: pa.Array, video: pa.Array, timing: pa.Array) -> pa.Array:
    """Whether the video is as long as the sample's span, in a corpus that has several timings."""
    close = pc.less_equal(pc.abs(pc.subtract(own, video)), MISALIGNED_SECONDS)
    return pc.if_else(timing.is_valid(), close, None)


def build_index(
    root: Path, shards: Sequence[Shard], clips: pa.Table | None, inherited: pa.Table | None = None
) -> pa.Table:
    """`inherited` holds the twin columns of an earlier index: no filter may make a twin unique."""
    table = pa.concat_tables(_shard_rows(root, shard) for shard in shards)
    counts = pc.value_counts(table["id"])
    if len(counts) < len(table):
        repeated = counts.filter(pc.greater(counts.field("counts"), 1)).field("values").to_pylist()
        raise SigndataError(f"Ids must be unique, but these repeat: {some_of(repeated)}.")

    columns = dict(zip(table.column_names, table.columns, strict=True))
    twins = _twins(table["text"]) if inherited is None else inherited
    columns |= {name: twins[name] for name in TWIN_COLUMNS}
    video = _video_columns(table["id"], clips)
    columns |= {"has_video": video["recording"].is_valid(), **video}

    fps = table["keypoint_fps"]
    tracked = pc.divide(table["keypoint_frames"], pc.if_else(pc.greater(fps, 0), fps, None))
    # Where a corpus has several timings, the sample's own span may not be that of its video.
    timed = pc.if_else(video["video_timing"].is_valid(), video["video_duration"], None)
    columns["duration"] = pc.coalesce(timed, table["duration"], video["video_duration"], tracked)
    columns["aligned"] = aligned(table["duration"], video["video_duration"], video["video_timing"])
    return pa.table(columns)

"""Features and further keypoint tracks: an array for each sample, in the samples' order."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from signdata.errors import SigndataError, UsageError, some_of
from signdata.schema import FRONT_VIEW, SPLITS, Shard, Split, StreamInfo, StreamKind, StreamManifest
from signdata.store import layout
from signdata.store.card import write_card, write_disk_state
from signdata.store.files import ParquetColumns, capped, remove_unlisted, write_parquet, write_shard
from signdata.store.finishing import in_split_order
from signdata.store.frame_column import Frames, frame_field, pack_frames
from signdata.store.manifests import damaged, read_manifest, read_stream_manifest, write_manifest
from signdata.store.sample_rows import LIGHT_COLUMNS
from signdata.store.shard_set import Rows, ShardSet
from signdata.store.video.stream import VideoStream

StreamRow = tuple[str, Frames | None]

# A stream's name is also a column of `signdata.load` and a config of `load_dataset`.
_RESERVED_NAMES = {*LIGHT_COLUMNS, "keypoints", "split", "default", layout.VIDEO}
_TRACK_VERBS = {"mediapipe": "extract", "imported": "import", "triangulated": "triangulate"}
FORMAT_1_CLIPS = "clips.json"

EMPTIED = "stale"
"""In `made_from`, of a row whose video has changed and whose frames were taken out."""


class StaleError(SigndataError):
    """Rows of a stream were made from other video than their samples have now."""


def check_stream_name(root: Path, kind: StreamKind, name: str) -> None:
    others = (layout.stream_names(root, other) for other in layout.STREAM_KINDS if other != kind)
    if name in _RESERVED_NAMES.union(*others):
        raise UsageError(f"The data set already uses the name {name!r}. Choose another.")


def stream_schema(info: StreamInfo) -> pa.Schema:
    return pa.schema([pa.field("id", pa.string()), frame_field(info.name, info.width, info.dtype)])


def stream_shard_path(kind: StreamKind, info: StreamInfo, split: Split, key: str | int) -> str:
    return layout.shard_path(f"{kind}/{info.name}/{split}", key)


def _bytes_of(row: StreamRow) -> int:
    return 0 if row[1] is None else row[1].nbytes


def write_stream_shard(
    root: Path,
    kind: StreamKind,
    info: StreamInfo,
    split: Split,
    key: str | int,
    rows: Iterable[StreamRow],
) -> Shard:
    """Write consecutive samples of one split; None stands for a sample with no array."""
    check_stream_name(root, kind, info.name)
    schema = stream_schema(info)

    def batch(group: Sequence[StreamRow]) -> pa.RecordBatch:
        ids, arrays = zip(*group, strict=True)
        columns = [pa.array(ids, pa.string()), pack_frames(arrays, info.width, info.dtype)]
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    path = stream_shard_path(kind, info, split, key)
    return write_shard(root, path, schema, map(batch, capped(rows, _bytes_of)), split)


def stream_index(
    root: Path,
    name: str,
    shards: Iterable[Shard],
    made_from: Sequence[str | None] | pa.Array | None = None,
    details: Sequence[str | None] | pa.Array | None = None,
) -> pa.Table:
    def rows_of(shard: Shard) -> pa.Table:
        rows = ShardSet(root, [shard])
        frames = pa.concat_arrays([chunk.value_lengths() for chunk in rows.chunks(name)])
        return pa.table({"id": pa.concat_arrays(rows.chunks("id")), "frames": frames})

    index = pa.concat_tables(map(rows_of, shards))
    for title, column in (("made_from", made_from), ("details", details)):
        column = pa.nulls(len(index)) if column is None else pa.array(column)
        index = index.append_column(title, column.cast(pa.string()))
    return index


def finish_stream(
    root: Path,
    kind: StreamKind,
    info: StreamInfo,
    shards: Iterable[Shard],
    made_from: Sequence[str | None] | pa.Array | None = None,
    details: Sequence[str | None] | pa.Array | None = None,
) -> StreamManifest:
    """Make the shards, which cover every sample in order, the whole of this stream.

    `made_from` has, for each row that was made from video, the fingerprint of that clip.
    `details` has the JSON of a track's `RowDetails`, for each row that its video does not describe.
    """
    ordered, folder = in_split_order(shards), f"{kind}/{info.name}"
    index = stream_index(root, info.name, ordered, made_from, details)
    manifest = read_manifest(root) if (root / layout.MANIFEST).exists() else None
    if manifest and index["id"].combine_chunks() != ParquetColumns(root / layout.INDEX)["id"]:
        raise SigndataError(f"The rows of {root / folder} do not follow the samples' order.")
    # Old shards under a new index would pass for fresh, so a rewritten stream gets its index last.
    path = f"{folder}/{layout.INDEX}"
    rewritten = (root / folder / layout.STREAM_MANIFEST).exists()
    index_file = write_parquet(root, f"{path}.next" if rewritten else path, index)
    stream = StreamManifest(
        info=info, shards=ordered, index=index_file.model_copy(update={"path": path})
    )
    write_disk_state(root / folder, ordered)
    write_manifest(root / folder / layout.STREAM_MANIFEST, stream)
    (root / index_file.path).replace(root / path)
    if manifest:
        write_card(root, manifest)
    (root / folder / FORMAT_1_CLIPS).unlink(missing_ok=True)
    remove_unlisted((root / folder / split for split in SPLITS), root, ordered)
    return stream


def write_stream(
    root: Path, kind: StreamKind, info: StreamInfo, lookup: Callable[[str], Frames | None]
) -> StreamManifest:
    """Write a whole stream of a finished data set, asking `lookup` for each id in turn."""
    index = ParquetColumns(root / read_manifest(root).index.path)
    samples = zip(index["split"].to_pylist(), index["id"].to_pylist(), strict=True)
    shards: list[Shard] = []
    for split, members in groupby(samples, key=lambda sample: sample[0]):
        rows = ((sample_id, lookup(sample_id)) for _, sample_id in members)
        for group in capped(rows, _bytes_of, layout.SHARD_BYTES, len(index)):
            shards.append(write_stream_shard(root, kind, info, split, len(shards), group))
    return finish_stream(root, kind, info, shards)


class Stream:
    """A stored stream, by row of the whole data set. It never serves a stale row."""

    def __init__(self, root: Path, kind: StreamKind, name: str, ids: pa.Array) -> None:
        self.manifest = read_stream_manifest(root, kind, name)
        self.info = self.manifest.info
        self._root, self._kind, self._ids = root, kind, ids
        added = {
            "made_from": self._format_1_made_from,
            "details": lambda: pa.nulls(len(ids), pa.string()),
        }
        self.index = ParquetColumns(root / self.manifest.index.path, added)
        if self.index["id"] != ids:
            raise damaged(root / kind / name, "its ids are not this data set's")
        self.shards = ShardSet(root, self.manifest.shards, ids.slice)

    @cached_property
    def frame_counts(self) -> Rows:
        return np.from_dlpack(self.index["frames"]).astype(np.int64)

    @property
    def made_from(self) -> pa.Array:
        """The fingerprint of each row's clip; null for a row that was not made from one."""
        return self.index["made_from"]

    @property
    def details(self) -> pa.Array:
        return self.index["details"]

    def _format_1_made_from(self) -> pa.Array:
        path = self._root / self._kind / self.info.name / FORMAT_1_CLIPS
        try:
            clips = dict(orjson.loads(path.read_bytes())) if path.is_file() else {}
            return pa.array(map(clips.get, self._ids.to_pylist()), pa.string())
        except (ValueError, TypeError) as error:
            raise damaged(path, error) from None

    @cached_property
    def stale(self) -> NDArray[np.bool_]:
        """For each row, whether it was made from another clip than its sample has now."""
        if self.made_from.null_count == len(self._ids):
            return np.zeros(len(self._ids), np.bool_)
        import pyarrow.compute as pc

        stale = self.made_from.is_valid()
        if video := VideoStream.at(self._root):
            now = video.fingerprints(self._ids, self.info.views or [FRONT_VIEW])
            stale = pc.and_(stale, pc.not_equal(self.made_from, now).fill_null(True))
        return np.from_dlpack(stale.cast(pa.uint8())).view(np.bool_)

    def require_fresh(self, rows: Rows) -> None:
        if len(stale := rows[self.stale[rows]]):
            command = {"tracks": "keypoints", "copies": "shrink"}.get(self._kind, self._kind)
            if verb := _TRACK_VERBS.get(str(self.info.provenance.get("method"))):
                command = f"{command} {verb}"
            raise StaleError(
                f"{self._kind}/{self.info.name} in {self._root} is stale for "
                f"{some_of(self._ids.take(stale).to_pylist(), 3)}: the video has changed since. "
                f"Repeat the `signdata {command}` command that made it, which does only those."
            )

    def stored(self, row: int) -> Frames:
        """Stale or not, for whatever rewrites the stream."""
        return self.shards.frames(row, self.info.name, self.info.width)

    def __getitem__(self, row: int) -> Frames:
        if self.stale[row]:
            self.require_fresh(np.array([row]))
        return self.stored(row)

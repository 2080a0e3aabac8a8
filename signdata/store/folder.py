"""A data set's folder, opened. Each part is read when it is first needed."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from signdata.errors import SigndataError
from signdata.schema import Clip, StreamKind
from signdata.store import layout
from signdata.store.card import content_digest
from signdata.store.files import ParquetColumns
from signdata.store.index import aligned
from signdata.store.manifests import damaged, read_manifest
from signdata.store.shard_set import ShardSet
from signdata.store.streams import Stream
from signdata.store.video.stream import VideoStream


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.manifest = read_manifest(Path(path).expanduser())
        self.root = Path(path).expanduser().resolve()
        added = {
            "own_duration": lambda: pa.concat_arrays(self.samples.chunks("duration")),
            "aligned": self._format_1_aligned,
        }
        self.index: ParquetColumns = ParquetColumns(self.root / self.manifest.index.path, added)
        self.samples: ShardSet = ShardSet(
            self.root,
            self.manifest.shards,
            lambda start, count: self.index["id"].slice(start, count),
        )
        if len(self.index) != len(self.samples):
            finding = f"it has {len(self.index):,} rows for {len(self.samples):,} samples"
            raise damaged(self.index.path, finding)
        self._streams: dict[tuple[StreamKind, str], Stream] = {}

    def _format_1_aligned(self) -> pa.Array:
        names = ("own_duration", "video_duration", "video_timing")
        return aligned(*(self.index[name] for name in names))

    @cached_property
    def digest(self) -> str:
        return content_digest(self.manifest.shards)

    @cached_property
    def video(self) -> VideoStream | None:
        return VideoStream.at(self.root)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {sample_id: row for row, sample_id in enumerate(self.index["id"].to_pylist())}

    def stream_names(self, kind: StreamKind) -> list[str]:
        return layout.stream_names(self.root, kind)

    def stream(self, kind: StreamKind, name: str) -> Stream:
        if (kind, name) not in self._streams:
            self._streams[kind, name] = Stream(self.root, kind, name, self.index["id"])
        return self._streams[kind, name]

    def unmap(self) -> None:
        for shards in (self.samples, *(stream.shards for stream in [*self._streams.values()])):
            shards.unmap()

    def clips(self, row: int) -> dict[str, Clip]:
        clips = self.video.get(self.index["id"][row].as_py(), []) if self.video else []
        return {clip.recording.view: clip for clip in clips}

    def clip_column(self, name: str, view: str) -> pa.Array:
        """A field of each sample's clip in a view, or of its recording; null where it has none."""
        if self.video is None:
            return pa.nulls(len(self.index), pa.string() if name == "timing" else pa.float64())
        import pyarrow.compute as pc

        def look_up(table: ParquetColumns, key: str, value: str, wanted: pa.Array) -> pa.Array:
            shown = pc.equal(table["view"], view)
            return table[value].filter(shown).take(pc.index_in(wanted, table[key].filter(shown)))

        if name in self.video.clips.names:
            return look_up(self.video.clips, "id", name, self.index["id"])
        recordings = look_up(self.video.clips, "id", "recording", self.index["id"])
        return look_up(self.video.recordings, "name", name, recordings)

    @classmethod
    def _reopen(cls, root: Path, digest: str, revision: int) -> Self:
        folder = cls(root)
        if (folder.digest, folder.manifest.revision) != (digest, revision):
            raise SigndataError(f"{root} has been replaced since it was opened. Open it again.")
        return folder

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process maps the same files, and is sent none of their content.
        return self._reopen, (self.root, self.digest, self.manifest.revision)

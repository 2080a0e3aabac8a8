"""The video stream: a table of recordings, and a table of the clips that samples take from them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from signdata.errors import SigndataError
from signdata.schema import FRONT_VIEW, Clip, Extent, Recording, Shard, VideoInfo, VideoManifest
from signdata.store import layout
from signdata.store.files import (
    ParquetColumns,
    capped,
    write_parquet,
    write_row_groups,
    write_shard,
)
from signdata.store.manifests import damaged, read_video_manifest, write_video_manifest

_INFO = {
    "width": pa.int32(),
    "height": pa.int32(),
    "fps": pa.float64(),
    "frames": pa.int64(),
    "duration": pa.float64(),
}
_info_of = attrgetter(*_INFO)
# Copied bytes have a path inside the data set; linked files have an absolute one.
_RECORDINGS = pa.schema(
    dict.fromkeys(("name", "view", "kind"), pa.string())
    | _INFO
    | {
        "linked": pa.bool_(),
        "paths": pa.list_(pa.string()),
        "offsets": pa.list_(pa.int64()),
        "sizes": pa.list_(pa.int64()),
        "fingerprint": pa.string(),
        "modified": pa.int64(),
        "steady": pa.bool_(),
    }
)
_CLIPS = pa.schema(
    dict.fromkeys(("id", "view", "recording", "timing"), pa.string())
    | dict.fromkeys(("start", "end", "duration"), pa.float64())
    | {"crop": pa.list_(pa.int32()), "fingerprint": pa.string()}
)
_FILES = pa.schema({"name": pa.string(), "bytes": pa.large_binary()})
_IPC_ALIGNMENT = 8
# PHOENIX has a million, one for each frame, so they are never all in memory.
_EXTENTS_AT_ONCE = 20_000

File = tuple[str, bytes | bytearray | memoryview]


def _file_batch(files: Sequence[File]) -> pa.RecordBatch:
    offsets = np.cumsum([0, *(len(data) for _, data in files)], dtype=np.int64)
    content = files[0][1] if len(files) == 1 else b"".join(data for _, data in files)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    column = pa.Array.from_buffers(pa.large_binary(), len(files), buffers)
    names = pa.array([name for name, _ in files], pa.string())
    return pa.RecordBatch.from_arrays([names, column], schema=_FILES)


def write_video_shard(
    root: Path, key: str | int, files: Iterable[File]
) -> tuple[Shard, list[Extent]]:
    """Copy video files or frame images into a shard, and say where each one's bytes now lie."""
    path = layout.shard_path(layout.VIDEO, key)
    location = root.resolve() / path
    extents: list[Extent] = []

    def locate(batch: pa.RecordBatch, end: int) -> None:
        # The bytes are the batch's last buffer, so only their padding follows them.
        offsets = np.frombuffer(batch["bytes"].buffers()[1], np.int64).tolist()
        start = end - offsets[-1] - (-offsets[-1] % _IPC_ALIGNMENT)
        extents.extend(Extent(location, start + a, b - a) for a, b in pairwise(offsets))

    batches = map(_file_batch, capped(files, lambda file: len(file[1])))
    return write_shard(root, path, _FILES, batches, after_batch=locate), extents


def _recording_row(recording: Recording, copied: Mapping[str, str]) -> tuple[Any, ...]:
    """In the order of the table's columns."""
    places, offsets, sizes = zip(*recording.extents, strict=True)
    paths = list(map(str, places))
    if linked := paths[0] not in copied:
        if any(offsets):
            raise SigndataError(f"{recording.name} lies inside {paths[0]}, so it cannot be linked.")
        paths = [path if os.path.isabs(path) else os.path.abspath(path) for path in paths]  # noqa: PTH100, PTH117
        sizes = recording.linked_sizes or tuple(
            place.stat().st_size if place.is_file() else None for place in places
        )
    else:
        paths = [copied[path] for path in paths]
    return (
        *(recording.name, recording.view, recording.kind, *_info_of(recording.info)),
        *(linked, paths, offsets, sizes, recording.fingerprint, recording.modified),
        recording.info.steady,
    )


def _batch(rows: Sequence[tuple[Any, ...]], schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(schema)))


def write_video_stream(
    root: Path,
    clips: Mapping[str, Iterable[Clip]],
    shards: Sequence[Shard],
    spare: Iterable[Recording] = (),
    out: Path | None = None,
) -> VideoManifest:
    """`spare` recordings are listed although no clip shows them. The tables go to `out`."""
    tops = (root, root.absolute(), root.resolve())
    copied = {str(top / shard.path): shard.path for shard in shards for top in tops}
    clip_rows: list[tuple[Any, ...]] = []
    recordings = {(recording.name, recording.view): recording for recording in spare}
    for sample_id, own in clips.items():
        for clip in sorted(own, key=lambda clip: clip.recording.view != FRONT_VIEW):
            name, view = clip.recording.name, clip.recording.view
            span = (clip.timing, clip.start, clip.end, clip.duration, clip.crop, clip.fingerprint)
            clip_rows.append((sample_id, view, name, *span))
            first = recordings.setdefault((name, view), clip.recording)
            if first is not clip.recording and first.extents[0] != clip.recording.extents[0]:
                raise SigndataError(f"Two recordings are named {name}; rename one.")
    groups = capped(recordings.values(), lambda each: len(each.extents), *[_EXTENTS_AT_ONCE] * 2)
    batches = (
        _batch([_recording_row(each, copied) for each in group], _RECORDINGS) for group in groups
    )
    table = pa.Table.from_batches([_batch(clip_rows, _CLIPS)])
    return complete_video(out or root, write_recordings(out or root, batches), table, shards)


def write_recordings(root: Path, groups: Iterable[pa.Table | pa.RecordBatch]) -> Shard:
    return write_row_groups(root, f"{layout.VIDEO}/recordings.parquet", _RECORDINGS, groups)


def complete_video(
    root: Path,
    recordings: Shard,
    clips: pa.Table,
    shards: Sequence[Shard],
) -> VideoManifest:
    """Add the clips and then the manifest, which marks the stream whole."""
    spans = write_parquet(root, f"{layout.VIDEO}/clips.parquet", clips)
    video = VideoManifest(shards=list(shards), recordings=recordings, clips=spans)
    write_video_manifest(root, video)
    return video


def with_extents(recordings: pa.Table, changes: Mapping[str, pa.Array], linked: bool) -> pa.Table:
    """Give every extent of the linked recordings, or of the copied ones, a new path or offset."""
    import pyarrow.compute as pc

    chosen = pc.equal(recordings["linked"], linked).combine_chunks()
    for name, values in changes.items():
        lists = recordings[name].combine_chunks()
        extents = pc.replace_with_mask(
            lists.values, chosen.take(lists.value_parent_indices()), values
        )
        column = pa.ListArray.from_arrays(lists.offsets, extents)
        recordings = recordings.set_column(recordings.column_names.index(name), name, column)
    return recordings


class VideoStream(Mapping[str, list[Clip]]):
    """The clips of each sample that has any, main view first."""

    def __init__(self, root: Path, manifest: VideoManifest) -> None:
        self.root, self.manifest = root, manifest
        self.recordings: ParquetColumns = ParquetColumns(
            root / manifest.recordings.path,
            {
                "fingerprint": lambda: pa.nulls(len(self.recordings), pa.string()),
                "modified": lambda: pa.nulls(len(self.recordings), pa.int64()),
                "steady": lambda: pa.nulls(len(self.recordings), pa.bool_()),
            },
        )
        self.clips: ParquetColumns = ParquetColumns(
            root / manifest.clips.path,
            {
                "crop": lambda: pa.nulls(len(self.clips), _CLIPS.field("crop").type),
                "fingerprint": self._format_1_fingerprints,
            },
        )
        self._shards = {shard.path: root / shard.path for shard in manifest.shards}

    @classmethod
    def at(cls, root: Path) -> Self | None:
        manifest = read_video_manifest(root)
        return cls(root, manifest) if manifest else None

    def _format_1_fingerprints(self) -> pa.Array:
        infos = list(map(VideoInfo, *(self.recordings[name].to_pylist() for name in _INFO)))
        columns = (self.clips[name].to_pylist() for name in ("recording", "view", "start", "end"))
        clips = (
            Clip(Recording(name, view, "file", (), infos[self._recording_rows[name, view]]), *span)
            for name, view, *span in zip(*columns, strict=True)
        )
        return pa.array([clip.fingerprint for clip in clips], pa.string())

    def fingerprints(self, ids: pa.Array, views: Sequence[str]) -> pa.Array:
        """Of each sample's clips in these views, with `+` between; null where it lacks one."""
        import pyarrow.compute as pc

        def of(view: str) -> pa.Array:
            shown = pc.equal(self.clips["view"], view)
            rows = pc.index_in(ids, value_set=self.clips["id"].filter(shown))
            return self.clips["fingerprint"].filter(shown).take(rows)

        return pc.binary_join_element_wise(*map(of, views), "+")

    @cached_property
    def _clip_rows(self) -> dict[str, range]:
        import pyarrow.compute as pc

        runs = pc.run_end_encode(self.clips["id"])
        spans = pairwise([0, *runs.run_ends.to_pylist()])
        return {
            name: range(*span) for name, span in zip(runs.values.to_pylist(), spans, strict=True)
        }

    @cached_property
    def _recording_rows(self) -> dict[tuple[str, str], int]:
        names, views = (self.recordings[column].to_pylist() for column in ("name", "view"))
        return {key: row for row, key in enumerate(zip(names, views, strict=True))}

    def recording(self, name: str, view: str) -> Recording:
        try:
            at = self._recording_rows[name, view]
        except KeyError as missing:
            raise damaged(self.recordings.path, f"{missing} is not listed") from None
        return self._from_row(*(self.recordings[each][at].as_py() for each in _RECORDINGS.names))

    def all_recordings(self) -> Iterator[Recording]:
        return map(
            self._from_row, *(self.recordings[each].to_pylist() for each in _RECORDINGS.names)
        )

    def __bool__(self) -> bool:
        return len(self.clips) > 0  # `len(self)` would list every sample first.

    def count_of(self, sample_id: str) -> int:
        """How many views a sample has."""
        return len(self._clip_rows.get(sample_id, ()))

    def __contains__(self, sample_id: object) -> bool:
        return sample_id in self._clip_rows

    def _from_row(self, name: str, view: str, kind: Any, *row: Any) -> Recording:
        *info, linked, paths, offsets, sizes, fingerprint, modified, steady = row
        info.append(steady)
        try:
            if linked:
                extents = tuple(Extent(Path(path)) for path in paths)
            else:
                extents = tuple(map(Extent, map(self._shards.__getitem__, paths), offsets, sizes))
        except KeyError as missing:
            raise damaged(self.recordings.path, f"{missing} is not listed") from None
        identity = (tuple(sizes) if linked else (), fingerprint, modified)
        return Recording(name, view, kind, extents, VideoInfo(*info), *identity)

    def __getitem__(self, sample_id: str) -> list[Clip]:
        fields = ("recording", "view", "start", "end", "timing", "crop")
        rows = (
            [self.clips[name][at].as_py() for name in fields] for at in self._clip_rows[sample_id]
        )
        return [
            Clip(self.recording(name, view), start, end, timing, crop and tuple(crop))
            for name, view, start, end, timing, crop in rows
        ]

    def __iter__(self) -> Iterator[str]:
        return iter(self._clip_rows)

    def __len__(self) -> int:
        return len(self._clip_rows)

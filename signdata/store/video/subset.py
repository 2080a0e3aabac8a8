"""The video of a selection: linked recordings stay linked, and the others are copied."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from signdata.jobs import Engine, Task, Workspace
from signdata.progress import track
from signdata.schema import Shard
from signdata.store import layout
from signdata.store.corpus import Corpus
from signdata.store.files import cut
from signdata.store.manifests import damaged
from signdata.store.video.stream import (
    File,
    VideoStream,
    complete_video,
    with_extents,
    write_recordings,
    write_video_shard,
)


class SubsetVideo:
    """It works on the tables as they are stored, since PHOENIX has a million extents."""

    def __init__(self, corpus: Corpus, video: VideoStream) -> None:
        self._source = corpus.path
        clips, recordings = video.clips.table(), video.recordings.table()
        self._clips = clips.filter(pc.is_in(clips["id"], corpus.column("id")))
        used = pc.is_in(_keys(recordings, "name"), _keys(self._clips, "recording"))
        self._recordings = recordings.filter(used)
        self._copied = self._recordings.filter(pc.invert(self._recordings["linked"]))
        sizes = self._copied["sizes"].combine_chunks()
        ends = np.concatenate([[0], np.cumsum(sizes.values.to_numpy())])
        self._sizes = np.diff(ends[sizes.offsets.to_numpy()])
        self.size = int(self._sizes.sum())
        self.names = set(self._recordings["name"].to_pylist())
        paths = set(pc.list_flatten(self._copied["paths"]).unique().to_pylist())
        self.source_shards = [shard for shard in video.manifest.shards if shard.path in paths]
        if unlisted := paths - {shard.path for shard in self.source_shards}:
            raise damaged(video.recordings.path, f"{min(unlisted)!r} is not listed")

    def write(self, work: Workspace, engine: Engine | None) -> None:
        if not len(self._clips):
            return

        def tasks() -> Iterator[Task[tuple[Shard, list[int]]]]:
            for key, run in enumerate(cut(self._sizes, layout.SHARD_BYTES, len(self._sizes))):
                # Taken, since a slice would be pickled with all that it was cut from.
                group = self._copied.take(np.arange(run.start, run.stop))
                arguments = (self._source, group, work.folder, key)
                yield Task(f"video-{key}", _copy, arguments, int(self._sizes[run].sum()))

        shards, paths, offsets = [], [], []
        with track("Copying video", self.size, "bytes") as advance:
            for shard, starts in work.run(tasks(), engine):
                shards.append(shard)
                paths += [shard.path] * len(starts)
                offsets += starts
                advance(shard.size)
        places = {"paths": pa.array(paths, pa.string()), "offsets": pa.array(offsets, pa.int64())}
        recordings = with_extents(self._recordings, places, linked=False)
        table = write_recordings(work.folder, [recordings])
        complete_video(work.folder, table, self._clips, shards)


def _keys(table: pa.Table, name: str) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(table[name], table["view"], "\0")


def _files(source: Path, recordings: pa.Table) -> Iterator[File]:
    for each in recordings.to_pylist():
        extents = zip(each["paths"], each["offsets"], each["sizes"], strict=True)
        for number, (path, offset, size) in enumerate(extents, start=1):
            with (source / path).open("rb") as shard:
                shard.seek(offset)
                name = f"{each['name']}/{number:06}" if each["kind"] == "frames" else each["name"]
                yield name, shard.read(size)


def _copy(source: Path, recordings: pa.Table, out: Path, key: int) -> tuple[Shard, list[int]]:
    shard, extents = write_video_shard(out, key, _files(source, recordings))
    return shard, [extent.offset for extent in extents]

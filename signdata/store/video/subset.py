"""The video of a selection. Links stay links; of a copy, only what the selection shows is taken."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.errors import some_of
from signdata.jobs import Engine, Task, Workspace, working_on
from signdata.progress import track
from signdata.schema import Clip, Extent, Recording, Shard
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

logger = logging.getLogger(__name__)

# Cutting means encoding, so a task of it takes a smaller share than one that copies.
_CUT_BYTES = 32 << 20

Row = dict[str, Any]


class _CutShard(NamedTuple):
    shard: Shard
    recordings: list[Row]
    """The columns that changed, for each recording. Empty for one of which nothing is left."""
    clips: list[Row]
    """The same for each of their clips."""
    failures: list[tuple[str, str]]


class SubsetVideo:
    """It works on the tables as they are stored, since PHOENIX has a million extents."""

    def __init__(self, corpus: Corpus, video: VideoStream) -> None:
        self._source, self._video = corpus.path, video
        clips, recordings = video.clips.table(), video.recordings.table()
        self._clips = clips = clips.filter(pc.is_in(clips["id"], corpus.column("id")))
        keys = _keys(clips, "recording")
        recordings = recordings.filter(pc.is_in(_keys(recordings, "name"), keys))
        uncut = pc.and_(clips["end"].is_null(), clips["crop"].is_null())
        uncut = pc.and_(uncut, pc.equal(clips["start"].fill_null(0), 0))
        whole = pc.or_(
            recordings["linked"], pc.is_in(_keys(recordings, "name"), keys.filter(uncut))
        )
        self._whole, self._partial = recordings.filter(whole), recordings.filter(pc.invert(whole))
        self._copied = self._whole.filter(pc.invert(self._whole["linked"]))
        self.size = int(_sizes(self._copied).sum() + _sizes(self._partial).sum())
        self.names = set(recordings["name"].to_pylist())
        paths = {
            path
            for table in (self._copied, self._partial)
            for path in pc.list_flatten(table["paths"]).unique().to_pylist()
        }
        self.source_shards = [shard for shard in video.manifest.shards if shard.path in paths]
        if unlisted := paths - {shard.path for shard in self.source_shards}:
            raise damaged(video.recordings.path, f"{min(unlisted)!r} is not listed")

    def write(self, work: Workspace, engine: Engine | None) -> None:
        shards, whole = self._copy_whole(work, engine)
        partial, clips = self._cut_partial(work, engine, shards)
        if len(clips):
            recordings = write_recordings(work.folder, filter(len, [whole, partial]))
            complete_video(work.folder, recordings, clips, shards)

    def _copy_whole(self, work: Workspace, engine: Engine | None) -> tuple[list[Shard], pa.Table]:
        sizes = _sizes(self._copied)

        def tasks() -> Iterator[Task[tuple[Shard, list[int]]]]:
            for key, run in enumerate(cut(sizes, layout.SHARD_BYTES, len(sizes))):
                # Taken, since a slice would be pickled with all that it was cut from.
                group = self._copied.take(np.arange(run.start, run.stop))
                arguments = (self._source, group, work.folder, key)
                yield Task(f"video-{key}", _copy, arguments, int(sizes[run].sum()))

        shards, paths, offsets = [], [], []
        with track("Copying video", int(sizes.sum()), "bytes") as advance:
            for shard, starts in work.run(tasks(), engine):
                shards.append(shard)
                paths += [shard.path] * len(starts)
                offsets += starts
                advance(shard.size)
        places = {"paths": pa.array(paths, pa.string()), "offsets": pa.array(offsets, pa.int64())}
        return shards, with_extents(self._whole, places, linked=False)

    def _cut_partial(
        self, work: Workspace, engine: Engine | None, shards: list[Shard]
    ) -> tuple[pa.Table, pa.Table]:
        """Their rows, and those of all the clips. Their shards are added to `shards`."""
        if not len(self._partial):
            return self._partial, self._clips
        recordings, clips = self._partial.to_pylist(), self._clips.to_pylist()
        served: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
        for clip in clips:
            served[clip["recording"], clip["view"]].append(clip)
        runs = list(cut(sizes := _sizes(self._partial), _CUT_BYTES, len(sizes)))

        def task(key: int, run: slice) -> Task[_CutShard]:
            groups = []
            for row in recordings[run]:
                recording = self._video.recording(row["name"], row["view"])
                groups.append(
                    {c["id"]: _clip(recording, c) for c in served[row["name"], row["view"]]}
                )
            return Task(f"video-{key}", _cut, (groups, work.folder, key), int(sizes[run].sum()))

        failures = []
        with track("Cutting video", len(recordings), "videos") as advance:
            results = work.run((task(*each) for each in enumerate(runs, len(shards))), engine)
            for run, result in zip(runs, results, strict=True):
                shards.append(result.shard)
                failures += result.failures
                own = [c for row in recordings[run] for c in served[row["name"], row["view"]]]
                rows = zip(recordings[run] + own, result.recordings + result.clips, strict=True)
                for row, changes in rows:
                    row.update(changes or {"name": None, "id": None})  # Marks it as left out.
                advance(len(result.recordings))
        if failures:
            left = some_of([sample for sample, _ in failures], 3)
            logger.warning(
                "Left without video, since it cannot be cut: %s. %s", left, failures[0][1]
            )
        return (
            pa.Table.from_pylist([row for row in recordings if row["name"]], self._partial.schema),
            pa.Table.from_pylist([row for row in clips if row["id"]], self._clips.schema),
        )


def _keys(table: pa.Table, name: str) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(table[name], table["view"], "\0")


def _sizes(recordings: pa.Table) -> NDArray[np.int64]:
    sizes = recordings["sizes"].combine_chunks()
    ends = np.concatenate([[0], np.cumsum(sizes.values.to_numpy())])
    return np.asarray(np.diff(ends[sizes.offsets.to_numpy()]), np.int64)


def _clip(recording: Recording, row: Row) -> Clip:
    return Clip(
        recording, row["start"], row["end"], row["timing"], row["crop"] and tuple(row["crop"])
    )


def _named(name: str, kind: str, contents: Iterable[bytes]) -> Iterator[File]:
    for number, content in enumerate(contents, start=1):
        yield f"{name}/{number:06}" if kind == "frames" else name, content


def _read(extent: Extent) -> bytes:
    with extent.path.open("rb") as shard:
        shard.seek(extent.offset)
        return shard.read(extent.size or 0)


def _copy(source: Path, recordings: pa.Table, out: Path, key: int) -> tuple[Shard, list[int]]:
    def files() -> Iterator[File]:
        for row in recordings.to_pylist():
            extents = map(Extent, map(source.joinpath, row["paths"]), row["offsets"], row["sizes"])
            yield from _named(row["name"], row["kind"], map(_read, extents))

    shard, extents = write_video_shard(out, key, files())
    return shard, [extent.offset for extent in extents]


def _cut(groups: list[dict[str, Clip]], out: Path, key: int) -> _CutShard:
    """Each group holds the clips of one recording, by sample id."""
    from signdata.video import cutting

    recordings: list[Row] = []
    clips: list[Row] = []
    failures: list[tuple[str, str]] = []
    counts: list[int] = []

    def files() -> Iterator[File]:
        for group in groups:
            ids, old = list(group), list(group.values())
            recording = old[0].recording
            working_on(recording.name)
            if left := cutting.cut(old):
                recording = replace(recording, info=left.info, fingerprint=left.fingerprint)
                spans, contents = left.spans, left.files
                failures.extend((ids[number], why) for number, why in sorted(left.failures.items()))
            else:
                spans = {number: (clip.start, clip.end) for number, clip in enumerate(old)}
                contents = list(map(_read, recording.extents))
            known = asdict(recording.info) | {"fingerprint": recording.fingerprint}
            recordings.append(known if contents else {})
            counts.append(len(contents))
            for number, clip in enumerate(old):
                span = spans.get(number)
                clips.append(_row(Clip(recording, *span, clip.timing, clip.crop)) if span else {})
            yield from _named(recording.name, recording.kind, contents)

    shard, extents = write_video_shard(out, key, files())
    places = iter(extents)
    for row, count in zip(recordings, counts, strict=True):
        if count:
            _, offsets, sizes = zip(*islice(places, count), strict=True)
            row |= {"paths": [shard.path] * count, "offsets": offsets, "sizes": sizes}
    return _CutShard(shard, recordings, clips, failures)


def _row(clip: Clip) -> Row:
    return {name: getattr(clip, name) for name in ("start", "end", "duration", "fingerprint")}

"""The video of a selection: linked recordings stay linked, and the others are copied."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from signdata.jobs import Engine, Task, Workspace
from signdata.progress import track
from signdata.schema import Clip, Extent, Recording, Shard
from signdata.store import layout
from signdata.store.corpus import Corpus
from signdata.store.files import capped
from signdata.store.finishing import finish_video
from signdata.store.recordings import write_video_shard


class SubsetVideo:
    def __init__(self, corpus: Corpus) -> None:
        video = corpus.folder.video
        self._clips = {name: video[name] for name in corpus.ids if name in video} if video else {}
        used = (clip.recording for own in self._clips.values() for clip in own)
        recordings = {(each.name, each.view): each for each in used}
        self._copied = [each for each in recordings.values() if _size(each)]
        paths = {extent.path for each in self._copied for extent in each.extents}
        shards = video.manifest.shards if video else []
        self.source_shards = [shard for shard in shards if corpus.path / shard.path in paths]
        self.names = {name for name, _ in recordings}
        self.size = sum(map(_size, self._copied))

    def write(self, work: Workspace, engine: Engine | None) -> None:
        if not self._clips:
            return
        groups = list(capped(self._copied, _size, layout.SHARD_BYTES, len(self._copied)))
        tasks = (
            Task(f"video-{key}", _copy, (group, work.folder, key), sum(map(_size, group)))
            for key, group in enumerate(groups)
        )
        shards, moved = [], {}
        with track("Copying video", self.size, "bytes") as advance:
            for group, (shard, offsets) in zip(groups, work.run(tasks, engine), strict=True):
                path, places = work.folder / shard.path, iter(offsets)
                for old in group:
                    pairs = zip(islice(places, len(old.extents)), old.extents, strict=True)
                    extents = tuple(Extent(path, offset, extent.size) for offset, extent in pairs)
                    moved[old.name, old.view] = replace(old, extents=extents)
                shards.append(shard)
                advance(shard.size)

        def relocated(clip: Clip) -> Clip:
            old = clip.recording
            return replace(clip, recording=moved.get((old.name, old.view), old))

        clips = {name: map(relocated, own) for name, own in self._clips.items()}
        finish_video(work.folder, clips, shards)


def _size(recording: Recording) -> int:
    return sum(extent.size or 0 for extent in recording.extents)


def _content(extent: Extent) -> bytes:
    with extent.path.open("rb") as shard:
        shard.seek(extent.offset)
        return shard.read(extent.size)


def _copy(recordings: list[Recording], out: Path, key: int) -> tuple[Shard, list[int]]:
    files = (
        (f"{each.name}/{number:06}" if each.kind == "frames" else each.name, _content(extent))
        for each in recordings
        for number, extent in enumerate(each.extents, start=1)
    )
    shard, extents = write_video_shard(out, key, files)
    return shard, [extent.offset for extent in extents]

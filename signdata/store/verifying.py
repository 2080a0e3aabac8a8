"""Checking a data set's files against its manifests."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from signdata.atomic import WORK, checksum_of
from signdata.errors import SigndataError
from signdata.jobs.engine import available_cores
from signdata.progress import track
from signdata.schema import Recording, Shard
from signdata.store import layout
from signdata.store.folder import Folder
from signdata.store.manifests import (
    damaged,
    read_manifest,
    read_stream_manifest,
    read_video_manifest,
)
from signdata.store.shard_set import size_fault
from signdata.store.video.stream import VideoStream

_VIDEOS_AT_ONCE = 64


@dataclass
class Verification:
    files: int = 0
    size: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    """What is wrong, by file."""
    lost_links: list[Path] = field(default_factory=list)
    """Linked video that is missing, or is not what was converted."""
    mismeasured: list[str] = field(default_factory=list)
    """Recordings of format 1 whose stored length is not the one that they have."""
    stale: dict[str, int] = field(default_factory=dict)
    """By stream, how many rows were made from other video. They are refused when read."""
    unfinished: list[str] = field(default_factory=list)
    """Streams that were begun and not finished. They harm nothing else."""

    @property
    def intact(self) -> bool:
        return not (self.faults or self.lost_links or self.mismeasured)


def _fault(root: Path, shard: Shard) -> str | None:
    path = root / shard.path
    try:
        if fault := size_fault(path, shard):
            return fault
        return None if checksum_of(path) == shard.checksum else "its checksum has changed"
    except OSError as error:
        return f"it cannot be read ({error.strerror})"


def _faults(
    root: Path, shards: Sequence[Shard], workers: int | None = None
) -> Iterator[tuple[str, str]]:
    # Threads suffice, since reading and hashing both release the GIL.
    pool = ThreadPoolExecutor(workers or available_cores())
    try:
        with track("Checking", sum(shard.size for shard in shards), "bytes") as advance:
            for shard, fault in zip(shards, pool.map(partial(_fault, root), shards), strict=True):
                advance(shard.size)
                if fault:
                    yield shard.path, fault
    finally:
        pool.shutdown(cancel_futures=True)


def require_intact(root: Path, shards: Sequence[Shard]) -> None:
    for path, fault in _faults(root, shards):
        raise damaged(root / path, fault)


def _check_recording(recording: Recording) -> Literal["lost", "mismeasured"] | None:
    from signdata.video import VideoError, check_unchanged, probe

    first, stored = recording.extents[0], recording.info
    if first.size is None and not first.path.exists():
        return "lost"
    try:
        check_unchanged(recording)
        if recording.fingerprint or recording.kind != "file" or not stored.fps:
            return None
        # Format 1 counted fields as frames, and gave an AVI's dropped frames no time.
        found = probe(first)
    except VideoError:
        return "lost" if first.size is None else None
    off = abs((found.duration or 0) - (stored.duration or 0)) * stored.fps
    return "mismeasured" if found.frames != stored.frames or off > 1.5 else None


def _check_video(video: VideoStream, workers: int | None, result: Verification) -> None:
    columns = (video.recordings[name].to_pylist() for name in ("name", "view", "kind"))
    linked, known = (video.recordings[name].to_pylist() for name in ("linked", "fingerprint"))
    keys = [
        (name, view)
        for name, view, kind, link, fingerprint in zip(*columns, linked, known, strict=True)
        if link or (kind == "file" and not fingerprint)
    ]
    with (
        ThreadPoolExecutor(workers or available_cores()) as pool,
        track("Checking video", len(keys), "videos") as advance,
    ):
        for start in range(0, len(keys), _VIDEOS_AT_ONCE):
            group = [video.recording(*key) for key in keys[start : start + _VIDEOS_AT_ONCE]]
            for recording, fault in zip(group, pool.map(_check_recording, group), strict=True):
                if fault == "lost":
                    result.lost_links.append(recording.extents[0].path)
                elif fault:
                    result.mismeasured.append(recording.name)
            advance(len(group))


def verify(folder: str | Path, workers: int | None = None) -> Verification:
    """Read every stored file, and report all the faults rather than the first."""
    root, result = Path(folder).expanduser(), Verification()
    manifest = read_manifest(root)
    files = [manifest.index, *manifest.shards, *filter(None, [manifest.ledger])]
    streams = [
        (kind, name) for kind in layout.STREAM_KINDS for name in layout.stream_names(root, kind)
    ]
    for kind, name in streams:
        try:
            stream = read_stream_manifest(root, kind, name)
            files += [stream.index, *stream.shards]
        except SigndataError as error:
            result.faults[f"{kind}/{name}"] = str(error)
    if video := read_video_manifest(root):
        files += [video.recordings, video.clips, *video.shards]
    result.faults.update(_faults(root, files, workers))
    result.files, result.size = len(files), sum(file.size for file in files)
    result.unfinished = [
        path.parent.relative_to(root).as_posix() for path in sorted(root.glob(f"*/*/{WORK}"))
    ]
    if result.faults:
        return result

    # Sound files may still not belong together, as when a stream is copied from another data set.
    opened = Folder(root)
    for kind, name in streams:
        try:
            if stale := int(opened.stream(kind, name).stale.sum()):
                result.stale[f"{kind}/{name}"] = stale
        except SigndataError:
            result.faults[f"{kind}/{name}"] = "its ids are not this data set's"
    if opened.video:
        _check_video(opened.video, workers, result)
    return result

"""Checking a data set's files against its manifests."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from signdata.atomic import WORK, checksum_of
from signdata.errors import SigndataError
from signdata.jobs.engine import available_cores
from signdata.progress import track
from signdata.schema import Shard
from signdata.store import layout
from signdata.store.folder import Folder
from signdata.store.manifests import (
    damaged,
    read_manifest,
    read_stream_manifest,
    read_video_manifest,
)
from signdata.store.shard_set import size_fault
from signdata.store.video.relinking import linked_files


@dataclass
class Verification:
    files: int = 0
    size: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    """What is wrong, by file."""
    lost_links: list[Path] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """Streams that were begun and not finished. They harm nothing else."""

    @property
    def intact(self) -> bool:
        return not self.faults and not self.lost_links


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


def verify(folder: str | Path, workers: int | None = None) -> Verification:
    """Read every stored file, and report all the faults rather than the first."""
    root, result = Path(folder).expanduser(), Verification()
    manifest = read_manifest(root)
    files = [manifest.index, *manifest.shards]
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
            opened.stream(kind, name)
        except SigndataError:
            result.faults[f"{kind}/{name}"] = "its ids are not this data set's"
    links = linked_files(opened)
    result.lost_links = [Path(link.path) for link in links if not link.is_at(link.path)]
    return result

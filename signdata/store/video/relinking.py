"""Pointing a data set again to linked video that has moved.

Paths are plain strings here, since a `Path` for each of 200,000 files costs more than finding it.
"""

import errno
import logging
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from signdata.errors import SigndataError
from signdata.jobs import Workspace
from signdata.store.folder import Folder
from signdata.store.manifests import write_video_manifest
from signdata.store.video.stream import with_extents, write_recordings

log = logging.getLogger(__name__)


class Link(NamedTuple):
    """A name is not enough to know it by: How2Sign's skeleton drawings have those of its clips."""

    path: str
    size: int | None
    """None for a folder of frames."""
    frames: int | None

    def is_at(self, path: str) -> bool:
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return False
            raise
        if self.size is not None:
            return stat.S_ISREG(status.st_mode) and status.st_size == self.size
        if self.frames is None or not stat.S_ISDIR(status.st_mode):
            return True
        from signdata.video import is_frame_name

        names = os.listdir(path)
        return len(names) == self.frames or sum(map(is_frame_name, names)) == self.frames

    def likeness(self, path: str) -> int:
        """How many steps at its end `path` shares with the old one."""
        steps = (reversed(each.split(os.sep)) for each in (self.path, path))
        return sum(takewhile(bool, map(eq, *steps)))


def linked_files(folder: Folder) -> Iterator[Link]:
    if folder.video:
        recordings = folder.video.recordings
        columns = (
            recordings[name].filter(recordings["linked"]).to_pylist()
            for name in ("paths", "sizes", "frames")
        )
        for paths, sizes, frames in zip(*columns, strict=True):
            yield from (Link(path, size, frames) for path, size in zip(paths, sizes, strict=True))


def _new_places(links: Sequence[Link], home: Path) -> dict[str, str]:
    """Each link goes by the longest tail of its old path that leads to it from `home`.

    A place that suits namesakes goes to the one whose old path is most like it, or to none.
    """

    @cache
    def folders_like(old: str) -> list[str]:
        steps = Path(old).parts
        tails = (home.joinpath(*steps[start:]) for start in range(1, len(steps) + 1))
        return [str(tail) for tail in tails if tail.is_dir()]

    suitors: dict[str, list[Link]] = defaultdict(list)
    for link in links:
        folder, name = os.path.split(link.path)
        places = (os.path.join(each, name) for each in folders_like(folder))
        if place := next(filter(link.is_at, places), None):
            suitors[place].append(link)
    moved = {}
    for place, rivals in suitors.items():
        if len(rivals) > 1:
            most = max(link.likeness(place) for link in rivals)
            rivals = [link for link in rivals if link.likeness(place) == most]
        if len({link.path for link in rivals}) == 1:
            moved[rivals[0].path] = place
    return moved


def relink(dataset: str | Path, new_folder: str | Path) -> int:
    """Link every video that `new_folder` holds to its place there, and return how many."""
    folder, home = Folder(dataset), Path(new_folder).expanduser().resolve()
    if folder.video is None or not (links := list(linked_files(folder))):
        raise SigndataError(f"{dataset} has no linked video.")
    if not (moved := _new_places(links, home)):
        raise SigndataError(
            f"None of the linked video is in {home}. Give the folder that moved: "
            f"one of those above {links[0].path}, at its new place."
        )
    paths = pa.array([moved.get(link.path, link.path) for link in links], pa.string())
    table = with_extents(folder.video.recordings.table(), {"paths": paths}, linked=True)
    with Workspace(folder.root, "relink", update=True) as work:
        changes = {"recordings": write_recordings(folder.root, [table])}
        write_video_manifest(folder.root, folder.video.manifest.model_copy(update=changes))
        work.finish()
    if lost := [link for link in links if link.path not in moved and not link.is_at(link.path)]:
        log.warning(
            f"{len(lost):,} videos are still missing or changed, such as {lost[0].path}. "
            "Relink again with the folder that holds them."
        )
    return len(moved)

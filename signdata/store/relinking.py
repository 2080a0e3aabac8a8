"""Pointing a data set again to linked video that has moved."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import NamedTuple

from signdata.errors import SigndataError
from signdata.jobs import Workspace
from signdata.schema import Clip, Extent
from signdata.store.finishing import finish_video
from signdata.store.folder import Folder

log = logging.getLogger(__name__)


class Link(NamedTuple):
    """A name is not enough to know it by: How2Sign's skeleton drawings have those of its clips."""

    path: Path
    size: int | None
    """None for a folder of frames."""
    frames: int | None

    def is_at(self, path: Path) -> bool:
        if self.size is not None:
            return path.is_file() and path.stat().st_size == self.size
        if self.frames is None or not path.is_dir():
            return path.exists()
        from signdata.video import is_frame_name

        names = os.listdir(path)  # noqa: PTH208 (a Path for each of a million frames is slow)
        return len(names) == self.frames or sum(map(is_frame_name, names)) == self.frames

    def find_in(self, folder: Path) -> Path | None:
        """The longest tail of the old path that leads to it from `folder`."""
        tails = (self.path.parts[start:] for start in range(1, len(self.path.parts)))
        return next((path for tail in tails if self.is_at(path := folder.joinpath(*tail))), None)

    def likeness(self, path: Path) -> int:
        """How many steps at its end `path` shares with the old one."""
        return sum(takewhile(bool, map(eq, reversed(self.path.parts), reversed(path.parts))))


def linked_files(folder: Folder) -> Iterator[Link]:
    if folder.video:
        recordings = folder.video.recordings
        columns = (
            recordings[name].filter(recordings["linked"]).to_pylist()
            for name in ("paths", "sizes", "frames")
        )
        for paths, sizes, frames in zip(*columns, strict=True):
            yield from (Link(Path(p), size, frames) for p, size in zip(paths, sizes, strict=True))


def _new_places(links: Sequence[Link], home: Path) -> dict[Path, Path]:
    """A place that suits namesakes goes to the one whose old path is most like it, or to none."""
    suitors: dict[Path, dict[Path, int]] = defaultdict(dict)
    for link in links:
        if place := link.find_in(home):
            suitors[place][link.path] = link.likeness(place)
    moved = {}
    for place, likeness in suitors.items():
        most = max(likeness.values())
        if len(best := [old for old in likeness if likeness[old] == most]) == 1:
            moved[best[0]] = place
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

    def relocated(clip: Clip) -> Clip:
        extents = tuple(
            Extent(moved[extent.path]) if extent.path in moved else extent
            for extent in clip.recording.extents
        )
        return replace(clip, recording=replace(clip.recording, extents=extents))

    with Workspace(folder.root, "relink", update=True) as work:
        clips = {name: map(relocated, own) for name, own in folder.video.items()}
        finish_video(
            folder.root, clips, folder.video.manifest.shards, folder.video.manifest.sources
        )
        work.finish()
    if lost := [link for link in links if link.path not in moved and not link.is_at(link.path)]:
        log.warning(
            f"{len(lost):,} videos are still missing or changed, such as {lost[0].path}. "
            "Relink again with the folder that holds them."
        )
    return len(moved)

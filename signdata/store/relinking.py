"""Pointing a data set again to linked video that has moved."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from signdata.errors import SigndataError
from signdata.jobs import Workspace
from signdata.schema import Clip, Extent
from signdata.store.finishing import finish_video
from signdata.store.folder import Folder

log = logging.getLogger(__name__)


class Link(NamedTuple):
    path: Path
    size: int | None
    """None for a folder of frames."""

    def is_at(self, path: Path) -> bool:
        # How2Sign's skeleton drawings have the names of its clips, so a name is not enough.
        if self.size is None:
            return path.exists()
        return path.is_file() and path.stat().st_size == self.size

    def find_in(self, folder: Path) -> Path | None:
        """The longest tail of the old path that leads to it from `folder`."""
        tails = (self.path.parts[start:] for start in range(1, len(self.path.parts)))
        return next((path for tail in tails if self.is_at(path := folder.joinpath(*tail))), None)


def linked_files(folder: Folder) -> Iterator[Link]:
    if folder.video:
        recordings = folder.video.recordings
        paths, sizes = (
            recordings[name].filter(recordings["linked"]).flatten().to_pylist()
            for name in ("paths", "sizes")
        )
        yield from map(Link, map(Path, paths), sizes)


def relink(dataset: str | Path, new_folder: str | Path) -> int:
    """Link every video that `new_folder` holds to its place there, and return how many."""
    folder, home = Folder(dataset), Path(new_folder).resolve()
    if folder.video is None or not (links := list(linked_files(folder))):
        raise SigndataError(f"{dataset} has no linked video.")
    moved = {link.path: found for link in links if (found := link.find_in(home))}
    if not moved:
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
        log.warning(f"{len(lost):,} videos are still missing, such as {lost[0].path}.")
    return len(moved)

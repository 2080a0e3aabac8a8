"""Tasks that check videos and frames, and link, copy or shrink them."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from signdata.corpora.engine.job import Files, Harvest, Job, Piece
from signdata.corpora.engine.reading import rejecting
from signdata.corpora.engine.takes import Take
from signdata.corpora.reader import Entry, Role
from signdata.errors import SigndataError
from signdata.jobs import FatalFileError, working_on
from signdata.schema import Extent, Recording, Shard, VideoInfo
from signdata.sources import Member, UnreadableMemberError
from signdata.store import layout, write_video_shard
from signdata.video import VideoError, compact, probe, probe_frames
from signdata.video.extents import open_range
from signdata.video.images import list_frames


def _store(
    job: Job, harvest: Harvest, number: int, files: Iterator[tuple[str, bytes]], root: Path
) -> list[Extent]:
    if job.dry_run:
        sizes = [len(data) for _, data in files]
        path = layout.shard_path(layout.VIDEO, number)
        shard = Shard(path=path, rows=len(sizes), size=sum(sizes), checksum="")
        extents = [Extent(job.root / path, 0, size) for size in sizes]
    else:
        shard, extents = write_video_shard(root, number, files)
    if root == job.root or job.dry_run:
        harvest.shards.append(shard)
    return extents


def _file_piece(entry: Entry, member: Member, info: VideoInfo) -> Piece:
    facts = {"info": astuple(info), "bytes": member.size}
    return Piece(Role.VIDEO, entry.key, member.name, view=entry.view, rank=entry.rank, facts=facts)


def _link_to(path: Path | None, name: str) -> str:
    try:
        return str(path).encode().decode()
    except UnicodeEncodeError:
        raise VideoError(f"{name} has a path that is not UTF-8. Rename it.") from None


def link_videos(job: Job, number: int, files: Files) -> Harvest:
    """Files in folders are at first always linked, so that only those in use get copied."""
    harvest = Harvest()
    for entry, member in files:
        with rejecting(harvest, "video", member.name, entry.key):
            working_on(member.name)
            # A broken link has no path, and reading it says so.
            info = probe(Extent(member.path) if member.path else member.read(), member.name)
            piece = _file_piece(entry, member, info)
            piece.path, piece.facts["linked"] = _link_to(member.path, member.name), True
            harvest.pieces.append(piece)
    working_on(None)
    return harvest


def copy_videos(job: Job, number: int, files: Files) -> Harvest:
    harvest = Harvest()

    def usable() -> Iterator[tuple[str, bytes]]:
        for entry, member in files:
            with rejecting(harvest, "video", member.name, entry.key):
                working_on(member.name)
                data = member.read()
                info = probe(data, member.name)
                if job.video == "compact" and not job.dry_run:
                    data = _compact_bytes(job, member.name, data, info)
                    info = probe(data, member.name)
                working_on(None)
                harvest.pieces.append(_file_piece(entry, member, info))
                yield member.name, data

    extents = _store(job, harvest, number, usable(), job.root)
    for piece, extent in zip(harvest.pieces, extents, strict=True):
        piece.path, piece.offset, piece.size = str(extent.path), extent.offset, extent.size or 0
    return harvest


def _compact_bytes(job: Job, name: str, data: bytes, info: VideoInfo) -> bytes:
    with tempfile.NamedTemporaryFile(dir=job.spool) as file:
        file.write(data)
        file.flush()
        try:
            return compact(Recording(name, "", "file", (Extent(Path(file.name)),), info))
        except SigndataError as error:
            raise SigndataError(str(error).replace(file.name, name)) from None


def _runs(job: Job, files: Files) -> Iterator[tuple[Piece, Files]]:
    """The frames of each folder, with a piece that has all but their whereabouts."""
    folders: dict[str, Files] = defaultdict(Files)
    for file in files:
        folders[file[1].name.rpartition("/")[0]].append(file)
    for folder, frames in folders.items():
        entry = frames[0][0]
        facts: dict[str, Any] = {
            "numbers": [entry.number for entry, _ in frames],
            "names": [member.name[len(folder) :].lstrip("/") for _, member in frames],
            "bytes": sum(member.size for _, member in frames),
        }
        piece = Piece(Role.VIDEO_FRAME, entry.key, folder, view=entry.view, rank=entry.rank)
        piece.facts = facts
        try:
            if empty := next((member for _, member in frames if not member.size), None):
                raise VideoError(f"{empty.name} is empty. Copy it again.")
            facts["info"] = astuple(_probe_first(job, frames[0][1]))
        except (UnreadableMemberError, VideoError, FatalFileError) as error:
            facts["fault"] = str(error)
        yield piece, frames


def _probe_first(job: Job, member: Member) -> VideoInfo:
    working_on(member.name)
    info = probe_frames(member.read(), 1, job.reader.frame_rate, member.name)
    working_on(None)
    return info


def link_frames(job: Job, number: int, files: Files) -> Harvest:
    harvest = Harvest()
    for piece, frames in _runs(job, files):
        piece.facts["linked"] = True
        try:
            piece.path = str(Path(_link_to(frames[0][1].path, piece.file)).parent)
        except VideoError as error:
            piece.facts["fault"] = str(error)
        harvest.pieces.append(piece)
    return harvest


def copy_frames(job: Job, number: int, files: Files) -> Harvest:
    """Frames to be shrunk wait in the spool, since the rest of their recording may come later."""
    harvest = Harvest()

    def images() -> Iterator[tuple[str, bytes]]:
        for piece, frames in _runs(job, files):
            harvest.pieces.append(piece)
            try:
                run = [(member.name, member.read()) for _, member in frames]
            except UnreadableMemberError as error:
                piece.facts["fault"] = str(error)
            if "fault" not in piece.facts:
                yield from run

    root = job.spool if job.video == "compact" else job.root
    extents = iter(_store(job, harvest, number, images(), root))
    for piece in harvest.pieces:
        if "fault" not in piece.facts:
            run = [next(extents) for _ in piece.facts["names"]]
            piece.path = str(run[0].path)
            piece.facts["spans"] = [extent[1:] for extent in run]
    return harvest


def store_takes(job: Job, number: int, takes: Sequence[Take]) -> tuple[Harvest, list[Take]]:
    """Copy or shrink linked and spooled recordings, now that they are known to be in use."""
    harvest = Harvest()
    done: list[tuple[Take, int]] = []

    def contents() -> Iterator[tuple[str, bytes]]:
        for take in takes:
            with rejecting(harvest, "video", take.file, take.key):
                working_on(take.file)
                if job.video == "compact":
                    files = [(take.file, compact(take.recording()))]
                    take = take.as_file(probe(files[0][1], take.file))
                else:
                    files = list(_originals(take))
                working_on(None)
                done.append((take, len(files)))
                yield from files

    extents = iter(_store(job, harvest, number, contents(), job.root))
    return harvest, [take.moved([next(extents) for _ in range(count)]) for take, count in done]


def _originals(take: Take) -> Iterator[tuple[str, bytes]]:
    extents = list(take.recording().extents)
    if extents[0].path.is_dir():
        extents = list_frames(extents[0].path)
    for extent in extents:
        name = take.file if take.kind == "file" else f"{take.file}/{extent.path.name}"
        with open_range(extent, name) as file:
            yield name, file.read(file.size)

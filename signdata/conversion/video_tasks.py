"""Tasks that check videos and frames, and link, copy or shrink them."""

import tempfile
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from signdata.conversion.staged import Candidate, Files, FrameRun, Job, TaskResult, stamp_of
from signdata.conversion.tasks import reading
from signdata.errors import SigndataError
from signdata.jobs import FatalFileError, working_on
from signdata.schema import Extent, Recording, Shard, VideoInfo
from signdata.sources import UnreadableMemberError
from signdata.store import layout, write_video_shard
from signdata.video import VideoError, compact, probe, probe_frames
from signdata.video.extents import open_range
from signdata.video.fingerprints import file_fingerprint
from signdata.video.images import list_frames


def _store(
    job: Job, result: TaskResult, number: int, files: Iterator[tuple[str, bytes]], root: Path
) -> list[Extent]:
    key = job.shard_key(number)
    if job.dry_run:
        sizes = [len(data) for _, data in files]
        path = layout.shard_path(layout.VIDEO, key)
        shard = Shard(path=path, rows=len(sizes), size=sum(sizes), checksum="")
        extents = [Extent(job.root / path, 0, size) for size in sizes]
    else:
        shard, extents = write_video_shard(root, key, files)
    if root == job.root or job.dry_run:
        result.shards.append(shard)
    return extents


def _placed(candidate: Candidate, extents: Sequence[Extent]) -> Candidate:
    recording = replace(candidate.recording, extents=tuple(extents), linked_sizes=())
    return candidate._replace(recording=recording)


def _storable(path: Path, name: str) -> str:
    try:
        return str(path).encode().decode()
    except UnicodeEncodeError:
        raise VideoError(f"{name} has a path that is not UTF-8. Rename it.") from None


def link_videos(job: Job, number: int, files: Files) -> TaskResult:
    """Files in folders are at first always linked, so that only those in use get copied."""
    result = TaskResult()
    for entry, member in files:
        with reading(result, "video", member.name, entry.key):
            if (path := member.path) is None:
                member.read()  # A broken link, and reading it says so.
                continue
            _storable(path, member.name)
            file = Extent(path)
            recording = Recording(
                *(entry.key, entry.view, "file", (file,), probe(file, member.name)),
                linked_sizes=(member.size,),
                fingerprint=file_fingerprint(file, member.name),
                modified=path.stat().st_mtime_ns,
            )
            found = Candidate(recording, member.name, stamp_of(member), member.size, entry.rank)
            result.videos.append(found)
    return result


def copy_videos(job: Job, number: int, files: Files, stored: Container[str] = ()) -> TaskResult:
    """A video with one of the `stored` fingerprints is not copied again, and gets no extent."""
    result = TaskResult()
    copied: list[int] = []

    def contents() -> Iterator[tuple[str, bytes]]:
        for entry, member in files:
            with reading(result, "video", member.name, entry.key):
                data = member.read()
                info, fingerprint = probe(data, member.name), file_fingerprint(data, member.name)
                if job.video == "compact" and not job.dry_run and fingerprint not in stored:
                    data = _compact_bytes(job, member.name, data, info)
                    info = probe(data, member.name)
                working_on(None)
                recording = Recording(entry.key, entry.view, "file", (), info, (), fingerprint)
                found = Candidate(recording, member.name, None, member.size, entry.rank)
                result.videos.append(found)
                if fingerprint not in stored:
                    copied.append(len(result.videos) - 1)
                    yield member.name, data

    extents = _store(job, result, number, contents(), job.root)
    for at, extent in zip(copied, extents, strict=True):
        result.videos[at] = _placed(result.videos[at], [extent])
    return result


def _compact_bytes(job: Job, name: str, data: bytes, info: VideoInfo) -> bytes:
    with tempfile.NamedTemporaryFile(dir=job.spool) as file:
        file.write(data)
        file.flush()
        try:
            return compact(Recording(name, "", "file", (Extent(Path(file.name)),), info))
        except SigndataError as error:
            raise SigndataError(str(error).replace(file.name, name)) from None


def _runs(job: Job, files: Files) -> Iterator[tuple[FrameRun, Files]]:
    """The frames of each folder, as they lie in the source."""
    folders: dict[str, Files] = defaultdict(Files)
    for file in files:
        folders[file[1].name.rpartition("/")[0]].append(file)
    for folder, frames in folders.items():
        (entry, first), info, fault, path = frames[0], VideoInfo(), None, ""
        try:
            if empty := next((member for _, member in frames if not member.size), None):
                raise VideoError(f"{empty.name} is empty. Copy it again.")
            working_on(first.name)
            info = probe_frames(first.read(), 1, job.reader.frame_rate, first.name)
            working_on(None)
            path = _storable(first.path.parent, folder) if first.path else ""
        except (UnreadableMemberError, VideoError, FatalFileError) as error:
            fault = str(error)
        names = [member.name[len(folder) :].lstrip("/") for _, member in frames]
        numbers, sizes = [entry.number for entry, _ in frames], [each.size for _, each in frames]
        yield FrameRun(entry, folder, path, names, numbers, sizes, None, info, fault), frames


def link_frames(job: Job, number: int, files: Files) -> TaskResult:
    return TaskResult(frames=[run for run, _ in _runs(job, files)])


def copy_frames(job: Job, number: int, files: Files) -> TaskResult:
    """Frames to be shrunk wait in the spool, since the rest of their recording may come later."""
    result, runs = TaskResult(), []

    def images() -> Iterator[tuple[str, bytes]]:
        for run, frames in _runs(job, files):
            try:
                contents = [(member.name, member.read()) for _, member in frames]
            except UnreadableMemberError as error:
                run = run._replace(fault=str(error))
            if run.fault is None:
                if job.dry_run:
                    taken = [file_fingerprint(data, name) for name, data in contents]
                    run = run._replace(fingerprints=taken)
                yield from contents
            runs.append(run)

    root = job.spool if job.video == "compact" else job.root
    extents = iter(_store(job, result, number, images(), root))
    for run in runs:
        if run.fault is None:
            own = [next(extents) for _ in run.names]
            run = run._replace(path=str(own[0].path), offsets=[extent.offset for extent in own])
        result.frames.append(run._replace(offsets=run.offsets or []))
    return result


def store_recordings(job: Job, number: int, candidates: Sequence[Candidate]) -> TaskResult:
    """Copy or shrink linked and spooled recordings, now that they are known to be in use."""
    result = TaskResult()
    done: list[tuple[Candidate, int]] = []

    def contents() -> Iterator[tuple[str, bytes]]:
        for candidate in candidates:
            recording, name = candidate.recording, candidate.file
            with reading(result, "video", name, recording.name):
                if job.video == "compact":
                    files = [(name, compact(recording))]
                    shrunk = replace(recording, kind="file", info=probe(files[0][1], name))
                    candidate = candidate._replace(recording=shrunk)
                else:
                    files = list(_originals(recording, name))
                working_on(None)
                done.append((candidate, len(files)))
                yield from files

    extents = iter(_store(job, result, number, contents(), job.root))
    result.videos = [_placed(each, [next(extents) for _ in range(count)]) for each, count in done]
    return result


def _originals(recording: Recording, name: str) -> Iterator[tuple[str, bytes]]:
    first = recording.extents[0]
    for extent in list_frames(first.path) if first.path.is_dir() else recording.extents:
        own = name if recording.kind == "file" else f"{name}/{extent.path.name}"
        with open_range(extent, own) as file:
            yield own, file.read(file.size)

"""One pass over the sources, front to back, cut into tasks.

A task ends at a fixed count or size of files, so the shards depend on the sources alone, and
never on the workers or on where an earlier run stopped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from signdata.corpora.engine import reading, video_reading
from signdata.corpora.engine.job import Files, Harvest, Job
from signdata.corpora.engine.leftovers import Leftovers, Refusal
from signdata.corpora.engine.space import require_space
from signdata.corpora.reader import Entry, Role
from signdata.errors import UsageError
from signdata.jobs import Task, Workspace
from signdata.limits import MIB
from signdata.progress import track
from signdata.sources import Member, Source

VIDEO_SHARD_BYTES = 64 * MIB
VIDEO_ROLES = (Role.VIDEO, Role.VIDEO_FRAME)
# Probing reads little of a file, however large.
_PROBE_COST = 256 << 10
# And any file, however small, takes about as long as this many bytes do.
_LEAST_COST = 2 << 10
# A smaller archive is read to its end before it is called another corpus.
_WORTH_WAITING_BYTES = 1024 * MIB


class Cut(NamedTuple):
    read: reading.Read
    most_files: int
    most_bytes: float = float("inf")


CUTS = {
    Role.LABEL: Cut(reading.read_labels, 2000, 128 * MIB),
    Role.TABLE: Cut(reading.set_aside, 2000, 64 * MIB),
    Role.ATTACHMENT: Cut(reading.set_aside, 2000, 64 * MIB),
    Role.KEYPOINTS: Cut(reading.read_keypoint_files, 2000, 64 * MIB),
    Role.POSE_FRAME: Cut(reading.read_pose_frames, 5000, 32 * MIB),
    Role.VIDEO: Cut(video_reading.copy_videos, 2000, VIDEO_SHARD_BYTES),
    Role.VIDEO_FRAME: Cut(video_reading.copy_frames, 20_000, VIDEO_SHARD_BYTES),
}
LINK_CUTS = {
    Role.VIDEO: Cut(video_reading.link_videos, 50),
    Role.VIDEO_FRAME: Cut(video_reading.link_frames, 10_000),
}
# Shrinking takes about a second a megabyte, so even a small input is shared among many workers.
_LEAST_SHRINKING_TASKS = 64
_ONLY_COPYING = (reading.set_aside, reading.hash_files)


def video_task_bytes(job: Job, total: int) -> int:
    if job.video == "compact":
        return min(total // _LEAST_SHRINKING_TASKS, VIDEO_SHARD_BYTES)
    return VIDEO_SHARD_BYTES


class CannotLinkError(Refusal, UsageError):
    pass


@dataclass(slots=True)
class _Batch:
    number: int
    cut: Cut
    done: bool
    copies: bool
    files: Files = field(default_factory=Files)
    count: int = 0
    size: int = 0


class Walk:
    def __init__(self, job: Job, work: Workspace, first_number: int, check_space: bool) -> None:
        self._job, self._work, self._check_space = job, work, check_space
        self.numbers = count(first_number)
        """Of tasks, and of the shards they write."""
        self.leftovers = Leftovers(job.reader)
        self._total_bytes = 0

    def tasks(self, sources: Sequence[Source]) -> Iterator[Task[Harvest]]:
        self._total_bytes = sum(source.size for source in sources)
        for position, source in enumerate(sources):
            job = replace(self._job, source=source.name, above=source.location.parent.as_posix())
            with track(f"Reading {source.name}", source.size, "bytes") as advance:
                members = source.members(advance)
                for batch in self._batches(source, members, alone=len(sources) == 1):
                    yield self._task(job, position, batch)

    def _batches(self, source: Source, members: Iterator[Member], alone: bool) -> Iterator[_Batch]:
        classify, batches = self._job.reader.classify, dict[Role, _Batch]()
        impatient = alone and source.size > _WORTH_WAITING_BYTES and source.location.is_file()
        seen = copied = 0
        unchecked = self._check_space
        for member in members:
            seen += member.size
            entry = classify(member.name)
            if entry and entry.role in VIDEO_ROLES:
                entry = self._unless_unwanted(entry, member)
            if entry is None or (batch := batches.get(entry.role)) is None:
                if entry is None or entry.role not in CUTS:
                    self.leftovers.add(member, entry)
                    if impatient:
                        self.leftovers.refuse_other_corpus(source.name)
                    continue
                batch = batches[entry.role] = self._open(entry.role, source, member)
                impatient = False
            if not batch.done:
                batch.files.append((entry, member.keep()))
            batch.count += 1
            batch.size += member.size
            if batch.count >= batch.cut.most_files or batch.size >= batch.cut.most_bytes:
                copied += batch.size * batch.copies
                if unchecked and batch.copies and not batch.done:
                    # Video hardly compresses, and what follows is taken to be like what came.
                    remaining = source.size * copied // max(seen, 1) - (copied - batch.size)
                    require_space(self._job, remaining)
                    unchecked = False
                yield batches.pop(entry.role)
        yield from batches.values()

    def _unless_unwanted(self, video: Entry, member: Member) -> Entry:
        job = self._job
        if job.video == "none":
            return Entry(Role.IGNORED, "video, which --video none leaves out")
        if video.view not in job.views:
            return Entry(Role.IGNORED, f"the {video.view} view, which --views would add")
        if video.role is Role.VIDEO and member.path is not None:
            # The folders above a source can tell what it is, too.
            whole = job.reader.classify(str(member.path))
            if whole and whole.role is Role.IGNORED:
                return whole
        return video

    def _open(self, role: Role, source: Source, member: Member) -> _Batch:
        cut, copies = CUTS[role], False
        if role not in VIDEO_ROLES:
            cut = cut._replace(read=reading.hash_files) if self._job.adding else cut
        elif member.path is not None or source.location.is_dir():
            cut = LINK_CUTS[role]
        elif self._job.video == "link":
            raise CannotLinkError(
                f"{member.name} lies inside an archive, where it cannot be linked. "
                "Unpack the archive, or leave --video link out to have it copied."
            )
        elif role is Role.VIDEO:
            cut = cut._replace(most_bytes=video_task_bytes(self._job, self._total_bytes))
            copies = self._job.video != "compact"
        else:
            copies = True
        number = next(self.numbers)
        return _Batch(number, cut, self._work.done(f"read-{number}"), copies)

    def _task(self, job: Job, source: int, batch: _Batch) -> Task[Harvest]:
        carried = sum(member.carried for _, member in batch.files)
        size = batch.count * _PROBE_COST if batch.cut is LINK_CUTS[Role.VIDEO] else batch.size
        size = max(size, batch.count * _LEAST_COST)
        shrinks = batch.cut.read is video_reading.copy_videos and not batch.copies
        # Sending bytes to a worker would cost more than writing them down here.
        local = bool(carried) and (batch.copies or batch.cut.read in _ONLY_COPYING)
        args = (batch.cut.read, job, source, batch.number, batch.files)
        key = f"read-{batch.number}"
        return Task(key, reading.run_batch, args, None if shrinks else size, carried, local)

"""The join that gives samples their clips, and stores the recordings that those use."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.job import Harvest, Job
from signdata.corpora.engine.space import require_space
from signdata.corpora.engine.takes import Take, assemble, choose
from signdata.corpora.engine.video_reading import store_takes
from signdata.corpora.engine.walk import video_task_bytes
from signdata.corpora.reader import Origin, Role
from signdata.corpora.report import ABSENT, Record
from signdata.errors import SigndataError
from signdata.jobs import Task
from signdata.progress import track
from signdata.schema import Clip, Shard
from signdata.store.files import capped

Stored = tuple[Harvest, list[Take]]
Run = Callable[[Iterable[Task[Stored]]], Iterator[Stored]]

# Tables give times in hundredths of a second, so an end may pass the last frame by a little.
_SLACK_SECONDS = 0.1


class Footage(Mapping[str, list[Clip]]):
    """Each sample's clips, read from the catalog as they are wanted."""

    def __init__(self, job: Job, catalog: Catalog) -> None:
        self._job, self._catalog = job, catalog
        self.shards: list[Shard] = []
        self.added = 0
        """Recordings in use that the data set did not have before."""
        self.estimate = 0
        """Bytes that a dry run left uncopied."""
        self.known = 0
        """Recordings found that the data set had already."""
        self._expected = False

    def gather(self) -> None:
        """Choose one recording for each key and view."""
        catalog = self._catalog
        for pieces, _ in catalog.shelf(Role.VIDEO):
            stored = catalog.take(pieces[0].key, pieces[0].view)
            takes = [stored] if stored else []
            for found in assemble(self._job.reader, pieces):
                if isinstance(found, Take):
                    takes.append(found)
                else:
                    catalog.note(found)
            if takes:
                catalog.put_take(best := choose(takes))
                for take in takes:
                    if take.file != best.file:
                        catalog.note(take.record("ignored", f"{best.file} is used instead."))
            self.known += stored is not None
        rejected = any(note.kind == "video" for note in catalog.notes())
        self._expected = rejected or catalog.count("takes") > 0

    def join(self, run: Run, numbers: Iterator[int], check_space: bool) -> None:
        self._assign()
        # A recording that fails here leaves its samples to their next choice, if they have one.
        while self._store(run, numbers, check_space):
            self._assign()
        in_use = set()
        for take, asked, used in self._catalog.takes():
            if used:
                whole = take.fault is None
                self._catalog.note(
                    take.record("kept") if whole else take.record("incomplete", str(take.fault))
                )
                self.added += not take.stored
                in_use |= {path for path, _, _ in take.extents if not take.linked}
            elif asked:
                reason = "its samples take their video from another file, or have no usable span."
                self._catalog.note(take.record("ignored", reason))
            else:
                self._catalog.note(take.record("rejected", "it belongs to no sample."))
        self.shards = [shard for shard in self.shards if str(self._job.root / shard.path) in in_use]

    def _assign(self) -> None:
        self._catalog.clear_clips()
        if self._job.video == "none":
            return
        for record, metadata in self._catalog.samples():
            before = [*record.reasons], [*record.has]
            record.forget("video")
            if clips := self._clips(record, Origin(str(record.id), record.file, metadata)):
                record.has.append("video")
                self._catalog.put_clips(str(record.id), clips)
            elif self._expected and "video" not in record.lacks:
                record.note_lack("video", ABSENT)
            if (record.reasons, record.has) != before:
                self._catalog.update_sample(record)

    def _clips(self, record: Record, origin: Origin) -> list[Clip]:
        try:
            offered = self._job.reader.clips(origin, self._catalog)
        except SigndataError as error:
            record.note_lack("video", str(error))
            return []
        return [clip for clip in offered if self._inspect(clip, record)]

    def _inspect(self, clip: Clip, record: Record) -> bool:
        """Note what is odd about a clip. False if it shows nothing."""
        name, info = clip.recording.name, clip.recording.info
        start, length = clip.start or 0, info.duration
        if fault := self._catalog.fault_of(name, clip.recording.view):
            record.note_lack("video", fault)
        if length is not None and start >= length:
            record.note_lack("video", f"the span starts at {start:g} s; {name} has {length:.2f} s.")
            return False
        if length is not None and clip.end is not None and clip.end > length + _SLACK_SECONDS:
            record.reasons.append(
                f"video: the span ends at {clip.end:g} s, and is cut where {name} does, at "
                f"{length:.2f} s."
            )
        if info.fps and clip.end is not None and math.ceil(start * info.fps) >= clip.end * info.fps:
            record.reasons.append("video: the span is so short that no frame starts within it.")
        return True

    def _unstored(self) -> Iterator[Take]:
        for take, _, used in self._catalog.takes():
            spooled = Path(take.extents[0][0]).is_relative_to(self._job.spool)
            if used and not take.stored and (take.linked or spooled):
                yield take

    def _store(self, run: Run, numbers: Iterator[int], check_space: bool) -> bool:
        """Copy or shrink what is in use and not yet in a shard. True if a recording was lost."""
        job = self._job
        if job.video not in ("copy", "compact"):
            return False
        sizes = {(take.key, take.view): take.size for take in self._unstored()}
        total = sum(sizes.values())
        if job.dry_run:
            self.estimate = total
        if job.dry_run or not sizes:
            return False
        if check_space and job.video == "copy":
            begun = sum(path.stat().st_size for path in job.root.glob("video/*.arrow"))
            begun -= sum(shard.size for shard in self.shards)
            require_space(job, total - begun)

        def tasks() -> Iterator[Task[Stored]]:
            for places in capped(list(sizes), sizes.__getitem__, video_task_bytes(job, total)):
                number = next(numbers)
                takes = [self._catalog.take(*place) for place in places]
                size = sum(sizes[place] for place in places) if job.video == "copy" else None
                yield Task(f"store-{number}", store_takes, (job, number, takes), size)

        failed = set(sizes)
        verb = "Copying" if job.video == "copy" else "Shrinking"
        with track(f"{verb} video", total, "bytes") as advance:
            for harvest, takes in run(tasks()):
                self.shards += harvest.shards
                for record in harvest.records:
                    self._catalog.note(record)
                for take in takes:
                    self._catalog.put_take(take)
                    failed.remove((take.key, take.view))
                    advance(take.size)
        for key, view in failed:
            self._catalog.drop_take(key, view)
        return bool(failed)

    def __getitem__(self, sample_id: str) -> list[Clip]:
        return self._catalog.clips(sample_id)

    def __iter__(self) -> Iterator[str]:
        return self._catalog.ids_with_clips()

    def __len__(self) -> int:
        return self._catalog.count("clips")

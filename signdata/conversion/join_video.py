"""The join that gives samples their clips, and stores the recordings that those use."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from signdata.conversion.catalog import Catalog, FoundFiles
from signdata.conversion.drafts import Draft
from signdata.conversion.plan import Plan, require_space, video_task_bytes
from signdata.conversion.report import ABSENT
from signdata.conversion.staged import Candidate, TaskResult, VideoMode
from signdata.conversion.tasks import too_long
from signdata.conversion.video_tasks import store_recordings
from signdata.corpora.reader import Role
from signdata.errors import SigndataError
from signdata.jobs import Task
from signdata.progress import track
from signdata.schema import FRONT_VIEW, Clip, Recording
from signdata.startup import uncollected
from signdata.store.files import capped
from signdata.store.index import MISALIGNED_SECONDS
from signdata.video import VideoError
from signdata.video.fingerprints import fingerprint_of

Run = Callable[[Iterable[Task[TaskResult]]], Iterator[TaskResult]]
Findings = list[tuple[str, bool]]

# Tables give times in hundredths of a second, so an end may pass the last frame by a little.
_SLACK_SECONDS = 0.1


@dataclass
class VideoJoin:
    plan: Plan
    found: FoundFiles
    drafts: Sequence[Draft]
    offered: int = 0
    """Samples for which the reader found a clip."""
    estimate: int = 0
    """Bytes that a dry run left uncopied."""

    @property
    def _catalog(self) -> Catalog:
        return self.plan.catalog

    def run(self, run: Run) -> tuple[list[Candidate], list[Candidate]]:
        """Returns the recordings in use, and unused ones of which no other copy may be left."""
        self._assign()
        # A recording that fails here leaves its samples to their next choice, if they have one.
        while self._store(run):
            self._assign()
        catalog, in_use = self._catalog, self._in_use()
        used, spare = [], []
        for key, views in catalog.recordings.items():
            for view, each in views.items():
                if (key, view) in in_use:
                    used.append(each)
                    catalog.note(
                        each.line("incomplete", each.fault) if each.fault else each.line("kept")
                    )
                elif each.stored and not self.plan.earlier.is_given(catalog, each.file):
                    if not each.linked:
                        spare.append(each)
                        reason = "no sample uses it; --prune would delete it."
                        catalog.note(each.line("ignored", reason))
                elif (Role.VIDEO, key) in self.found.claimed or self.plan.earlier.subset:
                    reason = "its samples take their video from another file, or cannot use it."
                    catalog.note(each.line("ignored", reason))
                else:
                    catalog.note(each.line("rejected", "it belongs to no sample."))
        return used, spare

    def _candidate(self, recording: Recording) -> Candidate | None:
        """A reader may show a file under another view than it was found in."""
        views = self._catalog.recordings.get(recording.name, {})
        return views.get(recording.view) or views.get(FRONT_VIEW)

    def _in_use(self) -> set[tuple[str, str]]:
        recordings = (clip.recording for draft in self.drafts for clip in draft.clips)
        return {
            (recording.name, candidate.recording.view)
            for recording in recordings
            if (candidate := self._candidate(recording))
            and candidate.recording.extents is recording.extents
        }

    @uncollected()
    def _assign(self) -> None:
        catalog, folder = self._catalog, self.plan.earlier.folder
        if all(source.mode == "none" for source in catalog.sources.values()) and not (
            folder and folder.video
        ):
            return
        expected = bool(catalog.recordings) or any(line.kind == "video" for line in catalog.notes)
        clips_of = self.plan.job.reader.clip_finder([d.origin for d in self.drafts], self.found)
        self.offered = 0
        for draft in self.drafts:
            findings: Findings = []
            try:
                clips = clips_of(draft.origin, lambda text, own=findings: own.append((text, True)))  # type: ignore[misc]
            except SigndataError as error:
                clips, findings = [], [(str(error), True)]
            self.offered += bool(clips)
            if draft.stays and (stored := self._stored_clips(draft, clips)):
                findings = []
                clips = sorted(stored, key=lambda clip: clip.recording.view != FRONT_VIEW)
            draft.clips = [
                usable for clip in clips if (usable := self._inspect(draft, clip, findings))
            ]
            if expected and not draft.clips and not findings:
                findings.append((ABSENT, True))
            draft.findings = findings or ()

    def _stored_clips(self, draft: Draft, offered: Sequence[Clip]) -> list[Clip] | None:
        """For a sample that is not made again: its clips, if any must come from the data set."""
        earlier = self.plan.earlier
        if not (earlier.folder and (video := earlier.folder.video)) or draft.id not in video:
            return None
        clips = {clip.recording.view: clip for clip in offered}
        if not earlier.subset and len(clips) >= video.count_of(draft.id):
            return None
        for old in video[draft.id]:
            view, new = old.recording.view, clips.get(old.recording.view)
            if earlier.subset:
                better = new and new.timing != old.timing and new.end is not None
                if not (new and (better or _is_superseded(old.recording, new.recording))):
                    clips[view] = old
            elif new is None and (candidate := self._candidate(old.recording)):
                clips[view] = replace(old, recording=replace(candidate.recording, view=view))
        return list(clips.values())

    def _inspect(self, draft: Draft, clip: Clip, findings: Findings) -> Clip | None:
        """Note what is odd about a clip. None if it shows nothing, or too much."""
        name, info = clip.recording.name, clip.recording.info
        if (candidate := self._candidate(clip.recording)) and candidate.fault:
            findings.append((candidate.fault, True))
        start, end, length = clip.start or 0, clip.end, info.duration
        if length is not None and start >= length:
            finding = f"the span starts at {start:g} s; {name} has {length:.2f} s."
            findings.append((finding + self._likely_unit(draft, clip), True))
            draft.past_end = True
            return None
        if length is not None and end is not None and end > length + _SLACK_SECONDS:
            finding = (
                f"the span ends at {end:g} s, and is cut where {name} does, at {length:.2f} s."
            )
            unit = self._likely_unit(draft, clip)
            findings.append((finding + unit, bool(unit)))
        if info.fps and end is not None and math.ceil(start * info.fps) >= end * info.fps:
            findings.append(("the span is so short that no frame starts within it.", False))
        frames = round(shown * info.fps) if (shown := clip.duration) and info.fps else info.frames
        if fault := too_long(frames or 0, name):
            findings.append((fault, True))
            return None
        own = draft.origin.duration
        if clip.timing and own and shown and abs(own - shown) > MISALIGNED_SECONDS:
            cure = self.plan.job.reader.misaligned if end is None else ""
            finding = f"{name} shows {shown:.2f} s, and the sentence lasts {own:.2f} s. {cure}"
            findings.append((finding.strip(), True))
        return _within_picture(clip, findings) if clip.crop else clip

    def _likely_unit(self, draft: Draft, clip: Clip) -> str:
        """For a span far past the end of its recording, the unit in which it would fit."""
        info, last = clip.recording.info, clip.end or clip.start or 0
        typed = self.plan.job.reader.typed_times and "start_frame" not in draft.origin.metadata
        if not typed or not info.duration or last < 2 * info.duration:
            return ""
        fitting = {"frames (start_frame, end_frame)": info.frames or 0}
        fitting["milliseconds (start_ms, end_ms)"] = round(1000 * (info.duration + _SLACK_SECONDS))
        units = [unit for unit, most in fitting.items() if last <= most]
        return f" The times may be {' or '.join(units)}, and not seconds." if units else ""

    def _beside_unused_bytes(self) -> list[Candidate]:
        """Copies that must move, so that what shares their shards can be deleted."""
        folder = self.plan.earlier.folder
        if not folder or not folder.video:
            return []
        used = (self._catalog.recordings[key][view] for key, view in sorted(self._in_use()))
        copies = [each for each in used if not each.linked]
        rows = Counter(path for path, *_ in {e for each in copies for e in each.recording.extents})
        shards = {folder.root / shard.path: shard.rows for shard in folder.video.manifest.shards}
        partly = {path for path, count in rows.items() if count < shards.get(path, 0)}
        return [each for each in copies if any(e.path in partly for e in each.recording.extents)]

    def _store(self, run: Run) -> bool:
        """Copy or shrink what is in use and not yet in a shard. True if there was any."""
        catalog, job = self._catalog, self.plan.job
        waiting: dict[VideoMode, list[Candidate]] = defaultdict(list)
        if any(source.mode in ("copy", "compact") for source in catalog.sources.values()):
            for key, view in sorted(self._in_use()):
                each = catalog.recordings[key][view]
                source, first = catalog.source_of(each.file), each.recording.extents[0]
                loose = each.linked or first.path.is_relative_to(job.spool)
                if loose and not each.stored and source and source.mode in ("copy", "compact"):
                    waiting[source.mode].append(each)
        if self.plan.earlier.prune and not job.dry_run:
            waiting["copy"] += self._beside_unused_bytes()
            waiting = {mode: own for mode, own in waiting.items() if own}
        totals = {mode: sum(each.size for each in own) for mode, own in waiting.items()}
        if job.dry_run:
            self.estimate = sum(totals.values())
        if job.dry_run or not waiting:
            return False
        if self.plan.check_space and "copy" in totals:
            pattern = f"video/data-{job.shard_key(0)[:-5]}[0-9]*.arrow"
            begun = set(job.root.glob(pattern)) - {job.root / p for p in catalog.shards}
            require_space(job, totals["copy"] - sum(path.stat().st_size for path in begun))

        def tasks() -> Iterator[Task[TaskResult]]:
            for mode, own in waiting.items():
                most = video_task_bytes(mode, totals[mode])
                for group in capped(own, lambda each: each.size, most):
                    number = next(self.plan.numbers)
                    size = sum(each.size for each in group) if mode == "copy" else None
                    args = (replace(job, video=mode), number, group)
                    yield Task(f"store-{number}", store_recordings, args, size)

        with track("Storing video", sum(totals.values()), "bytes") as advance:
            for result in run(tasks()):
                catalog.shards |= {shard.path: shard for shard in result.shards}
                for line in result.rejected:
                    catalog.note(line)
                for each in result.videos:
                    catalog.recordings[each.recording.name][each.recording.view] = each
                    advance(each.size)
        for each in (each for own in waiting.values() for each in own):
            views = catalog.recordings[each.recording.name]
            if views[each.recording.view] is each:
                del views[each.recording.view]
                if not views:
                    del catalog.recordings[each.recording.name]
        return True


def _is_superseded(recording: Recording, new: Recording) -> bool:
    """A subset's copy may be cut, and is then no worse for having another fingerprint."""
    if recording.extents[0].size is not None:
        uncut = recording.info.frames == new.info.frames and recording.name == new.name
        return uncut and recording.fingerprint not in (new.fingerprint, None)
    try:
        return recording.fingerprint not in (fingerprint_of(recording), None)
    except VideoError:
        return True


def _within_picture(clip: Clip, findings: Findings) -> Clip | None:
    info = clip.recording.info
    if clip.crop is None or not info.width or not info.height:
        return clip
    x, y, width, height = clip.crop
    left, top = max(x, 0), max(y, 0)
    box = (left, top, min(x + width, info.width) - left, min(y + height, info.height) - top)
    if box == clip.crop:
        return clip
    picture = f"the {info.width}x{info.height} picture"
    if min(box[2:]) < 1:
        findings.append((f"the crop box {clip.crop} lies outside {picture}.", True))
        return None
    much = box[2] * box[3] < 0.8 * width * height
    hint = " It should be x, y, width and height." * much
    findings.append((f"the crop box {clip.crop} is cut to {picture}.{hint}", much))
    return replace(clip, crop=box)

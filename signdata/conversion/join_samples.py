"""The join that gives samples their keypoints and tiers, cut to their spans."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from signdata.conversion.catalog import FoundFiles
from signdata.conversion.corrections import CORRECTED
from signdata.conversion.drafts import Draft
from signdata.conversion.ledger import SampleEntry
from signdata.conversion.plan import Plan
from signdata.conversion.recutting import SAME_RATE, KeypointCut, RecutNeededError, Recutting
from signdata.conversion.report import ABSENT, ReportLine
from signdata.conversion.sample_tasks import Maker, Parts, Written, write_samples
from signdata.conversion.staged import (
    UNREADABLE_FRAME,
    AnnotationFile,
    Job,
    KeypointFile,
    skeleton_digest,
)
from signdata.conversion.tasks import too_long
from signdata.corpora.own_recordings import OwnRecordings
from signdata.corpora.reader import Row, TableReader, TierCut
from signdata.errors import SigndataError
from signdata.jobs import Task
from signdata.limits import MIB
from signdata.progress import track
from signdata.schema import (
    Sample,
    Skeleton,
    Span,
    Split,
    StreamInfo,
    TierFile,
)
from signdata.schema.media import front_clip
from signdata.startup import uncollected
from signdata.store.updating import Place, places_of

SHARD_ROWS = 20_000
SHARD_BYTES = 128 * MIB
# Cutting and writing an annotation is as much work as copying this many bytes of keypoints.
_ANNOTATION_BYTES = 1000

Run = Callable[[Iterable[Task[Written]]], Iterator[Written]]


@dataclass
class SampleJoin:
    plan: Plan
    found: FoundFiles
    drafts: Sequence[Draft]
    corrections: Mapping[str, Sample]
    _used: set[str] = field(default_factory=set)
    _unusable: dict[str, str] = field(default_factory=dict)
    """The keys of keypoint files, and why the samples that name these cannot use them."""
    _cuts: dict[str, list[TierCut]] = field(default_factory=lambda: defaultdict(list))
    _spans: dict[str, set[Span]] = field(default_factory=lambda: defaultdict(set))
    """By the key of a keypoint file, those of the rows that name it."""

    @cached_property
    def _expects_keypoints(self) -> bool:
        own = (draft.label and draft.label.has_keypoints for draft in self.drafts)
        return bool(self.plan.catalog.keypoints) or any(own)

    @cached_property
    def _skeleton_digest(self) -> str:
        return skeleton_digest(self.skeleton)

    @cached_property
    def skeleton(self) -> Skeleton:
        """A data set has one: where the files name theirs, the commonest."""
        job, folder = self.plan.job, self.plan.earlier.folder
        files = [file for _, file in sorted(self.plan.catalog.keypoints.items())]
        held = any(draft.stays and "keypoints" in draft.line.has for draft in self.drafts)
        if folder and (held or self.plan.earlier.fixed):
            return folder.manifest.skeleton
        if job.reader.skeleton or not files:
            return job.skeleton
        counts = Counter(file.skeleton for file in files)
        commonest = max(counts, key=counts.__getitem__)
        for file in files:
            if file.skeleton == commonest and file.skeleton_json:
                return Skeleton.model_validate_json(file.skeleton_json.read(job.spool).tobytes())
        return folder.manifest.skeleton if folder else job.skeleton

    @cached_property
    def track(self) -> StreamInfo | None:
        """Where keypoint files go when the labels have keypoints of their own."""
        files = self.plan.catalog.keypoints
        if not any(d.label and d.label.has_keypoints and d.id in files for d in self.drafts):
            return None
        return StreamInfo(
            name=self.plan.job.reader.track, width=self.skeleton.width, dtype="float32"
        )

    @uncollected()
    def prepare(self) -> list[tuple[Draft, Parts]]:
        """Settle what each sample is made of, and return those that have to be written."""
        earlier, reader = self.plan.earlier, self.plan.job.reader
        folder, entries = earlier.folder, earlier.ledger.samples
        stored = places_of(folder.manifest.shards) if folder else []
        tracked = folder and self.track and self.track.name in folder.stream_names("tracks")
        tracks = (
            places_of(folder.stream("tracks", reader.track).manifest.shards)
            if folder and tracked
            else []
        )
        if folder and isinstance(reader, OwnRecordings) and any(d.stays for d in self.drafts):
            Recutting(self.plan, self.found, reader, folder, self.drafts).check(self._cut)
        if isinstance(reader, TableReader):
            rows = [draft for draft in self.drafts if draft.row]
            fitted = reader.fit_rows([(d.row, d.clips) for d in rows if d.row], self.found)
            for draft, row in zip(rows, fitted, strict=True):
                draft.row = row
                if row.keypoints:
                    self._spans[row.keypoints].add(row.span)

        pending = []
        reshaped = bool(folder and folder.manifest.skeleton.width != self.skeleton.width)
        for draft in self.drafts:
            old = earlier.rows.get(draft.id)
            if draft.stays:
                assert old is not None
                draft.place = stored[old]
                if draft.id in self.corrections or reshaped:
                    pending.append(
                        (draft, Parts(draft.id, self.corrections.get(draft.id, stored[old])))
                    )
                if draft.id in self.corrections:
                    _mark_corrected(draft)
                continue
            parts = self._row_parts(draft, draft.row) if draft.row else self._label_parts(draft)
            assert draft.entry
            if old in self._corrected_rows:
                parts = parts._replace(corrected_row=old)
                _mark_corrected(draft)
            if old is not None and entries[old].digest == draft.entry.digest:
                draft.place, draft.track = stored[old], tracks[old] if tracks else None
                continue
            if label := draft.label:
                draft.place = label.place or stored[earlier.rows[label.id]]
                joined = parts.keypoints and (parts.keypoints.repairs or not label.has_keypoints)
                as_read = label.place and not joined and parts.corrected_row is None
                if as_read and not self.track:
                    continue
                parts = parts._replace(base=None if as_read else draft.place)
            pending.append((draft, self._with_holders(draft, parts)))
        if not earlier.fixed:
            self._account_for_files()
        return pending

    def _label_parts(self, draft: Draft) -> Parts:
        label = draft.label
        assert label
        file, frames = self._keypoints(draft, label.id, None)
        digest = _digest(label.content, file and file.digest)
        draft.entry = _entry(draft.line, digest, file and file.digest)
        return Parts(draft.id, None, label, file, frames)

    def _row_parts(self, draft: Draft, row: Row) -> Parts:
        line = draft.line
        if draft.past_end and not draft.clips and not row.span.whole:
            row = replace(row, sample=row.sample.model_copy(update={"duration": None}))
        line.reasons += row.remarks
        for what, reason in row.lacks.items():
            line.note(what, reason, lacking=True)
        file, frames = self._keypoints(draft, row.keypoints, row)
        keypoints = file and _part_digest(file, frames)
        tiers = tier_digest = None
        if cut := row.tiers:
            tiers = self.plan.catalog.annotations[cut.file], cut
            tier_digest = _digest(tiers[0].digest, *cut[1:])
            self._cuts[cut.file].append(cut)
        facts = file and row.keypoint_facts
        if facts and "width" not in facts:
            facts = {**facts, **self._stored_facts(draft, keypoints)}
        if file and not facts and (fps := self._video_rate(draft, file, frames)):
            facts = {"fps": fps} if abs(fps - (file.fields.get("fps") or 0)) > SAME_RATE else None
        fields = row.sample.__pydantic_serializer__.to_json(row.sample)
        digest = _digest(
            xxh3_64_hexdigest(fields), self._skeleton_digest, keypoints, facts, tier_digest
        )
        draft.entry = _entry(line, digest, keypoints, tier_digest)
        return Parts(draft.id, row.sample, None, file, frames, facts or None, tiers)

    def _cut(self, draft: Draft, row: Row, shared: bool) -> KeypointCut:
        """The keypoints that a sample would get if it were made again."""
        if (file := self.plan.catalog.keypoints.get(row.keypoints or "")) is None:
            return None, None
        try:
            frames = self._frames(draft, file, row, shared)
        except SigndataError:
            return None, None
        rate = self._video_rate(draft, file, frames) or file.fields.get("fps")
        return _part_digest(file, frames), rate

    def _video_rate(self, draft: Draft, file: KeypointFile, frames: range) -> float | None:
        """That of these frames of the video, if the file has a frame for each of the video's."""
        clip = front_clip(draft.clips)
        if not clip or clip.recording.info.frames != file.frames:
            return None
        if not (mean := clip.recording.info.fps) or len(frames) == file.frames:
            return mean
        return self.found.frame_times(clip.recording).rate_of(frames, mean)

    def _keypoints(
        self, draft: Draft, key: str | None, row: Row | None
    ) -> tuple[KeypointFile | None, range]:
        """Its file and the frames that it takes of it, with their findings in its report line."""
        line, file = draft.line, self.plan.catalog.keypoints.get(key) if key else None
        own = "keypoints" in line.has
        if file is None:
            if self._expects_keypoints and not own and "keypoints" not in line.lacks:
                line.note("keypoints", ABSENT, lacking=True)
            return None, range(0)
        try:
            frames = self._frames(draft, file, row, len(self._spans.get(file.key, ())) > 1)
        except SigndataError as error:
            self._unusable[file.key] = str(error)
            line.note("keypoints", str(error), lacking=True)
            return None, range(0)
        self._used.add(file.key)
        line.has = ("keypoints",)
        if file.files is not None and (absent := file.frames - file.files):
            line.note("keypoints", f"{absent} of {file.frames} frames have no file.", lacking=True)
        for repair in file.repaired(f"{self.plan.job.reader.track}: " if own else ""):
            line.note_repair(repair.kind, repair.where)
        for oddity, times in file.oddities:
            finding = f"{times} of {file.frames} frames have {oddity}."
            line.note("keypoints", finding, lacking=oddity == UNREADABLE_FRAME)
        return file, frames

    def _frames(self, draft: Draft, file: KeypointFile, row: Row | None, shared: bool) -> range:
        if file.skeleton != self._skeleton_digest:
            raise SigndataError(
                f"the skeleton of {file.file} is not {self.skeleton!r}, which most files have, and "
                "a data set holds one. Convert these samples separately."
            )
        frames = range(file.frames)
        if row and not row.span.whole:
            clip = front_clip(draft.clips)
            if draft.past_end and not clip:
                raise SigndataError(f"the span starts after the video of {file.file} ends.")
            info, fps = clip and clip.recording.info, file.fields.get("fps")
            if clip and info and info.frames == file.frames:
                # Frame for frame, since a file's stated rate is often rounded, or a mean.
                frames = self.found.frame_times(clip.recording).frames_of(clip)
            else:
                seconds = info.duration if info else None
                frames = row.span.keypoint_frames(file.frames, fps, seconds, file.file, shared)
            if not frames:
                raise SigndataError(f"no frame of {file.file} starts within the span.")
        if fault := too_long(len(frames), file.file):
            raise SigndataError(fault)
        return frames

    @cached_property
    def _corrected_rows(self) -> set[int]:
        folder, entries = self.plan.earlier.folder, self.plan.earlier.ledger.samples
        marked = (row for row, entry in enumerate(entries) if CORRECTED in entry.repairs)
        return {
            row for row in marked if folder and CORRECTED in folder.index["repairs"][row].as_py()
        }

    def _stored_facts(self, draft: Draft, keypoints: str | None) -> dict[str, Any]:
        """What a video that is not given again once told about the same keypoints."""
        earlier = self.plan.earlier
        row, given = earlier.rows.get(draft.id), earlier.scope.given
        if not earlier.folder or row is None or given >= self.plan.catalog.sources.keys():
            return {}
        if earlier.ledger.samples[row].keypoints != keypoints:
            return {}
        names = ("fps", "width", "height")
        stored = earlier.folder.samples.values(row, [f"keypoint_{name}" for name in names])
        return dict(zip(names, stored.values(), strict=True)) if stored["keypoint_width"] else {}

    @cached_property
    def _holders(self) -> dict[str | None, int]:
        entries = self.plan.earlier.ledger.samples
        return {
            held: row
            for row, entry in enumerate(entries)
            for held in (entry.keypoints, entry.tiers)
        }

    def _with_holders(self, draft: Draft, parts: Parts) -> Parts:
        """What was not read again is taken from a stored sample that was made from the same."""
        assert draft.entry
        if (file := parts.keypoints) and not file.parts:
            row = self._holders.get(draft.entry.keypoints)
            if row is not None:
                parts = parts._replace(frames=range(len(parts.frames)))
            parts = parts._replace(keypoints_row=self._holder(draft, file.file, row, file.digest))
        if parts.tiers and not parts.tiers[0].parts:
            row = self.plan.earlier.rows.get(draft.id)
            if row is None or self.plan.earlier.ledger.samples[row].tiers != draft.entry.tiers:
                row = None
            parts = parts._replace(
                tiers_row=self._holder(draft, parts.tiers[0].file, row, draft.entry.tiers)
            )
        return parts

    def _holder(self, draft: Draft, file: str, row: int | None, digest: str | None) -> int:
        if row is None and (row := self._holders.get(digest)) is None:
            source = self.plan.catalog.source_of(file)
            cuts = isinstance(self.plan.job.reader, OwnRecordings)
            raise RecutNeededError(
                f"{draft.id} needs a part of {file} that the data set does not hold. "
                "Give that file's source again, with the others.",
                [source.name] if source and cuts else [],
            )
        return row

    def _account_for_files(self) -> None:
        catalog, earlier = self.plan.catalog, self.plan.earlier
        held = {draft.entry.keypoints for draft in self.drafts if draft.stays and draft.entry}
        left_out = {line.file for line in catalog.notes if line.status in ("rejected", "ignored")}
        for name, table in catalog.tables.items():
            if table.data is None:
                catalog.note(ReportLine("kept", "table", name))
        for key, file in sorted(catalog.keypoints.items()):
            line = ReportLine("kept", "keypoints", file.file, (), key, files=file.files)
            used = key in self._used or file.digest in held
            if used or file.parts:
                catalog.note(line if used else self._unused(line))
        unread = any(not file.parts for file in catalog.annotations.values())
        remembered = {line.file: line for line in earlier.notes} if unread else {}
        for key, annotations in sorted(catalog.annotations.items()):
            line = ReportLine("kept", "file", key, (), key)
            if cuts := self._cuts.get(key):
                if annotations.parts:
                    line.reasons = _left_outside(annotations, cuts, self.plan.job)
                else:
                    line = remembered.get(key, line)
                catalog.note(line)
            elif annotations.parts and key not in left_out:
                catalog.note(self._unused(line))

    def _unused(self, line: ReportLine) -> ReportLine:
        reason = "it belongs to no sample in these sources."
        if any(draft.stays for draft in self.drafts[:1]):
            reason = "it belongs to no sample of a table that was given. Give its table too."
        return replace(line, status="rejected", reasons=(self._unusable.get(str(line.id), reason),))

    def write(self, pending: Sequence[tuple[Draft, Parts]], run: Run) -> None:
        job, catalog, folder = self.plan.job, self.plan.catalog, self.plan.earlier.folder
        shards = {shard.path: shard for shard in (folder.manifest.shards if folder else ())}
        shards |= catalog.shards
        groups = list(self._groups(pending))

        def tasks() -> Iterator[Task[Written]]:
            for split, group, size in groups:
                number, parts = next(self.plan.numbers), [each for _, each in group]
                bases = {
                    p.base.path: shards[p.base.path] for p in parts if isinstance(p.base, Place)
                }
                maker = Maker(
                    job, self.skeleton, self.track, bases, folder, self.plan.earlier.prune
                )
                args = (maker, split, job.shard_key(number), parts)
                yield Task(f"samples-{number}", write_samples, args, size, local=size < SHARD_BYTES)

        with track("Joining", len(pending)) as advance:
            for (_, group, _), (samples, tracks) in zip(groups, run(tasks()), strict=True):
                catalog.shards |= {shard.path: shard for shard in (samples, tracks) if shard}
                for row, (draft, _) in enumerate(each for each in group if each[1].base):
                    assert samples
                    draft.place = Place(samples.path, row)
                for row, (draft, _) in enumerate(group if tracks else ()):
                    assert tracks
                    draft.track = Place(tracks.path, row)
                advance(len(group))

    def _groups(
        self, pending: Sequence[tuple[Draft, Parts]]
    ) -> Iterator[tuple[Split, list[tuple[Draft, Parts]], int]]:
        group: list[tuple[Draft, Parts]] = []
        size = 0
        for position, (draft, parts) in enumerate(pending, 1):
            group.append((draft, parts))
            size += len(parts.frames) * self.skeleton.width * 4
            if parts.tiers:
                file = parts.tiers[0]
                annotations = sum(tier.annotations for tier in file.outline.tiers)
                size += _ANNOTATION_BYTES * annotations // len(self._cuts[file.file])
            last = position == len(pending) or pending[position][0].line.split != draft.line.split
            if last or len(group) >= SHARD_ROWS or size >= SHARD_BYTES:
                yield draft.line.split, group, size  # type: ignore[misc]
                group, size = [], 0


def _digest(*makings: object) -> str:
    return xxh3_64_hexdigest(repr(makings).encode())


def _part_digest(file: KeypointFile, frames: range) -> str:
    return file.digest if len(frames) == file.frames else _digest(file.digest, frames)


def _entry(line: ReportLine, *digests: str | None) -> SampleEntry:
    return SampleEntry(line.file, line.line, line.reasons, line.lacks, line.repairs, *digests)


def _mark_corrected(draft: Draft) -> None:
    if draft.entry and CORRECTED not in (line := draft.line).repairs:
        line.note_repair(CORRECTED, "its annotations")
        draft.entry = draft.entry._replace(reasons=line.reasons, repairs=line.repairs)


def _left_outside(file: AnnotationFile, cuts: Sequence[TierCut], job: Job) -> tuple[str, ...]:
    assert file.parts
    if any(cut.span.whole and cut.names is None for cut in cuts):
        return ()
    whole = TierFile(file.outline.tiers, file.parts[0].read(job.spool), ())
    taken: dict[tuple[str, ...] | None, Any] = defaultdict(lambda: np.zeros(len(whole.times), bool))
    for cut in cuts:
        taken[cut.names][whole.within(cut.span)] = True
    outside: Counter[str] = Counter()
    for name, own in whole.ranges.items():
        masks = [
            mask[own.start : own.stop] for names, mask in taken.items() if name in (names or [name])
        ]
        outside += {name: len(own) - int(np.any(masks, axis=0).sum())}
    listed = ", ".join(f"{name} ({count:,})" for name, count in outside.items())
    return (f"{outside.total():,} annotations lie outside every sample: {listed}.",) * bool(outside)

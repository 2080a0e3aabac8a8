"""Whole recordings from what the tasks found, and one choice for each key and view."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import isclose
from pathlib import Path

from signdata.conversion.catalog import Catalog, FoundFiles
from signdata.conversion.report import ReportLine
from signdata.conversion.staged import Candidate, FrameRun
from signdata.corpora.reader import Reader
from signdata.errors import some_of
from signdata.schema import Extent, Recording
from signdata.startup import uncollected
from signdata.video import VideoError, frame_order, is_frame_name
from signdata.video.fingerprints import file_fingerprint, frames_fingerprint

_NUMBER = re.compile(r"[0-9]+")
_MOST_GAPS = 1000


def assemble_frames(reader: Reader, catalog: Catalog) -> None:
    """Make a candidate of each folder of frames."""
    for place in list(catalog.frames):
        runs = catalog.frames.pop(place)
        first = runs[0]
        try:
            catalog.videos[first.folder] = _from_frames(reader, runs)
        except VideoError as error:
            key, view = first.entry.key, first.entry.view
            catalog.note(
                ReportLine("rejected", "video", first.folder, (str(error),), key, view=view)
            )


def _from_frames(reader: Reader, runs: Sequence[FrameRun]) -> Candidate:
    first = runs[0]
    if fault := next((run.fault for run in runs if run.fault), None):
        raise VideoError(fault)
    # Where a tar repeats a name, the later is the newer.
    frames = {name: (run, at) for run in runs for at, name in enumerate(run.names)}
    numbered = reader.first_frame is not None
    names = sorted(
        frames, key=(lambda n: frames[n][0].numbers[frames[n][1]]) if numbered else frame_order
    )
    ordered = [frames[name] for name in names]
    numbers = (
        [run.numbers[at] for run, at in ordered] if numbered else _numbers(first.folder, names)
    )
    if twins := next((at for at in range(1, len(names)) if numbers[at] == numbers[at - 1]), None):
        raise _mixed(first.folder, names[twins - 1], names[twins])

    sizes = [run.sizes[at] for run, at in ordered]
    paths = {run.path: Path(run.path) for run in runs}

    def image(position: int) -> Extent:
        run, at = ordered[position]
        if run.offsets is None:
            return Extent(paths[run.path] / names[position])
        return Extent(paths[run.path], run.offsets[at], run.sizes[at])

    def image_fingerprint(position: int) -> str:
        run, at = ordered[position]
        taken = run.fingerprints
        return taken[at] if taken else file_fingerprint(image(position), first.folder)

    linked = first.offsets is None
    if linked and _holds_only(first.path, len(names)):
        extents: tuple[Extent, ...] = (Extent(paths[first.path]),)
    else:
        extents = tuple(map(image, range(len(names))))
    fps = reader.frame_rate
    recording = Recording(
        *(first.entry.key, first.entry.view, "frames", extents),
        info=replace(first.info, frames=len(names), duration=len(names) / fps if fps else None),
        fingerprint=frames_fingerprint(sizes, image_fingerprint),
        modified=image(len(names) - 1).path.stat().st_mtime_ns if linked else None,
    )
    gaps = _gaps(numbers, reader.first_frame)
    fault = f"{first.folder} lacks the frames numbered {some_of(gaps)}." if gaps else None
    return Candidate(recording, first.folder, None, sum(sizes), first.entry.rank, fault)


def _numbers(folder: str, names: Sequence[str]) -> list[int]:
    """Each image's number, provided that all are of one sequence."""
    patterns = {_NUMBER.sub("#", name.lower()).rpartition(".")[0]: name for name in names[::-1]}
    if len(patterns) > 1:
        raise _mixed(folder, *sorted(patterns.values())[:2])
    rows = [tuple(map(int, _NUMBER.findall(name.rpartition(".")[0]))) for name in names]
    # Beside the frame's own number, a name may hold a camera's or a date.
    varying = [column for column in zip(*rows, strict=True) if len(set(column)) > 1]
    for column in varying:
        if all(one <= other for one, other in pairwise(column)) and len(set(column)) == len(rows):
            return list(column)
    if len(varying) > 1:
        other = next(at for at, number in enumerate(varying[0]) if number != varying[0][0])
        raise _mixed(folder, names[0], names[other])
    return list(varying[0]) if varying else [0] * len(names)


def _mixed(folder: str, one: str, other: str) -> VideoError:
    return VideoError(
        f"{folder} holds more than one sequence of images, such as {one} and {other}. "
        "Give each sequence a folder of its own, and each frame one number."
    )


def _gaps(numbers: Sequence[int], first: int | None) -> list[int]:
    """Numbers may go in steps, such as every fifth frame or milliseconds."""
    step = 1 if first is not None else min((b - a for a, b in pairwise(numbers)), default=1)
    gaps: list[int] = []
    for before, after in pairwise(numbers if first is None else [first - 1, *numbers]):
        if after - before > 1.5 * step and len(gaps) < _MOST_GAPS:
            gaps += range(before + step, after, step)[:_MOST_GAPS]
    return gaps


def _holds_only(folder: str, frames: int) -> bool:
    """Whether the folder can stand for its frames, no other image being among them."""
    names = os.listdir(folder)  # noqa: PTH208 (a million frames)
    return len(names) == frames or sum(map(is_frame_name, names)) == frames


@uncollected()
def choose_recordings(
    reader: Reader,
    catalog: Catalog,
    remembered: Sequence[Candidate],
    copies: Mapping[str | None, Recording],
    replacing: bool,
) -> None:
    """`copies` are the data set's own, by fingerprint, and spare copying the same bytes again.

    What is `remembered` gives way to an equal rival only when `replacing`.
    """
    found, rivals = FoundFiles(catalog), defaultdict(list)
    for name, candidate in list(catalog.videos.items()):
        if not candidate.stored and (copy := copies.get(candidate.recording.fingerprint)):
            catalog.videos[name] = _as_copy(candidate, copy)
    if all(each.recording.name == file for file, each in catalog.videos.items()):
        catalog.drop_packed_copies("video", catalog.videos, lambda each: each.recording.fingerprint)
    for candidate in catalog.videos.values():
        recording = candidate.recording
        if reason := reader.left_out(recording.name, candidate.file, found):
            catalog.note(candidate.line("ignored", reason))
        else:
            rivals[recording.name, recording.view].append(candidate)
    stored = {(each.recording.name, each.recording.view): each for each in remembered}
    for place in sorted(rivals.keys() | stored.keys()):
        own = rivals.get(place, [])
        if len(own) == 1 and place not in stored:
            best: Candidate | None = own[0]
        else:
            best = _choose(catalog, own, stored.get(place), replacing)
        if best and place[0] not in catalog.originals:
            catalog.recordings.setdefault(place[0], {})[place[1]] = best
    catalog.videos.clear()


def _as_copy(candidate: Candidate, copy: Recording) -> Candidate:
    own = candidate.recording
    shrunk = sum(extent.size or 0 for extent in copy.extents) != candidate.size
    rate = own.info.fps if own.kind == "frames" else None
    if shrunk and rate and not isclose(rate, copy.info.fps or 0, rel_tol=1e-3):
        return candidate  # The frames were shrunk at another --fps.
    info = copy.info if shrunk else own.info
    recording = replace(own, kind=copy.kind, extents=copy.extents, info=info, linked_sizes=())
    return candidate._replace(recording=recording, stored=True)


def _choose(
    catalog: Catalog, found: list[Candidate], stored: Candidate | None, replacing: bool
) -> Candidate | None:
    """The best rank. Of different videos that tie, none, unless one is in the data set already."""
    # Only a fuller copy can show that a folder of frames was left half unpacked.
    pool = found + ([stored] if stored and (not found or _is_there(stored)) else [])
    fullest = max((_frames(each) for each in pool if each.recording.kind == "frames"), default=0)
    pool = [each for each in pool if each.recording.kind == "file" or _frames(each) == fullest]
    rank = min(each.rank for each in pool)
    best = [each for each in pool if each.rank == rank]
    if stored in pool and not replacing:
        best = [stored]
    elif len(best) > 1 and stored in best:
        best.remove(stored)
    if len({each.recording.fingerprint for each in best}) > 1:
        if not (known := [each for each in best if each.stored]):
            files = some_of([each.file for each in best])
            reason = f"{files} are different videos for one sample. Remove all but the right one."
            for each in found:
                catalog.note(each.line("rejected", reason))
            return None
        best = known
    chosen = min(best, key=lambda each: (not each.stored, not each.linked))
    for other in found:
        if other is not chosen:
            catalog.note(other.line("ignored", f"{chosen.file} is used instead."))
    return chosen


def _frames(candidate: Candidate) -> int:
    return candidate.recording.info.frames or 0


def _is_there(candidate: Candidate) -> bool:
    return not candidate.linked or candidate.recording.extents[0].path.exists()

"""Recordings as they were found, and the choice among several of one key and view."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from signdata.corpora.engine.job import Piece
from signdata.corpora.reader import Reader, Role
from signdata.corpora.report import Record, Status
from signdata.errors import some_of
from signdata.schema import Extent, Recording, VideoInfo
from signdata.video import frame_order, is_frame_name

_path = lru_cache(maxsize=1024)(Path)


@dataclass(slots=True)
class Take:
    """A recording in plain values, with where it came from."""

    key: str
    view: str
    file: str
    kind: Literal["file", "frames"]
    info: Sequence[Any]
    extents: list[tuple[str, int, int | None]]
    linked: bool
    size: int = 0
    rank: int = 0
    stored: bool = False
    """It was in the data set before this run."""
    fault: str | None = None
    """Why it is incomplete."""
    linked_sizes: Sequence[int | None] = ()

    @classmethod
    def from_store(cls, recording: Recording, record: Record | None) -> Self:
        extents = [(str(path), offset, size) for path, offset, size in recording.extents]
        name, view, info = recording.name, recording.view, astuple(recording.info)
        linked = recording.extents[0].size is None
        file, fault = (record.file, " ".join(record.reasons) or None) if record else (name, None)
        take = cls(name, view, file, recording.kind, info, extents, linked)
        return replace(take, stored=True, fault=fault, linked_sizes=recording.linked_sizes)

    @property
    def frames(self) -> int:
        return VideoInfo(*self.info).frames or 0

    def recording(self) -> Recording:
        extents = tuple(Extent(_path(path), offset, size) for path, offset, size in self.extents)
        info = VideoInfo(*self.info)
        return Recording(self.key, self.view, self.kind, extents, info, tuple(self.linked_sizes))

    def as_file(self, info: VideoInfo) -> Self:
        return replace(self, kind="file", info=astuple(info))

    def moved(self, extents: Sequence[Extent]) -> Self:
        plain = [(str(path), offset, size) for path, offset, size in extents]
        return replace(self, extents=plain, linked=False)

    def record(self, status: Status, *reasons: str) -> Record:
        files = self.frames if self.kind == "frames" else None
        return Record(status, "video", self.file, [*reasons], self.key, view=self.view, files=files)


def assemble(reader: Reader, pieces: Sequence[Piece]) -> Iterator[Take | Record]:
    """Whole recordings from the pieces of one key and view; a record for each that is unusable."""
    folders: dict[tuple[str, bool], list[Piece]] = defaultdict(list)
    for piece in pieces:
        facts, linked = piece.facts, piece.facts.get("linked", False)
        if piece.role is Role.VIDEO_FRAME:
            folders[piece.file, linked].append(piece)
            continue
        extent = (piece.path, piece.offset, None if linked else piece.size)
        place = (piece.key, piece.view, piece.file)
        yield Take(*place, "file", facts["info"], [extent], linked, facts["bytes"], piece.rank)
    for (_, linked), runs in folders.items():
        yield _from_frames(reader, runs, linked)


def _from_frames(reader: Reader, runs: Sequence[Piece], linked: bool) -> Take | Record:
    first = runs[0]
    if faults := [run.facts["fault"] for run in runs if "fault" in run.facts]:
        return Record("rejected", "video", first.file, faults[:1], first.key, view=first.view)
    frames: dict[Any, tuple[Piece, int]] = {}
    for run in runs:
        numbered = reader.first_frame is not None
        places = run.facts["numbers"] if numbered else map(_place, run.facts["names"])
        for position, place in enumerate(places):
            frames[place] = (run, position)  # Where a tar repeats one, the later is the newer.
    ordered = [frames[place] for place in sorted(frames)]

    extents: list[tuple[str, int, int | None]]
    if not linked:
        spans = ((run.path, run.facts["spans"][position]) for run, position in ordered)
        extents = [(path, offset, size) for path, (offset, size) in spans]
    elif _holds_only(Path(first.path), len(ordered)):
        extents = [(first.path, 0, None)]
    else:
        extents = [(f"{run.path}/{run.facts['names'][at]}", 0, None) for run, at in ordered]
    fps = reader.frame_rate
    duration = len(ordered) / fps if fps else None
    info = replace(VideoInfo(*first.facts["info"]), frames=len(ordered), duration=duration)
    size = sum(run.facts["bytes"] for run in runs)
    take = Take(first.key, first.view, first.file, "frames", astuple(info), extents, linked, size)
    take.rank = first.rank
    if reader.first_frame is not None:
        expected = range(reader.first_frame, min(max(frames), 2 * len(frames) + 100))
        if gaps := [number for number in expected if number not in frames]:
            take.fault = f"{first.file} lacks the frames numbered {some_of(gaps)}."
    return take


def _place(name: str) -> tuple[object, str]:
    return frame_order(name), name


def _holds_only(folder: Path, frames: int) -> bool:
    """Whether the folder can stand for its frames, no other image being among them."""
    names = [path.name for path in folder.iterdir()]
    return len(names) == frames or sum(map(is_frame_name, names)) == frames


def choose(takes: Sequence[Take]) -> Take:
    """The best rank, then the most frames. A stored one stays unless it changed or has gone."""
    stored = next((take for take in takes if take.stored), None)
    found = [take for take in takes if not take.stored]
    # Only a fuller copy can show that a folder of frames was left half unpacked.
    fullest = max((take.frames for take in found if take.kind == "frames"), default=0)
    found = [take for take in found if take.kind == "file" or take.frames == fullest]
    if stored and (not stored.linked or Path(stored.extents[0][0]).exists()):
        found = [take for take in found if _supersedes(take, stored)]
    ranked = min(found, key=lambda take: (take.rank, -take.frames, not take.linked), default=stored)
    return ranked or takes[0]


def _supersedes(take: Take, stored: Take) -> bool:
    if take.file != stored.file:
        return take.kind == stored.kind == "frames" and take.frames > stored.frames
    moved = stored.linked and take.extents[0][0] != stored.extents[0][0]
    rewritten = take.kind == "file" and list(stored.linked_sizes) not in ([], [take.size])
    new, old = VideoInfo(*take.info), VideoInfo(*stored.info)
    reshaped = (new.frames, new.width, new.height) != (old.frames, old.width, old.height)
    return moved or rewritten or reshaped

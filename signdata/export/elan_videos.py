"""A file that ELAN can play for each recording of an export."""

import logging
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from signdata.errors import SigndataError
from signdata.jobs import Engine, Task
from signdata.progress import track
from signdata.schema import FRONT_VIEW, Clip, Extent, Recording
from signdata.store import Corpus
from signdata.store.file_names import file_stems
from signdata.store.space import check_free_space

logger = logging.getLogger(__name__)

_FOLDER = "videos"
_BLOCK = 8 << 20
_ENCODED_BYTES_PER_FRAME = 20_000

_Spans = dict[int, tuple[float | None, float | None]]


class Link(NamedTuple):
    path: str
    """Absolute, or from the top of the export."""
    start: float | None
    end: float | None
    crop: tuple[int, int, int, int] | None = None


def video_links(
    corpus: Corpus, folder: Path | None, engine: Engine | None
) -> list[dict[str, Link]]:
    """For each sample, its views. What is no file yet is written into `folder`, or left out."""
    links: list[dict[str, Link]] = [{} for _ in range(len(corpus))]
    if corpus.folder.video is None:
        return links
    from signdata.video import check_unchanged

    users: dict[tuple[str, str], list[int]] = defaultdict(list)
    sizes: dict[tuple[str, str], int] = {}
    for position, own in enumerate(links):
        for view, clip in corpus.clips(position).items():
            key, extent = (clip.recording.name, view), clip.recording.extents[0]
            own[view] = Link(str(extent.path), clip.start, clip.end, clip.crop)
            if clip.recording.kind == "frames" or extent.size is not None:
                sizes[key] = _size(clip.recording)
            elif key not in users and extent.path.exists():
                check_unchanged(clip.recording)
            users[key].append(position)

    names = dict(zip(sizes, _file_names(list(sizes)), strict=True))
    unpacked: dict[tuple[str, str], _Spans] = {}
    if folder and sizes:
        check_free_space(folder, sum(sizes.values()), "--no-unpack-video leaves that video out.")
        (folder / _FOLDER).mkdir()
        # A selection must not bring along the footage of the samples that it leaves out.
        narrowed = len(corpus) < len(corpus.folder.index)
        # Each recording is looked up again, since all of PHOENIX's frames would not fit in memory.
        clips = ([corpus.clips(at)[key[1]] for at in users[key]] for key in sizes)
        tasks = (
            Task(name, _unpack, (own, folder / name, narrowed), sizes[key])
            for (key, name), own in zip(names.items(), clips, strict=True)
        )
        with track("Unpacking video", total=len(sizes), unit="videos") as advance:
            for key, (spans, failure) in zip(names, (engine or Engine()).run(tasks), strict=True):
                if failure:
                    logger.warning(f"{key[0]} is left without video: {failure}")
                unpacked[key] = spans
                advance(1)
    for key, name in names.items():
        for number, position in enumerate(users[key]):
            own, span = links[position], unpacked.get(key, {}).get(number)
            own[key[1]] = Link(name, *span, own[key[1]].crop) if span else Link("", None, None)
    return [{view: link for view, link in own.items() if link.path} for own in links]


def _size(recording: Recording) -> int:
    if recording.kind == "file":
        return recording.extents[0].size or 0
    return (recording.info.frames or 0) * _ENCODED_BYTES_PER_FRAME


def _file_names(keys: list[tuple[str, str]]) -> list[str]:
    short = [Path(name).name.removesuffix(".mp4") for name, _ in keys]
    short = [
        s if view == FRONT_VIEW else f"{s}-{view}" for s, (_, view) in zip(short, keys, strict=True)
    ]
    counts = Counter(short)
    unique = (s if counts[s] == 1 else repr(key) for s, key in zip(short, keys, strict=True))
    return [f"{_FOLDER}/{stem}.mp4" for stem in file_stems(unique)]


def _unpack(clips: list[Clip], path: Path, only_these: bool) -> tuple[_Spans, str | None]:
    """Returns each clip's span in the file, and why any has none."""
    from signdata.video.cutting import cut

    recording = clips[0].recording
    try:
        if not (only_these and (part := cut(clips))):
            _write_whole(recording, path)
            return {number: (clip.start, clip.end) for number, clip in enumerate(clips)}, None
        if part.files and recording.kind == "file":
            path.write_bytes(part.files[0])
        elif part.files:
            path.write_bytes(b"".join(part.files))
            ends = accumulate(map(len, part.files))
            images = (
                Extent(path, e - len(f), len(f)) for f, e in zip(part.files, ends, strict=True)
            )
            _write_whole(replace(recording, extents=tuple(images), info=part.info), path)
    except SigndataError as error:
        return {}, str(error)
    return part.spans, next(iter(part.failures.values()), None)


def _write_whole(recording: Recording, path: Path) -> None:
    """Copy an MP4 unchanged, and encode anything else."""
    from signdata.video import encode_clip
    from signdata.video.extents import open_range

    if recording.kind == "file":
        with open_range(recording.extents[0], recording.name) as source:
            if source.read_at(4, 4) == b"ftyp":
                with path.open("wb") as file:
                    for start in range(0, source.size, _BLOCK):
                        file.write(source.read_at(start, _BLOCK))
                return
    path.write_bytes(encode_clip(Clip(recording)))

"""A file that ELAN can play for each recording of an export."""

import logging
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from signdata.errors import SigndataError
from signdata.export.names import file_stems
from signdata.jobs import Engine, Task
from signdata.progress import track
from signdata.schema import FRONT_VIEW, Clip, Recording
from signdata.store import Corpus
from signdata.store.space import check_free_space

logger = logging.getLogger(__name__)

_FOLDER = "videos"
_BLOCK = 8 << 20
_ENCODED_BYTES_PER_FRAME = 20_000


class Link(NamedTuple):
    path: str
    """Absolute, or from the top of the export."""
    start: float | None
    end: float | None


def video_links(corpus: Corpus, folder: Path | None, engine: Engine | None) -> list[list[Link]]:
    """For each sample, its views. What is no file yet is written into `folder`, or left out."""
    if corpus.folder.video is None:
        return [[] for _ in range(len(corpus))]
    paths: dict[tuple[str, str], str] = {}
    packed: dict[tuple[str, str], tuple[int, int]] = {}
    spans = []
    for position in range(len(corpus)):
        clips = corpus.clips(position).values()
        spans.append([((c.recording.name, c.recording.view), c.start, c.end) for c in clips])
        for recording in (clip.recording for clip in clips):
            key, extent = (recording.name, recording.view), recording.extents[0]
            if recording.kind == "file" and extent.size is None:
                paths[key] = str(extent.path)
            else:
                packed[key] = position, _size(recording)

    if folder and packed:
        needed = sum(size for _, size in packed.values())
        check_free_space(folder, needed, "--no-unpack-video leaves that video out.")
        (folder / _FOLDER).mkdir()
        names = dict(zip(packed, _file_names(list(packed)), strict=True))
        # Each recording is looked up again, since all of PHOENIX's frames would not fit in memory.
        tasks = (
            Task(name, _unpack, (corpus.clips(at)[key[1]].recording, folder / name), size)
            for (key, name), (at, size) in zip(names.items(), packed.values(), strict=True)
        )
        with track("Unpacking video", total=len(packed), unit="videos") as advance:
            for key, failure in zip(names, (engine or Engine()).run(tasks), strict=True):
                if failure:
                    logger.warning(f"{key[0]} is left without video: {failure}")
                else:
                    paths[key] = names[key]
                advance(1)
    return [[Link(paths[key], *span) for key, *span in own if key in paths] for own in spans]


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


def _unpack(recording: Recording, path: Path) -> str | None:
    """Copy an MP4 unchanged, and encode anything else. Returns why that failed, if it did."""
    from signdata.video import encode_clip
    from signdata.video.extents import open_range

    try:
        if recording.kind == "file":
            with open_range(recording.extents[0], recording.name) as source:
                if source.read_at(4, 4) == b"ftyp":
                    with path.open("wb") as file:
                        for start in range(0, source.size, _BLOCK):
                            file.write(source.read_at(start, _BLOCK))
                    return None
        path.write_bytes(encode_clip(Clip(recording)))
    except SigndataError as error:
        return str(error)
    return None

"""What the sources hold more than once, and which of the copies counts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product

from signdata.corpora.engine.job import Piece
from signdata.corpora.engine.spool import UNREADABLE_FRAME, load_frame_numbers
from signdata.corpora.reader import Role
from signdata.schema import VideoInfo
from signdata.sources import is_archive_name

_ARCHIVE_EXTENSION = re.compile(r"(\.tar)?\.[^.]+$", re.IGNORECASE)
_MOST_PLACES = 30


def one_sequence(pieces: Sequence[Piece]) -> list[Piece]:
    """Of the keypoints of one key: the first file, or the copy with the most readable frames."""
    if not pieces or pieces[0].role is not Role.POSE_FRAME:
        return list(pieces[:1])
    folders: dict[str, list[Piece]] = defaultdict(list)
    for run in pieces:
        folders[run.file].append(run)
    if len(folders) == 1:
        return list(pieces)
    # Folders that share no frame are parts of one copy, as in the zips of a Google Drive download.
    copies: list[tuple[set[int], list[Piece]]] = []
    for runs in folders.values():
        numbers = {number for run in runs for number in load_frame_numbers(run)}
        if rest := next((copy for copy in copies if copy[0].isdisjoint(numbers)), None):
            rest[0].update(numbers)
            rest[1].extend(runs)
        else:
            copies.append((numbers, runs))
    return max((runs for _, runs in copies), key=_readable_frames)


def _readable_frames(runs: Sequence[Piece]) -> int:
    return sum(run.facts["files"] - run.facts["odd"].get(UNREADABLE_FRAME, 0) for run in runs)


def unpacked_names(name: str) -> Iterator[str]:
    """Where a file of an archive lands: beside the archive, or in a folder named after it."""
    *folders, file = name.split("/")
    choices = [
        (folder, "", _ARCHIVE_EXTENSION.sub("", folder)) if is_archive_name(folder) else (folder,)
        for folder in folders
    ]
    for place in islice(product(*choices), 1, _MOST_PLACES):
        yield "/".join(filter(None, (*place, file)))


def same_content(one: Sequence[Piece], other: Sequence[Piece]) -> bool:
    return _signature(one) == _signature(other)


def _signature(pieces: Sequence[Piece]) -> object:
    """Video is never read whole, so its size and shape have to do."""
    facts = [piece.facts for piece in pieces]
    if "hash" in facts[0]:
        return facts[0]["hash"]
    if pieces[0].role not in (Role.VIDEO, Role.VIDEO_FRAME) or any("fault" in f for f in facts):
        return object()
    info = VideoInfo(*facts[0]["info"])
    size = sum(each["bytes"] for each in facts)
    return pieces[0].role, size, info.width, info.height, info.frames

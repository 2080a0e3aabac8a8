"""Cut the samples that lack features into tasks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from signdata.schema import Clip
from signdata.video import expected_frames

_LEAST_FRAMES = 64
_MOST_TASKS = 2000  # Each leaves two files until the run ends, and users have a file quota.


class Wanted(NamedTuple):
    """A sample's clip, without the long list of extents that a recording of frames has."""

    id: str
    position: int
    recording: str
    start: float
    end: float
    frames: int

    @classmethod
    def of(cls, sample: str, position: int, clip: Clip, fps: float | None) -> "Wanted":
        name = clip.recording.name
        end = math.inf if clip.end is None else clip.end
        frames = max(1, expected_frames(clip, fps))
        return cls(sample, position, name, clip.start or 0.0, end, frames)


Pass = list[Wanted]
"""Clips that one pass over a recording serves."""


def plan_passes(wanted: Sequence[Wanted], decoders: int) -> list[Pass]:
    """One for each recording; one too long for a single decoder is cut between sentences."""
    recordings: defaultdict[str, Pass] = defaultdict(list)
    for clip in wanted:
        recordings[clip.recording].append(clip)
    share = math.inf if decoders == 1 else max(1000, frames_of(wanted) / (2 * decoders))
    passes: list[Pass] = []
    for clips in recordings.values():
        passes.append([])
        frames, end = 0, 0.0
        for clip in sorted(clips, key=lambda clip: clip.start):
            if frames >= share and clip.start >= end:
                passes.append([])
                frames = 0
            passes[-1].append(clip)
            frames, end = frames + clip.frames, max(end, clip.end)
    return passes


def plan_tasks(passes: Sequence[Pass], workers: int, usual_frames: int) -> Iterator[list[Pass]]:
    """Tasks shrink towards the end, so that the workers finish together."""
    left = sum(map(frames_of, passes))
    most = max(usual_frames, left / _MOST_TASKS)
    task: list[Pass] = []
    frames = 0
    for clips in passes:
        task.append(clips)
        frames += frames_of(clips)
        fair = most if workers == 1 else max(_LEAST_FRAMES, left / (3 * workers))
        if frames >= min(most, fair) or frames == left:
            yield sorted(task, key=frames_of, reverse=True)
            task, left, frames = [], left - frames, 0


def frames_of(clips: Sequence[Wanted]) -> int:
    return sum(clip.frames for clip in clips)

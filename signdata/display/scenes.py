"""What may play together: a scene is one video, the keypoints that follow it, or both."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from signdata.display.playback import video_payload
from signdata.display.poses import drawable, pose_payload
from signdata.errors import SigndataError
from signdata.pose import project
from signdata.pose.cleaning import are_fractions
from signdata.schema import Clip, Keypoints
from signdata.schema.span import SLACK_FRAMES
from signdata.video.encoding import RATE_WHEN_UNKNOWN

if TYPE_CHECKING:
    from signdata.store import StoredSample

VideoSource = Callable[[str, Clip], dict[str, Any]]
"""Says where the page finds the video of a view: `url` or `data`. That is just the clip, unless a
`start` says where the span starts in it."""

_SLACK_SHARE = 0.02  # In NIASL2021, one sample's parts can have 611 frames and 619.
_NO_RATE = f"The frame rate is unknown, so this plays at {RATE_WHEN_UNKNOWN:g} frames a second."
_FRACTIONS = (
    "The keypoints run from 0 to 1 and not in pixels, so they are not drawn on the video. "
    "Convert or import their files again."
)


class _Figure(NamedTuple):
    """One track of a sample, without the points that are not drawn."""

    name: str
    views: list[str]
    evenly_timed: bool
    """A sample's own keypoints have a row for each frame instead, whenever that appears."""
    keypoints: Keypoints
    wild: int

    def rows_for(self, scene: dict[str, Any], frames: float) -> float:
        """How many rows go frame for frame. Even ones never do, if the video's rate varies."""
        times = np.array(scene["video"]["times"][:-1] if "video" in scene else [0])
        uneven = np.abs((times - times[0]) * scene["fps"] - np.arange(len(times))).max() >= 0.5
        return math.inf if uneven and self.evenly_timed else frames


def stage(sample: "StoredSample", source: VideoSource) -> dict[str, Any]:
    """The scenes, the poses that they name, and how many wild points were left undrawn."""
    figures = [
        _Figure(track.name, track.views, track.info is not None, *drawable(keypoints))
        for track in sample.every_track()
        if not track.stale[0] and (keypoints := track[0]) and keypoints.frames
    ]
    poses: dict[str, dict[str, Any]] = {}
    scenes: list[dict[str, Any]] = []
    staged: dict[str, int] = {}
    apart, first_shown = None, False

    def pose(name: str, points: Keypoints, frames: float | None) -> str:
        # Equal counts go frame for frame, since a stored rate may have been rounded.
        fps = None if frames is None or _same_count(points, frames) else points.fps
        if (name := f"{name} at {fps}") not in poses:
            poses[name] = pose_payload(points, fps)
        return name

    for view, clip in sample.clips.items():
        scenes.append(scene := _video_scene(view, clip, source))
        frames = _frames(clip, scene)
        reasons = [_why_apart(each.keypoints, clip, frames) for each in figures]
        following = [each for each, reason in zip(figures, reasons, strict=True) if not reason]
        first_shown |= bool(reasons) and not reasons[0]
        if not following:
            apart = reasons[0] if reasons else None
            scene["notice"] = scene["notice"] or apart
            continue
        solid = [each for each in following if each.keypoints.kind == "3d"]
        flat = [each for each in following if each.keypoints.kind != "3d" and view in each.views]
        figure = (solid or flat or following)[0]
        scene["figure"] = pose(figure.name, figure.keypoints, figure.rows_for(scene, frames))
        staged[figure.name] = figure.wild
        if lengths := _unequal_lengths(figure.keypoints, clip, frames):
            _add_notice(scene, f"{lengths}, so they may be a few frames out of step.")
        camera = figure.keypoints.camera
        if flat and are_fractions(flat[0].keypoints):
            _add_notice(scene, _FRACTIONS)
        elif flat:
            scene["overlay"] = pose(
                flat[0].name, flat[0].keypoints, flat[0].rows_for(scene, frames)
            )
        elif camera and view in camera.projections:
            size = {"width": None, "height": None} if view != figure.views[0] else {}
            seen = project(figure.keypoints, view).replace(**size)
            scene["overlay"] = pose(
                f"{figure.name} from {view}", seen, figure.rows_for(scene, frames)
            )

    annotated = max((span.end for tier in sample.tiers.values() for span in tier), default=0)
    if figures and not first_shown:
        name, _, _, keypoints, wild = figures[0]
        staged[name] = wild
        rate = keypoints.fps or None
        end = keypoints.frames / (rate or RATE_WHEN_UNKNOWN)
        alone = _scene("Keypoints", max(end, annotated if rate else 0), rate, apart)
        if rate and annotated > end + 1 / rate:
            ends = f"The keypoints end at {end:.2f} s, and the annotations at {annotated:.2f} s."
            _add_notice(alone, ends)
        scenes.append(alone | {"figure": pose(name, keypoints, None), "timing": "keypoints"})
    if not scenes:
        duration = annotated and max(annotated, sample.duration or 0)
        scenes.append(_scene("Tiers", duration, RATE_WHEN_UNKNOWN, None) | {"framed": False})
    return {"scenes": scenes, "poses": poses, "wild": sum(staged.values())}


def _scene(name: str, duration: float, fps: float | None, notice: str | None) -> dict[str, Any]:
    return {
        "name": name,
        "duration": duration,
        "fps": fps or RATE_WHEN_UNKNOWN,
        "timed": bool(fps),
        "framed": True,
        "notice": notice or (None if fps else _NO_RATE),
    }


def _add_notice(scene: dict[str, Any], notice: str) -> None:
    scene["notice"] = " ".join(filter(None, [scene["notice"], notice]))


def _video_scene(view: str, clip: Clip, source: VideoSource) -> dict[str, Any]:
    info = clip.recording.info
    duration = clip.duration if info.fps else (info.frames or 0) / RATE_WHEN_UNKNOWN
    scene = _scene(f"{view.capitalize()} video", duration or 0, info.fps, None)
    scene["timing"] = clip.timing
    try:
        return scene | {"video": video_payload(clip) | source(view, clip)}
    except SigndataError as error:
        return scene | {"notice": str(error), "unreadable": True}


def _frames(clip: Clip, scene: dict[str, Any]) -> float:
    if "video" in scene:
        return len(scene["video"]["times"]) - 1
    info = clip.recording.info
    return (clip.duration or 0) * info.fps if info.fps else info.frames or 0


def _same_count(keypoints: Keypoints, frames: float) -> bool:
    return abs(keypoints.frames - frames) < 1.5


def _why_apart(keypoints: Keypoints, clip: Clip, frames: float) -> str | None:
    """None if the keypoints follow this video frame by frame."""
    if keypoints.timing != clip.timing:
        return (
            f"The video follows the {clip.timing or 'unnamed'} times and the keypoints the "
            f"{keypoints.timing or 'unnamed'} times, so each plays alone."
        )
    lengths = _unequal_lengths(keypoints, clip, frames, _SLACK_SHARE)
    return lengths and f"{lengths}, so each plays alone."


def _unequal_lengths(
    keypoints: Keypoints, clip: Clip, frames: float, share: float = 0
) -> str | None:
    """Both in words, if they differ by more than two frames and by more than `share`."""
    if _same_count(keypoints, frames):
        return None
    if not (keypoints.fps and (seconds := clip.duration)):
        return f"The video has {frames:.0f} frames and the keypoints {keypoints.frames}"
    own, slower = keypoints.frames / keypoints.fps, min(keypoints.fps, frames / seconds or 1)
    if abs(own - seconds) <= max(SLACK_FRAMES / slower, share * seconds):
        return None
    return f"The video lasts {seconds:.2f} s and the keypoints {own:.2f} s"

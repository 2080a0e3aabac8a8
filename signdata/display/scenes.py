"""What may play together: a scene is one video, the keypoints that follow it, or both."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from signdata.display.poses import drawable, pose_payload
from signdata.errors import SigndataError
from signdata.pose import project
from signdata.schema import FRONT_VIEW, Clip, Keypoints
from signdata.video.encoding import RATE_WHEN_UNKNOWN

if TYPE_CHECKING:
    from signdata.store import StoredSample

VideoSource = Callable[[str, Clip], dict[str, Any]]
"""Says where the page finds the video of a view: `url` or `data`, and the span's `start` there.
It may count the span's `frames`, which otherwise follow from the duration."""

_SLACK_SECONDS = 0.25
_SLACK_SHARE = 0.02
_NO_RATE = f"The frame rate is unknown, so this plays at {RATE_WHEN_UNKNOWN:g} frames a second."


def stage(sample: "StoredSample", source: VideoSource) -> dict[str, Any]:
    """The scenes, the poses that they name, and how many wild points were left undrawn."""
    clips = sample.clips
    stored = sample.keypoints
    keypoints, wild = drawable(stored) if stored and stored.frames else (None, 0)
    poses: dict[str, dict[str, Any]] = {}
    scenes: list[dict[str, Any]] = []
    apart = None

    def pose(name: str, points: Keypoints, clip: Clip | None) -> str:
        # Equal counts go frame for frame, since a stored rate may have been rounded.
        fps = None if clip is None or _same_count(points, clip) else points.fps
        if (name := f"{name} at {fps}") not in poses:
            poses[name] = pose_payload(points, fps)
        return name

    for view, clip in clips.items():
        scene = _video_scene(view, clip, source)
        if keypoints and (reason := _why_apart(keypoints, clip)):
            scene["notice"] = scene["notice"] or reason
            apart = reason
        elif keypoints:
            scene["figure"] = pose("figure", keypoints, clip)
            flat = _in_pixels(sample, keypoints, view)
            if flat is keypoints:
                scene["overlay"] = scene["figure"]
            elif flat and not _why_apart(flat, clip):
                scene["overlay"] = pose(view, flat, clip)
        scenes.append(scene)

    annotated = max((span.end for tier in sample.tiers.values() for span in tier), default=0)
    if keypoints and not any("figure" in scene for scene in scenes):
        rate = keypoints.fps or None
        duration = max(keypoints.frames / (rate or RATE_WHEN_UNKNOWN), annotated if rate else 0)
        alone = _scene("Keypoints", duration, rate, apart)
        scenes.append(alone | {"figure": pose("figure", keypoints, None), "timing": "keypoints"})
    if not scenes:
        duration = annotated and max(annotated, sample.duration or 0)
        scenes.append(_scene("Tiers", duration, RATE_WHEN_UNKNOWN, None) | {"framed": False})
    return {"scenes": scenes, "poses": poses, "wild": wild}


def _scene(name: str, duration: float, fps: float | None, notice: str | None) -> dict[str, Any]:
    return {
        "name": name,
        "duration": duration,
        "fps": fps or RATE_WHEN_UNKNOWN,
        "timed": bool(fps),
        "framed": True,
        "notice": notice or (None if fps else _NO_RATE),
    }


def _video_scene(view: str, clip: Clip, source: VideoSource) -> dict[str, Any]:
    info = clip.recording.info
    duration = clip.duration if info.fps else (info.frames or 0) / RATE_WHEN_UNKNOWN
    scene = _scene(f"{view.capitalize()} video", duration or 0, info.fps, None)
    scene["timing"] = clip.timing
    if not duration:
        return scene | {"notice": f"The span of this sample lies outside {clip.recording.name}."}
    try:
        return scene | {"video": source(view, clip) | {"width": info.width, "height": info.height}}
    except SigndataError as error:
        return scene | {"notice": str(error)}


def _frames(clip: Clip) -> float:
    info = clip.recording.info
    return (clip.duration or 0) * info.fps if info.fps else info.frames or 0


def _same_count(keypoints: Keypoints, clip: Clip) -> bool:
    return abs(keypoints.frames - _frames(clip)) < 1.5


def _why_apart(keypoints: Keypoints, clip: Clip) -> str | None:
    """None if the keypoints follow this video frame by frame."""
    if keypoints.timing != clip.timing:
        return (
            f"The video follows the {clip.timing or 'unnamed'} times and the keypoints the "
            f"{keypoints.timing or 'unnamed'} times, so each plays alone."
        )
    if _same_count(keypoints, clip):
        return None
    if keypoints.fps and (seconds := clip.duration):
        own = keypoints.frames / keypoints.fps
        if abs(own - seconds) <= max(_SLACK_SECONDS, _SLACK_SHARE * seconds):
            return None
        lengths = f"The video lasts {seconds:.2f} s and the keypoints {own:.2f} s"
    else:
        lengths = f"The video has {_frames(clip):.0f} frames and the keypoints {keypoints.frames}"
    return f"{lengths}, so each plays alone."


def _in_pixels(sample: "StoredSample", keypoints: Keypoints, view: str) -> Keypoints | None:
    """The points as this view's camera saw them. Those stored in pixels are the front view's."""
    front = view == FRONT_VIEW
    if keypoints.kind != "3d":
        return keypoints if front else None
    tracks = sample.tracks.values() if front else ()
    for track in tracks:
        if len(track) and track.shape[1:] == keypoints.values.shape[1:]:
            return drawable(keypoints.replace(values=track, kind="2d", camera=None))[0]
    if keypoints.camera and view in keypoints.camera.projections:
        return project(keypoints, view)
    return None

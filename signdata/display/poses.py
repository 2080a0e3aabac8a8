"""Keypoints as the page draws them."""

import base64
import re
from typing import Any

import numpy as np

from signdata.pose import drop_depth, mask_missing, mask_outliers
from signdata.pose.anatomy import are_legs, are_pictured, pictured_parts
from signdata.pose.geometry import dimensions
from signdata.schema import FloatArray, Keypoints, Part

_FRAMES_MEASURED = 64
_ROLES = {
    "left_hand": "left.*hand|hand.*left",
    "right_hand": "right.*hand|hand.*right",
    "face": "face",
}


def drawable(keypoints: Keypoints) -> tuple[Keypoints, int]:
    """Without undetected points and wild ones, and how many wild ones there were."""
    if keypoints.kind == "3d_confidence" and keypoints.skeleton.name == "mediapipe_holistic":
        keypoints = drop_depth(keypoints)  # Earlier releases stored MediaPipe's unscaled z.
    detected = mask_missing(keypoints)
    clean = mask_outliers(detected)
    wild = np.isnan(clean.values[..., 0]).sum() - np.isnan(detected.values[..., 0]).sum()
    return clean, int(wild)


def pose_payload(keypoints: Keypoints, fps: float | None) -> dict[str, Any]:
    """`fps` is None where each frame goes with one frame of the player."""
    axes, skeleton = dimensions(keypoints), keypoints.skeleton
    points = keypoints.values[..., :axes]
    confidence = keypoints.values[..., -1] if keypoints.kind != "3d" else np.ones(points.shape[:2])
    measured = points[:: len(points) // _FRAMES_MEASURED + 1]
    parts = [*map(skeleton.part, pictured_parts(skeleton))]
    # Signers are filmed from the hips up, and estimators make up the legs.
    framed = are_pictured(skeleton) & ~are_legs(skeleton)
    centre, extent = _bounds(measured[:, framed].reshape(-1, axes))
    reaches = {part.name: _reach(measured[:, skeleton.slice(part.name)]) for part in parts}
    has_face = any(reach and _role(name) == "face" for name, reach in reaches.items())
    return {
        "coordinates": _base64(points.astype("<f4")),
        "confidence": _base64((np.nan_to_num(confidence, nan=1).clip(0, 1) * 255).astype(np.uint8)),
        "dimensions": axes,
        "size": skeleton.size,
        "fps": fps,
        "width": keypoints.width,
        "height": keypoints.height,
        "centre": centre,
        "extent": extent,
        "parts": [
            {
                "role": _role(part.name),
                "start": skeleton.slice(part.name).start,
                "size": len(part.points),
                "edges": _off_the_face(part) if has_face else part.edges,
                "reach": reaches[part.name],
            }
            for part in parts
        ],
    }


def _base64(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def _role(part: str) -> str:
    return next((role for role, name in _ROLES.items() if re.search(name, part.lower())), "body")


def _off_the_face(part: Part) -> list[tuple[int, int]]:
    """A body's own lines to the eyes and ears would hide the brows, which carry grammar."""
    head = {at for at, point in enumerate(part.points) if point.endswith(("_eye", "_ear"))}
    return [edge for edge in part.edges if head.isdisjoint(edge)]


def _bounds(points: FloatArray) -> tuple[list[float], list[float]]:
    seen = points[np.isfinite(points).all(axis=1)].astype(np.float64)
    low, high = np.quantile(seen if len(seen) else np.zeros((1, points.shape[1])), (2e-3, 0.998), 0)
    return ((low + high) / 2).tolist(), np.maximum(high - low, 1e-6).tolist()


def _reach(frames: FloatArray) -> float:
    """How wide a part gets, so that its close-up keeps one scale throughout. 0 if never seen."""
    if not frames.size:
        return 0.0
    spans = np.fmax.reduce(frames[..., :2], axis=1) - np.fmin.reduce(frames[..., :2], axis=1)
    spans = spans[np.isfinite(spans).all(axis=1)]
    return float(np.quantile(spans.max(axis=1), 0.95)) if len(spans) else 0.0

"""`.pose` files, the format of the pose-format library.

OpenPose's and MediaPipe's skeletons take our part names on the way in and their own on the way
out, since pose-format's tools go by those names. Any other skeleton keeps its names.

The format has no place for a camera, a timing or a unit, so files written here end with a short
JSON note, which pose-format's readers never reach. Nor does it know NaN: that is written as minus
zero, which those readers take as zero, and so as a masked point.
"""

import math
import struct
from functools import cache
from typing import Any

import numpy as np
from pydantic import ValidationError

from signdata.errors import SigndataError
from signdata.extras import require
from signdata.limits import MAX_SAMPLE_FRAMES, MAX_SKELETON_POINTS
from signdata.schema import OPENPOSE_137, Camera, KeypointKind, Keypoints, Part, Skeleton
from signdata.schema.record import Record

_VERSIONS = (0.0, 0.1, 0.2)
_NOTE_MARK = b"signdata"
_MEDIAPIPE = "mediapipe_holistic"
_MEDIAPIPE_PARTS = {
    "POSE_LANDMARKS": "body",
    "FACE_LANDMARKS": "face",
    "LEFT_HAND_LANDMARKS": "left_hand",
    "RIGHT_HAND_LANDMARKS": "right_hand",
    "POSE_WORLD_LANDMARKS": "world_body",
}
_LIMB_COLOUR = (255, 0, 0)


class _Note(Record):
    kind: KeypointKind
    skeleton: str
    fps: float | None
    camera: Camera | None
    timing: str | None


def read_pose(data: bytes, name: str) -> Keypoints:
    """The one person in a `.pose` file. `name` is what an error calls the file."""
    header, body, rest = _unpack(data, name)
    note = _read_note(rest, name)
    coordinates, confidence = np.asarray(body.data.data), np.asarray(body.confidence)
    person = _only_person(confidence, name)
    values = np.dstack([coordinates[:, person], confidence[:, person]]).astype(np.float32)
    kind: KeypointKind = "2d" if values.shape[2] == 3 else "3d_confidence"
    fps = float(body.fps) if 0 < body.fps < np.inf else None
    if note:
        values[(values == 0) & np.signbit(values)] = np.nan
        kind = note.kind
        if fps and note.fps and math.isclose(fps, note.fps, rel_tol=1e-6):
            fps = note.fps  # The body has it in single precision.
    if kind == "3d":
        values = np.ascontiguousarray(values[..., :3])
    skeleton = _skeleton_of(header.components, values.shape[2], name)
    try:
        return Keypoints(
            values=values,
            kind=kind,
            skeleton=skeleton.model_copy(update={"name": note.skeleton}) if note else skeleton,
            fps=fps,
            width=header.dimensions.width or None,
            height=header.dimensions.height or None,
            camera=note.camera if note else None,
            timing=note.timing if note else None,
        )
    except ValidationError:
        raise _damaged(name, "its closing note does not fit its points") from None


def pose_bytes(keypoints: Keypoints) -> bytes:
    """A `.pose` file, version 0.2. An unknown rate or size is written as 0."""
    values, solid = keypoints.values, keypoints.kind == "3d"
    axes = 3 if solid else values.shape[2] - 1
    points = np.empty((*values.shape[:2], axes), "<f4")
    confidence = np.ones(values.shape[:2], "<f4")
    # One copy an axis is several times faster than NumPy's copy of a short last axis.
    planes = [*np.moveaxis(points, 2, 0), confidence]
    for stored, plane in zip(np.moveaxis(values, 2, 0), planes, strict=False):
        np.add(stored, 0, out=plane)  # Adding zero turns minus zero into zero.
    confidence[np.isnan(confidence)] = -0.0
    if (missing := np.isnan(points)).any():
        points[missing] = -0.0
        lost = np.logical_or.reduce([*np.moveaxis(missing, 2, 0)])
        confidence[lost & (confidence != 0)] = -0.0
    note = _Note(
        kind=keypoints.kind,
        skeleton=keypoints.skeleton.name,
        fps=keypoints.fps,
        camera=keypoints.camera,
        timing=keypoints.timing,
    )
    return b"".join(
        [
            _header(keypoints.skeleton, axes, keypoints.width or 0, keypoints.height or 0),
            struct.pack("<fIH", keypoints.fps or 0, keypoints.frames, 1),
            points.data,
            confidence.data,
            _NOTE_MARK,
            note.model_dump_json().encode(),
        ]
    )


def _damaged(name: str, cause: str) -> SigndataError:
    return SigndataError(f"{name} is not a whole .pose file: {cause}. Copy or export it again.")


def _unpack(data: bytes, name: str) -> tuple[Any, Any, bytes]:
    """The header, the body and whatever follows them."""
    require("exchange", "pose_format")
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader
    from pose_format.utils.reader import BufferReader

    reader = BufferReader(data)
    try:
        version = round(struct.unpack_from("<f", data)[0], 6)
        if version not in _VERSIONS:
            raise _damaged(name, "it does not begin with version 0, 0.1 or 0.2")
        header = PoseHeader.read(reader)
        _check_header(header, name)
        body_start = reader.read_offset
        body = NumPyPoseBody.read(header, reader)
    except (struct.error, ValueError, TypeError, IndexError, ZeroDivisionError):
        raise _damaged(name, "it is empty, cut short or of another format") from None
    frames = len(body.confidence)
    # Version 0.1 is read by its size, so one cut short would give coordinates as confidences.
    if version == 0.1 and struct.unpack_from("<H", data, body_start + 2)[0] != frames % 65536:
        raise _damaged(name, f"it is cut short, at {frames:,} frames")
    if frames > MAX_SAMPLE_FRAMES:
        raise SigndataError(
            f"{name} has {frames:,} frames; a sample may have {MAX_SAMPLE_FRAMES:,}. "
            "Cut it into sentences."
        )
    return header, body, data[reader.read_offset :]


def _check_header(header: Any, name: str) -> None:
    points = header.total_points()
    if not 0 < points <= MAX_SKELETON_POINTS:
        raise SigndataError(
            f"{name} has {points:,} points a frame; 1 to {MAX_SKELETON_POINTS:,} can be read. "
            "Keep the components you need with pose-format's get_components."
        )
    if header.num_dims() not in (2, 3):
        raise SigndataError(
            f"{name} has {header.num_dims()} coordinates a point. Save it as XYC or XYZC."
        )


def _read_note(rest: bytes, name: str) -> _Note | None:
    if not rest:
        return None
    try:
        return _Note.model_validate_json(rest.removeprefix(_NOTE_MARK))
    except ValidationError:
        raise _damaged(name, f"{len(rest):,} stray bytes follow its last frame") from None


def _only_person(confidence: np.ndarray, name: str) -> int:
    if not confidence.shape[1]:
        raise _damaged(name, "it holds no person")
    seen = np.flatnonzero((confidence > 0).any(axis=(0, 2)))
    if len(seen) > 1:
        raise SigndataError(
            f"{name} holds {len(seen)} people and does not say which one signs. "
            "Save it with the signer alone."
        )
    return int(seen[0]) if len(seen) else 0


def _skeleton_of(components: list[Any], values_per_point: int, name: str) -> Skeleton:
    from pose_format.utils.openpose import OpenPose_Components

    layout = [(component.name, component.points) for component in components]
    if layout == [(component.name, component.points) for component in OpenPose_Components]:
        return OPENPOSE_137.model_copy(update={"values_per_point": values_per_point})
    mediapipe = all(component.name in _MEDIAPIPE_PARTS for component in components)
    parts = []
    for component in components:
        if any(end >= len(component.points) for limb in component.limbs for end in limb):
            raise _damaged(name, f"a limb of {component.name} ends at a point that it lacks")
        part = Part(
            name=_MEDIAPIPE_PARTS[component.name] if mediapipe else component.name,
            points=tuple(point.lower() if mediapipe else point for point in component.points),
            # MediaPipe keeps its limbs in a set, so their order differs from file to file.
            edges=tuple(sorted(component.limbs) if mediapipe else component.limbs),
        )
        parts.append(part)
    title = _MEDIAPIPE if mediapipe else f"pose_{sum(len(part.points) for part in parts)}"
    return Skeleton(name=title, parts=tuple(parts), values_per_point=values_per_point)


@cache
def _header(skeleton: Skeleton, axes: int, width: int, height: int) -> bytes:
    require("exchange", "pose_format")
    from pose_format.utils.openpose import OpenPose_Components

    if skeleton.parts == OPENPOSE_137.parts:
        rows = [(c.name, c.points, c.limbs, c.colors) for c in OpenPose_Components]
    elif skeleton.name == _MEDIAPIPE:
        theirs = {ours: theirs for theirs, ours in _MEDIAPIPE_PARTS.items()}
        rows = [
            (theirs[part.name], list(map(str.upper, part.points)), part.edges, [_LIMB_COLOUR])
            for part in skeleton.parts
        ]
    else:
        rows = [(part.name, part.points, part.edges, [_LIMB_COLOUR]) for part in skeleton.parts]
    # Written here, since pose-format's writer cuts short any name that is not ASCII.
    pieces = [struct.pack("<f4H", 0.2, width, height, 0, len(rows))]
    for name, points, limbs, colours in rows:
        pieces += _text(name), _text("XYZ"[:axes] + "C")
        pieces += struct.pack("<3H", len(points), len(limbs), len(colours)), *map(_text, points)
        pieces += np.array(limbs, "<u2").tobytes(), np.array(colours, "<u2").tobytes()
    return b"".join(pieces)


def _text(text: str) -> bytes:
    return struct.pack("<H", len(text.encode())) + text.encode()

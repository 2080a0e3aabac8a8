"""The JSON file that OpenPose writes for each frame of a video."""

import struct
from typing import Any

import numpy as np
import orjson

from signdata.errors import SigndataError
from signdata.schema import OPENPOSE_137, FloatArray
from signdata.sources import parse_json

_PARTS = {
    "pose_keypoints_2d": 75,
    "face_keypoints_2d": 210,
    "hand_left_keypoints_2d": 63,
    "hand_right_keypoints_2d": 63,
}
_SHAPE = (OPENPOSE_137.size, 3)
_FLOATS = struct.Struct(f"={OPENPOSE_137.width}f")


def read_openpose_frame(data: bytes, name: str) -> tuple[FloatArray, str | None]:
    """The signer's points, NaN where OpenPose wrote none, and what was unusual about the frame."""
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError:
        document = parse_json(data, name)  # Slower; it takes a BOM and explains faults.
    people = document.get("people") if isinstance(document, dict) else None
    if not isinstance(people, list):
        raise SigndataError(f"{name} has no list of `people`, so it is not OpenPose's output.")
    if len(people) == 1:
        return _points(people[0], name)
    if not people:
        return np.full(_SHAPE, np.nan, np.float32), "no person, stored as missing"
    candidates = (_points(person, name)[0] for person in people)
    signer = max(candidates, key=lambda points: np.nansum(points[:, 2], dtype=np.float64))
    return signer, "several people, of whom the most confidently detected is stored"


def _points(person: Any, name: str) -> tuple[FloatArray, str | None]:
    numbers: list[float] = []
    oddity = None
    for key, length in _PARTS.items():
        part = person.get(key) if isinstance(person, dict) else False
        if not isinstance(part, list) or len(part) != length:
            if part not in (None, []):
                found = f"{len(part)} numbers" if isinstance(part, list) else "no list"
                raise SigndataError(
                    f"{name}: {key} holds {found}, and BODY_25 with face and hands has {length}."
                )
            part, oddity = [np.nan] * length, "a body part absent, stored as missing"
        numbers += part
    try:
        packed = _FLOATS.pack(*numbers)  # Thrice NumPy's speed, and it refuses what overflows.
    except (struct.error, OverflowError):
        packed = _pack_untidy(numbers, name)
    return np.ndarray(_SHAPE, np.float32, packed), oddity


def _pack_untidy(numbers: list[Any], name: str) -> bytes:
    try:
        return _FLOATS.pack(*(np.nan if number is None else float(number) for number in numbers))
    except (TypeError, ValueError, OverflowError):
        raise SigndataError(
            f"{name}: the keypoints hold something other than 32-bit numbers."
        ) from None

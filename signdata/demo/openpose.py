"""OpenPose's way of writing points, which NIASL2021 and How2Sign share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PARTS = {
    "pose": slice(0, 25),
    "face": slice(25, 95),
    "hand_left": slice(95, 116),
    "hand_right": slice(116, 137),
}


def flat_parts(values: NDArray[Any], kind: str) -> dict[str, NDArray[Any]]:
    """For each part's key, one flat row of numbers a frame."""
    return {
        f"{part}_keypoints_{kind}": np.ascontiguousarray(values[:, points]).reshape(len(values), -1)
        for part, points in PARTS.items()
    }

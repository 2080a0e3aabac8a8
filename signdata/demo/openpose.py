"""OpenPose's way of writing points, which NIASL2021 and How2Sign share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from signdata.schema.openpose import OPENPOSE_SLICES

PARTS = tuple(OPENPOSE_SLICES)


def flat_parts(values: NDArray[Any], kind: str) -> dict[str, NDArray[Any]]:
    """For each part's key, one flat row of numbers a frame."""
    return {
        f"{part}_keypoints_{kind}": np.ascontiguousarray(values[:, points]).reshape(len(values), -1)
        for part, points in OPENPOSE_SLICES.items()
    }

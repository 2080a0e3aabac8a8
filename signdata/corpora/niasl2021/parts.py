"""The four parts of OpenPose's skeleton as NIASL2021 lists them: a flat list for each frame."""

import reprlib
from typing import Any

import numpy as np
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import core_schema

from signdata.limits import MAX_SAMPLE_FRAMES
from signdata.schema import FloatArray
from signdata.schema.openpose import OPENPOSE_POINTS


def as_points(numbers: Any, points: int) -> FloatArray:
    """Whole frames of numbers, as (frames, points, 3)."""
    with np.errstate(over="ignore"):
        values = np.asarray(numbers, dtype=np.float32).reshape(-1, points, 3)
    if (too_large := np.isinf(values)).any():
        frame = too_large.any(axis=(1, 2)).argmax()
        raise ValueError(f"frame {frame} holds a number too large to be a coordinate")
    return values


def check_frame_count(frames: int) -> None:
    if frames > MAX_SAMPLE_FRAMES:
        raise ValueError(f"{frames:,} frames are more than the limit of {MAX_SAMPLE_FRAMES:,}")


class Frames:
    """Annotates a model's field: lists of numbers in the file, one checked array in the model."""

    def __init__(self, prefix: str) -> None:
        self.points = OPENPOSE_POINTS[prefix]

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            self._validate,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda values: values.reshape(-1, 3 * self.points).tolist()
            ),
        )

    def __get_pydantic_json_schema__(
        self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        numbers = {"type": "array", "items": {"type": ["number", "null"]}}
        length = {"minItems": 3 * self.points, "maxItems": 3 * self.points}
        return {"type": "array", "items": numbers | {"anyOf": [length, {"maxItems": 0}]}}

    def _validate(self, frames: object) -> FloatArray:
        if isinstance(frames, np.ndarray):
            return as_points(frames, self.points)
        if not isinstance(frames, list):
            raise ValueError("Input should be a list of frames")
        check_frame_count(len(frames))
        numbers = np.full((len(frames), 3 * self.points), np.nan)
        for number, frame in enumerate(frames):
            if frame is not None and frame != []:
                numbers[number] = self._frame(number, frame)
        return as_points(numbers, self.points)

    def _frame(self, number: int, frame: object) -> list[float]:
        if not isinstance(frame, list) or len(frame) != 3 * self.points:
            found = f"has {len(frame)} entries" if isinstance(frame, list) else "is not a list"
            raise ValueError(
                f"frame {number} {found}; {self.points} points need {3 * self.points} numbers"
            )
        return [_number(number, value) for value in frame]


def _number(frame: int, value: Any) -> float:
    try:
        if not isinstance(value, bool):
            return np.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"frame {frame} holds {reprlib.repr(value)}, which is not a number")

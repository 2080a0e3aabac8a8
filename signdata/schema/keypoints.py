"""A track of keypoints, with all that is needed to interpret its numbers."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from signdata.schema.media import FRONT_VIEW
from signdata.schema.openpose import OPENPOSE_137
from signdata.schema.record import Record
from signdata.schema.skeleton import Skeleton

FloatArray = NDArray[np.float32]

KeypointKind = Literal["2d", "3d", "3d_confidence"]
"""2d: x and y in pixels, and a confidence. 3d: x, y and z in millimetres, in the front camera's
frame. 3d_confidence: x, y and z in the estimator's own units, and a confidence."""

_Values = Annotated[
    FloatArray,
    PlainValidator(lambda values: np.asarray(values, dtype=np.float32)),
    PlainSerializer(lambda values: values.tolist(), when_used="json"),
    WithJsonSchema(
        {"type": "array", "description": "Frames x points x values; a missing number is NaN."}
    ),
]


class Camera(Record):
    projections: dict[str, tuple[float, ...]]
    """For each view, the row-major 3x4 matrix that takes 3D keypoints to its pixels."""

    def projection(self, view: str = FRONT_VIEW) -> NDArray[np.float64]:
        return np.array(self.projections[view]).reshape(3, 4)


class Keypoints(Record):
    values: _Values = Field(repr=False)
    kind: KeypointKind
    skeleton: Skeleton = OPENPOSE_137
    fps: float | None = None
    width: int | None = None
    height: int | None = None
    camera: Camera | None = None
    timing: str | None = None
    """Which of a corpus's segmentations these frames follow, where it has several."""

    @model_validator(mode="after")
    def _fits_skeleton(self) -> Self:
        frame = (self.skeleton.size, self.skeleton.values_per_point)
        if self.values.shape[1:] != frame:
            raise ValueError(
                f"values have shape {self.values.shape}; {self.skeleton.name} needs "
                f"(frames, {frame[0]}, {frame[1]})"
            )
        if (self.kind == "3d_confidence") != (frame[1] == 4):
            raise ValueError(f"{self.kind} keypoints cannot have {frame[1]} values a point")
        return self

    @property
    def frames(self) -> int:
        return len(self.values)

    def part(self, name: str) -> FloatArray:
        return self.values[:, self.skeleton.slice(name)]

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**dict(self), **changes})

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Keypoints)
            and {**dict(self), "values": None} == {**dict(other), "values": None}
            and np.array_equal(self.values, other.values, equal_nan=True)
        )

"""How features are made, and the record of it that is stored with them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from signdata.errors import UsageError
from signdata.limits import MAX_FRAME_SIDE
from signdata.schema import FRONT_VIEW
from signdata.schema.record import Record
from signdata.video import Crop, check_rate

DEFAULT_MODEL = "efficientnet_b0"
RANDOM_WEIGHTS = "random"


@dataclass(frozen=True)
class FeatureSettings:
    model: str = DEFAULT_MODEL
    """A timm model, with or without its weights' tag."""
    weights: str | Path | None = None
    """A checkpoint file; `"random"` for seeded untrained weights; None for timm's."""
    fps: float | None = None
    """None gives a row for each frame of the source."""
    crop: tuple[int, int, int, int] | None = None
    size: int | None = None
    """Frames are resized whole to this square. None takes the model's own."""
    view: str = FRONT_VIEW

    def __post_init__(self) -> None:
        check_rate(self.fps)
        if self.crop:
            Crop(*self.crop).checked()
        if self.size is not None and not 16 <= self.size <= MAX_FRAME_SIDE:
            raise UsageError(f"The size must be from 16 to {MAX_FRAME_SIDE}, not {self.size}.")


class Network(Record):
    """A pooled image model, known by its content."""

    model: str
    weights: str
    """SHA-256 of the tensors, so that a renamed or resaved file is the same weights."""
    origin: Literal["pretrained", "file", "random"]
    size: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    width: int


class Recipe(Record):
    """All that decides the values of extracted features. The device does not."""

    method: Literal["timm"] = "timm"
    network: Network
    resize: Literal["whole frame, bicubic"] = "whole frame, bicubic"
    fps: float | None = None
    crop: tuple[int, int, int, int] | None = None
    view: str = FRONT_VIEW

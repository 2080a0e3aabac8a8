"""How features are made, and the record of it that is stored with them."""

import re
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from signdata.errors import UsageError
from signdata.limits import MAX_FRAME_SIDE
from signdata.schema import FRONT_VIEW, StreamInfo
from signdata.schema.manifest import STREAM_NAME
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

    @property
    def default_name(self) -> str:
        architecture = self.model.rpartition("/")[2].partition(".")[0]
        return architecture if self.view == FRONT_VIEW else f"{architecture}_{self.view}"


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

    def stream(self, name: str) -> StreamInfo:
        provenance = self.model_dump(mode="json")
        return StreamInfo(name=name, width=self.network.width, fps=self.fps, provenance=provenance)


def check_name(name: str) -> str:
    if not re.fullmatch(STREAM_NAME, name):
        raise UsageError(
            f"{name!r} cannot name features. Give --name with letters, digits, '_', '-' and '.'."
        )
    return name


def differences(stored: StreamInfo, new: StreamInfo, ignore: Container[str] = ()) -> list[str]:
    """Why two sets of features cannot share a name; empty if they can."""
    old, now = _facts(stored), _facts(new)
    keys = ["method"] if old.get("method") != now.get("method") else list(old | now)
    return [
        f"{key} was {old.get(key)} and is now {now.get(key)}"
        for key in keys
        if old.get(key) != now.get(key) and key not in ignore
    ]


def _facts(info: StreamInfo) -> dict[str, Any]:
    facts = {**info.provenance, "width": info.width, "fps": info.fps}
    facts |= facts.pop("network", {})
    facts.pop("origin", None)  # The same weights may be downloaded here and copied there.
    return facts

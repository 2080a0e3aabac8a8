"""Pinhole cameras around the figure, and what a pose estimator would report through one."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from signdata.demo.anatomy import Floats

_DISTANCE = 2600.0
_VISIBLE_HEIGHT = 1130.0
_NECK_HEIGHT = 70.0  # above the optical axis
_TURNS = {"F": (0, 0), "L": (0, 25), "R": (0, -25), "U": (20, 0), "D": (-20, 0)}  # degrees


def in_front_camera(points: Floats) -> Floats:
    """From the figure's coordinates to the front camera's: x right, y down, z away."""
    neck: Floats = np.array([0, -_NECK_HEIGHT, _DISTANCE])
    return neck - points


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    view: str = "F"

    @property
    def pixels_per_mm(self) -> float:
        return self.height / _VISIBLE_HEIGHT

    @property
    def intrinsic(self) -> Floats:
        focal = self.pixels_per_mm * _DISTANCE
        return np.array([[focal, 0, self.width / 2], [0, focal, self.height / 2], [0, 0, 1]])

    @property
    def rotation(self) -> Floats:
        return np.asarray(cv2.Rodrigues(np.radians([*_TURNS[self.view], 0]))[0], dtype=float)

    @property
    def translation(self) -> Floats:
        pivot: Floats = np.array([0, 0, _DISTANCE])
        return pivot - self.rotation @ pivot

    @property
    def projection(self) -> Floats:
        return self.intrinsic @ np.column_stack([self.rotation, self.translation])

    def project(self, points: Floats) -> Floats:
        projection = self.projection
        homogeneous = in_front_camera(points) @ projection[:, :3].T + projection[:, 3]
        pixels: Floats = homogeneous[..., :2] / homogeneous[..., 2:]
        return pixels

    def detect(self, points: Floats, seed: int = 0) -> NDArray[np.float32]:
        """Pixels and a confidence, with a little noise; zeros for points outside the picture."""
        rng = np.random.default_rng(seed)
        pixels = self.project(points + rng.normal(scale=0.6, size=points.shape)).round(2)
        confidence = rng.uniform(0.6, 0.95, size=(*points.shape[:2], 1)).round(2)
        visible = ((pixels >= 0) & (pixels < (self.width, self.height))).all(-1, keepdims=True)
        return np.where(visible, np.concatenate([pixels, confidence], -1), 0).astype(np.float32)

"""Draws the figure from its keypoints, so that picture and points cannot disagree."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from signdata.demo.anatomy import HEAD_RADII, Floats
from signdata.demo.camera import Camera
from signdata.demo.motion import Performance

Colour = tuple[int, int, int]
Image = NDArray[np.uint8]

_INK: Colour = (52, 40, 56)
_MOUTH: Colour = (128, 44, 58)
_BLUSH: Colour = (240, 130, 120)
_WHITE: Colour = (255, 255, 255)
_OUTLINE = 5.0  # millimetres, like every size below
_OVERSAMPLING = 2
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Look:
    skin: Colour
    hair: Colour
    shirt: Colour
    bun: bool


LOOKS = (
    Look(skin=(250, 208, 174), hair=(70, 48, 54), shirt=(38, 120, 134), bun=True),
    Look(skin=(214, 156, 112), hair=(40, 34, 44), shirt=(62, 84, 150), bun=False),
    Look(skin=(244, 194, 160), hair=(176, 88, 52), shirt=(70, 112, 88), bun=True),
)


def draw(performance: Performance, camera: Camera, look: Look = LOOKS[0]) -> Image:
    """RGB frames of shape (frames, height, width, 3)."""
    backdrop = _backdrop(camera.width * _OVERSAMPLING, camera.height * _OVERSAMPLING)
    frames = np.empty((len(performance.points), camera.height, camera.width, 3), np.uint8)
    pen = _Pen(backdrop.copy(), camera.pixels_per_mm * _OVERSAMPLING)
    tracks = camera.project(performance.points) * _OVERSAMPLING / pen.scale
    for frame, points, signal in zip(frames, tracks, performance.signals, strict=True):
        pen.canvas[:] = backdrop
        body, face, left, right = np.split(points, [25, 95, 116])
        _torso(pen, body, look)
        _head(pen, face, look, signal)
        _arm(pen, body[5:8], look)
        _arm(pen, body[2:5], look)
        _hand(pen, left, look)
        _hand(pen, right, look)
        cv2.resize(pen.canvas, (camera.width, camera.height), frame, interpolation=cv2.INTER_AREA)
    return frames


@dataclass(frozen=True)
class _Pen:
    canvas: Image
    scale: float  # pixels for each millimetre

    def line(self, points: Floats, width: float, colour: Colour, closed: bool = False) -> None:
        thickness = max(1, round(width * self.scale))
        cv2.polylines(
            self.canvas, [self._fixed(points)], closed, colour, thickness, shift=_SUBPIXEL_BITS
        )

    def shape(self, points: Floats, colour: Colour, margin: float = 0) -> None:
        cv2.fillPoly(self.canvas, [self._fixed(points)], colour, shift=_SUBPIXEL_BITS)
        if margin:
            self.line(points, 2 * margin, colour, closed=True)

    def outlined(self, points: Floats, colour: Colour, edge: Colour, margin: float = 0) -> None:
        self.line(points, 2 * (margin + _OUTLINE), edge, closed=True)
        self.shape(points, colour, margin)

    def limb(self, points: Floats, width: float, colour: Colour, edge: Colour) -> None:
        self.line(points, width + 2 * _OUTLINE, edge)
        self.line(points, width, colour)

    def _fixed(self, points: Floats) -> NDArray[np.int32]:
        return (points * (self.scale * (1 << _SUBPIXEL_BITS))).astype(np.int32)


def _xy(x: float, y: float) -> Floats:
    return np.array([x, y], dtype=float)


@lru_cache
def _arc(width: float, height: float, start: float = 0, end: float = 360) -> Floats:
    angles = np.radians(np.linspace(start, end, 40 if width > 30 else 16))
    return np.column_stack([width * np.cos(angles), height * np.sin(angles)])


@lru_cache
def _mix(colour: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue


@lru_cache(maxsize=4)
def _backdrop(width: int, height: int) -> Image:
    image = np.full((height, width, 3), (222, 236, 242), np.uint8)
    cv2.circle(image, (width // 2, height // 2), round(height * 0.44), (252, 246, 232), -1)
    return image


def _torso(pen: _Pen, body: Floats, look: Look) -> None:
    neck, hem = body[1], _xy(0, 160)
    shoulders = neck + (body[[2, 5]] - neck) * 0.76
    outline = np.array(
        [shoulders[0], neck + _xy(0, 14), shoulders[1], body[12] + hem, body[9] + hem]
    )
    pen.outlined(outline, look.shirt, _mix(look.shirt, _INK, 0.6), margin=42)
    pen.shape(neck + _xy(0, -28) + _arc(64, 70, 0, 180), _mix(look.shirt, _WHITE, 0.75))
    shaded = _mix(look.skin, _MOUTH, 0.16)
    pen.line(np.array([neck + _xy(0, -70), neck + _xy(0, -18)]), 84, shaded)


def _head(pen: _Pen, face: Floats, look: Look, signal: str | None) -> None:
    centre, edge = (face[0] + face[16]) / 2, _mix(look.skin, _MOUTH, 0.55)
    width, height = HEAD_RADII
    if look.bun:
        pen.shape(centre + _xy(0, -165) + _arc(58, 50), look.hair)
    pen.shape(centre + _xy(0, -22) + _arc(width + 18, height + 4), look.hair)
    for ear in (centre + _xy(-width, 14), centre + _xy(width, 14)):
        pen.outlined(ear + _arc(17, 23), look.skin, edge)
    pen.outlined(centre + _arc(width, height), look.skin, edge)
    if signal == "Ci":
        pen.outlined(centre + _xy(0, 56) + _arc(width + 10, 72), look.skin, edge)
        pen.shape(centre + _arc(width, height), look.skin)
    for cheek in (face[68] + _xy(-24, 46), face[69] + _xy(24, 46)):
        pen.shape(cheek + _arc(23, 15), _mix(look.skin, _BLUSH, 0.45))
    fringe = [
        _arc(width + 8, height + 10, 180, 360),
        _xy(width + 8, -150) + _arc(98, 128, 90, 158),
        _xy(-width - 8, -140) + _arc(176, 94, 24, 90),
    ]
    pen.shape(centre + np.concatenate(fringe), look.hair)

    for pupil, brow in ((face[68], face[17:22]), (face[69], face[22:27])):
        pen.line(brow, 7, _mix(look.hair, _INK, 0.4))
        pen.shape(pupil + _arc(11, 14), _INK)
        pen.shape(pupil + _xy(3, -5) + _arc(3, 3), _WHITE)
    pen.line(face[31:36], 5, _mix(look.skin, edge, 0.7))
    pen.shape(face[48:60], _MOUTH, margin=1.5)
    if signal == "Tbt":
        pen.shape(face[57] + _arc(13, 12), _BLUSH)


def _arm(pen: _Pen, arm: Floats, look: Look) -> None:
    shoulder, elbow, wrist = arm
    sleeve, edge = _mix(look.shirt, _WHITE, 0.1), _mix(look.shirt, _INK, 0.6)
    pen.limb(arm[:2], 84, sleeve, edge)
    pen.limb(np.array([elbow, wrist + (elbow - wrist) * 0.12]), 74, sleeve, edge)
    pen.line(np.array([elbow + (shoulder - elbow) * 0.08, elbow]), 74, sleeve)


def _hand(pen: _Pen, hand: Floats, look: Look) -> None:
    edge, wrist = _mix(look.skin, _MOUTH, 0.62), hand[0]
    heel = wrist + (hand[17] - hand[9]) * 0.55 + (hand[9] - wrist) * 0.25
    palm = np.vstack([hand[[0, 1, 5, 9, 13, 17]], heel])
    pen.outlined(palm, look.skin, edge, margin=15)
    fingers = hand[1:].reshape(5, 4, 2)[::-1]
    for finger in fingers:
        pen.limb(finger, 23, look.skin, edge)
    pen.shape(palm, look.skin, margin=12)
    middle = palm.mean(axis=0)
    for finger in fingers:
        if np.hypot(*(finger[3] - middle)) < np.hypot(*(finger[2] - middle)) + 8:  # folded
            pen.limb(finger[1:], 21, look.skin, edge)

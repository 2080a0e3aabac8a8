"""OpenPose's 137 points for a cartoon figure.

Everything is in millimetres from the neck: x to the signer's right, y up, z forward.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

HEAD_RADII = (122.0, 132.0)
FACE_CONTROLS = ("shake", "nod", "frown", "open", "round", "smile")

_HEAD = np.array([0.0, 180.0, 10.0])
_SHOULDER = np.array([160.0, -32.0, 0.0])
_ARM_SEGMENT = 235.0
_WRIST_DEPTH = 210.0
_LEFT = np.array([-1.0, 1.0, 1.0])
# Hip, knee, ankle, big toe, small toe and heel of the right leg.
_LEG = np.array(
    [
        (95, -520, 0),
        (95, -880, 10),
        (95, -1220, 0),
        (85, -1270, 130),
        (135, -1270, 110),
        (95, -1270, -40),
    ],
    dtype=float,
)
# Knuckle (outward, up), length and fanning in degrees of the four fingers.
_FINGERS = ((-36, 86, 86, -13), (-12, 93, 94, -3), (12, 89, 86, 8), (35, 78, 68, 22))


def figure(right: Floats, left: Floats, face: Floats) -> Floats:
    """Points for each frame, from hands (outward, up, angle, shape) and `FACE_CONTROLS`."""
    right_hand, left_hand = _hand(right), _hand(left)
    face_points = _face(face)
    body = np.zeros((len(face), 25, 3))
    body[:, 0] = face_points[:, 30]
    body[:, 2:5] = _arm(right_hand[:, 0])
    body[:, 5:8] = _arm(left_hand[:, 0]) * _LEFT
    body[:, 8] = (0, _LEG[0, 1], 0)
    body[:, [9, 10, 11, 22, 23, 24]] = _LEG
    body[:, [12, 13, 14, 19, 20, 21]] = _LEG * _LEFT
    body[:, 15:19] = face_points[:, [68, 69, 0, 16]]
    return np.concatenate([body, face_points, left_hand * _LEFT, right_hand], axis=1)


def _arm(wrist: Floats) -> Floats:
    reach = wrist - _SHOULDER
    length = np.linalg.norm(reach, axis=1, keepdims=True)
    along = reach / length
    hanging = np.array([0.62, -1.0, -0.25])
    bend = hanging - along * (along @ hanging)[:, None]
    bend /= np.linalg.norm(bend, axis=1, keepdims=True)
    height = np.sqrt(np.maximum(_ARM_SEGMENT**2 - (length / 2) ** 2, 0))
    elbow = _SHOULDER + reach / 2 + bend * height
    return np.stack([np.broadcast_to(_SHOULDER, wrist.shape), elbow, wrist], axis=1)


def _hand(controls: Floats) -> Floats:
    outward, up, angle, thumb, *curls, spread = controls.T[:, :, None]
    points = np.zeros((len(controls), 21, 3))

    heading = np.radians(-58 + thumb * np.array([45, 95, 130]))
    points[:, 1] = (-22, 22, 0)
    steps = np.stack([np.sin(heading), np.cos(heading), thumb * np.full(3, 0.4)], axis=-1)
    points[:, 2:5] = points[:, 1:2] + np.cumsum(steps * np.array([[36], [28], [24]]), axis=1)

    for finger, ((x, y, length, fan), curl) in enumerate(zip(_FINGERS, curls, strict=True)):
        bend, lean = np.radians(curl * np.array([65, 165, 200])), np.radians(fan * spread)
        steps = np.stack(
            [np.cos(bend) * np.sin(lean), np.cos(bend) * np.cos(lean), np.sin(bend)], axis=-1
        )
        knuckle = 5 + 4 * finger
        points[:, knuckle] = (x, y, 0)
        bones = steps * length * np.array([[0.44], [0.31], [0.25]])
        points[:, knuckle + 1 : knuckle + 4] = np.array([x, y, 0]) + np.cumsum(bones, axis=1)

    across, along, depth = points.transpose(2, 0, 1)
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return np.stack(
        [
            outward + across * cos + along * sin,
            up - across * sin + along * cos,
            _WRIST_DEPTH + depth,
        ],
        axis=-1,
    )


def _face(controls: Floats) -> Floats:
    shake, nod, frown, opening, rounding, smile = controls.T[:, :, None]
    points = np.zeros((len(controls), 70, 3))
    x, y = points[..., 0], points[..., 1]

    jaw = np.linspace(0, np.pi, 17)
    x[:, :17], y[:, :17] = HEAD_RADII[0] * np.cos(jaw), -HEAD_RADII[1] * np.sin(jaw)

    inward = np.linspace(0, 1, 5)
    brow_x, brow_y = 72 - 44 * inward, 36 + 7 * np.sin(np.pi * inward) - frown * 14 * inward
    x[:, 17:22], y[:, 17:22] = brow_x, brow_y
    x[:, 22:27], y[:, 22:27] = -brow_x[::-1], brow_y[:, ::-1]

    y[:, 27:31] = np.linspace(5, -28, 4)
    x[:, 31:36], y[:, 31:36] = np.linspace(11, -11, 5), (-33, -38, -40, -38, -33)

    for first, pupil, centre in ((36, 68, 48), (42, 69, -48)):
        around = np.linspace(0, 2 * np.pi, 6, endpoint=False)
        x[:, first : first + 6] = centre + 12 * np.cos(around)
        y[:, first : first + 6] = -2 + 14 * np.sin(around)
        x[:, pupil], y[:, pupil] = centre, -2

    width, gap = 30 + 10 * smile - 17 * rounding, 3 + 11 * opening + 11 * rounding
    for first, count, size in ((48, 12, 1.0), (60, 8, 0.7)):
        around = np.linspace(0, 2 * np.pi, count, endpoint=False)
        corners = (1 - rounding) * (9 + 13 * smile - 12 * frown) * np.cos(around) ** 2
        x[:, first : first + count] = size * width * np.cos(around)
        y[:, first : first + count] = -78 + size * (gap * np.sin(around) + corners)

    points[:, 17:, 2] = 80
    x[:, 17:] += shake
    y[:, 17:] -= nod
    x += shake / 2
    y -= nod / 2
    points += _HEAD
    return points

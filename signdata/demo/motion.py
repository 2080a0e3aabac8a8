"""Words become movement: rest, then a transition and a stroke for each sign, then rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signdata.demo.anatomy import FACE_CONTROLS, Floats, figure
from signdata.demo.lexicon import HAND_SHAPES, Hand, Word

_REST = Hand("relaxed", 185, -420, -125)
_TRANSITION, _STROKE = 0.12, 0.24  # seconds
_WAVER = np.array([9.0, 9.0, 4.0, 0, 0, 0, 0, 0, 0])  # no sign is made the same way twice
_SIGNALS = {
    "Ci": {"round": 0.45},
    "Hs": {"shake": 16.0},
    "EBf": {"frown": 1.0},
    "Hno": {"nod": 14.0},
    "Mmo": {"open": 1.0},
    "Mo1": {"round": 1.0},
    "Tbt": {"open": 0.5},
    "Mctr": {"smile": 1.0, "open": 0.8},
}


@dataclass(frozen=True)
class Performance:
    points: Floats  # (frames, 137, 3), in the coordinates of `anatomy`
    spans: list[tuple[float, float]]  # each word's stroke, in seconds
    signals: list[str | None]  # the non-manual signal in each frame


def perform(
    words: Sequence[Word], fps: float, seed: int = 0, frames: int | None = None
) -> Performance:
    """Sign the words briskly, or at whatever pace fills exactly `frames`."""
    rng = np.random.default_rng(seed)
    neutral = [0.0] * len(FACE_CONTROLS)
    keys = [[*_controls(_REST), *_controls(_REST), *neutral]]
    for word in words:
        sign = word.sign
        expression = _SIGNALS.get(sign.signal or "", {})
        face = [expression.get(control, 0.0) for control in FACE_CONTROLS]
        waver = rng.normal(size=len(_WAVER)) * _WAVER
        for hand in (sign.start, sign.end):
            other = {"rests": _REST, "mirrors": hand, "holds": sign.start}[sign.other_hand]
            keys.append([*(_controls(hand) + waver), *_controls(other), *face])
        keys[-2][-len(face)] *= -1  # a head shake goes from one side to the other
    keys.append(keys[0])

    steps = np.array([_TRANSITION, _STROKE] * len(words) + [_TRANSITION])
    times = np.concatenate([[0], np.cumsum(steps * rng.uniform(0.85, 1.15, len(steps)))])
    frames = frames or round(times[-1] * fps) + 1
    times *= max(frames - 1, 0.5) / fps / times[-1]

    position = np.interp(np.arange(frames) / fps, times, np.arange(len(times)))
    before = np.minimum(position.astype(int), len(times) - 2)
    progress = (position - before)[:, None]
    eased = progress**2 * (3 - 2 * progress)
    controls = np.array(keys)[before] * (1 - eased) + np.array(keys)[before + 1] * eased
    right, left, face_controls = np.split(controls, [len(_WAVER), 2 * len(_WAVER)], axis=1)
    rounded = times.round(3).tolist()
    return Performance(
        figure(right, left, face_controls),
        list(zip(rounded[1:-1:2], rounded[2:-1:2], strict=True)),
        [words[key // 2].sign.signal if key % 2 else None for key in before],
    )


def _controls(hand: Hand) -> Floats:
    return np.array([hand.outward, hand.up, hand.angle, *HAND_SHAPES[hand.shape]])

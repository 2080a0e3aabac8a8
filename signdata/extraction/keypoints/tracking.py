"""Follow each person through a clip, and keep the one who signs.

Hands and face are found in every frame, each where it was in the last. The body costs as much as
a hand and moves far less, so it is found several times a second and filled in between.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from signdata.extraction.keypoints.models import Found, Models, Square
from signdata.extraction.keypoints.skeleton import MEDIAPIPE_543 as SKELETON
from signdata.video import Pixels

Rows = NDArray[np.float32]
"""Points as x, y and a confidence, with NaN for those not seen."""

_BODIES_A_SECOND = 8
_MOST_PEOPLE = 3
_CUT = 18  # The mean change of a pixel, from 0 to 255. Signing stays under 10.
_VISIBLE = 0.3
_WORTH_A_LOOK = 0.1  # The hand model often finds a hand that the body model doubts.
_SIGNING_SPEED = 0.4  # of the raised hands together, in a person's sizes a second

_BODY, _FACE = SKELETON.slice("body"), SKELETON.slice("face")


class _Arm(NamedTuple):
    """Positions in the skeleton."""

    shoulder: int
    elbow: int
    wrist: int
    pinky: int
    forefinger: int
    thumb: int
    hand: slice

    @classmethod
    def on(cls, side: str) -> "_Arm":
        names = "shoulder", "elbow", "wrist", "pinky", "index", "thumb"
        a, b, c, d, e, f = (SKELETON.index("body", f"{side}_{name}") for name in names)
        return cls(a, b, c, d, e, f, SKELETON.slice(f"{side}_hand"))


_ARMS = _Arm.on("left"), _Arm.on("right")


class _Person:
    """One person's points, in the frames that show them."""

    def __init__(self, models: Models, body: Found) -> None:
        self.body, self.followed = body, True
        self.first = True
        """Whether nobody else was in the picture when they came."""
        self.frames: list[int] = []
        self._models = models
        self._rows = bytearray()
        self._hands: list[Found | None] = [None, None]
        self._face: Found | None = None
        self._waiting: list[Rows] = []  # from the last frame whose body was found

    @property
    def size(self) -> float:
        """A little more than the shoulders' width, and the same from the side."""
        return _size(self.body)

    def resume(self, body: Found) -> None:
        self.body, self.followed = body, True

    def lose(self) -> None:
        self._hands, self._face, self.followed = [None, None], None, False
        self._settle(None)

    def advance(self, frame: Pixels, number: int, look: bool, found: bool = False) -> None:
        """Add a frame. The body is looked for if asked, or if a hand or the face has gone."""
        models, before = self._models, [self._face, *self._hands]
        self._face = self._face and models.face(frame, self._face.square)
        self._hands = [hand and models.hand(frame, hand.square) for hand in self._hands]
        now = [self._face, *self._hands]
        if not found and (look or any(a and not b for a, b in zip(before, now, strict=True))):
            if not (body := models.body(frame, self.body.square)):
                return self.lose()
            # One odd frame must not lead the square away.
            self.body = body._replace(square=self.body.square.halfway_to(body.square))
            found = True
        if found:
            self._drop_strays()
            self._face = self._face or self._find_face(frame)
        for side in sorted((0, 1), key=self._visibility, reverse=True):
            if not self._hands[side] and (found or self._is_raised(side)):
                self._hands[side] = self._find_hand(frame, side)
        if found and self._misfit(self._hands[::-1]) + 0.1 < self._misfit(self._hands):
            self._hands.reverse()
        row = np.full((SKELETON.size, 3), np.nan, np.float32)
        parts = [self.body, self._face, *self._hands]
        for part, place in zip(parts, (_BODY, _FACE, *(arm.hand for arm in _ARMS)), strict=True):
            if part:
                row[place, 0], row[place, 1] = part.points.real, part.points.imag
                row[place, 2] = part.confidence
        if found:
            self._settle(row)
        self._waiting.append(row)
        self.frames.append(number)
        return None

    def rows(self) -> Rows:
        self._settle(None)
        return np.frombuffer(self._rows, np.float32).reshape(-1, SKELETON.size, 3)

    def _settle(self, following: Rows | None) -> None:
        if following is not None and len(self._waiting) > 1:
            _fill_between(self._waiting, following)
        self._rows += b"".join(row.data for row in self._waiting)
        self._waiting = []

    def _drop_strays(self) -> None:
        """A crop can slip to the other hand, or to someone else."""
        if self._face and abs(self._face.points[1] - self.body.points[0]) > 0.4 * self.size:
            self._face = None
        left, right = self._hands
        for side in (0, 1) if self._misfit([left, None]) > self._misfit([None, right]) else (1, 0):
            if (hand := self._hands[side]) and not self._belongs(hand, side):
                self._hands[side] = None

    def _visibility(self, side: int) -> float:
        return float(np.asarray(self.body.confidence)[_ARMS[side].wrist])

    def _is_raised(self, side: int) -> bool:
        arm, points = _ARMS[side], self.body.points
        return bool(points[arm.wrist].imag < points[arm.shoulder].imag + self.size)

    def _gap(self, hand: Found, side: int) -> float:
        return float(abs(hand.points[0] - self.body.points[_ARMS[side].wrist]) / self.size)

    def _misfit(self, hands: list[Found | None]) -> float:
        """A hand is that of the nearest wrist, unless the body model takes that one for hidden."""
        held = [(hand, side) for side, hand in enumerate(hands) if hand]
        return sum(self._gap(hand, side) - self._visibility(side) / 2 for hand, side in held)

    def _belongs(self, hand: Found, side: int) -> bool:
        own, other = self._gap(hand, side), self._hands[1 - side]
        if own > 0.6 or own > 2 * self._gap(hand, 1 - side) + 0.15:
            return False
        return not other or abs(hand.points - other.points).mean() > 0.05 * self.size

    def _find_hand(self, frame: Pixels, side: int) -> Found | None:
        arm, points = _ARMS[side], self.body.points
        knuckles = (2 * points[arm.forefinger] + points[arm.pinky]) / 3
        wrist, (height, width) = points[arm.wrist], frame.shape[:2]
        palm = (wrist + knuckles) / 2
        in_sight = 0 <= palm.real < width and 0 <= palm.imag < height
        if not in_sight or self._visibility(side) < _WORTH_A_LOOK:
            return None
        squares = [self._models.hand_square(frame, wrist, knuckles)]
        if self._is_raised(side):
            # A hand that points at the camera, or is blurred, leaves the first square too small.
            squares.append(Square(knuckles, 0.7 * self.size * _direction(knuckles - wrist)))
        hands = (self._models.hand(frame, square) for square in squares)
        return next((hand for hand in hands if hand and self._belongs(hand, side)), None)

    def _find_face(self, frame: Pixels) -> Found | None:
        points = self.body.points
        eyes, mouth = points[1:7].mean(), points[9:11].mean()
        side = max(4.5 * abs(eyes - mouth), 2 * abs(points[7] - points[8]))
        rough = Square(points[:11].mean(), side * _direction(eyes - mouth))
        face = self._models.face(frame, rough)
        return face and self._models.face(frame, face.square)


def _size(body: Found) -> float:
    return max(abs(body.square.up) / 5, 1.0)


def _direction(vector: complex) -> complex:
    return vector / abs(vector) if vector else -1j


def _fill_between(rows: list[Rows], last: Rows) -> None:
    """The body moves evenly from the first row to `last`, and its arms keep up with the hands."""
    for step, row in enumerate(rows[1:], 1):
        share = step / len(rows)
        even = (1 - share) * rows[0] + share * last
        row[_BODY] = even[_BODY]
        for arm in _ARMS:
            ahead = row[arm.hand.start, :2] - even[arm.hand.start, :2]
            if not np.isnan(ahead[0]):
                row[[arm.wrist, arm.pinky, arm.forefinger, arm.thumb], :2] += ahead
                row[arm.elbow, :2] += ahead / 3


class Signer(NamedTuple):
    rows: Rows
    """One for each frame."""
    rivalled: bool
    """Whether someone else, who signed at the same time, may be the one meant."""


def follow_signer(models: Models, frames: Iterable[Pixels], fps: float) -> Signer:
    people: list[_Person] = []
    body_step = max(1, round(fps / _BODIES_A_SECOND))
    search_step = body_step * _BODIES_A_SECOND
    number, shape, before, change = -1, (0, 0), None, 0.0
    for number, frame in enumerate(frames):
        frame, shape = np.ascontiguousarray(frame), frame.shape[:2]
        small = cv2.resize(frame, (48, 48), interpolation=cv2.INTER_NEAREST)
        usual = change
        change = 0 if before is None else cv2.norm(small, before, cv2.NORM_L1) / small.size
        cut, before = change > _CUT, small
        for person in people:
            if person.followed and cut:
                person.lose()
            elif person.followed:
                person.advance(frame, number, look=number % body_step == 0)
        followed = _distinct(people)
        # In company, the one who is missing may be the signer.
        step = body_step if _missing(people, followed) else search_step
        if not followed or number % step == 0 or change > 3 * usual + 2:
            _search(models, frame, number, people, followed)
    signer = _choose(people, number + 1, fps)
    _hide_unseen(signer.rows, *shape)
    return signer


def _same_place(one: Found, other: Found) -> bool:
    small, large = sorted(map(_size, (one, other)))
    return large < 1.6 * small and abs(one.points[0] - other.points[0]) < 0.5 * large


def _distinct(people: list[_Person]) -> list[_Person]:
    """Those still followed. The crop of one who leaves can slip to another."""
    followed: list[_Person] = []
    for person in people:
        if person.followed and any(_same_place(person.body, other.body) for other in followed):
            person.lose()
        elif person.followed:
            followed.append(person)
    return followed


def _missing(people: list[_Person], followed: list[_Person]) -> list[_Person]:
    """Those who are lost, but for anyone who had gone before the present company came."""
    since = min((person.frames[0] for person in followed), default=0)
    return [person for person in people if not person.followed and person.frames[-1] >= since]


def _search(
    models: Models, frame: Pixels, number: int, people: list[_Person], followed: list[_Person]
) -> None:
    """Start to follow whoever is new, or is back where they were lost."""
    known = len(people)
    places = [(face, square) for face, _, square in models.people(frame)[:_MOST_PEOPLE]]
    # The detector misses a face that is small or half hidden, which the body model may still find.
    if missing := _missing(people, followed):
        last = max(missing, key=lambda person: person.frames[-1]).body
        places.append((last.points[0], last.square))
    for face, square in places:
        near = (abs(face - other.body.points[0]) < 0.5 * other.size for other in followed)
        if len(followed) == _MOST_PEOPLE or any(near):
            continue
        # The detector's square is rough, and the body model's own is the one it likes.
        body = models.body(frame, square)
        body = body and models.body(frame, body.square)
        if not body or any(_same_place(body, other.body) for other in followed):
            continue
        lost = (other for other in people if not other.followed and _same_place(body, other.body))
        if person := next(lost, None):
            person.resume(body)
        else:
            people.append(person := _Person(models, body))
        if person.frames[-1:] != [number]:
            person.advance(frame, number, look=False, found=True)
        followed.append(person)
    for person in people[known:]:
        person.first = len(followed) == len(people) - known


class _Claim(NamedTuple):
    """To be the signer. The greater wins."""

    signs_first: bool
    """Signs, and was not preceded by anyone."""
    travel: float
    """Of the raised hands, in pixels, with a little for being there at all."""
    signs: bool

    @classmethod
    def of(cls, person: _Person, fps: float) -> "_Claim":
        rows, travel = person.rows(), 0.0
        for arm in _ARMS:
            hand = rows[:, arm.hand, :2].mean(1) - rows[:, arm.shoulder, :2]
            steps = np.hypot(*np.diff(hand, axis=0).T)
            travel += steps[(hand[1:, 1] < person.size) & (steps > 0.01 * person.size)].sum()
        least = _SIGNING_SPEED * person.size * len(rows) / fps
        return cls(travel > least and person.first, travel + least / 4, travel > least)


def _choose(people: list[_Person], count: int, fps: float) -> Signer:
    """The strongest claim. Others fill in only if never seen beside it, as after a cut."""
    if len(people) == 1 and len(people[0].frames) == count:
        return Signer(people[0].rows(), False)
    rows = np.full((count, SKELETON.size, 3), np.nan, np.float32)
    travel, rivalled = np.zeros(count), False
    claims = {person: _Claim.of(person, fps) for person in people}
    for person in sorted(people, key=claims.__getitem__, reverse=True):
        claim, frames = claims[person], np.array(person.frames)
        free = travel[frames] == 0
        if (~free).sum() <= min(len(frames) / 2, math.ceil(fps / 4)):
            rows[frames[free]], travel[frames[free]] = person.rows()[free], claim.travel
        elif claim.signs_first or (claim.signs and claim.travel > travel[frames].max() / 2):
            rivalled = True
    return Signer(rows, rivalled)


def _hide_unseen(rows: Rows, height: int, width: int) -> None:
    """The models also guess at what is hidden, or beyond the picture's edge."""
    for some in np.array_split(rows, len(rows) // 256 + 1):
        x, y, confidence = np.moveaxis(some, 2, 0)
        seen = confidence >= _VISIBLE
        for arm in _ARMS:
            seen[:, arm.wrist] |= seen[:, arm.hand.start]
        some[~(seen & (x >= 0) & (x <= width) & (y >= 0) & (y <= height))] = np.nan

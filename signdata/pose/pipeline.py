"""From stored keypoints, 2D or 3D, to one kind of model input."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from signdata.errors import UsageError
from signdata.pose.anatomy import hands, leg_points, pictured_parts, reduce_skeleton, select_parts
from signdata.pose.augmentation import Augmentation
from signdata.pose.cleaning import fill_gaps, mask_missing, mask_outliers
from signdata.pose.common import COMMON_SKELETON, common_places, require_common, to_common
from signdata.pose.geometry import NORMALISED, drop_depth, normalise, project
from signdata.pose.timing import resample
from signdata.schema import FRONT_VIEW, Keypoints, Skeleton
from signdata.schema.keypoints import FloatArray
from signdata.schema.record import Record


class KeypointPipeline(Record):
    """Turns stored keypoints, 2D or 3D, into a model's input.

    The output has x and y of each point as the front camera sees it, in shoulder widths from the
    neck. NaN means missing. Depth and confidence are left out, because 2D samples lack the one
    and 3D samples the other.

    Attributes:
        common: Read the points of the common skeleton, which every estimator has.
        parts: The parts to keep. By default, all but MediaPipe's world landmarks.
        legs: Keep the legs, which are usually outside the picture and then made up.
        min_confidence: A point needs more than this, or it is missing.
        max_gap: Gaps of up to this many stored frames are interpolated.
        fingers_from_wrist: Measure fingers from their wrist, so that a hand shape has the same
            numbers wherever it is made.

    Examples:
        >>> KeypointPipeline(common=True)(sample.keypoints).shape[1]
        140
    """

    common: bool = False
    parts: tuple[str, ...] | None = None
    legs: bool = False
    min_confidence: float = 0.0
    max_gap: int = Field(default=5, ge=0)
    fingers_from_wrist: bool = True

    def kept(self, skeleton: Skeleton) -> Skeleton:
        """The points that the output has for keypoints of this `skeleton`, in their order."""
        if self.common:
            require_common(skeleton)
            skeleton = COMMON_SKELETON
        return reduce_skeleton(skeleton, *self._choice(skeleton))[0]

    def places(self, skeleton: Skeleton) -> NDArray[np.intp]:
        """Where the points that the output is made of lie in this `skeleton`."""
        if not self.common:
            return reduce_skeleton(skeleton, *self._choice(skeleton))[1]
        kept = reduce_skeleton(COMMON_SKELETON, *self._choice(COMMON_SKELETON))[1]
        places = common_places(skeleton)[kept]
        return places[places >= 0]

    def width(self, skeleton: Skeleton) -> int:
        """How many numbers a frame of the output has for keypoints of this `skeleton`."""
        return 2 * self.kept(skeleton).size

    def __call__(
        self,
        keypoints: Keypoints,
        fps: float | None = None,
        augment: Augmentation | None = None,
        rng: Generator | None = None,
    ) -> FloatArray:
        """Make one sample's input, a float32 array of the shape (frames, width).

        Args:
            keypoints: The sample's stored points.
            fps: Resample to this rate. Keypoints of unknown rate keep their frames.
            augment: Random changes to make.
            rng: The source of the random numbers, which `augment` needs.
        """
        if self.common:
            keypoints = to_common(keypoints)
        keypoints = mask_outliers(mask_missing(keypoints, self.min_confidence))
        views = list(keypoints.camera.projections) if keypoints.camera else []
        view = FRONT_VIEW if FRONT_VIEW in views else next(iter(views), None)
        keypoints = normalise(project(keypoints, view) if view else drop_depth(keypoints))
        keypoints = select_parts(keypoints, *self._choice(keypoints.skeleton))
        keypoints = fill_gaps(keypoints, self.max_gap)
        if fps is not None and keypoints.fps:
            keypoints = resample(keypoints, fps)
        if augment is not None:
            if rng is None:
                raise UsageError("Augmenting needs a generator: pass rng=np.random.default_rng(0).")
            keypoints = augment(keypoints, rng, NORMALISED)
        return self._flatten(keypoints)

    def _choice(self, skeleton: Skeleton) -> tuple[tuple[str, ...], frozenset[str]]:
        """The parts to keep, and the points to leave out of them."""
        parts = pictured_parts(skeleton) if self.parts is None else self.parts
        return parts, frozenset() if self.legs else leg_points(skeleton)

    def _flatten(self, keypoints: Keypoints) -> FloatArray:
        points = np.empty((keypoints.frames, keypoints.skeleton.size, 2), np.float32)
        for axis in range(2):
            plane = points[..., axis]
            plane[:] = keypoints.values[..., axis]
            for hand in hands(keypoints.skeleton) if self.fingers_from_wrist else ():
                plane[:, hand.start + 1 : hand.stop] -= keypoints.values[:, hand.start, axis, None]
        return points.reshape(keypoints.frames, 2 * keypoints.skeleton.size)

"""Video as a model's input: from the recordings or a small copy, cut, scaled and augmented."""

from collections import deque

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field
from torch.utils.data import get_worker_info

from signdata.errors import UsageError, some_of
from signdata.loading.alignment import Timeline, video_timeline
from signdata.loading.inputs import clip_timings
from signdata.pose import mask_missing, mask_outliers, project
from signdata.pose.anatomy import are_legs, are_pictured
from signdata.pose.cleaning import are_fractions
from signdata.schema import FRONT_VIEW, Clip, Keypoints
from signdata.schema.record import Record
from signdata.store import Corpus, Track
from signdata.video import Crop, Pixels, VideoError, box_of, frame_size
from signdata.video.resizing import (
    Look,
    Matrix,
    frame_count,
    resized_copy,
    resized_frames,
    scaled_box,
)

VIDEO = "video"
_GREY = np.array([0.299, 0.587, 0.114])
# On each side, as a share of the points' longer extent: room for the hair and the fingertips.
_MARGIN = 0.15


class VideoAugmentation(Record):
    """Random changes to video. They are drawn once for a clip, so that nothing flickers.

    Attributes:
        crop: The least share of the width and height that a random box keeps.
        flip: The chance of a mirror image, which swaps the hands and turns east into west.
        brightness: Brightness is multiplied by a factor within 1 plus or minus this.
        contrast: The same for contrast.
        saturation: The same for saturation.
    """

    crop: float = Field(0.85, gt=0, le=1)
    flip: float = Field(0.0, ge=0, le=1)
    brightness: float = Field(0.2, ge=0, le=1)
    contrast: float = Field(0.2, ge=0, le=1)
    saturation: float = Field(0.2, ge=0, le=1)

    def __call__(self, size: tuple[int, int], box: Crop, rng: Generator) -> Look:
        share = rng.uniform(self.crop, 1)
        width, height = (max(1, round(side * share)) for side in box[2:])
        x, y = rng.integers([box.width - width + 1, box.height - height + 1]).tolist()
        inner = Crop(box.x + x, box.y + y, width, height)
        return Look(size, inner, rng.random() < self.flip, self._colours(rng))

    def _colours(self, rng: Generator) -> Matrix:
        limits = np.array([self.brightness, self.contrast, self.saturation])
        brightness, contrast, saturation = 1 + limits * rng.uniform(-1, 1, 3)
        colours = np.eye(4)
        colours[:3, :3] = contrast * (saturation * np.eye(3) + (1 - saturation) * _GREY)
        colours[:3, 3] = (1 - contrast) * 128
        colours[:3] *= brightness
        return colours


def is_video(corpus: Corpus, name: str) -> bool:
    """`video`, `video_VIEW`, or the name of a small copy."""
    if name in corpus.folder.stream_names("copies"):
        return True
    streams = [*corpus.feature_names, *corpus.track_names]
    return name.partition("_")[0] == VIDEO and name not in streams


class VideoInput:
    """`crop` is a box, or the name of the keypoints that give each sample one."""

    width = 0

    def __init__(
        self,
        corpus: Corpus,
        name: str,
        view: str | None,
        size: tuple[int, int],
        crop: tuple[int, int, int, int] | str | None,
        augment: VideoAugmentation | None,
    ) -> None:
        if len(size) != 2 or min(size) < 1:
            raise UsageError(f"The size must be a positive width and height, not {size}.")
        self.corpus, self.size, self.augment = corpus, (size[0], size[1]), augment
        folder = corpus.folder
        self.copy = name if name in folder.stream_names("copies") else None
        self._region: Crop | None = None
        if self.copy:
            stream = folder.stream("copies", name)
            stream.require_fresh(corpus.rows)
            self.view, region = stream.info.views[0], stream.info.provenance["crop"]
            self._region = Crop(*region) if region else None
        else:
            self.view = name.partition("_")[2] or view or FRONT_VIEW
            views = folder.video.clips["view"].unique().to_pylist() if folder.video else []
            if views and self.view not in views:
                raise UsageError(
                    f"{corpus.path} has no {self.view} view. It has: {some_of(views)}."
                )
        if view not in (None, self.view):
            raise UsageError(f"The input {name} shows the {self.view} view, not {view}.")

        self._rates = np.array(folder.clip_column("fps", self.view), float)
        self.rates = self._rates[corpus.rows]
        names = ("start", "end", "fps", "frames")
        columns = (folder.clip_column(each, self.view).take(corpus.rows) for each in names)
        spans = zip(*(column.to_pylist() for column in columns), strict=True)
        counts = [frame_count(start, end, fps, frames or 0) for start, end, fps, frames in spans]
        self.frames = np.array(counts, np.int64)
        if self.copy:
            self.frames *= stream.frame_counts[corpus.rows] > 0

        self.crop: Crop | Track | None = None
        if isinstance(crop, str):
            self.crop = track = corpus.track(None if crop == "keypoints" else crop)
            flat = set(track.column("kind").drop_null().unique().to_pylist()) - {"3d"}
            if flat and self.view not in track.views:
                raise UsageError(
                    f"The track {track.name} is of the {track.views[0]} view, so it cannot give a "
                    f"box in the {self.view} view."
                )
            self.frames *= track.frame_counts > 0
        elif crop:
            self.crop = Crop(*crop).checked()
            self._check_box()

    def _check_box(self) -> None:
        """On one clip of each size, so that it fails now and not in the middle of an epoch."""
        corpus, rows = self.corpus, np.flatnonzero(self.frames)
        columns = (
            corpus.folder.clip_column(name, self.view).take(corpus.rows[rows]).to_pylist()
            for name in ("width", "height", "crop")
        )
        sizes = (
            tuple(own[2:]) if own else tuple(whole) for *whole, own in zip(*columns, strict=True)
        )
        for row in dict(zip(sizes, rows.tolist(), strict=True)).values():
            self._boxes(row, corpus.clips(row)[self.view])

    def whole_rates(self) -> NDArray[np.float64]:
        return self._rates

    def timeline(self, row: int) -> Timeline:
        clip = self.corpus.clips(row)[self.view]
        return video_timeline(clip, self.frames[row], self.rates[row], original=not self.copy)

    def uneven(self, row: int) -> None:
        """`take` reads by time: its numbers are ticks of the mean rate."""

    def timings(self) -> list[str | None]:
        return clip_timings(self.corpus, self.view)

    def take(self, row: int, numbers: NDArray[np.intp], seed: tuple[int, ...]) -> Pixels:
        if get_worker_info():
            cv2.setNumThreads(0)  # The workers are the parallelism, and a forked pool is dead.
        clip = self.corpus.clips(row)[self.view]
        region, box = self._boxes(row, clip)
        look = Look(self.size, box)
        if self.augment:
            look = self.augment(self.size, box, np.random.default_rng([*seed, 1]))
        out = np.empty((len(numbers), self.size[1], self.size[0], 3), np.uint8)
        if self.copy:
            assert look.box
            inside = look.box._replace(x=look.box.x - region.x, y=look.box.y - region.y)

            def look_at(*size: int) -> Look:
                return look._replace(box=scaled_box(inside, region[2:], size))

            video = self.corpus.folder.stream("copies", self.copy)[self.corpus.rows.item(row)]
            name = f"Its copy in {self.corpus.path / 'copies' / self.copy}"
            frames = resized_copy(video.tobytes(), name, numbers.tolist(), look_at, out)
        else:
            frames = resized_frames(clip, numbers.tolist(), look, out)
        deque(frames, maxlen=0)
        return out

    def _boxes(self, row: int, clip: Clip) -> tuple[Crop, Crop]:
        """What there is to read, and what is wanted of it, both in the clip's own pixels."""
        region = self._region or Crop(0, 0, *frame_size(clip))
        if isinstance(self.crop, Track):
            keypoints = self.crop[row]
            assert keypoints is not None  # rows without frames are never read
            points = _points_in(clip, keypoints)
            if not ((points >= region[:2]) & (points - region[:2] <= region[2:])).all(axis=1).any():
                raise VideoError("It has no keypoints in the picture to give a crop box.")
            return region, signer_box(points, region, self.size[0] / self.size[1])
        box = self.crop or region
        inside = box._replace(x=box.x - region.x, y=box.y - region.y)
        if min(inside) < 0 or not inside.fits(*region[2:]):
            what = f"{self.copy or clip.recording.name} of {self.corpus.value('id', row)}"
            raise UsageError(f"{box} does not fit in {what}, which shows {region}.")
        return region, box


def _points_in(clip: Clip, keypoints: Keypoints) -> NDArray[np.float64]:
    """Every sound point above the legs, as x and y in the clip's own pixels."""
    recording, info = clip.recording, clip.recording.info
    keypoints = mask_outliers(mask_missing(keypoints))
    if keypoints.kind == "3d":
        keypoints = project(keypoints, recording.view)
    chosen = are_pictured(keypoints.skeleton) & ~are_legs(keypoints.skeleton)
    points = keypoints.values[:, chosen, :2].reshape(-1, 2).astype(np.float64)
    points = points[np.isfinite(points).all(axis=1)]
    picture = np.array([info.width, info.height], float)
    if are_fractions(keypoints):
        points *= picture
    elif keypoints.width and keypoints.height:
        points *= picture / (keypoints.width, keypoints.height)
    own = box_of(clip)
    return points - (own[:2] if own else 0)


def signer_box(points: NDArray[np.float64], picture: Crop, shape: float) -> Crop:
    """A box in the picture around the points, `shape` times as wide as high where there is room."""
    corner, room = np.array(picture[:2]), np.array(picture[2:])
    low, high = np.clip([points.min(axis=0), points.max(axis=0)], corner, corner + room)
    wanted = high - low + 2 * _MARGIN * (high - low).max()
    # The margin gives way before the shape does, and the shape before any point is cut off.
    width = min(max(wanted[0], wanted[1] * shape, 2), room[0], room[1] * shape)
    width = max(width, high[0] - low[0], (high[1] - low[1]) * shape)
    sides = np.minimum(np.ceil([width, width / shape]), room)
    start = np.clip(np.rint((low + high - sides) / 2), corner, corner + room - sides)
    return Crop(*map(int, (*start, *sides)))

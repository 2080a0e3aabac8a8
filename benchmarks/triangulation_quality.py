"""How well two real views predict a third: `python -m benchmarks.triangulation_quality`.

It reads `views/` under SIGNDATA_REAL_DATA: six signs from the front, an angle and the side. The
front and the angle are triangulated with no camera given. An affine camera is then fitted from
those points to the side view's keypoints, which had no part in them.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import signdata
from signdata import pose
from signdata.keypoints import KeypointSettings, extract_keypoints, triangulate_keypoints
from signdata.pose.geometry import body_frame
from signdata.schema import Clip, Keypoints, Sample
from signdata.store import write_dataset
from signdata.video import recording_at

Points = NDArray[np.float64]

VIEWS = ("front", "angled", "side")
_JOINTS = ("shoulder", "elbow", "wrist", "hip")
_BODY = ("nose", *(f"{side}_{joint}" for side in ("left", "right") for joint in _JOINTS))


def compared_points(keypoints: Keypoints | None) -> Points:
    """The nose, the arms, the hips and the hands."""
    assert keypoints is not None
    seen = pose.mask_missing(keypoints, min_confidence=0.5)
    body = seen.values[:, [seen.skeleton.index("body", point) for point in _BODY]]
    points = np.concatenate([body, seen.part("left_hand"), seen.part("right_hand")], axis=1)
    return points[..., : 3 if seen.kind == "3d" else 2].astype(np.float64)


def errors_after_fit(sources: Sequence[Points], targets: Sequence[Points]) -> Points:
    """Of the affine map with the least sum of distances, by reweighted least squares."""
    source, target = np.concatenate(sources), np.concatenate(targets)
    both = np.isfinite(source[..., 0] + target[..., 0])
    source, target = np.c_[source[both], np.ones(both.sum())], target[both]
    weights = np.ones((len(target), 1))
    for _ in range(20):
        fitted = np.linalg.lstsq(source * weights, target * weights)[0]
        errors: Points = np.linalg.norm(source @ fitted - target, axis=1)
        weights = 1 / np.sqrt(np.maximum(errors, 1e-3))[:, None]
    return errors


def from_nose(clips: Sequence[Points]) -> list[Points]:
    return [points - np.nanmedian(points[:, 0], axis=0) for points in clips]


def measure(corpus: signdata.store.Corpus) -> None:
    front, side, solid = map(corpus.track, ("mediapipe", "mediapipe_side", "triangulated"))
    positions, rigs = range(len(corpus)), defaultdict(list)
    targets = []
    for position in positions:
        flat, deep = front[position], solid[position]
        assert flat and deep
        targets.append(compared_points(side[position]) / body_frame(pose.mask_missing(flat))[1])
        rigs[repr(deep.camera)].append(position)
    print("Rigs:", [[corpus.ids[position] for position in rig] for rig in rigs.values()])
    groupings = {
        "each clip": [[position] for position in positions],
        "each rig": list(rigs.values()),
        "all clips": [list(positions)],
    }
    for name, track in (("Front view alone", front), ("Triangulated", solid)):
        sources = [compared_points(track[position]) for position in positions]
        print(name)
        for grouping, groups in groupings.items():
            fits = (([sources[n] for n in own], [targets[n] for n in own]) for own in groups)
            errors = np.concatenate([errors_after_fit(*fit) for fit in fits])
            print(f"  one fit for {grouping}: {np.median(errors):.3f} shoulder widths")
        errors = errors_after_fit(from_nose(sources), from_nose(targets))
        print(f"  one fit for all clips, each from its nose: {np.median(errors):.3f}")
        elbow, wrist = _BODY.index("right_elbow"), _BODY.index("right_wrist")
        lengths = (np.linalg.norm(each[:, elbow] - each[:, wrist], axis=1) for each in sources)
        shares = np.concatenate([each / np.nanmedian(each) for each in lengths])
        print(f"  spread of the right forearm: {np.ptp(np.nanpercentile(shares, [10, 90])):.2f}")


def main() -> None:
    videos = Path(os.environ["SIGNDATA_REAL_DATA"]) / "views"
    signs = sorted({path.name.partition("_")[0] for path in videos.glob("*.mp4")})
    clips = {
        sign: [Clip(recording_at(videos / f"{sign}_{view}.mp4", view=view)) for view in VIEWS]
        for sign in signs
    }
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(folder, [Sample(id=sign) for sign in signs], clips=clips)
        for view in VIEWS:
            extract_keypoints(folder, KeypointSettings(view=view))
        triangulate_keypoints(folder, VIEWS[:2])
        measure(signdata.open(folder))


if __name__ == "__main__":
    main()

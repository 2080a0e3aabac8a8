import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from signdata import pose
from signdata.errors import SigndataError, UsageError
from signdata.pose import Augmentation, KeypointPipeline
from signdata.schema import OPENPOSE_137, Camera, Keypoints, Part, Skeleton

CAMERA = Camera(projections={"front": (2430, 0, 982, 0, 0, 2430, 573, 0, 0, 0, 1, 0)})
at = OPENPOSE_137.index
WRIST, FINGERTIP = at("body", "right_wrist"), at("right_hand", "index_3")


def signer(frames=20):
    """In millimetres, with shoulders 300 apart and the right hand moving steadily."""
    values = np.random.default_rng(0).uniform(-40, 40, (137, 3)) + np.array([0, -200, 2600])
    values[OPENPOSE_137.slice("face"), 1] -= 150
    values[OPENPOSE_137.slice("left_hand")] += (250, 100, -200)
    values[at("body", "left_shoulder")] = 150, -200, 2600
    values[at("body", "right_shoulder")] = -150, -200, 2600
    values = np.repeat(values[None], frames, axis=0)
    values[:, OPENPOSE_137.slice("right_hand"), 0] -= 10 * np.arange(frames)[:, None]
    return Keypoints(values=values, kind="3d", fps=30, camera=CAMERA)


def rng(seed=0):
    return np.random.default_rng(seed)


TRANSFORMS = {
    "select": lambda k: pose.select_parts(k, ["face"]),
    "missing": pose.mask_missing,
    "outliers": pose.mask_outliers,
    "fill": pose.fill_gaps,
    "normalise": pose.normalise,
    "resample": lambda k: pose.resample(k, 25),
    "project": pose.project,
    "mirror": pose.mirror,
    "affine": lambda k: pose.random_affine(k, rng()),
    "warp": lambda k: pose.random_warp(k, rng()),
    "speed": lambda k: pose.random_speed(k, rng()),
    "pipeline": lambda k: KeypointPipeline()(k, 25, Augmentation(mirror=1), rng()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("frames", [0, 1, 20])
def test_transforms_are_pure_and_take_any_track(name, frames):
    for keypoints in (signer(frames), pose.project(signer(frames))):
        for lost in (slice(3, 5), slice(None)):
            keypoints.values.flags.writeable = True
            keypoints.values[lost] = np.nan
            keypoints.values.flags.writeable = False
            first, second = TRANSFORMS[name](keypoints), TRANSFORMS[name](keypoints)
            assert_array_equal(getattr(first, "values", first), getattr(second, "values", second))


def test_parts_go_by_name_and_keep_their_bones():
    keypoints = signer()
    chosen = pose.select_parts(keypoints, ["right_hand", "body"], without=["nose"])
    assert chosen.values.shape == (20, 21 + 24, 3)
    wrist = chosen.skeleton.index("body", "right_wrist")
    assert_array_equal(chosen.values[:, wrist], keypoints.values[:, WRIST])
    body = chosen.skeleton.part("body")
    assert {"right_elbow", "right_wrist"} in [
        {body.points[a], body.points[b]} for a, b in body.edges
    ]
    with pytest.raises(UsageError, match="no part 'tail'"):
        pose.select_parts(keypoints, ["tail"])


def test_confidence_decides_what_is_missing_and_an_unknown_one_does_not():
    keypoints = pose.project(signer())
    keypoints.values[0, :4] = (500, 600, 0), (0, 0, 1), (500, 600, np.nan), (500, 600, 0.2)
    missing = np.isnan(pose.mask_missing(keypoints).values[..., 0])
    assert np.argwhere(missing).tolist() == [[0, 0], [0, 1]]
    assert np.isnan(pose.mask_missing(keypoints, min_confidence=0.3).values[0, 3]).all()


def test_outliers_are_far_from_the_body_or_from_their_hand():
    keypoints = signer()
    keypoints.values[2, at("body", "left_shoulder")] = 3e7
    keypoints.values[5, FINGERTIP, 2] += 500
    keypoints.values[6, at("right_hand", "wrist"), 1] += 500
    assert np.argwhere(pose.find_outliers(keypoints)).tolist() == [
        [2, at("body", "left_shoulder")],
        [5, FINGERTIP],
        [6, at("right_hand", "wrist")],
    ]


def test_a_signer_seen_from_the_side_is_no_outlier():
    keypoints = pose.project(signer())
    keypoints.values[:, at("body", "left_shoulder")] = keypoints.values[:, 2] + (1, 0, 0)
    assert not pose.find_outliers(keypoints).any()


def test_only_short_inner_gaps_are_filled():
    whole, holed = signer(), signer()
    holed.values[[0, 3, 4, 8, 9, 10, 19], FINGERTIP] = np.nan
    filled = pose.fill_gaps(holed, max_frames=2).values
    assert np.flatnonzero(np.isnan(filled[:, FINGERTIP, 0])).tolist() == [0, 8, 9, 10, 19]
    assert_allclose(pose.fill_gaps(holed).values[1:-1], whole.values[1:-1], atol=1e-3)


def test_normalising_undoes_position_and_size():
    flat = pose.project(signer())
    normalised = pose.normalise(flat).values
    moved = pose.normalise(pose.affine(flat, [[0.5, 0, 30], [0, 0.5, -70]])).values
    assert_allclose(moved, normalised, atol=1e-5)
    assert_allclose(normalised[0, at("body", "left_shoulder")], (0.5, 0, 1), atol=1e-5)


def test_resampling_keeps_the_speed_in_seconds():
    slower = pose.resample(signer(30), 20)
    assert (slower.frames, slower.fps) == (20, 20)
    assert_allclose(np.diff(slower.values[:, FINGERTIP, 0]), -15, atol=1e-3)
    with pytest.raises(SigndataError, match="no known frame rate"):
        pose.resample(signer().replace(fps=None), 25)


def test_projection_is_the_cameras():
    keypoints = signer()
    keypoints.values[0, :2] = (100, -50, 2430), (1, 1, -5)
    assert_allclose(pose.project(keypoints).values[0, :2], [(1082, 523, 1), [np.nan] * 3])
    with pytest.raises(SigndataError, match="no left camera"):
        pose.project(keypoints, "left")


def test_mirroring_swaps_hands_body_and_face():
    keypoints = signer()
    mirrored = pose.mirror(keypoints)
    face = OPENPOSE_137.slice("face").start
    # The 68-point face of iBUG 300-W, and OpenPose's two pupils.
    pairs = [(0, 16), (8, 8), (17, 26), (21, 22), (30, 30), (31, 35), (36, 45), (39, 42), (40, 47)]
    pairs += [(48, 54), (51, 51), (55, 59), (60, 64), (65, 67), (68, 69)]
    pairs = [(face + a, face + b) for a, b in pairs]
    pairs += [(WRIST, at("body", "left_wrist")), (FINGERTIP, at("left_hand", "index_3")), (0, 0)]
    for a, b in pairs:
        assert_array_equal(mirrored.values[:, a], keypoints.values[:, b] * (-1, 1, 1))
    assert pose.mirror(mirrored) == keypoints


def test_other_skeletons_go_by_their_names():
    body = Part(name="POSE", points=("LEFT_SHOULDER", "RIGHT_SHOULDER"))
    mesh = Part(name="FACE", points=("0", "7"))
    keypoints = Keypoints(
        values=[[(30, 5, 9, 1), (10, 7, 9, 1), (21, 1, 9, 1), (19, 1, 9, 0)]],
        kind="3d_confidence",
        skeleton=Skeleton(name="mesh", parts=(body, mesh), values_per_point=4),
        width=100,
    )
    with pytest.raises(UsageError, match="FACE of mesh cannot be mirrored"):
        pose.mirror(keypoints)
    mirrored = pose.mirror(pose.select_parts(keypoints, ["POSE"]))
    assert mirrored.values.tolist() == [[[90, 7, 9, 1], [70, 5, 9, 1]]]
    inputs = KeypointPipeline()(keypoints)[0]
    assert_allclose(inputs * np.hypot(20, 2), [10, -1, -10, 1, 1, -5, np.nan, np.nan], atol=1e-4)


def test_augmentation_follows_its_generator_and_keeps_the_length():
    pipeline = KeypointPipeline(parts=("body", "right_hand"))
    first, again, other = (pipeline(signer(), 15, Augmentation(), rng(n)) for n in (1, 1, 2))
    assert first.shape == (10, pipeline.width(OPENPOSE_137)) == (10, 2 * (15 + 21))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert KeypointPipeline.model_validate_json(pipeline.model_dump_json()) == pipeline


def test_augmentation_keeps_to_the_shoulders_when_the_body_is_left_out():
    hands = ("left_hand", "right_hand")
    alone, with_body = (
        KeypointPipeline(parts=parts)(signer(), None, Augmentation(mirror=1), rng())
        for parts in (hands, (*hands, "body"))
    )
    assert_allclose(alone, with_body[:, : alone.shape[1]], atol=1e-5)


def test_2d_and_3d_give_the_same_input():
    half_size = pose.affine(pose.project(signer()), [[0.5, 0, 0], [0, 0.5, 0]])
    assert_allclose(KeypointPipeline()(signer()), KeypointPipeline()(half_size), atol=1e-5)


def test_a_real_sample_gives_the_same_input_from_both_its_tracks(real_data):
    sample = json.loads((real_data / "niasl2021/tracks/3d_with_outliers.json").read_text("utf-8"))

    def track(key, **fields):
        values = np.full((sample["num_frames"], 137, 3), np.nan)
        for theirs, ours in {
            "pose": "body",
            "hand_left": "left_hand",
            "hand_right": "right_hand",
        }.items():
            values[:, OPENPOSE_137.slice(ours)] = np.reshape(
                sample[key][theirs], (len(values), -1, 3)
            )
        return Keypoints(values=values, fps=30, **fields)

    solid = track("keypoints3d", kind="3d", camera=CAMERA)
    assert np.nanmax(np.abs(solid.values)) > 1e5
    from_3d, from_2d = KeypointPipeline()(solid), KeypointPipeline()(track("keypoints", kind="2d"))
    assert np.nanmax(np.abs(from_3d)) < 2
    assert np.nanpercentile(np.abs(from_3d - from_2d), 99) < 0.01
    assert np.isnan(from_3d).mean() - np.isnan(from_2d).mean() < 0.01


def test_world_landmarks_are_neither_outliers_nor_input():
    names = ("left_shoulder", "right_shoulder", "nose")
    parts = (Part(name="body", points=names), Part(name="world_body", points=names[:2]))
    skeleton = Skeleton(name="holistic", parts=parts, values_per_point=4)
    frame = [(1000, 500), (900, 500), (950, 400), (0.2, -0.5), (-0.2, -0.5)]
    values = np.array([[(x, y, 0, 1) for x, y in frame]] * 2)
    keypoints = Keypoints(values=values, kind="3d_confidence", skeleton=skeleton)
    assert not pose.find_outliers(keypoints).any()
    assert KeypointPipeline().width(skeleton) == 6
    assert_allclose(KeypointPipeline()(keypoints)[0], [0.5, 0, -0.5, 0, 0, -1])

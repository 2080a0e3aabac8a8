import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions
from pose_format.utils.generic import detect_known_pose_format, pose_normalization_info

from signdata.errors import SigndataError
from signdata.formats.pose import pose_bytes, read_pose
from signdata.schema import OPENPOSE_137, Camera, Keypoints, Part, Skeleton
from tests.factories import make_keypoints

PARTS = (Part(name="손", points=("a", "B"), edges=((1, 0),)), Part(name="nose", points=("tip",)))


@given(
    st.data(), st.sampled_from(["2d", "3d", "3d_confidence"]), st.sampled_from([None, 30 / 1.001])
)
def test_any_keypoints_come_back_equal(data, kind, fps):
    size = 4 if kind == "3d_confidence" else 3
    numbers = st.sampled_from([0.0, -0.0, -3.5, 0.25, 4e7])
    values = data.draw(arrays("f4", (data.draw(st.integers(0, 3)), 3, size), elements=numbers))
    values[data.draw(arrays(bool, values.shape[:2]))] = np.nan
    values[data.draw(arrays(bool, values.shape[:2])), -1] = np.nan
    keypoints = Keypoints(
        values=values,
        kind=kind,
        skeleton=Skeleton(name="mine", parts=PARTS, values_per_point=size),
        fps=fps,
        width=640,
        camera=Camera(projections={"front": tuple(np.arange(12) / 7)}),
        timing="original",
    )
    assert read_pose(pose_bytes(keypoints), "a.pose") == keypoints


@pytest.mark.parametrize(("kind", "axes"), [("2d", 2), ("3d", 3)])
def test_pose_format_knows_the_skeleton_and_the_missing_points(kind, axes):
    keypoints = make_keypoints(kind=kind, width=640, height=480)
    keypoints.values[1, 5] = np.nan
    pose = Pose.read(pose_bytes(keypoints))
    assert detect_known_pose_format(pose) == "openpose"
    assert (pose.body.fps, pose.header.dimensions.width) == (25, 640)
    np.testing.assert_array_equal(pose.body.data[:, 0].filled(np.nan), keypoints.values[..., :axes])
    assert np.isfinite(pose.body.data.data).all()
    shoulders = pose_normalization_info(pose.header)
    assert {shoulders.p1, shoulders.p2} == {
        OPENPOSE_137.index("body", f"{side}_shoulder") for side in ("left", "right")
    }


def with_people(*confidences):
    pose = Pose.read(pose_bytes(make_keypoints()))
    data = np.concatenate([pose.body.data.data + n for n in range(len(confidences))], axis=1)
    confidence = np.concatenate([pose.body.confidence * c for c in confidences], axis=1)
    return saved(pose.header, data, confidence)


def saved(header, data, confidence):
    file = io.BytesIO()
    Pose(header, NumPyPoseBody(25, data, confidence)).write(file)
    return file.getvalue()


def test_the_only_person_seen_is_taken():
    keypoints = read_pose(with_people(0, 1), "a.pose")
    assert keypoints.skeleton == OPENPOSE_137
    np.testing.assert_array_equal(keypoints.values, make_keypoints().values + np.float32([1, 1, 0]))
    with pytest.raises(SigndataError, match="2 people"):
        read_pose(with_people(1, 1), "a.pose")


def test_a_file_cut_anywhere_is_refused():
    new = with_people(1)
    body = len(new) - 4 * 137 * 3 * 4
    old = struct.pack("<f", 0.1) + new[4 : body - 10] + struct.pack("<3H", 25, 4, 1) + new[body:]
    assert read_pose(old, "a.pose") == read_pose(new, "a.pose")
    for data in (new, old):
        for size in (*range(0, len(data), 97), len(data) - 137 * 3 * 4):
            with pytest.raises(SigndataError, match=r"a\.pose"):
                read_pose(data[:size], "a.pose")


@pytest.mark.parametrize("data", [b"{}", b'{"people": []}', bytes(4000), b"\x93NUMPY" + bytes(99)])
def test_another_format_is_refused(data):
    with pytest.raises(SigndataError, match=r"a\.pose"):
        read_pose(data, "a.pose")


@pytest.mark.parametrize("place", [0, 1])
def test_a_stray_person_in_one_frame_is_passed_over(place):
    pose = Pose.read(with_people(1, 0))
    data, confidence = pose.body.data.data, pose.body.confidence
    confidence[2, 1], data[2, 1] = confidence[2, 0], data[2, 0]
    data[2, place] += 5000
    assert read_pose(saved(pose.header, data, confidence), "a") == read_pose(with_people(1), "a")


def test_coordinates_from_0_to_1_become_pixels_and_other_units_are_refused():
    pose = Pose.read(pose_bytes(make_keypoints(width=640, height=480)))
    shares = np.random.default_rng(0).random(pose.body.data.shape, np.float32)
    keypoints = read_pose(saved(pose.header, shares, pose.body.confidence), "a.pose")
    np.testing.assert_allclose(keypoints.values[..., :2], shares[:, 0] * [640, 480], rtol=1e-6)
    with pytest.raises(SigndataError, match="neither pixels nor shares"):
        read_pose(saved(pose.header, 2 * shares - 1, pose.body.confidence), "a.pose")
    unsized = Pose.read(pose_bytes(make_keypoints(width=1, height=1))).header
    with pytest.raises(SigndataError, match=r"from 0 to 1.* size as 1 by 1"):
        read_pose(saved(unsized, shares, pose.body.confidence), "a.pose")


@pytest.mark.parametrize("point_format", ["XYZC", "XYZKC"])
def test_mediapipe_s_unscaled_depth_does_not_pass_as_3d(point_format):
    components = [
        PoseHeaderComponent(name, ["NOSE"], [], [(0, 0, 0)], point_format)
        for name in ("POSE_LANDMARKS", "POSE_WORLD_LANDMARKS")
    ]
    header = PoseHeader(0.2, PoseHeaderDimensions(640, 480), components)
    data = np.float32([[[[320, 100, -0.3, 200], [0, -0.6, -0.2, 0]]]])[..., : len(point_format) - 1]
    keypoints = read_pose(saved(header, data, np.ones((1, 1, 2))), "a.pose")
    assert (keypoints.kind, keypoints.values.tolist()) == ("2d", [[[320, 100, 1]]])


@pytest.mark.parametrize(
    ("name", "known"),
    [("pose/openpose", "openpose"), ("pose/mediapipe", "holistic"), ("posed/autsl", "holistic")],
)
def test_real_files_read_as_pose_format_reads_them(real_data, name, known):
    data = (real_data / f"{name}.pose").read_bytes()
    keypoints, theirs = read_pose(data, name), Pose.read(data)
    assert [part.name for part in keypoints.skeleton.parts] == [p.name for p in OPENPOSE_137.parts]
    np.testing.assert_array_equal(keypoints.values[..., :-1], theirs.body.data.data[:, 0, :, :2])
    np.testing.assert_array_equal(keypoints.values[..., -1], theirs.body.confidence[:, 0])
    again = Pose.read(pose_bytes(keypoints))
    assert detect_known_pose_format(again) == known
    assert [c.points for c in again.header.components] == [
        c.points for c in theirs.header.components
    ]
    assert read_pose(pose_bytes(keypoints), name) == keypoints

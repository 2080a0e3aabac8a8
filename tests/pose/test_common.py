import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from signdata import pose
from signdata.errors import SigndataError
from signdata.formats.pose import read_pose
from signdata.pose import COMMON_SKELETON, KeypointPipeline
from signdata.pose.common import lacking_points, suits_common
from signdata.schema import OPENPOSE_137, Keypoints, Part, Skeleton
from tests.factories import make_keypoints

at = COMMON_SKELETON.index


def whole_body(keypoints):
    """OpenPose's points, in the order and under the names of COCO-WholeBody."""
    from pose_format.utils.cocowholebody133_header import cocowholebody_components

    body, *others = cocowholebody_components()
    places = [OPENPOSE_137.index("body", point) for point in body.points]
    places += [*range(25, 93), *range(95, 137)]
    parts = [Part(name=each.name, points=each.points) for each in (body, *others)]
    skeleton = Skeleton(name="coco", parts=parts)
    return keypoints.replace(values=keypoints.values[:, places], skeleton=skeleton)


def test_openpose_and_coco_give_the_same_input():
    keypoints, pipeline = make_keypoints(), KeypointPipeline(common=True)
    assert_array_equal(pipeline(whole_body(keypoints)), pipeline(keypoints))
    assert pipeline(keypoints).shape == (4, 140) == (4, pipeline.width(OPENPOSE_137))
    common = pose.to_common(keypoints)
    assert_array_equal(common.part("right_hand"), keypoints.part("right_hand"))
    assert_array_equal(common.values[:, at("face", "chin")], keypoints.part("face")[:, 8])
    assert pose.to_common(common) == common


def test_hands_are_found_in_one_long_list_of_points():
    fingers = ("thumb", "forefinger", "middle_finger", "ring_finger", "pinky_finger")
    hand = ["hand_root", *(f"{finger}{joint}" for finger in fingers for joint in range(1, 5))]
    coco = whole_body(make_keypoints())
    names = [*coco.skeleton.parts[0].points, *coco.skeleton.parts[1].points]
    names += [f"{side}_{point}" for side in ("left", "right") for point in hand]
    flat = coco.replace(skeleton=Skeleton(name="flat", parts=[Part(name="all", points=names)]))
    assert pose.to_common(flat) == pose.to_common(coco)


def test_it_mirrors_as_the_whole_skeleton_does():
    keypoints = make_keypoints(width=640)
    assert pose.mirror(pose.to_common(keypoints)) == pose.to_common(pose.mirror(keypoints))


def test_a_skeleton_may_lack_the_face_but_not_the_hands():
    faceless = pose.select_parts(make_keypoints(), ["body", "left_hand", "right_hand"])
    assert suits_common(faceless.skeleton)
    assert np.isnan(pose.to_common(faceless).part("face")).all()
    sparse = Part(name="body", points=("nose", "left_hand", "right_hand"))
    keypoints = Keypoints(
        values=np.ones((2, 3, 3)), kind="2d", skeleton=Skeleton(name="sparse", parts=[sparse])
    )
    assert not suits_common(keypoints.skeleton)
    with pytest.raises(SigndataError, match=r"sparse has no right shoulder and .* whole left hand"):
        pose.to_common(keypoints)


def test_a_face_with_other_numbers_is_not_guessed_at():
    body, _, *hands = OPENPOSE_137.parts
    face = Part(name="face", points=[str(number) for number in range(106)])
    skeleton = Skeleton(name="other", parts=[body, face, *hands])
    assert len(lacking_points(skeleton)) == 17
    assert not suits_common(skeleton)


def test_real_faces_of_both_estimators_have_their_points_in_the_same_places(real_data):
    faces = []
    for name in ("openpose", "mediapipe"):
        keypoints = read_pose((real_data / f"pose/{name}.pose").read_bytes(), name)
        face = np.nanmedian(pose.mask_missing(pose.to_common(keypoints)).part("face")[..., :2], 0)
        faces.append((face - face.mean(0)) / face.std(0))
    assert_allclose(*faces, atol=0.35)

import json
import re

import numpy as np
import pytest

from signdata.corpora.niasl2021 import Niasl2021, parse_keypoint_xml, undo_repairs
from signdata.demo.niasl2021_files import keypoint_xml
from signdata.errors import SigndataError
from tests.niasl2021.labels import (
    STUDIO_2D,
    STUDIO_3D,
    document,
    lost_values,
    plain_keypoints,
    read,
    shift_confidences,
)

LAST_POINTS = [24, 94, 115, 136]
XML = keypoint_xml(STUDIO_2D)


def same(values, expected):
    return np.array_equal(values, expected, equal_nan=True)


def read_xml(data):
    return Niasl2021().read_keypoints(data, "points.xml")


def test_the_keys_tell_2d_from_3d_in_the_studio():
    flat, deep = read(document(STUDIO_2D)), read(document(STUDIO_3D))
    assert (flat.studio, flat.keypoints.kind, flat.keypoints.camera) == (True, "2d", None)
    assert (deep.studio, deep.keypoints.kind) == (True, "3d")


def test_the_camera_takes_3d_points_to_the_front_video_s_pixels():
    keypoints = read(document()).keypoints
    matrix = keypoints.camera.projection("front")
    pixels = keypoints.part("right_hand") @ matrix[:, :3].T + matrix[:, 3]
    detected = STUDIO_3D.take.points_2d()[:, 116:, :2]
    assert np.allclose(pixels[..., :2] / pixels[..., 2:], detected, atol=1)


def test_a_file_with_both_kinds_loses_neither():
    label = document(STUDIO_3D)
    label["landmarks"] = document(STUDIO_2D)["landmarks"] | label["landmarks"]
    sample = read(label)
    assert sample.keypoints.kind == "3d"
    assert same(plain_keypoints(sample.metadata["landmarks"], "2d"), STUDIO_2D.keypoints)


def test_empty_lists_are_no_keypoints():
    label = document()
    label["landmarks"] = {"pose_keypoints_2d": [], "pose_keypoints_3d": []}
    sample = read(label)
    assert sample.keypoints is None and not lost_values(label, sample)


def test_outliers_and_made_up_coordinates_are_kept():
    deep, flat = document(STUDIO_3D), document(STUDIO_2D)
    deep["landmarks"]["pose_keypoints_3d"][0][:3] = [3e7, -3e7, 1]
    flat["landmarks"]["pose_keypoints_2d"][0][33:36] = [870, 990, 0]
    assert read(deep).keypoints.values[0, 0].tolist() == [3e7, -3e7, 1]
    assert read(flat).keypoints.values[0, 11].tolist() == [870, 990, 0]


def test_shifted_confidences_are_realigned_flagged_and_recoverable():
    label = shift_confidences(document(STUDIO_2D))
    sample, expected = read(label), STUDIO_2D.keypoints
    expected[:, LAST_POINTS, 2] = np.nan
    assert same(sample.keypoints.values, expected)
    assert [repair.kind for repair in sample.repairs] == ["confidences_realigned"]
    assert same(undo_repairs(sample).keypoints.values, plain_keypoints(label["landmarks"], "2d"))


@pytest.mark.parametrize("part", ["pose", "face", "hand_left", "hand_right"])
def test_one_confident_first_point_breaks_the_signature(part):
    label = shift_confidences(document(STUDIO_2D))
    label["landmarks"][f"{part}_keypoints_2d"][2][2] = 0.3
    sample = read(label)
    assert not sample.repairs
    assert same(sample.keypoints.values, plain_keypoints(label["landmarks"], "2d"))


def test_undetected_first_points_are_not_a_shift():
    label = shift_confidences(document(STUDIO_2D))
    for frame in label["landmarks"]["hand_left_keypoints_2d"]:
        frame[:2] = [0, 0]
    assert not read(label).repairs


def test_a_shorter_part_is_padded_as_missing_even_when_shifted():
    label = shift_confidences(document(STUDIO_2D))
    del label["landmarks"]["face_keypoints_2d"][2:]
    sample = read(label)
    padded, realigned = sample.repairs
    assert (padded.kind, padded.where, padded.original) == ("part_padded", "face", "2")
    assert realigned.kind == "confidences_realigned"
    assert np.isnan(sample.keypoints.part("face")[2:]).all()
    assert same(undo_repairs(sample).keypoints.values, plain_keypoints(label["landmarks"], "2d"))


def test_missing_frames_and_numbers_are_nan_in_their_place():
    label = document() | {"korean_text": 'say "[NaN, 1]"'}
    body = label["landmarks"]["pose_keypoints_3d"]
    body[1], body[2][4], body[3][5] = [], None, float("nan")
    assert "NaN" in json.dumps(body)
    sample = read(label)
    assert same(sample.keypoints.values, plain_keypoints(label["landmarks"], "3d"))
    assert np.isnan(sample.keypoints.values).sum() == 77
    assert sample.text == label["korean_text"]


def test_ragged_frames_are_refused_though_their_total_is_right():
    label = document()
    hand = label["landmarks"]["hand_left_keypoints_3d"]
    hand[2].append(hand[1].pop())
    with pytest.raises(SigndataError, match="hand_left_keypoints_3d: frame 1 has 62 entries"):
        read(label)


@pytest.mark.parametrize("value", ["left", True, [], [1], [1, 2], {}, 1e39])
def test_what_is_no_coordinate_is_refused(value):
    label = document()
    label["landmarks"]["face_keypoints_3d"][3][7] = value
    with pytest.raises(SigndataError, match="face_keypoints_3d: frame 3 holds"):
        read(label)


def other_dialect(xml):
    xml = xml.partition(b"\n")[2].replace(b"<size>4<", b"<size>117<")
    xml = re.sub(
        rb'(outside="\d") occluded="0" keyframe="1"', rb'keyframe="1" occluded="0" \1', xml
    )
    return re.sub(rb'(points="[^"]*)">\s*</\w+>', rb'\1;" z_order="1" />', xml)


@pytest.mark.parametrize(
    "xml",
    [
        XML,
        other_dialect(XML),
        XML.replace(b'"', b"'"),
        b"\xef\xbb\xbf" + XML.replace(b"\n", b"\r\n"),
        XML.replace(b",0.", b",."),
        re.sub(rb'(outside="1".*?points=")[^,]*', rb"\g<1>7", XML),
    ],
    ids=["usual", "other dialect", "other quotes", "windows", "bare decimals", "other closing"],
)
def test_xml(xml):
    keypoints, repairs = read_xml(xml)
    assert same(keypoints.values, STUDIO_2D.keypoints) and not repairs
    assert (keypoints.kind, keypoints.width, keypoints.height) == ("2d", 384, 216)


def test_xml_goes_by_frame_numbers_and_skips_comments():
    track = re.search(rb'<track id="4".*?</track>', XML, re.DOTALL)[0]
    expected = STUDIO_2D.keypoints
    moved = XML.replace(track, b"").replace(b"</annotations>", track + b"</annotations>")
    assert same(read_xml(moved)[0].values, expected)
    expected[1, :25] = np.nan
    assert same(read_xml(XML.replace(track, b"<!--%b-->" % track))[0].values, expected)


def test_the_xml_model_keeps_the_header():
    xml = parse_keypoint_xml(XML.replace(b"<mode>", b"<owner>me</owner><mode>"), "points.xml")
    assert (xml.version, xml.meta.task.size, xml.meta.task.owner) == ("1.1", 4, "me")


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (XML[:-400], "not valid XML"),
        (b"<html/>", "not CVAT"),
        (b"<annotations/>", "no <track>"),
        (XML.replace(b"face_keypoints", b"nose_keypoints"), "labelled 'nose_keypoints_2d'"),
        (XML.replace(b'frame="2" outside="0"', b'frame="1" outside="0"'), "points for frame 1"),
        (XML.replace(b'frame="2" outside="0"', b'frame="-2" outside="0"'), "a frame number"),
        (XML.replace(b'frame="2" outside="0"', b'frame="9999999" outside="0"'), "limit"),
        (re.sub(rb'(points="[^;]*);([^,]*),', rb"\1,\2;", XML, count=1), "frame 0 of pose"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_xml_is_refused(xml, message):
    with pytest.raises(SigndataError, match=f"points.xml.*{message}"):
        read_xml(xml)

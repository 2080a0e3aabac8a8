import json
from xml.etree import ElementTree

import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.corpora.niasl2021 import Niasl2021, undo_repairs
from signdata.jobs import Engine
from tests.niasl2021.labels import lost_values, plain_keypoints


@pytest.fixture(scope="module")
def folder(real_data):
    return real_data / "niasl2021"


@pytest.fixture(scope="module")
def corpus(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("real") / "niasl2021"
    convert("niasl2021", [folder / "aihub", folder / "eq4all"], out, engine=Engine(workers=1))
    return signdata.open(out)


def test_stored_samples_equal_an_independent_reading(folder, corpus):
    assert len(corpus) == 3
    for path in folder.rglob("NIA_SL_*.json"):
        label, sample = json.loads(path.read_bytes()), undo_repairs(corpus[path.stem])
        assert sample.text == (label.get("korean_text") or label["text"]["raw"]["korean"])
        assert not lost_values(label, sample)
        if "000056" in path.name:
            expected = plain_keypoints(label["landmarks"], "2d")
            assert np.array_equal(sample.keypoints.values, expected, equal_nan=True)


def test_000084_has_27_dominant_and_17_non_dominant_signs(corpus):
    sample = corpus["NIA_SL_G1_COLDWAVE000084_1_TW07"]
    assert (len(sample.tiers["dominant"]), len(sample.tiers["non_dominant"])) == (27, 17)
    assert (len(sample.glosses), sample.split, sample.signer) == (27, "train", "87")
    assert sample.synthetic and sample.studio and sample.complete_dates


def test_000056_has_held_signs_and_shifted_confidences(corpus):
    sample = corpus["NIA_SL_G1_COLDWAVE000056_1_TW07"]
    assert len(sample.glosses) == len(sample.tiers["dominant"]) == 34
    assert "confidences_realigned" in {repair.kind for repair in sample.repairs}
    nose, wrists, legs = [0], [4, 7], [10, 11, 13, 14]
    assert (sample.keypoints.values[0, nose + wrists, 2] > 0.7).all()
    assert (sample.keypoints.values[0, legs, 2] == 0).all()


def test_the_makers_sample_says_neither_its_split_nor_if_it_is_synthetic(corpus):
    sample = corpus["NIA_SL_G1_DELUGEFLOOD003400_1_KU08"]
    assert (sample.split, sample.synthetic, sample.complete_dates) == ("unassigned", None, False)


@pytest.mark.parametrize(("number", "shifted"), [("000056", True), ("000084", False)])
def test_both_xml_dialects(folder, number, shifted):
    path = next(folder.glob(f"xml/*{number}*"))
    keypoints, repairs = Niasl2021().read_keypoints(path.read_bytes(), path.name)
    points = ElementTree.parse(path).find("track/body").get("points").strip(";").split(";")
    expected = np.array([point.split(",") for point in points], np.float32)
    if shifted:
        expected[:, 2] = [*expected[1:, 2], np.nan]
    assert np.array_equal(keypoints.part("body"), [expected], equal_nan=True)
    assert ("confidences_realigned" in {repair.kind for repair in repairs}) == shifted

import json

import numpy as np
import pytest

from signdata.corpora.niasl2021 import Niasl2021, undo_repairs
from signdata.corpora.reader import ForeignFileError
from signdata.errors import SigndataError
from tests.niasl2021.labels import (
    EXAMPLES,
    STUDIO_3D,
    document,
    lost_values,
    read,
    sign,
    with_signs,
)


def labels_on(sample, tier):
    return [annotation.label for annotation in sample.tiers[tier]]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.id)
def test_a_label_becomes_its_sample(example):
    sample = read(document(example))
    assert (sample.id, sample.text, sample.signer) == (example.id, example.text, example.signer)
    assert sample.glosses == example.glosses
    assert np.array_equal(sample.keypoints.values, example.keypoints)
    assert sample.duration == 4 / example.take.fps
    assert " ".join(sample.tiers) == "dominant non_dominant Ci Hs EBf Hno Mmo Mo1 Tbt Mctr"
    assert not sample.repairs and not Niasl2021().remarks(sample)
    assert not lost_values(document(example), sample)


def test_unknown_fields_are_kept_at_every_level():
    label = document()
    marks = iter(range(1000, 10_000))

    def mark(value):
        if isinstance(value, dict | list):
            for child in list(value.values() if isinstance(value, dict) else value):
                mark(child)
        if isinstance(value, dict):
            value["novel"] = {"mark": f"m{next(marks)}"}

    mark(label)
    sample = read(label)
    assert not lost_values(label, sample)
    assert sample.metadata["novel"] == label["metadata"]["novel"]
    assert sample.metadata["/novel"] == label["novel"]
    assert "novel" in Niasl2021().remarks(sample)[0]
    assert lost_values(label, sample.model_copy(update={"people": {}}))


def test_secondary_fields_of_an_unexpected_shape_are_kept():
    label = with_signs(both=[sign("구름1", 1, 2) | {"position": "4B", "direction": [1]}])
    assert read(label).tiers["dominant"][0].details == {"position": "4B", "direction": [1]}


def test_key_order_white_space_bom_and_quoted_numbers_change_nothing():
    label = document()
    quoted = json.loads(json.dumps(label), parse_float=str, parse_int=str)
    for data in (json.dumps(label, sort_keys=True, indent=2), json.dumps(quoted)):
        assert read(b"\xef\xbb\xbf" + data.replace("\n", "\r\n").encode()) == read(label)


def test_two_handed_signs_go_onto_both_tiers_in_time_order():
    sample = read(
        with_signs(
            both=[sign("셋1", 3, 4), sign("하나1", 1, 1.5)],
            strong=[sign("둘1", 2, 2.5)],
            weak=[sign("넷1", 5, 6)],
        )
    )
    assert labels_on(sample, "dominant") == ["하나1", "둘1", "셋1"]
    assert labels_on(sample, "non_dominant") == ["하나1", "셋1", "넷1"]
    assert [sign.two_handed for sign in sample.tiers["dominant"]] == [True, False, True]
    assert sample.glosses == ["하나1", "둘1", "셋1", "넷1"]


def test_a_held_sign_is_one_gloss_and_a_repeated_sign_is_two():
    sample = read(
        with_signs(
            strong=[sign("섬1", 1, 2), sign("저기1", 2.2, 3), sign("저기1", 3.1, 4)],
            weak=[sign("섬1", 1, 4)],
        )
    )
    assert sample.glosses == ["섬1", "저기1", "저기1"]
    assert (sample.tiers["dominant"][0].end, sample.tiers["non_dominant"][0].end) == (2, 4)


def test_express_gives_the_kind():
    sample = read(with_signs([sign("007", n, n + 1, letter) for n, letter in enumerate("sdfnx")]))
    kinds = [annotation.kind for annotation in sample.tiers["dominant"]]
    assert kinds == ["type", "dynamic_number", "fingerspelling", "number", None]
    assert sample.glosses == ["007"] * 5
    assert Niasl2021().remarks(sample) == ["'007' is of no known kind: express is 'x'"]


def test_only_outer_space_and_control_characters_leave_a_gloss_and_can_come_back():
    dirty = ["구름3# ", "\b별", " 해 달", "_x0008_눈", "구름1##낮게", "~m/s"]
    sample = read(with_signs([sign(gloss, n, n + 1) for n, gloss in enumerate(dirty)]))
    assert sample.glosses == ["구름3#", "별", "해 달", "눈", "구름1##낮게", "~m/s"]
    assert [repair.original for repair in sample.repairs] == dirty[:4]
    restored = undo_repairs(sample)
    assert restored.glosses == labels_on(restored, "non_dominant") == dirty
    assert not restored.repairs


@pytest.mark.parametrize(
    ("gloss", "mismatch", "complete"),
    [
        ("날짜:3월4일", {"month_added": []}, True),
        ("날짜:3월4일", {"month_added": ["3월"]}, False),
        ("날짜:0월4일", {"month_added": []}, False),
        ("날짜:00월4일 ", {}, False),
        ("날짜:3월4일", {}, None),
    ],
)
def test_complete_dates(gloss, mismatch, complete):
    label = with_signs(weak=[sign(gloss, 1, 2, "d")])
    label["metadata"]["content_mismatch"] = mismatch
    assert read(label).complete_dates is complete


def test_impossible_dates_and_spans_are_kept_and_remarked_on():
    sample = read(with_signs(strong=[sign("날짜:4월44일", 2, 1, "d")]))
    assert sample.glosses == ["날짜:4월44일"] and not sample.repairs
    assert Niasl2021().remarks(sample) == [
        "an annotation on dominant runs from 2.0 to 1.0 s",
        "'날짜:4월44일' is not a possible date or time",
    ]


def test_people_and_category():
    label = document()
    label["metadata"]["id"] = "NIA_SL_G3_SOLARFLARE000001_2_KU08"
    sample = read(label)
    assert (sample.category, sample.signer) == ("SOLARFLARE", STUDIO_3D.signer)
    assert list(sample.people) == ["signer", "translator", "editor", "annotator"]
    assert sample.people["annotator"].id == "301" and "Deaf" in sample.people["annotator"].details


def test_a_code_that_is_no_plain_number_is_kept_as_written():
    label = document()
    label["metadata"]["signer"] |= {"school_id": "007", "deaf": True}
    details = read(label).people["signer"].details
    assert details["school_id"] == "007" and details["deaf"] is True


def test_the_makers_schema():
    label = {
        "metadata": {"id": "x", "schema_version": "0.4.0", "category": "fog", "signer_id": 7},
        "text": {"raw": {"korean": " 안개가 낍니다 "}},
        "sign_script": {"sign_gestures_both": [sign("안개1", 1, 2) | {"hold_exact": None}]},
    }
    sample = read(label)
    assert (sample.text, sample.signer, sample.category) == ("안개가 낍니다", "7", "FOG")
    assert sample.synthetic is sample.studio is sample.keypoints is None
    assert sample.glosses == ["안개1"] and not lost_values(label, sample)


def test_a_label_without_signs_is_kept_and_remarked_on():
    sample = read({"metadata": {"id": "x"}, "korean_text": "맑음"})
    assert Niasl2021().remarks(sample) == ["no signs are annotated"]


@pytest.mark.parametrize(
    ("label", "named"),
    [
        ({"metaData": {}, "data": [{"attributes": []}]}, "data set 103"),
        ({"krlgg_sntenc": {}, "sign_script": {}, "metadata": {"id": "x"}}, "NIKL"),
    ],
)
def test_look_alikes_are_named(label, named):
    with pytest.raises(ForeignFileError, match=named):
        read(label)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (b"", "is empty"),
        (b'{"metadata": {"id": ', "line 1"),
        ('{"korean_text": "맑음"}'.encode("cp949"), "not UTF-8"),
        ([1], "no JSON object"),
        ({"people": []}, "the keys people"),
        ({"metadata": {}}, "metadata.id is missing; korean_text is missing"),
        (with_signs([sign("해1", "soon", 2)]), r"sign_gestures_both\[0\].start is 'soon'"),
        (with_signs([sign("해1", 1, True)]), r"sign_gestures_both\[0\].end is True"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(label, message):
    with pytest.raises(SigndataError, match=f"label.json.*{message}"):
        read(label)

import pytest

from signdata.corpora.niasl2021 import Niasl2021
from signdata.corpora.niasl2021.names import split_of
from signdata.corpora.reader import Entry, Role

STUDIO, CROWD = "NIA_SL_G1_FOG000001_1_TW07", "NIA_SL_G2_FOG000002_3_CROWD04"


@pytest.mark.parametrize(
    ("folder", "split"),
    [
        ("01.데이터/1.Training/라벨링데이터/1. tact_morpheme", "train"),
        ("2. Validation", "validation"),
        ("2.형태소_비수지(json)_TL.zip/1_1", "train"),
        ("2.형태소_비수지(json)_VL.zip", "validation"),
        ("labels/03_JSON_TrL", "train"),
        ("1.Training/03_JSON_VL", "validation"),
        ("2.Validation/train", "validation"),
        ("mine/Val", "validation"),
        ("mine/train.7z", "train"),
        ("training/dev", "validation"),
        ("training/test", "unassigned"),
        ("develop/constraints/train_speed", "unassigned"),
        ("", "unassigned"),
    ],
)
def test_the_split_is_in_the_path(folder, split):
    assert split_of(f"{folder}/{STUDIO}.json") == split


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        (f"{STUDIO}.JSON", Entry(Role.LABEL, STUDIO)),
        (f"{STUDIO}_F.xml", Entry(Role.KEYPOINTS, STUDIO)),
        (f"{CROWD}.xml", Entry(Role.KEYPOINTS, CROWD)),
        (f"{STUDIO}_F.mp4", Entry(Role.VIDEO, STUDIO, view="front")),
        (f"{STUDIO}_D.MP4", Entry(Role.VIDEO, STUDIO, view="down")),
        (f"{CROWD}.mp4", Entry(Role.VIDEO, CROWD, view="front")),
        ("clip_000000000000_keypoints.json", None),
        ("holiday.mp4", None),
        ("budget.xlsx", None),
    ],
)
def test_files_are_told_by_name(name, entry):
    assert Niasl2021().classify(f"download/{name}") == entry


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("수어스크립트.zip/fog.xlsx", "Convert the JSON archive"),
        ("NIA_SL_WORD0001_REAL01_F_morpheme.json", "data set 103"),
        ("NIA_SL_SEN0001_REAL01_F.mp4", "data set 103"),
    ],
)
def test_look_alikes_are_told_by_name(name, named):
    entry = Niasl2021().classify(name)
    assert entry.role is Role.FOREIGN and named in entry.key
    assert not Niasl2021().recognises(name)


def test_a_stray_json_file_does_not_point_to_this_corpus():
    assert Niasl2021().recognises(f"a/{STUDIO}.json") and not Niasl2021().recognises("a/b.json")

import json

import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo import write_niasl2021
from signdata.demo.archives import write_folder, write_zip
from signdata.errors import SigndataError
from signdata.jobs import Engine


def converted(source, out, **options):
    convert("niasl2021", [source], out, engine=Engine(workers=1), **options)
    return signdata.open(out)


def test_download_tar_with_labels_xml_and_five_views(tmp_path):
    download = write_niasl2021(tmp_path / "raw", packing="download.tar", views="FLRUD", frames=3)
    corpus = converted(
        download.root, tmp_path / "out", views=["front", "left", "right", "up", "down"]
    )
    for example in download.examples:
        sample = corpus[example.id]
        assert (sample.split, sample.glosses) == (example.split, example.glosses)
        assert np.array_equal(sample.keypoints.values, example.keypoints)
        assert len(sample.clips) == (5 if sample.studio else 1)
        if example.three_dimensional:
            track = np.reshape(sample.tracks["keypoints_2d"], (-1, 137, 3))
            assert np.array_equal(track, example.take.points_2d())

    first = download.examples[0]
    from_left = corpus[first.id].frames("left").astype(int)
    errors = {view: abs(from_left - first.take.film(view)).mean() for view in "FLRUD"}
    assert min(errors, key=errors.get) == "L"


def test_selection_tells_the_kinds_of_sample_apart(tmp_path):
    download = write_niasl2021(tmp_path / "raw", validation=0, xml=False, views=(), frames=2)
    corpus, ids = converted(download.root, tmp_path / "out"), [e.id for e in download.examples]

    def left_out(**criteria):
        return [n for n, name in enumerate(ids) if name not in corpus.select(**criteria).ids]

    assert left_out(synthetic=False) == left_out(complete_dates=True) == [2]
    assert left_out(studio=True) == [3] and left_out(keypoints="3d") == [3, 4]
    assert left_out(one_to_one=True) == [4, 5] and left_out(one_per_text=True) == [5]


def test_xml_gives_the_keypoints_that_a_label_lacks(tmp_path):
    download = write_niasl2021(tmp_path / "raw", train=1, validation=0, keypoints=False, views=())
    keypoints = converted(download.root, tmp_path / "out")[0].keypoints
    assert np.array_equal(keypoints.values, download.examples[0].take.points_2d())
    assert (keypoints.kind, keypoints.fps, keypoints.width) == ("2d", 30, 384)


def test_a_subfolder_keeps_its_split_and_a_flattened_copy_has_none(tmp_path):
    root = write_niasl2021(tmp_path / "raw", train=0, validation=1, xml=False, views=()).root
    label = next(root.rglob("*.json"))
    flat = write_folder(tmp_path / "train/flat", [(label.name, label.read_bytes())])
    assert converted(label.parent, tmp_path / "inner")[0].split == "validation"
    assert converted(flat, tmp_path / "flattened")[0].split == "unassigned"


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("수어스크립트/fog.xlsx", {}, "JSON archive"),
        ("NIA_SL_WORD0001_REAL01_F_morpheme.json", {}, "data set 103"),
        ("renamed.json", {"metaData": {}, "data": []}, "data set 103"),
        ("SLICCPAKOKSL0001.json", {"krlgg_sntenc": {}, "sign_script": {}}, "NIKL"),
    ],
)
def test_look_alikes_are_refused_by_name(tmp_path, name, content, named):
    source = write_zip(tmp_path / "download.zip", [(name, json.dumps(content).encode())])
    with pytest.raises(SigndataError, match=named):
        converted(source, tmp_path / "out")
    assert not (tmp_path / "out").exists()

"""Real corpus files against a reading that shares no code with the converter."""

import csv
import json
import zipfile
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo.archives import write_folder
from tests.corpora.downloads import report

PARTS = ("pose", "face", "hand_left", "hand_right")


def rows_of(path, **dialect):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def test_phoenix2014t(real_data, tmp_path):
    source = real_data / "phoenix2014t"
    summary = convert("phoenix2014t", source, tmp_path, strict=True)
    assert summary.splits == {"train": 7096, "validation": 519, "test": 642}
    for split, name in {"train": "train", "validation": "dev", "test": "test"}.items():
        rows = rows_of(
            next(source.rglob(f"*.{name}.corpus.csv")), delimiter="|", quoting=csv.QUOTE_NONE
        )
        stored = signdata.open(tmp_path, split=split).index.select(
            ["id", "text", "signer", "glosses"]
        )
        assert [list(row.values()) for row in stored.to_pylist()] == [
            [row["name"], row["translation"].strip(), row["speaker"], row["orth"].split()]
            for row in rows
        ]
    (sample,) = signdata.open(tmp_path, has_video=True)
    images = [cv2.imread(str(path))[..., ::-1] for path in sorted(source.rglob("*.png"))]
    np.testing.assert_array_equal(sample.frames(), images)


def test_how2sign(real_data, tmp_path):
    source = real_data / "how2sign"
    assert convert("how2sign", source, tmp_path, strict=True).splits == {"validation": 1741}
    corpus = signdata.open(tmp_path)
    rows = rows_of(next(source.rglob("*.csv")), delimiter="\t")
    assert corpus.ids == [row["SENTENCE_NAME"] for row in rows]
    assert corpus.column("text").to_pylist() == [row["SENTENCE"].strip() for row in rows]
    assert None not in corpus.column("signer").to_pylist()

    with_video = corpus.select(has_video=True)
    assert sorted(with_video.ids) == sorted(path.stem for path in source.rglob("raw_videos/*.mp4"))
    assert set(with_video.column("video_timing").to_pylist()) == {"original"}
    assert with_video.column("video_start").null_count == 24

    folders = list(source.rglob("json/*-rgb_front"))
    assert len(folders) == len(corpus.select(keypoints="2d")) == 4
    for folder in folders:
        people = [json.loads(path.read_text())["people"][0] for path in sorted(folder.iterdir())]
        flat = [[n for part in PARTS for n in one[f"{part}_keypoints_2d"]] for one in people]
        expected = np.array(flat, np.float32).reshape(-1, 137, 3)
        np.testing.assert_array_equal(corpus[folder.name].keypoints.values, expected)


def test_niasl2021(real_data, tmp_path):
    source = real_data / "niasl2021"
    assert convert("niasl2021", source, tmp_path).splits == {"train": 2, "unassigned": 1}
    corpus = signdata.open(tmp_path)
    for path in (source / "aihub").rglob("*.json"):
        assert corpus[path.stem].text == json.loads(path.read_bytes())["korean_text"].strip()
    sample = corpus["NIA_SL_G1_COLDWAVE000084_1_TW07"]
    assert (len(sample.tiers["dominant"]), len(sample.tiers["non_dominant"])) == (27, 17)

    xml = ElementTree.parse(source / "xml" / f"{sample.id}_F.xml")
    first = xml.find("track/*[@outside='0']").get("points").strip(";")
    body = np.array([point.split(",") for point in first.split(";")], np.float32)
    np.testing.assert_array_equal(sample.keypoints.values[0, : len(body), :2], body[:, :2])
    rejected = {line["file"].rpartition("/")[2] for line in report(tmp_path, status="rejected")}
    assert rejected == {"odd_glosses.json", "2d.json", "3d_with_outliers.json"}


def test_a_zip_with_a_table_of_text(real_data, tmp_path):
    summary = convert("custom", real_data / "dgs_signs.zip", tmp_path, language="de", strict=True)
    assert summary.splits == {"train": 657, "validation": 135, "test": 137}
    text = zipfile.Path(real_data / "dgs_signs.zip", "dgs_signs/samples.csv").read_text("utf-8")
    expected = {row["id"]: row["text"] for row in csv.DictReader(text.splitlines())}
    assert {sample.id: sample.text for sample in signdata.open(tmp_path)} == expected


def test_elan_files_and_two_skeletons(real_data, tmp_path):
    pytest.importorskip("pympi")
    pytest.importorskip("pose_format")
    rows = b"id,text,elan,pose\na,x,weather_001.eaf,mediapipe.pose\n"
    rows += b"b,y,weather_002.eaf,openpose.pose\n"
    sources = [
        write_folder(tmp_path / "in", [("samples.csv", rows)]),
        real_data / "elan",
        real_data / "pose",
    ]
    summary = convert("custom", sources, tmp_path / "out")
    first, second = signdata.open(tmp_path / "out")
    assert any(first.tiers.values()) and any(second.tiers.values())
    assert (first.keypoints.kind, second.keypoints) == ("2d", None)
    assert "holds one" in summary.rejections[0].describe()

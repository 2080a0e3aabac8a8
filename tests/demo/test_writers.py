import csv
import json
import tarfile
import zipfile

import av
import cv2
import numpy as np
import py7zr
import pytest

from signdata.demo import write_how2sign, write_niasl2021, write_phoenix2014t
from signdata.demo.drawing import LOOKS
from signdata.demo.grammar import sentences


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def decode(path):
    with av.open(path) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


@pytest.mark.parametrize("write", [write_niasl2021, write_phoenix2014t, write_how2sign])
def test_the_seed_alone_decides_the_bytes(tmp_path, write):
    first, again, other = (
        contents(write(tmp_path / name, train=1, validation=0, seed=seed, packing="archives").root)
        for name, seed in [("first", 1), ("again", 1), ("other", 2)]
    )
    assert first == again != other


def test_held_out_sentences_are_unseen_but_their_signs_are_not():
    dealt = sentences({"train": 1000, "validation": 100, "test": 100})
    for language in ("ko", "de", "en"):
        train, validation, test = ({s.text(language) for s in dealt[split]} for split in dealt)
        assert not (train & test or train & validation or validation & test)
    known = {gloss for sentence in dealt["train"][:60] for gloss in sentence.glosses("de")}
    assert all(known.issuperset(sentence.glosses("de")) for sentence in dealt["test"])


def test_niasl2021_video_keypoints_and_tiers_agree(tmp_path):
    [example] = write_niasl2021(tmp_path, train=1, validation=0).examples
    label = json.loads(next(tmp_path.rglob("*.json")).read_bytes())
    film = decode(next(tmp_path.rglob("*_F.mp4")))
    hand = np.array(label["landmarks"]["hand_right_keypoints_3d"]).reshape(len(film), 21, 3)
    matrix = np.reshape(label["landmarks"]["camera_parameter"]["Fprojectionmatrix"], (3, 4))
    pixels = hand[:, [0, 5, 17]].mean(axis=1) @ matrix[:, :3].T + matrix[:, 3]
    x, y = (pixels[:, :2] / pixels[:, 2:]).astype(int).T

    under_the_palm = film[np.arange(len(film)), y, x].astype(int)
    assert np.median(abs(under_the_palm - LOOKS[example.take.signer].skin)) < 25
    for signs in label["sign_script"].values():
        for sign in signs:
            assert y[round((sign["start"] + sign["end"]) / 2 * 30)] < y[0] - 10  # above its rest


def test_niasl2021_comes_as_pieces_of_a_solid_7z_named_zip(tmp_path):
    write_niasl2021(tmp_path, train=3, validation=0, packing="download.tar", xml=False, views=())
    assert [path.name for path in tmp_path.iterdir()] == ["download.tar"]
    with tarfile.open(tmp_path / "download.tar") as tar:
        pieces = {int(m.name.split(".zip.part")[1]): tar.extractfile(m).read() for m in tar}
    joined = tmp_path / "joined.zip"
    joined.write_bytes(b"".join(pieces[number] for number in sorted(pieces)))
    assert len(pieces) > 1 and not zipfile.is_zipfile(joined)
    with py7zr.SevenZipFile(joined) as archive:
        assert archive.archiveinfo().solid and len(archive.getnames()) == 3


def test_niasl2021_labels_can_have_the_real_size(tmp_path):
    write_niasl2021(tmp_path, train=1, validation=0, xml=False, views=(), frames=600, clauses=5)
    assert 4e6 < next(tmp_path.rglob("*.json")).stat().st_size < 6e6


def test_phoenix_tables_come_after_the_frames(tmp_path):
    download = write_phoenix2014t(tmp_path, train=1, validation=1, test=1, packing="archives")
    with tarfile.open(tmp_path / "phoenix-2014-T.v3.tar.gz") as tar:
        names = tar.getnames()
        first = cv2.imdecode(np.frombuffer(tar.extractfile(names[0]).read(), np.uint8), 1)
    frames = sum(example.frames for example in download.examples)
    assert [name[-3:] for name in names] == ["png"] * frames + ["csv"] * 4
    assert np.array_equal(first[..., ::-1], download.examples[0].take.film()[0])


def test_how2sign_clips_follow_the_original_times_only(tmp_path):
    download = write_how2sign(tmp_path, train=2, validation=0, test=0, full_videos=True)
    name = download.examples[1].id
    clip = decode(next(tmp_path.rglob(f"raw_videos/{name}.mp4")))
    full = decode(next((tmp_path / "How2Sign/video_level").rglob("*.mp4")))

    def difference(table, column):
        with next(tmp_path.rglob(table)).open() as file:
            row = list(csv.DictReader(file, delimiter="\t"))[1]
        start = round(float(row[column]) * 24)
        return abs(full[start : start + len(clip)].astype(int) - clip).mean()

    original = difference("how2sign_train.csv", "START")
    assert 2 * original < difference("how2sign_realigned_train.csv", "START_REALIGNED")
    assert len(list(tmp_path.rglob(f"{name}_*_keypoints.json"))) == len(clip)

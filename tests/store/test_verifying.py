import pytest

import signdata
from signdata import SigndataError
from signdata.schema import Clip, Extent, Recording
from signdata.store.verifying import verify
from tests.factories import make_dataset


def test_all_faults_are_listed(tmp_path, cli):
    assert verify(make_dataset(tmp_path)).intact
    train, validation, test = (
        tmp_path / split / "data-00000.arrow" for split in ("train", "validation", "test")
    )
    flipped = bytearray(train.read_bytes())
    flipped[-100] ^= 1
    train.write_bytes(flipped)
    validation.write_bytes(validation.read_bytes()[:100])
    test.unlink()
    faults = list(verify(tmp_path).faults.values())
    assert faults[0] == "its checksum has changed"
    assert faults[1].startswith("it has 100 bytes")
    assert faults[2] == "it is missing"
    assert cli("verify", tmp_path).status == 1
    for read in (signdata.load, lambda folder: signdata.open(folder)["s006"]):
        with pytest.raises(SigndataError, match="is damaged: it has 100 bytes"):
            read(tmp_path)


def test_moved_video_is_pointed_to_again(tmp_path, cli):
    video = tmp_path / "old/val/clip.mp4"
    video.parent.mkdir(parents=True)
    video.write_bytes(b"the clip")
    clips = {"s000": [Clip(Recording("clip", "front", "file", (Extent(video),)), 1, 2)]}
    dataset = make_dataset(tmp_path / "toy", clips=clips)
    (tmp_path / "old").rename(tmp_path / "new")
    assert "signdata relink" in cli("verify", dataset).err
    with pytest.raises(SigndataError, match="signdata relink"):
        signdata.open(dataset)[0].frames()

    (tmp_path / "drawings").mkdir()
    (tmp_path / "drawings/clip.mp4").write_bytes(b"a drawing of the same name")
    assert cli("relink", dataset, tmp_path / "drawings").status == 1

    assert cli("relink", dataset, tmp_path / "new").status == 0
    clip = signdata.open(dataset).clips(0)["front"]
    assert (clip.recording.extents[0].path, clip.end) == (tmp_path / "new/val/clip.mp4", 2)
    assert cli("verify", dataset).status == 0

import shutil

import pytest

import signdata
from signdata import SigndataError
from signdata.schema import Clip, Extent, Recording, VideoInfo
from signdata.store.subset import write_subset
from signdata.store.verifying import verify
from signdata.store.video.relinking import relink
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


def linked(tmp_path, *recordings):
    clips = {f"s{number:03}": [Clip(each)] for number, each in enumerate(recordings)}
    return make_dataset(tmp_path / "toy", clips=clips)


def film(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"the clip")
    return Recording(path.name, "front", "file", (Extent(path),))


def frame_folder(path):
    for number in (1, 2):
        film(path / f"{number}.png")
    return Recording(str(path), "front", "frames", (Extent(path),), VideoInfo(frames=2))


def test_a_missing_video_is_still_known_by_its_size_after_relink_and_filter(tmp_path):
    dataset = linked(tmp_path, film(tmp_path / "old/a.mp4"), film(tmp_path / "old/b.mp4"))
    (tmp_path / "old").rename(tmp_path / "new")
    (tmp_path / "new/b.mp4").write_bytes(b"a drawing of the same name")
    write_subset(signdata.open(dataset), tmp_path / "part")
    for folder in (dataset, dataset, tmp_path / "part"):
        assert relink(folder, tmp_path / "new") == 1
        assert verify(folder).lost_links == [tmp_path / "old/b.mp4"]


@pytest.mark.parametrize("others_remain", [False, True])
def test_namesakes_are_not_linked_to_one_folder(tmp_path, others_remain):
    train, test = (tmp_path / "old" / split / "001" for split in ("train", "test"))
    dataset = linked(tmp_path, frame_folder(train), frame_folder(test))
    (tmp_path / "new").mkdir()
    train.parent.rename(tmp_path / "new/train")
    if not others_remain:
        shutil.rmtree(test)
    assert relink(dataset, tmp_path / "new/train") == 1
    corpus = signdata.open(dataset, has_video=True)
    paths = [sample.clips["front"].recording.extents[0].path for sample in corpus]
    assert paths == [tmp_path / "new/train/001", test]


def test_a_folder_that_has_lost_frames_is_noticed(tmp_path):
    dataset = linked(tmp_path, frame_folder(folder := tmp_path / "clip"))
    assert verify(dataset).intact
    (folder / "1.png").unlink()
    assert verify(dataset).lost_links == [folder]

"""Linked video is known by its content: when it is read, verified and relinked."""

import os
import shutil
from dataclasses import replace

import pytest

import signdata
from signdata import SigndataError
from signdata.export.clips import export_clips
from signdata.schema import Clip
from signdata.store.verifying import verify
from signdata.store.video.relinking import relink
from signdata.video import VideoError, recording_at
from signdata.viewer import serving, write_page
from tests.factories import make_dataset
from tests.video.fields import write_fields
from tests.video.numbered import indices, write_folder, write_video
from tests.viewer.test_server import get


def write(path, first=0):
    """A file or a folder whose size is the same whatever it shows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(path, ignore_errors=True)
    if path.suffix:
        return write_video(path, 4, first=first, codec="rawvideo")
    return write_folder(path, 4, "{}.bmp", first)


def linked(folder, path, **changes):
    recording = replace(recording_at(path, 25), **changes)
    return make_dataset(folder / "data", clips={"s000": [Clip(recording)]})


def shown(dataset):
    return indices(signdata.open(dataset)["s000"].frames())


both_kinds = pytest.mark.parametrize("name", ["take.avi", "take"])


@both_kinds
def test_a_replaced_video_is_refused_by_every_interface(tmp_path, name, cli, caplog):
    dataset = linked(tmp_path, path := write(tmp_path / name))
    corpus = signdata.open(dataset, has_video=True)
    with serving(corpus) as address:
        assert get(address, "video", id="s000", view="front").status == 200
        before = path.stat()
        write(path, first=100)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        for query in ({}, {"encode": 1}):
            assert b"--update" in get(address, "video", id="s000", view="front", **query).body
        assert b"--update" in get(address, "sample", id="s000").body
    with pytest.raises(VideoError, match=r"not the video that was converted.*--update.*relink"):
        corpus[0].frames()
    write_page(corpus, "s000", tmp_path / "page.html")
    assert "its content has changed" in caplog.text
    assert '"unreadable":true' in (tmp_path / "page.html").read_text()
    assert verify(dataset).lost_links == [path]
    assert "--update" in cli("verify", dataset).err
    if shutil.which("ffmpeg"):
        with pytest.raises(SigndataError, match="--update"):
            export_clips(corpus, tmp_path / "clips")


def test_format_1_knows_a_file_by_its_size_and_a_folder_by_its_frames(tmp_path):
    dataset = linked(tmp_path / "a", path := write(tmp_path / "take.avi"), fingerprint=None)
    assert shown(dataset) == [0, 1, 2, 3]
    write_video(path, 5, codec="rawvideo")
    with pytest.raises(VideoError, match="bytes, and had"):
        shown(dataset)
    dataset = linked(tmp_path / "b", path := write(tmp_path / "take"), fingerprint=None)
    shutil.copy(path / "1.bmp", path / "0.bmp")
    with pytest.raises(VideoError, match="has 5 frames, and had 4"):
        shown(dataset)


def test_a_frame_count_of_format_1_that_was_wrong_is_reported(tmp_path, cli):
    path = write_fields(tmp_path / "camcorder.m2t")
    assert verify(linked(tmp_path / "right", path, fingerprint=None)).intact
    doubled = replace(recording_at(path).info, frames=60, fps=50.0)
    dataset = linked(tmp_path, path, fingerprint=None, info=doubled)
    assert shown(dataset) == list(range(30))
    assert verify(dataset).mismeasured == ["camcorder"]
    assert "--update" in cli("verify", dataset).err


@both_kinds
@pytest.mark.parametrize("changes", [{}, {"fingerprint": None}])
def test_a_sound_link_gives_way_only_to_the_same_content(tmp_path, name, changes):
    dataset = linked(tmp_path, write(tmp_path / "old" / name), **changes)
    write(tmp_path / "other" / name, first=100)
    with pytest.raises(SigndataError, match="None of the linked video"):
        relink(dataset, tmp_path / "other")
    shutil.copytree(tmp_path / "old", tmp_path / "copy", copy_function=shutil.copyfile)
    assert relink(dataset, tmp_path / "copy") == 1
    shutil.rmtree(tmp_path / "old")
    assert shown(dataset) == [0, 1, 2, 3]


@both_kinds
def test_a_lost_video_is_found_under_any_name_and_not_in_its_namesake(tmp_path, name):
    dataset = linked(tmp_path, path := write(tmp_path / "old" / name))
    path.rename(kept := tmp_path / f"renamed {name}")
    write(tmp_path / "new" / name, first=100)
    with pytest.raises(SigndataError, match="None of the linked video"):
        relink(dataset, tmp_path / "new")
    (tmp_path / "new/below").mkdir()
    kept.rename(tmp_path / "new/below" / kept.name)
    assert relink(dataset, tmp_path / "new") == 1
    assert shown(dataset) == [0, 1, 2, 3]


def test_a_move_is_followed_without_reading_the_video(tmp_path, monkeypatch):
    os.utime(path := write(tmp_path / "old/take.avi"), ns=(0, 1_700_000_000_123_456_000))
    dataset = linked(tmp_path, path, modified=path.stat().st_mtime_ns)
    path.parent.rename(tmp_path / "new")
    with monkeypatch.context() as patch:
        patch.delattr("signdata.video.fingerprints.file_fingerprint")
        assert relink(dataset, tmp_path / "new") == 1
    assert shown(dataset) == [0, 1, 2, 3]

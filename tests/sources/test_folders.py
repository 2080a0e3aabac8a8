import gzip
import os
import pickle
import shutil
import zipfile

import pytest

from signdata.demo.archives import split_into_parts, write_7z, write_folder, write_zip
from signdata.errors import SigndataError
from signdata.sources import DamagedSourceError, UnreadableMemberError, open_sources

FILES = [("b/2.json", b"2"), ("b/1.json", b"1"), ("c/3.json", b"3"), ("z.csv", b"z")]


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "data", FILES)


def names(*paths, **options):
    return [m.name for source in open_sources(paths, **options) for m in source.members()]


def fingerprint(path):
    return [source.fingerprint for source in open_sources([path])]


def test_order_and_overlap_of_the_paths_do_not_matter(tmp_path, folder):
    parts = split_into_parts(write_7z(tmp_path / "a.zip", FILES[:1]))
    inner = write_zip(folder / "b" / "inner.zip", FILES[3:])
    expected = ["a.zip/b/2.json", "data/z.csv", "data/b/1.json", "data/b/2.json", "data/c/3.json"]
    expected.append("data/b/inner.zip/z.csv")
    assert names(parts[1], folder) == expected
    assert names(inner, folder / "c", folder, *parts[::-1], folder / "b" / "..") == expected


def test_sources_of_one_name_are_told_apart_by_their_parents(tmp_path):
    paths = [write_folder(tmp_path / split / "videos", FILES[3:]) for split in ("val", "train")]
    assert names(*paths) == ["train/videos/z.csv", "val/videos/z.csv"]


def test_a_single_file_is_its_own_member_even_if_compressed(tmp_path):
    write_zip(tmp_path / "scripts.xlsx", FILES)
    (tmp_path / "features.train").write_bytes(gzip.compress(b"a pickle" * 100))
    paths = sorted(tmp_path.iterdir())
    assert [m.path for source in open_sources(paths) for m in source.members()] == paths


def test_links_are_followed_without_looping(tmp_path, folder):
    (folder / "linked").symlink_to(write_folder(tmp_path / "elsewhere", [("4.json", b"4")]))
    (folder / "b" / "1").symlink_to(".")
    (folder / "b" / "up").symlink_to(tmp_path)
    assert names(folder)[3:] == ["data/c/3.json", "data/linked/4.json"]


def test_what_is_no_file_is_listed_and_never_opened(tmp_path):
    (tmp_path / "broken.json").symlink_to("nowhere")
    (tmp_path / "circular.json").symlink_to("circular.json")
    os.mkfifo(tmp_path / "pipe.json")
    members = list(open_sources([tmp_path])[0].members())
    assert len(members) == 3
    for member in members:
        with pytest.raises(UnreadableMemberError, match="broken link or a special file"):
            member.read()


def test_an_output_inside_its_source_is_passed_over(folder):
    assert names(folder, ignore=folder / "b") == ["data/z.csv", "data/c/3.json"]


def test_a_fingerprint_follows_the_content_and_not_the_place(tmp_path, folder):
    before = fingerprint(folder)
    (folder / "slurm-1.out").write_text("a log")
    moved = folder.rename(tmp_path / "moved")
    assert fingerprint(moved) == before
    (moved / "z.csv").write_text("y")
    os.utime(moved / "z.csv", (1, 1))
    assert fingerprint(moved) != before


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: (folder / "b" / "1.json").unlink(),
        lambda folder: (folder / "b" / "1.json").write_text("longer"),
        lambda folder: shutil.rmtree(folder / "b"),
        lambda folder: shutil.rmtree(folder / "c"),
    ],
)
def test_a_folder_that_changes_while_it_is_read_stops_the_reading(folder, change):
    members = open_sources([folder])[0].members()
    change(folder)
    with pytest.raises(DamagedSourceError, match="changed while it was being read"):
        for member in members:
            member.read()


def test_a_path_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(SigndataError, match="nowhere does not exist"):
        open_sources([tmp_path / "nowhere"])


def test_files_on_disk_tell_when_they_were_changed(tmp_path):
    (tmp_path / "clips").mkdir()
    for path, date in [("clips/a.mp4", 10**18 + 1000), ("b.mp4", 2000)]:
        (tmp_path / path).write_bytes(b"video")
        os.utime(tmp_path / path, ns=(0, date))
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.writestr("c.mp4", "video")
    sources = open_sources(tmp_path.iterdir())
    members = [pickle.loads(pickle.dumps(m)) for source in sources for m in source.members()]
    assert {member.name: member.changed for member in members} == {
        "b.mp4": (tmp_path / "b.mp4").stat().st_ctime_ns,
        "c.zip/c.mp4": None,
        "clips/a.mp4": (tmp_path / "clips/a.mp4").stat().st_ctime_ns,
    }

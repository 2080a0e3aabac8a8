"""Ordinary layouts that need no option, each beside the doubtful one that is most like it."""

import shutil

import pympi
import pytest

import signdata
from signdata.errors import SigndataError
from tests.corpora.test_clock import numbered_pose
from tests.corpora.test_one_recording_or_two import CORPORA, film, months, write_texts


def write_spans(corpus, folder, starts):
    write_texts(corpus, folder, [(start, folder.name) for start in starts])
    if corpus == "custom":
        rows = (f"{folder.name}{at},{folder.name},talk,{at},{at + 100}\n" for at in starts)
        (folder / "samples.csv").write_text("id,text,video,start_ms,end_ms\n" + "".join(rows))
    return folder


@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("late", [False, True])
def test_splits_take_different_spans_of_one_video(run, tmp_path, corpus, late):
    train = write_spans(corpus, tmp_path / "train", [0, 300])
    test = write_spans(corpus, tmp_path / "test", [200, 380])
    sources = [train, test, film(tmp_path / "videos", 10)]
    if late:
        run(corpus, *sources[:2])
    found = run(corpus, *sources[2 * late :])
    assert found == [("test", 12), ("test", 14), ("train", 10), ("train", 13)]


@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize(("other", "start"), [("test", 20), ("feb", 200), ("more/train", 200)])
def test_other_spans_or_folders_may_mean_two_videos(run, tmp_path, corpus, other, start):
    write_spans(corpus, tmp_path / "in/train", [0])
    write_spans(corpus, tmp_path / "in" / other, [start])
    with pytest.raises(SigndataError, match="--shared-files"):
        run(corpus, film(tmp_path / "in/videos").parent)


def test_splits_that_each_take_a_whole_video_may_mean_two(run, tmp_path):
    for split in ("train", "test"):
        write_texts("custom", tmp_path / "in" / split, [(0, split)])
    with pytest.raises(SigndataError, match="--shared-files"):
        run("custom", film(tmp_path / "in/videos").parent)


@pytest.mark.parametrize("folder", ["videos", "jan", "jan/videos"])
def test_cells_give_a_path_from_above_their_tables(run, tmp_path, folder):
    months("custom", tmp_path / "in", link=f"{folder}/talk.mp4")
    film(tmp_path / "in" / folder, 10)
    assert run("custom", tmp_path / "in") == [("feb", 10), ("jan", 10)]


def test_cells_give_the_path_of_keypoints_from_above_their_tables(run, tmp_path):
    for name in ("jan", "feb", "poses"):
        (tmp_path / "in" / name).mkdir(parents=True)
    for name in ("jan", "feb"):
        (tmp_path / f"in/{name}/samples.csv").write_text(f"id,text,pose\n{name},a,poses/1.pose\n")
    (tmp_path / "in/poses/1.pose").write_bytes(numbered_pose(range(6), 10))
    run("custom", tmp_path / "in")
    assert [bool(sample.keypoints) for sample in signdata.open(tmp_path / "out")] == [True, True]


def test_subtitles_have_a_folder_for_each_language(run, tmp_path):
    source = film(tmp_path / "in/videos", 10).parent
    for language in ("de", "en-GB"):
        write_texts("subtitles", source / "subs" / language, [(0, language)])
    assert run("subtitles", source) == [("de", 10), ("en-GB", 10)]
    write_texts("subtitles", source / "subs/feb", [(0, "feb")])
    with pytest.raises(SigndataError, match="--shared-files"):
        run("subtitles", source)


def test_subtitles_are_named_as_tools_name_them(run, tmp_path):
    tags = ["Swedish", "ase", "en.closedcaptions", "tam", "und", "whisper"]
    for tag in (*tags, "en.part2"):
        write_texts("subtitles", tmp_path / "in", [(0, tag)], name=f"talk.{tag}")
    found = dict(run("subtitles", film(tmp_path / "in", 10)))
    assert found == dict.fromkeys(tags, 10) | {"en.part2": None}


def test_a_videos_only_subtitles_may_add_any_word_and_keep_their_video(run, tmp_path):
    write_texts("subtitles", source := film(tmp_path / "in", 10), [(0, "final")], name="talk.final")
    assert run("subtitles", source) == [("final", 10)]
    write_texts("subtitles", source, [(0, "feb")], name="talk.feb")
    assert run("subtitles", source) == [("feb", None), ("final", 10)]


def test_an_unfilled_template_may_lie_in_each_split(run, tmp_path):
    for split, first in (("train", 10), ("test", 20)):
        write_texts("elan", film(tmp_path / "in" / split, first), [(0, split)])
    write_texts("elan", tmp_path / "in/train", [], "../stimulus.mp4", name="template")
    shutil.copy(tmp_path / "in/train/template.eaf", tmp_path / "in/test")
    assert run("elan", tmp_path / "in") == [("test", 20), ("train", 10)]


def test_another_signer_of_one_script_is_added_although_the_first_was_deleted(run, tmp_path):
    for name, first in (("anna", 10), ("ben", 20)):
        file = write_texts("elan", film(tmp_path / name, first), [(0, "one")]) / "talk.eaf"
        eaf = pympi.Eaf(file)
        eaf.tiers["default"][2]["PARTICIPANT"] = name
        file.unlink()
        eaf.to_file(file)
        found = run("elan", file.parent, video="copy")
        shutil.rmtree(file.parent)
    assert found == [("one", 10), ("one", 20)]


def test_an_elan_file_is_unpacked_and_corrected(run, tmp_path):
    source = write_texts("elan", film(tmp_path / "in", 10), [(0, "one"), (100, "too")])
    run("elan", shutil.make_archive(source, "zip", tmp_path, "in"))
    write_texts("elan", source, [(0, "one"), (100, "two")])
    other = shutil.copytree(source, tmp_path / "ben")
    with pytest.raises(SigndataError, match="could be an edit"):
        run("elan", other)
    assert run("elan", source) == [("one", 10), ("two", 11)]

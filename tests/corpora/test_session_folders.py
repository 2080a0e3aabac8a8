"""A folder for each session, whose files have the same names as the other sessions'."""

import shutil

import pytest

import signdata
from signdata.corpora import convert
from signdata.errors import SigndataError
from tests.corpora.downloads import files_under
from tests.corpora.test_one_recording_or_two import CORPORA, film, write_texts


def session(corpus, folder, first, texts=".", videos="videos"):
    film(folder / videos, first)
    write_texts(corpus, folder / texts, [(0, folder.name)])
    if corpus == "custom":
        (folder / texts / "samples.csv").write_text(f"id,text,video\n{first},{folder.name},talk\n")
    return folder


@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(("texts", "videos"), [(".", "videos"), ("eaf", "video"), ("subs", ".")])
def test_each_session_gets_its_own_video(run, tmp_path, corpus, apart, texts, videos):
    jan = session(corpus, tmp_path / "in/jan", 10, texts, videos)
    feb = session(corpus, tmp_path / "in/feb", 20, texts, videos)
    sources = [jan, feb] if apart else [tmp_path / "in"]
    assert run(corpus, *sources) == [("feb", 20), ("jan", 10)]


def test_an_unlisted_video_of_a_later_session_replaces_none_of_the_first(run, tmp_path):
    jan, feb = session("custom", tmp_path / "jan", 10), tmp_path / "feb"
    run("custom", jan, video="copy")
    shutil.rmtree(jan)
    (film(feb / "videos", 30) / "talk.mp4").rename(feb / "videos/other.mp4")
    write_texts("custom", feb, [(0, "feb")], "other.mp4")
    film(feb / "videos", 20)
    assert run("custom", feb) == [("feb", 30), ("jan", 10)]


def test_a_missing_video_is_not_taken_from_another_session(run, tmp_path):
    jan, feb = film(tmp_path / "jan/videos", 10).parent, film(tmp_path / "feb/videos", 20).parent
    (jan / "videos/talk.mp4").rename(jan / "videos/own.mp4")
    shutil.copy(feb / "videos/talk.mp4", feb / "videos/other.mp4")
    (jan / "samples.csv").write_text("id,text,video\n1,own,own.mp4\n2,lost,talk.mp4\n")
    write_texts("custom", feb, [(0, "feb")], "other.mp4")
    assert run("custom", jan, feb) == [("feb", 20), ("lost", None), ("own", 10)]
    assert ("lost", 20) in run("custom", jan, feb, feb / "videos")


@pytest.mark.parametrize("corpus", CORPORA)
def test_a_video_that_has_gone_is_not_replaced_by_one_passed_over(run, tmp_path, corpus):
    folder = write_texts(corpus, film(tmp_path / "in", 10), [(0, "one")])
    film(folder / "videos", 20)
    assert run(corpus, folder) == [("one", 10)]
    before = files_under(tmp_path / "out")
    (folder / "talk.mp4").unlink()
    with pytest.raises(SigndataError, match=r"in/talk.mp4.*in/videos/talk.mp4"):
        run(corpus, folder)
    assert files_under(tmp_path / "out") == before
    assert run(corpus, folder, prune=True) == [("one", 20)]


def test_a_cell_may_name_the_video_that_was_passed_over(run, tmp_path):
    folder = write_texts("custom", film(tmp_path / "in", 10), [(0, "one")])
    film(folder / "videos", 20)
    run("custom", folder)
    (folder / "talk.mp4").unlink()
    write_texts("custom", folder, [(0, "one")], "videos/talk.mp4")
    assert run("custom", folder) == [("one", 20)]


def test_subtitles_renamed_in_a_moved_folder_are_not_doubled(run, tmp_path):
    before = run("subtitles", write_texts("subtitles", film(tmp_path / "in")))
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    (moved / "talk.srt").rename(moved / "talk.de.srt")
    with pytest.raises(SigndataError, match=r"talk.de.srt repeats .* in/talk.srt"):
        run("subtitles", moved)
    assert run("subtitles", moved, prune=True) == before


def test_subtitles_in_both_formats_are_never_mixed(run, tmp_path):
    folder = write_texts("subtitles", film(tmp_path / "in"), [(0, "one"), (100, "two")])
    same = "WEBVTT\n\n" + (folder / "talk.srt").read_text().replace(",", ".")
    (folder / "talk.vtt").write_text(same.replace("100 -->", "150 -->"))
    with pytest.raises(SigndataError, match=r"talk.srt and .*talk.vtt"):
        run("subtitles", folder)
    (folder / "talk.vtt").write_text(same)
    assert run("subtitles", folder, strict=True) == [("one", 0), ("two", 1)]


def test_a_table_named_after_a_split_gives_it(tmp_path):
    names = ("train", "Dev", "test", "pilot_test")
    for name in names:
        (tmp_path / f"{name}.csv").write_text(f"id,text\n{name},hello\n")
    convert("custom", [tmp_path / f"{name}.csv" for name in names], tmp_path / "out")
    splits = {sample.id: sample.split for sample in signdata.open(tmp_path / "out")}
    assert [splits[name] for name in names] == ["train", "validation", "test", "unassigned"]


@pytest.mark.parametrize("corpus", CORPORA)
def test_videos_may_lie_in_folders_named_like_those_of_the_texts(run, tmp_path, corpus):
    for name, first in (("jan", 10), ("feb", 20)):
        film(tmp_path / "in/videos" / name, first)
        write_texts(corpus, tmp_path / "in/annotations" / name, [(0, name)])
    assert run(corpus, tmp_path / "in") == [("feb", 20), ("jan", 10)]
    shutil.rmtree(tmp_path / "out")
    shutil.rmtree(tmp_path / "in/videos/feb")
    assert run(corpus, tmp_path / "in") == [("feb", None), ("jan", 10)]


@pytest.mark.parametrize("corpus", ["custom", "subtitles"])
def test_a_missing_video_is_not_taken_from_another_sessions_folder(run, tmp_path, corpus):
    videos, jan = tmp_path / "in/videos", tmp_path / "in/annotations/jan"
    for name in ("a", "b"):
        (film(videos / "jan", 10) / "talk.mp4").rename(videos / f"jan/{name}.mp4")
    for name in ("c", "d"):
        (film(videos / "feb", 20) / "talk.mp4").rename(videos / f"feb/{name}.mp4")
    for name in "abcd":
        write_texts("subtitles", jan, [(0, name)], name=name)
    (jan / "samples.csv").write_text("id,text,video\n" + "".join(f"{n},{n},{n}\n" for n in "abcd"))
    assert run(corpus, tmp_path / "in") == [("a", 10), ("b", 10), ("c", None), ("d", None)]
    assert run(corpus, tmp_path / "in", shared_files=True)[2:] == [("c", 20), ("d", 20)]


@pytest.mark.parametrize("corpus", ["subtitles", "elan"])
@pytest.mark.parametrize(("texts", "videos"), [(".", "videos"), ("subs", "."), ("subs", "videos")])
def test_sessions_with_equal_texts_are_all_kept(run, tmp_path, corpus, texts, videos):
    for name, first in (("jan", 10), ("feb", 20)):
        film(tmp_path / "in" / name / videos, first)
        write_texts(corpus, tmp_path / "in" / name / texts, [(0, "one")])
        one_by_one = run(corpus, tmp_path / "in" / name)
    shutil.rmtree(tmp_path / "out")
    assert one_by_one == run(corpus, tmp_path / "in") == [("one", 10), ("one", 20)]

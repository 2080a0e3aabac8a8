"""Copies, stale links, and names that are only like those of the right video or tier."""

import shutil

import pympi
import pytest

import signdata
from signdata.corpora import convert, elan
from signdata.errors import SigndataError
from tests.corpora.downloads import report
from tests.corpora.test_one_recording_or_two import CORPORA, film, months, write_texts
from tests.video.numbered import write_video

ONE = [(0, "one")]


def video(path, first):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, 6, 10, first=first)
    return path


def copy(file, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(file, to)


def lines(tmp_path, status):
    return list(map(str, report(tmp_path / "out", status=status)))


@pytest.mark.parametrize("filmed", [False, True])
@pytest.mark.parametrize("name", ["talk - Copy.eaf", "backup/talk.eaf"])
def test_a_copy_of_an_elan_file_gives_no_samples(run, tmp_path, name, filmed):
    source = write_texts("elan", tmp_path / "in", ONE, address="file:///D:/corpus/talk.mp4")
    copy(source / "talk.eaf", source / name)
    if filmed:
        film(source, 10)
    for _ in range(2):
        assert run("elan", source, strict=True) == [("one", 10 if filmed else None)]
        assert signdata.open(tmp_path / "out").ids == ["talk_00000000"]
        (line,) = lines(tmp_path, "ignored")
        assert name in line
        assert f"a copy of {source.name}/talk.eaf" in line
        source = source.rename(tmp_path / f"{source.name}2")


def test_the_stored_one_of_two_copies_keeps_its_ids(run, tmp_path, monkeypatch):
    source = film(write_texts("elan", tmp_path / "in", ONE, name="talk final"), 10)
    run("elan", source)
    copy(source / "talk final.eaf", source / "talk final 2.eaf")
    with monkeypatch.context() as patch:
        patch.setattr(elan, "find_copies", lambda *_: {})
        assert len(run("elan", source)) == 2
    copy(source / "talk final.eaf", source / "talk.eaf")
    assert run("elan", source) == [("one", 10)]
    assert signdata.open(tmp_path / "out").ids == ["talk final_00000000"]


def test_copies_in_two_splits_are_refused_unless_each_has_its_video(run, tmp_path):
    train = write_texts("elan", tmp_path / "in/train", ONE)
    copy(train / "talk.eaf", tmp_path / "in/test/talk.eaf")
    film(tmp_path / "in/videos", 10)
    with pytest.raises(SigndataError, match=r"test/talk.eaf and .*train/talk.eaf are copies"):
        run("elan", tmp_path / "in", shared_files=True)
    film(train, 20), film(tmp_path / "in/test", 30)
    assert run("elan", tmp_path / "in") == [("one", 20), ("one", 30)]


def test_a_link_that_save_as_has_left_is_not_followed(run, tmp_path):
    for name in ("s1", "s2"):
        source = write_texts("elan", tmp_path / "in", [(0, name)], "./s1.mp4", name=name)
    video(source / "s1.mp4", 10)
    assert run("elan", source) == [("s1", 10), ("s2", 10)]
    video(source / "s2.mp4", 20)
    with pytest.raises(SigndataError, match=r"s2.eaf links s1.mp4.*in/s2.mp4.*--shared-files"):
        run("elan", source)
    assert run("elan", source, shared_files=True) == [("s1", 10), ("s2", 10)]
    assert not lines(tmp_path, "incomplete")


@pytest.mark.parametrize(
    ("link", "first", "doubted"),
    [
        ("s1.mp4", 20, True),
        ("s20.mp4", 20, True),
        ("s2_front.mp4", 20, False),
        ("s1.mp4", 10, False),
    ],
)
def test_a_link_that_no_other_file_has_is_followed(run, tmp_path, link, first, doubted):
    source = write_texts("elan", tmp_path / "in", ONE, f"./{link}", name="s2")
    video(source / link, 10), video(source / "s2.mp4", first)
    assert run("elan", source) == [("one", 10)]
    assert ["named like in/s2.mp4" in line for line in lines(tmp_path, "incomplete")] == [
        True
    ] * doubted
    (source / "s2.mp4").unlink()
    run("elan", source)
    assert not lines(tmp_path, "incomplete")


def test_only_a_language_or_a_mark_is_dropped_from_a_subtitles_name(run, tmp_path):
    taken = {"de": 10, "en.sdh": 10, "forced": 10, "English": 10, "feb": None, "mar.de": None}
    for tag in taken:
        write_texts("subtitles", tmp_path / "in", [(0, tag)], name=f"talk.{tag}")
    assert dict(run("subtitles", film(tmp_path / "in", 10))) == taken


def write_tiers(file, names):
    eaf = pympi.Eaf()
    for number, name in enumerate(names):
        eaf.add_tier(name)
        eaf.add_annotation(name, 100 * number, 1000, name)
    eaf.to_file(file)
    return file


@pytest.mark.parametrize("names", ["T_A T_B G_A G_B", "TextS1 TextS2 GlossS1 GlossS2"])
def test_another_signers_glosses_are_not_mixed_in(tmp_path, names):
    text, _, ours, theirs = names.split()
    file = write_tiers(tmp_path / "talk.eaf", names.split())

    def glosses(**options):
        convert("elan", file, tmp_path / "out", update=True, sentences=text, **options)
        return signdata.open(tmp_path / "out")[0].glosses

    with pytest.raises(SigndataError, match=f"{theirs} could be the same signer's or another's"):
        glosses(glosses="G*")
    assert glosses(glosses=ours) == [ours]
    assert glosses(glosses="G*", participants={"*": "anna"}, prune=True) == [ours, theirs]


@pytest.mark.parametrize("names", ["T_A G_R_A G_L_A", "FREE_TRANS G_R G_L", "T_en G_en G"])
def test_one_signer_may_have_two_gloss_tiers(tmp_path, names):
    text, *glosses = names.split()
    file = write_tiers(tmp_path / "talk.eaf", names.split())
    convert("elan", file, tmp_path / "out", sentences=text, glosses="G*")
    assert signdata.open(tmp_path / "out")[0].glosses == glosses


@pytest.mark.parametrize("folder", [".", "videos"])
@pytest.mark.parametrize(
    ("other", "first"), [("else.mp4", 10), ("talk.avi", 20), ("talk.mov", None)]
)
def test_a_link_takes_the_only_other_format_of_its_video(run, tmp_path, folder, other, first):
    source = write_texts("elan", tmp_path / "in", ONE, "./talk.avi")
    film(source / folder, 10), video(source / folder / other, 20)
    assert run("elan", source) == [("one", first)]


def test_another_format_goes_to_the_link_that_names_it(run, tmp_path):
    for name, link in (("a", "./talk.mpg"), ("b", "./talk.mp4")):
        write_texts("elan", tmp_path / "in", [(0, name)], link, name=name)
    film(tmp_path / "in/videos", 10)
    assert run("elan", tmp_path / "in") == [("a", None), ("b", 10)]


@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("at_once", [False, True])
def test_each_sessions_folder_of_videos_may_be_a_source(run, tmp_path, corpus, at_once):
    jan, feb = months(corpus, tmp_path / "texts")
    videos = film(tmp_path / "videos/jan", 10), film(tmp_path / "videos/feb", 20)
    if at_once:
        found = run(corpus, tmp_path / "texts", *videos)
    else:
        run(corpus, jan, videos[0])
        found = run(corpus, jan, feb, videos[1])
    assert found == [("feb", 20), ("jan", 10)]


@pytest.mark.parametrize("corpus", ["elan", "custom"])
@pytest.mark.parametrize("cure", ["move", "name", "share"])
def test_each_cure_for_a_further_parts_namesake_works(run, tmp_path, corpus, cure):
    jan, feb = months(corpus, tmp_path)
    run(corpus, jan, film(tmp_path / "cam1", 10))
    cures = r"--shared-files and --prune.* but cam1/talk.mp4.*put cam2/talk.mp4 beside"
    with pytest.raises(SigndataError, match=cures):
        run(corpus, feb, cam2 := film(tmp_path / "cam2", 20))
    if cure == "move":
        shutil.move(cam2 / "talk.mp4", feb)
        found = run(corpus, feb)
    elif cure == "name":
        found = run(corpus, write_texts(corpus, feb, [(0, "feb")], "cam2/talk.mp4"), cam2)
    else:
        found = run(corpus, jan, feb, cam2, shared_files=True, prune=True)
    assert found == [("feb", 20), ("jan", 20 if cure == "share" else 10)]

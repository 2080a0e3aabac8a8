"""Files of one name in several folders, which may describe one recording or one each."""

import shutil
from unittest.mock import Mock

import pympi
import pytest

import signdata
from signdata.conversion import moved_files
from signdata.errors import SigndataError
from tests.corpora.downloads import files_under
from tests.corpora.test_clock import numbered_pose
from tests.video.numbered import write_video

CORPORA = ["elan", "subtitles", "custom"]
TALK = [(0, "one"), (100, "two"), (200, "three")]


def write_texts(corpus, folder, rows=TALK, link="./talk.mp4", address=None, name="talk"):
    """Sentences of 100 ms, each a start and a text."""
    folder.mkdir(parents=True, exist_ok=True)
    if corpus == "elan":
        eaf = pympi.Eaf()
        eaf.add_linked_file(address or link, link, "video/mp4")
        for start, text in rows:
            eaf.add_annotation("default", start, start + 100, text)
        (folder / f"{name}.eaf").unlink(missing_ok=True)
        eaf.to_file(folder / f"{name}.eaf")
    elif corpus == "subtitles":
        cues = (f"00:00:00,{at:03} --> 00:00:00,{at + 100}\n{text}\n" for at, text in rows)
        (folder / f"{name}.srt").write_text("\n".join(cues))
    else:
        lines = "".join(f"{folder.name}{start},{text},{link}\n" for start, text in rows)
        (folder / "samples.csv").write_text(f"id,text,video\n{lines}")
    return folder


def film(folder, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    write_video(folder / "talk.mp4", 6, 10, first=first)
    return folder


def months(corpus, root, **options):
    return [write_texts(corpus, root / name, [(0, name)], **options) for name in ("jan", "feb")]


@pytest.mark.parametrize("corpus", CORPORA)
def test_a_video_in_a_third_folder_is_shared_only_on_request(run, tmp_path, corpus):
    jan, feb = months(corpus, tmp_path)
    videos = film(tmp_path / "videos", 10)
    with pytest.raises(SigndataError, match=r"one recording, add --shared-files.*two, keep each"):
        run(corpus, jan, feb, videos)
    assert run(corpus, jan, feb, videos, shared_files=True) == [("feb", 10), ("jan", 10)]
    shutil.rmtree(tmp_path / "out")
    shutil.move(videos / "talk.mp4", jan)
    assert run(corpus, jan, feb) == [("feb", None), ("jan", 10)]


@pytest.mark.parametrize("corpus", ["elan", "custom"])
def test_a_further_part_does_not_give_its_video_to_the_first(run, tmp_path, corpus):
    jan, feb = months(corpus, tmp_path)
    run(corpus, jan, film(tmp_path / "jan_videos", 10))
    before = files_under(tmp_path / "out")
    with pytest.raises(SigndataError, match="--shared-files"):
        run(corpus, feb, film(tmp_path / "feb_videos", 20))
    assert files_under(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("corpus", "options"),
    [
        ("custom", {"link": "../videos/talk.mp4"}),
        ("elan", {"link": "../media/talk.mp4"}),
        ("elan", {"address": "file:///D:/corpus/talk.mp4"}),
    ],
)
def test_links_to_one_place_mean_one_video(run, tmp_path, corpus, options):
    sources = *months(corpus, tmp_path, **options), film(tmp_path / "videos", 10)
    assert run(corpus, *sources) == [("feb", 10), ("jan", 10)]


@pytest.mark.parametrize("link", ["./talk.mp4", None])
def test_links_to_two_addresses_are_in_doubt_even_in_one_folder(run, tmp_path, link):
    for name in ("jan", "feb"):
        address = f"file:///D:/{name}/talk.mp4"
        write_texts("elan", tmp_path / "in", [(0, name)], link or address, address, name)
    sources = tmp_path / "in", film(tmp_path / "videos", 10)
    if link:
        with pytest.raises(SigndataError, match="--shared-files"):
            run("elan", *sources)
    else:
        assert run("elan", *sources) == [("feb", None), ("jan", None)]
    assert run("elan", *sources, shared_files=True) == [("feb", 10), ("jan", 10)]


@pytest.mark.parametrize("first", ["./talk.mp4", "../jan/talk.mp4"])
def test_links_to_two_places_do_not_both_take_the_video_beside_them(run, tmp_path, first):
    for name, link in (("jan", first), ("feb", "../feb/talk.mp4")):
        write_texts("elan", source := tmp_path / "in", [(0, name)], link, name=name)
    with pytest.raises(SigndataError, match="--shared-files"):
        run("elan", film(source, 10))
    assert run("elan", source, shared_files=True) == [("feb", 10), ("jan", 10)]


@pytest.mark.parametrize("folder", [".", "videos"])
def test_links_that_lead_to_the_video_share_it_whatever_their_addresses(run, tmp_path, folder):
    for name in ("anna", "ben"):
        link, address = f"{folder}/talk.mp4", f"file:///home/{name}/talk.mp4"
        write_texts("elan", source := tmp_path / "in", [(0, name)], link, address, name)
    (film(source / folder, 10) / "talk.pose").write_bytes(numbered_pose(range(6), 10))
    assert run("elan", source) == [("anna", 10), ("ben", 10)]


@pytest.mark.parametrize("corpus", CORPORA)
def test_keypoints_are_shared_only_by_one_video(run, tmp_path, corpus):
    jan, feb = months(corpus, tmp_path)
    (poses := tmp_path / "poses").mkdir()
    (poses / "talk.pose").write_bytes(numbered_pose(range(6), 10))
    with pytest.raises(SigndataError, match=r"talk\.pose could belong.*--shared-files"):
        run(corpus, jan, feb, poses)
    with pytest.raises(SigndataError, match="They show different videos"):
        run(corpus, film(jan), film(feb, 20), poses, shared_files=True)
    run(corpus, jan, film(feb), poses)
    assert all(sample.keypoints for sample in signdata.open(tmp_path / "out"))


def test_the_same_subtitles_beside_another_video_are_no_copy(run, tmp_path):
    for name in ("backup", "jan", "feb"):
        write_texts("subtitles", tmp_path / "in" / name, TALK[:1])
    film(tmp_path / "in/jan", 10), film(tmp_path / "in/feb", 20)
    assert run("subtitles", tmp_path / "in") == [("one", 10), ("one", 20)]


@pytest.mark.parametrize("filmed", [False, True])
@pytest.mark.parametrize(("old", "new"), [("in", "moved"), ("in/a", "in/b")])
def test_a_lone_edited_file_in_a_renamed_folder_replaces_itself(run, tmp_path, old, new, filmed):
    folder = write_texts("elan", tmp_path / old, address=f"file:///D:/{old}/talk.mp4")
    if filmed:
        film(folder)
    run("elan", tmp_path / "in")
    ids = signdata.open(tmp_path / "out").ids
    edited = [*TALK[:2], (200, "tree")]
    write_texts("elan", folder.rename(tmp_path / new), edited, address=f"file:///D:/{new}/talk.mp4")
    found = run("elan", tmp_path / new.partition("/")[0])
    assert found == [
        (text, n if filmed else None) for text, n in [("one", 0), ("tree", 2), ("two", 1)]
    ]
    assert signdata.open(tmp_path / "out").ids == ids


def test_a_lone_file_that_is_renamed_replaces_itself(run, tmp_path):
    before = run("elan", source := film(write_texts("elan", tmp_path / "in")))
    (source / "talk.eaf").rename(source / "final.eaf")
    assert run("elan", source) == before


@pytest.mark.parametrize("corpus", ["elan", "subtitles"])
def test_a_moved_file_with_other_times_is_not_guessed(run, tmp_path, corpus):
    run(corpus, source := film(write_texts(corpus, tmp_path / "in")))
    later = [(start + 300, text) for start, text in TALK]
    source = write_texts(corpus, source.rename(tmp_path / "moved"), later)
    with pytest.raises(SigndataError, match="add --prune"):
        run(corpus, source)
    assert run(corpus, source, prune=True) == [("one", 3), ("three", 5), ("two", 4)]


def test_a_second_annotators_file_does_not_replace_the_firsts(run, tmp_path):
    jan, feb = months("elan", tmp_path, address="file:///D:/corpus/talk.mp4")
    run("elan", jan)
    with pytest.raises(SigndataError, match=r"(?s)could be an edit of jan/talk\.eaf.*give both"):
        run("elan", feb)
    assert run("elan", jan, feb) == [("feb", None), ("jan", None)]


def test_subtitles_with_the_same_times_do_not_replace_others(run, tmp_path):
    jan, feb = months("subtitles", tmp_path)
    run("subtitles", jan, film(tmp_path / "videos", 10))
    with pytest.raises(SigndataError, match=r"(?s)would replace the samples of jan.*give both"):
        run("subtitles", feb)
    assert run("subtitles", jan, feb, shared_files=True) == [("feb", 10), ("jan", 10)]


def test_a_table_that_only_counts_from_1_again_replaces_nothing(run, tmp_path):
    for name, first in (("jan", 10), ("feb", 20), ("fixed", 10)):
        table = film(tmp_path / name, first) / "samples.csv"
        table.write_text(f"id,text,video\n1,{name},talk.mp4\n")
    run("custom", tmp_path / "jan")
    with pytest.raises(SigndataError, match="ids of its own, or add --prune"):
        run("custom", tmp_path / "feb")
    assert run("custom", tmp_path / "fixed") == [("fixed", 10)]


def test_a_part_with_another_video_is_added_although_the_first_was_deleted(run, tmp_path):
    jan, feb = months("elan", tmp_path)
    run("elan", film(jan, 10), video="copy")
    shutil.rmtree(jan)
    assert run("elan", film(feb, 20)) == [("feb", 20), ("jan", 10)]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_part_is_known_by_the_video_that_it_links_among_many_of_that_name(run, tmp_path, deleted):
    for name, first in (("jan", 10), ("feb", 20)):
        film(tmp_path / "videos" / name, first)
        write_texts("elan", tmp_path / name, [(0, name)], f"../videos/{name}/talk.mp4")
    run("elan", tmp_path / "jan", tmp_path / "videos")
    if deleted:
        shutil.rmtree(tmp_path / "jan")
    assert run("elan", tmp_path / "feb", tmp_path / "videos") == [("feb", 20), ("jan", 10)]


@pytest.mark.parametrize(
    ("link", "video"), [("./my%20talk.mp4", "my talk.mp4"), ("./TALK.mp4", "talk.mp4")]
)
def test_a_part_is_known_by_its_video_however_the_link_spells_it(run, tmp_path, link, video):
    for name, first in (("jan", 10), ("feb", 20)):
        folder = write_texts("elan", film(tmp_path / name, first), TALK[:1], link)
        (folder / "talk.mp4").rename(folder / video)
        found = run("elan", folder)
    assert found == [("one", 10), ("one", 20)]


def test_another_signers_table_of_the_same_prompts_replaces_nothing(run, tmp_path):
    for name, first in (("anna", 10), ("ben", 20)):
        table = film(tmp_path / name, first) / "samples.csv"
        table.write_text(f"id,text,signer,video\n1,hello,{name},talk.mp4\n")
    run("custom", tmp_path / "anna")
    with pytest.raises(SigndataError, match="ids of its own"):
        run("custom", tmp_path / "ben")


def test_a_link_with_no_address_does_not_hide_two_others(run, tmp_path):
    for name, address in (("a", "file:///D:/jan/talk.mp4"), ("b", None), ("c", "/feb/talk.mp4")):
        write_texts("elan", tmp_path / "in", [(0, name)], address=address, name=name)
    with pytest.raises(SigndataError, match="--shared-files"):
        run("elan", tmp_path / "in", film(tmp_path / "videos"))


def test_sessions_of_one_script_are_not_each_compared_with_all(run, tmp_path, monkeypatch):
    for number in range(100):
        write_texts("elan", tmp_path / f"in/{number}", [(number + at, text) for at, text in TALK])
    before, ids = run("elan", tmp_path / "in"), signdata.open(tmp_path / "out").ids
    monkeypatch.setattr(moved_files, "_verdict", verdict := Mock(wraps=moved_files._verdict))
    assert run("elan", (tmp_path / "in").rename(tmp_path / "moved")) == before
    assert signdata.open(tmp_path / "out").ids == ids
    assert 100 <= verdict.call_count <= 2500


@pytest.mark.parametrize("renamed", [False, True])
def test_many_equal_files_that_have_moved_each_replace_one(run, tmp_path, renamed):
    first = write_texts("elan", tmp_path / "in/0", TALK[:1])
    for number in range(1, 50):
        shutil.copytree(first, tmp_path / f"in/{number}")
    before = run("elan", tmp_path / "in")
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    for folder in list(moved.iterdir()) if renamed else ():
        folder.rename(moved / f"session{folder.name}")
    assert run("elan", moved) == before

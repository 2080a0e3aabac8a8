import os
import shutil
import subprocess
import unicodedata

import cv2
import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo.archives import write_folder, write_tar, write_zip
from signdata.errors import SigndataError
from signdata.schema import Clip
from signdata.video import read_frames, recording_at
from tests.corpora.downloads import reasons, report, table
from tests.factories import make_dataset
from tests.video.numbered import indices, picture, write_video


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Ten frames at 10 fps each, showing 0 to 9 and 100 to 109."""
    folder = tmp_path_factory.mktemp("films")
    for first in (0, 100):
        write_video(folder / f"{first}.mp4", frames=10, fps=10, first=first)
    return [(folder / f"{first}.mp4").read_bytes() for first in (0, 100)]


@pytest.fixture
def converted(tmp_path):
    def run(*files, pack=write_folder, **options):
        convert("custom", pack(tmp_path / "mine.zip", files), tmp_path / "out", **options)
        return signdata.open(tmp_path / "out")

    return run


def samples(header, *rows, separator=","):
    return "samples.csv", table(header.split(), rows, separator)


def test_a_table_of_text_alone(converted):
    rows = samples("id text split mood", ("007", "Eins", "Dev", "glad"), ("2", "", "", ""))
    corpus = converted(
        rows, ("landmarks/007.npy", b"?"), pack=write_zip, language="de", sign_language="gsg"
    )
    first, second = corpus["007"], corpus["2"]
    assert (first.split, first.text, first.language, first.metadata) == (
        "validation",
        "Eins",
        "de",
        {"mood": "glad"},
    )
    assert (second.split, second.text) == ("unassigned", None)
    assert corpus.manifest.corpus.sign_language == "gsg"


def test_another_language_on_a_finished_data_set_is_noticed(converted, tmp_path):
    converted(samples("id text", ("a", "Eins")), language="de")
    with pytest.raises(SigndataError, match="--language de, not en"):
        convert("custom", tmp_path / "mine.zip", tmp_path / "out", language="en")


@pytest.mark.parametrize("pack", [write_folder, write_zip])
def test_one_recording_serves_several_spans(converted, films, pack):
    spans = [("0,1", "0,3"), ("00:00:00.7", ""), ("", "")]
    rows = [(number, "x", "talk.mp4", *span) for number, span in enumerate(spans)]
    corpus = converted(
        ("talk.mp4", films[0]), samples("id text video start end", *rows, separator=";"), pack=pack
    )
    assert [indices(sample.frames()) for sample in corpus] == [[1, 2], [7, 8, 9], list(range(10))]
    assert len(report(corpus.path, kind="video")) == 1


@pytest.mark.parametrize(
    "cell",
    [
        "b/수어.mp4",
        "./b/수어.MP4",
        "b\\수어.mp4",
        unicodedata.normalize("NFD", "b/수어.mp4"),
        "/home/me/mine.zip/b/수어.mp4",
    ],
)
def test_a_video_may_be_named_as_people_do(converted, films, cell):
    files = [("a/수어.mp4", films[0]), ("b/수어.mp4", films[1])]
    assert (
        indices(converted(samples("id text video", (1, "x", cell)), *files)[0].frames())[0] == 100
    )


@pytest.mark.parametrize(
    ("cell", "reason"),
    [("1.mp4", "only mine.zip/a/1.mp4, mine.zip/b/1.mp4"), ("c/1.mp4", "not among")],
)
def test_a_video_is_never_guessed(converted, films, cell, reason):
    corpus = converted(
        samples("id text video", (1, "x", cell)), ("a/1.mp4", films[0]), ("b/1.mp4", films[1])
    )
    assert not corpus[0].clips
    assert reason in reasons(corpus.path, kind="sample", status="incomplete")


def test_a_cell_reaches_no_file_outside_the_sources(converted, films, tmp_path):
    outside = write_folder(tmp_path / "private", [("secret.mp4", films[0])])
    rows = [(1, "x", "../private/secret.mp4"), (2, "x", outside / "secret.mp4")]
    corpus = converted(samples("id text video", *rows), video="copy")
    assert corpus.column("has_video").to_pylist() == [False, False]
    assert "further source" in reasons(corpus.path, id="2")
    assert convert("custom", outside, corpus.path).total("video") == 2


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("pack", [write_folder, write_tar])
def test_even_two_videos_are_shrunk_by_two_tasks(converted, films, pack):
    corpus = converted(("a.mp4", films[0]), ("b.mp4", films[1]), pack=pack, video="compact")
    assert len(corpus.folder.video.manifest.shards) == 2
    assert [indices(sample.frames())[0] for sample in corpus] == [0, 100]


def test_an_archive_of_empty_videos_is_refused_with_a_reason(converted, small_tasks):
    with pytest.raises(SigndataError, match="empty"):
        converted(*((f"{number}.mp4", b"") for number in range(9)), pack=write_tar)


def test_with_no_video_column_videos_go_by_id(converted, films):
    corpus = converted(
        samples("id text", ("a.1", "x"), ("a", "y")), ("v/a.1.mp4", films[0]), ("v/a.mp4", films[1])
    )
    assert [indices(sample.frames())[0] for sample in corpus] == [0, 100]


def test_just_videos_become_samples_to_translate(converted, films):
    corpus = converted(("-one.mp4", films[0]), ("test/two.MOV", films[1]), ("labels.csv", b"a,b\n"))
    assert [(s.id, s.split, s.text) for s in corpus] == [
        ("two", "test", None),
        ("-one", "unassigned", None),
    ]
    assert indices(corpus["two"].frames())[0] == 100
    assert "name it samples.csv" in reasons(corpus.path, status="ignored")


def test_videos_of_one_name_get_their_paths_as_ids(converted, films):
    assert converted(("a/1.mp4", films[0]), ("b/1.mp4", films[1])).ids == [
        "mine.zip/a/1",
        "mine.zip/b/1",
    ]


@pytest.mark.parametrize("pack", [write_folder, write_zip])
def test_a_folder_of_frames_is_a_video(converted, pack):
    frames = [
        (f"take/{n}.png", cv2.imencode(".png", picture(n))[1].tobytes()) for n in (1, 10, 2, 3)
    ]
    rows = samples("id text video start", (1, "x", "take/", 0.5))
    assert indices(converted(rows, *frames, pack=pack, fps=4)[0].frames()) == [3, 10]


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("start", "soon", "'soon'"),
        ("start", "1,500", "thousands"),
        ("end", "-1", "'-1'"),
        ("end", "0", "not after"),
        ("synthetic", "maybe", "true, false"),
        ("glosses", '["A", 1]', "JSON"),
    ],
)
def test_a_bad_cell_rejects_its_row(converted, column, cell, reason):
    corpus = converted(samples(f"id text {column}", ("good", "x", ""), ("bad", "x", cell)))
    assert corpus.ids == ["good"]
    assert reason in reasons(corpus.path, status="rejected", line=3)


def test_an_unknown_split_is_kept_out_of_training(converted):
    corpus = converted(samples("id text split", (1, "x", "fold 2")))
    assert (corpus[0].split, corpus[0].metadata) == ("unassigned", {"split": "fold 2"})
    assert "fold 2" in reasons(corpus.path, id="1")


def test_glosses_and_the_spreadsheet_guard(converted):
    rows = samples("id text glosses", ("'-a", "'=1+1", "A  B"), ("b", "'tis", '["C D", "E"]'))
    assert [(s.id, s.text, s.glosses) for s in converted(rows)] == [
        ("-a", "=1+1", ["A", "B"]),
        ("b", "'tis", ["C D", "E"]),
    ]


def test_a_table_without_its_columns_is_no_reason_to_fall_back_on_videos(converted, films):
    with pytest.raises(SigndataError, match=r"no column text.*sentence"):
        converted(samples("id sentence", (1, "x")), ("1.mp4", films[0]))


@pytest.mark.parametrize("pack", [write_folder, write_zip])
def test_elan_and_pose_columns(converted, tmp_path, pack):
    pytest.importorskip("pympi")
    pytest.importorskip("pose_format")
    from signdata.export.elan import export_elan
    from signdata.export.pose import export_pose

    original = signdata.open(make_dataset(tmp_path / "original"), split="test")
    export_elan(original, tmp_path / "elan")
    export_pose(original, tmp_path / "pose")
    files = [
        (path.name, path.read_bytes())
        for end in ("eaf", "pose")
        for path in tmp_path.rglob(f"*.{end}")
    ]
    rows = [(name, "x", f"{name}.eaf", f"{name}.pose") for name in (*original.ids, "broken")]
    broken = [("broken.eaf", b"<"), ("broken.pose", b"?")]
    corpus = converted(*files, *broken, samples("id text elan pose", *rows), pack=pack)
    for sample in original:
        assert corpus[sample.id].tiers == sample.tiers
        np.testing.assert_array_equal(corpus[sample.id].keypoints.values, sample.keypoints.values)
    assert report(corpus.path, kind="sample", id="broken")[0]["lacks"] == ["keypoints", "tiers"]


@pytest.mark.parametrize(
    "cell", ["1202.5", "1202,5", "1,202.5", "1.202,5", "1\xa0202,5", "20:02.5"]
)
def test_a_time_may_be_written_as_spreadsheets_do(converted, cell):
    assert converted(samples("id text end", (1, "x", cell)))[0].duration == 1202.5


def test_a_signer_spelled_two_ways_is_pointed_out(converted, caplog):
    signers = ["Zoé", unicodedata.normalize("NFD", "Zoé"), "ZOÉ"]
    corpus = converted(
        samples("id text signer", *((n, "x", name) for n, name in enumerate(signers)))
    )
    assert corpus.column("signer").to_pylist() == ["Zoé", "Zoé", "ZOÉ"]
    assert "signer 'Zoé' and 'ZOÉ'" in caplog.text


def test_a_table_with_no_rows_says_so(converted):
    with pytest.raises(SigndataError, match="a header and no rows"):
        converted(samples("id text"))


def test_more_videos_in_a_converted_folder_are_not_passed_over_in_silence(converted, films):
    converted(("one.mp4", films[0]))
    with pytest.raises(SigndataError, match=r"two\.mp4: it belongs to no sample"):
        converted(("two.mp4", films[1]))


def test_a_name_of_unknown_encoding_stops_the_run(converted, films):
    with pytest.raises(SigndataError, match="--names-encoding"):
        converted(("one.mp4", films[0]), (os.fsdecode(b"caf\xe9.mp4"), films[1]))


def test_a_spreadsheets_total_is_no_sample_though_the_sign_total_is(converted, tmp_path):
    rows = [("total", "total", 1.5), ("b", "Zwei", 2), ("Total:", "", 3.5)]
    assert converted(samples("id text duration", *rows)).ids == ["total", "b"]
    assert "sums up" in reasons(tmp_path / "out", status="rejected", line=4)


def test_a_damaged_video_is_not_replaced_by_a_namesake(converted, films, tmp_path):
    rows = samples("id text video", ("a", "Eins", "1.mp4"))
    assert not converted(rows, ("1.mp4", b""), ("old/1.mp4", films[1]))["a"].clips
    assert "1.mp4 was rejected" in reasons(tmp_path / "out", id="a")


@pytest.mark.parametrize("later", [False, True])
def test_a_missing_video_is_not_taken_from_another_tables_folder(tmp_path, films, later):
    tables = [
        (f"{signer}/samples.csv", table(["id", "text", "video"], [(signer, "Eins", "1.mp4")]))
        for signer in ("anna", "ben")
    ]
    source = write_folder(tmp_path / "mine", [*tables, ("ben/1.mp4", films[1])])
    for video in ["none"] * later + ["auto"]:
        convert("custom", source, tmp_path / "out", video=video)
    assert signdata.open(tmp_path / "out", has_video=True).ids == ["ben"]


def test_without_a_split_column_the_tables_folder_tells_it(converted):
    tables = [
        (f"{name}/samples.csv", samples("id text", (name, "Eins"))[1]) for name in ("dev", "x")
    ]
    assert converted(*tables).split_sizes == {"validation": 1, "unassigned": 1}


@pytest.mark.parametrize("sources", [["x/labels.csv", "y/labels.csv"], ["x", "y"]])
def test_a_table_given_by_name_is_read_wherever_it_lies(tmp_path, sources):
    tables = [(f"{name}/labels.csv", samples("id text", (name, "Eins"))[1]) for name in "xy"]
    write_folder(tmp_path, tables)
    paths = [tmp_path / name for name in (*sources, *dict(tables))]
    assert convert("custom", paths, tmp_path / "out").samples == 2


def test_naming_a_table_that_was_passed_over_is_noticed(converted, films, tmp_path):
    converted(("a.mp4", films[0]), ("labels.csv", samples("id text", ("a", "Eins"))[1]))
    with pytest.raises(SigndataError, match="has other labels"):
        convert("custom", [tmp_path / "mine.zip", *tmp_path.glob("*/*.csv")], tmp_path / "out")


def test_of_a_name_repeated_in_a_tar_the_last_counts(converted, films):
    old, new = samples("id text", ("a", "old")), samples("id text", ("a", "new"))
    corpus = converted(old, ("a.mp4", films[0]), new, ("a.mp4", films[1]), pack=write_tar)
    assert (corpus["a"].text, indices(corpus["a"].frames())[0]) == ("new", 100)
    assert reasons(corpus.path, status="ignored").count("a later file") == 2


@pytest.mark.parametrize("archive", ["mine.tar", "mine/backup.tar"])
@pytest.mark.parametrize(
    "tables",
    [[], [samples("id text", ("a", "x"))], [samples("id text video", ("a", "x", "videos/a.mp4"))]],
    ids=["just videos", "by id", "by path"],
)
def test_an_archive_beside_its_unpacked_self_changes_nothing(tmp_path, films, archive, tables):
    files = [("videos/a.mp4", films[0]), *tables]
    sources = [write_folder(tmp_path / "mine", files), write_tar(tmp_path / archive, files)]
    convert("custom", sources, tmp_path / "out", strict=True)
    assert signdata.open(tmp_path / "out", has_video=True).ids == ["a"]


def test_another_video_where_an_archive_would_unpack_is_no_copy(tmp_path, films):
    folder = write_folder(tmp_path / "mine", [("a.mp4", films[0])])
    write_tar(folder / "more.tar", [("a.mp4", films[0] + b"\0\0\0\x08free")])
    assert convert("custom", folder, tmp_path / "out").samples == 2


def test_thumbnails_beside_videos_are_no_sample(converted, films):
    thumbnail = cv2.imencode(".jpg", picture(0))[1].tobytes()
    assert converted(("clip1.mp4", films[0]), ("clip1.jpg", thumbnail), strict=True).ids == [
        "clip1"
    ]


def test_a_broken_link_to_an_archive_is_rejected_and_stops_nothing(tmp_path):
    folder = write_folder(tmp_path / "mine", [samples("id text", ("a", "Eins"))])
    (folder / "old.zip").symlink_to("gone")
    assert convert("custom", folder, tmp_path / "out").samples == 1
    assert "old.zip is a broken link" in reasons(tmp_path / "out", status="rejected")


def test_a_table_with_no_rows_is_pointed_out_among_others(converted):
    corpus = converted(samples("id text", ("a", "Eins")), ("more/samples.csv", b"id,text\n,\n"))
    assert [line["file"] for line in report(corpus.path) if "reasons" in line] == [
        "mine.zip/more/samples.csv"
    ]


def first_frames(corpus):
    return {s.id: indices(s.frames())[0] if s.clips else None for s in corpus}


@pytest.mark.parametrize("header", ["id text video", "id text"])
@pytest.mark.parametrize("others", [0, 1])
def test_a_file_that_only_has_the_name_is_pointed_out_and_not_used(
    converted, films, header, others
):
    rows = [
        (name, "x", f"{name}.mp4")[: len(header.split())] for name in ("take", "good")[: 1 + others]
    ]
    corpus = converted(
        samples(header, *rows), ("discarded/take.mp4", films[0]), ("good.mp4", films[1])
    )
    assert not corpus["take"].clips
    assert "only mine.zip/discarded/take.mp4" in reasons(
        corpus.path, id="take", status="incomplete"
    )


def test_a_folder_that_is_given_may_hold_the_files(tmp_path, films):
    source = write_folder(
        tmp_path / "mine", [samples("id text", ("a", "x")), ("day 1/a.mp4", films[1])]
    )
    convert("custom", [source, source / "day 1"], tmp_path / "out")
    assert first_frames(signdata.open(tmp_path / "out")) == {"a": 100}


def test_another_rows_file_does_not_serve_in_another_letter_case(converted, films):
    rows = samples("id text video", ("1", "x", "A.mp4"), ("2", "x", "a.mp4"), ("3", "x", "B.MP4"))
    corpus = converted(rows, ("a.mp4", films[0]), ("b.mp4", films[1]))
    assert first_frames(corpus) == {"1": None, "2": 0, "3": 100}
    assert "mine.zip/a.mp4 is like it" in reasons(corpus.path, id="1")


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("video start_time end_time", "--column start=start_time --column end=end_time"),
        ("video start stop", "--column end=stop"),
        (
            "video frameStart frameEnd",
            "--column start_frame=frameStart --column end_frame=frameEnd",
        ),
        ("filename start end", "--column video=filename"),
    ],
)
def test_a_span_under_another_name_is_not_passed_over(converted, films, columns, options):
    files = samples(f"id text {columns}", ("a", "x", "v.mp4", 0, 1)), ("v.mp4", films[0])
    with pytest.raises(SigndataError, match=options):
        converted(*files)
    assert converted(*files, columns=options.replace("--column ", "").split())[0].clips["front"].end


def test_a_column_can_be_declared_no_span(cli, films, tmp_path):
    rows = samples("name SENTENCE start_year", ("v", "x", 2020))
    source = write_folder(tmp_path / "mine", [rows, ("v.mp4", films[0])])
    options = ["--column", "id=name", "--column", "text=SENTENCE", "--column", "start="]
    assert cli("convert", "custom", source, "-o", tmp_path / "out", *options).status == 0
    sample = signdata.open(tmp_path / "out")["v"]
    assert (sample.text, len(sample.frames()), sample.metadata) == ("x", 10, {"start_year": "2020"})


@pytest.mark.parametrize(
    ("columns", "span"),
    [
        ("start_frame end_frame", (2, 5)),
        ("first_frame last_frame", (3, 5)),
        ("start_ms end_ms", (200, 500)),
    ],
)
def test_spans_in_other_units(converted, films, columns, span):
    (sample,) = converted(samples(f"id text {columns}", ("v", "x", *span)), ("v.mp4", films[0]))
    assert (indices(sample.frames()), sample.duration) == ([2, 3, 4], pytest.approx(0.3))


def test_further_cameras_and_a_crop_box(converted, films):
    header = "id text video video_side video_id crop"
    rows = [("a", "x", "f", "s.mp4", "f", "0,0,16,8"), ("b", "x", "f", "gone.mp4", "f", "")]
    corpus = converted(samples(header, *rows), ("f.mp4", films[0]), ("s.mp4", films[1]))
    assert list(corpus["a"].clips) == ["front", "side"]
    assert corpus["a"].frames().shape[1:3] == (8, 16)
    assert indices(corpus["a"].frames("side"))[0] == 100
    assert list(corpus["b"].clips) == ["front"] and "gone.mp4" in reasons(corpus.path, id="b")


def png(number):
    return cv2.imencode(".png", picture(number))[1].tobytes()


@pytest.mark.parametrize("pack", [write_folder, write_zip])
@pytest.mark.parametrize(
    ("names", "status", "reason"),
    [
        ("color_001.png color_002.png depth_001.png", "rejected", "more than one sequence"),
        ("1.png 2.png 1.jpg 2.jpg", "rejected", "more than one sequence"),
        ("cam1_1.png cam1_2.png cam2_1.png cam2_2.png", "rejected", "more than one sequence"),
        ("1.png 2.png 8.png 9.png", "incomplete", "numbered 3, 4, 5, 6, 7"),
        ("take2_0.png take2_33.png take2_67.png take2_100.png", "kept", ""),
    ],
)
def test_a_folder_of_frames_is_one_whole_sequence(converted, pack, names, status, reason):
    frames = [(f"a/{name}", png(0)) for name in names.split()]
    corpus = converted(samples("id text", ("a", "x")), *frames, pack=pack)
    assert reason in reasons(corpus.path, kind="video", status=status)
    assert report(corpus.path, kind="sample")[0]["status"] == (
        "kept" if not reason else "incomplete"
    )


@pytest.mark.parametrize("tables", [[], [samples("id text video", ("x", "t", "x"))]])
def test_keypoints_and_annotations_beside_a_video_are_its_own(converted, films, tmp_path, tables):
    from signdata.export.elan import export_elan
    from signdata.export.pose import export_pose

    original = signdata.open(make_dataset(tmp_path / "original"), ids=["s000"])
    export_elan(original, tmp_path / "elan"), export_pose(original, tmp_path / "pose")
    files = [(f"x{path.suffix}", path.read_bytes()) for path in tmp_path.glob("*/s000.*")]
    (sample,) = converted(("x.mp4", films[0]), *files, *tables, strict=True)
    assert (sample.tiers, sample.keypoints.frames) == (original[0].tiers, 3)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
def test_a_gif_is_a_video_only_if_a_row_names_it(converted, films, tmp_path):
    (tmp_path / "a.mp4").write_bytes(films[0])
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", tmp_path / "a.mp4", tmp_path / "a.gif"], check=True
    )
    gif = (tmp_path / "a.gif").read_bytes()
    corpus = converted(
        samples("id text video", (1, "x", "a.gif")), ("a.gif", gif), ("logo.gif", gif), strict=True
    )
    assert len(corpus[0].frames()) == 10


@pytest.mark.parametrize("tables", [[], [samples("id text", ("long", "x"), ("short", "x"))]])
def test_a_sample_past_the_limit_of_frames_gets_no_video(
    converted, films, tmp_path, monkeypatch, tables
):
    for module in ("signdata.corpora.custom", "signdata.conversion.tasks"):
        monkeypatch.setattr(f"{module}.MAX_SAMPLE_FRAMES", 9)
    write_video(tmp_path / "short.mp4", frames=9, fps=10)
    corpus = converted(
        ("long.mp4", films[0]), ("short.mp4", (tmp_path / "short.mp4").read_bytes()), *tables
    )
    assert corpus.select(has_video=True).ids == ["short"]
    assert "the limit is 9" in reasons(corpus.path, kind="sample", id="long")


def test_an_elan_export_of_one_signer_holds_no_other(converted, films, tmp_path):
    from signdata.export.elan import export_elan

    rows = samples(
        "id text video start end signer",
        ("a", "x", "v.mp4", 0, 0.5, "p2"),
        ("b", "x", "v.mp4", 0.5, 1, "p1"),
    )
    export_elan(
        converted(rows, ("v.mp4", films[0]), pack=write_zip).select(signer="p1"), tmp_path / "elan"
    )
    (video,) = tmp_path.glob("elan/videos/*")
    assert indices(read_frames(Clip(recording_at(video)))) == [5, 6, 7, 8, 9]
    convert("custom", tmp_path / "elan", tmp_path / "back")
    assert indices(signdata.open(tmp_path / "back")["b"].frames()) == [5, 6, 7, 8, 9]


@pytest.mark.parametrize(
    ("column", "values"), [("signer", ("anna", "ben")), ("split", ("train", "test"))]
)
@pytest.mark.parametrize("present", [1, 2])
def test_a_folder_named_after_a_signer_or_split_serves_only_its_rows(
    converted, films, column, values, present
):
    rows = samples(f"id text video {column}", *((value, "x", "1.mp4", value) for value in values))
    files = [
        (f"videos/{value}/1.mp4", film)
        for value, film in zip(values[:present], films, strict=False)
    ]
    assert first_frames(converted(rows, *files)) == {
        values[0]: 0,
        values[1]: 100 if present == 2 else None,
    }


def test_files_may_be_spread_over_folders_of_any_name_but_a_bin(converted, films):
    files = [("cat/a.mp4", films[0]), ("dog/b.mp4", films[1]), ("old/c.mp4", films[1])]
    rows = samples("id text", *((name, "x") for name in "abc"))
    assert first_frames(converted(rows, *files)) == {"a": 0, "b": 100, "c": None}


def test_each_view_has_its_own_file(converted, films):
    rows = samples(
        "id text video video_side", ("a", "x", "a.mp4", "a.mp4"), ("b", "x", "b.mp4", "b.mp4")
    )
    corpus = converted(
        rows, ("front/a.mp4", films[0]), ("side/a.mp4", films[1]), ("front/b.mp4", films[0])
    )
    assert [list(sample.clips) for sample in corpus] == [["front", "side"], ["front"]]
    assert indices(corpus["a"].frames("side"))[0] == 100


def test_a_start_and_a_duration_are_a_span(converted, films):
    (sample,) = converted(
        samples("id text start duration", ("v", "x", 0.2, 0.3)), ("v.mp4", films[0])
    )
    assert indices(sample.frames()) == [2, 3, 4]

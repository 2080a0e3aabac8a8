import cv2
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo.archives import write_folder, write_tar
from signdata.errors import SigndataError
from tests.corpora.downloads import reasons, report
from tests.video.numbered import indices, picture, write_video

NAME = "02May_2031_Friday_heute-1"
HEADER = "name|video|start|end|speaker|orth|translation\n"


def table(split, orth="REGEN NULL", text="regen bei null grad", video="/1/*.png"):
    row = f"{NAME}|{NAME}{video}|-1|-1|Signer01|{orth}|{text}\n"
    return f"annotations/manual/PHOENIX-2014-T.{split}.corpus.csv", (HEADER + row).encode()


def frames(numbers=(1, 2, 3), size=(210, 260), inner=""):
    folder = f"features/fullFrame-{size[0]}x{size[1]}px/train/{NAME}/{inner}"
    images = (cv2.imencode(".png", picture(n, *size)[..., ::-1])[1].tobytes() for n in numbers)
    return [(f"{folder}images{n:04}.png", image) for n, image in zip(numbers, images, strict=True)]


@pytest.fixture(params=[write_folder, write_tar])
def converted(request, tmp_path):
    def run(*files):
        convert("phoenix2014t", request.param(tmp_path / "source.tar", files), tmp_path / "out")
        return signdata.open(tmp_path / "out")

    return run


def test_tables_that_come_last_are_joined_with_frames_at_25_fps(converted, small_tasks):
    sample = converted(*frames((5, 1, 4, 2, 3)), table("dev"))[NAME]
    assert indices(sample.frames()) == [1, 2, 3, 4, 5]
    assert sample.frames().shape[1:] == (260, 210, 3)
    assert (sample.split, sample.duration, sample.clips["front"].start) == ("validation", 0.2, None)


@pytest.mark.parametrize(("inner", "video"), [("", "/1/*.png"), ("1/", "/1/*.png"), ("", "/*.png")])
def test_the_folder_called_1_may_be_there_or_not(converted, inner, video):
    sample = converted(table("train", video=video), *frames(inner=inner))[NAME]
    assert indices(sample.frames()) == [1, 2, 3]


def test_the_complex_annotation_does_not_double_the_training_set(converted):
    richer = table("train-complex-annotation", "__ON__ loc-REGEN", "regen bei null grad .")
    (sample,) = converted(table("train"), richer)
    assert (sample.text, sample.metadata["complex_orth"]) == (
        "regen bei null grad",
        "__ON__ loc-REGEN",
    )


def test_the_complex_annotation_alone_makes_no_sample(converted):
    with pytest.raises(SigndataError, match=r"not in PHOENIX-2014-T\.train\.corpus\.csv"):
        converted(table("train-complex-annotation"))


def test_null_is_a_gloss_and_quotes_are_text(converted):
    sample = converted(table("test", "NULL", '"null" grad'))[NAME]
    assert (sample.glosses, sample.text, sample.tiers) == (["NULL"], '"null" grad', {})


def test_stray_files_in_a_frame_folder_are_no_frames(converted):
    (name, image), *rest = frames()
    strays = [(f"{name}.lprof", b"profile"), (name.replace("images0001", "cover"), image)]
    corpus = converted(table("train"), (name, image), *rest, *strays)
    assert indices(corpus[NAME].frames()) == [1, 2, 3]
    assert len(report(corpus.path, status="ignored")) == 2


def test_missing_frames_make_the_sample_incomplete(converted):
    corpus = converted(table("train"), *frames((1, 4)))
    assert "frames numbered 2, 3" in reasons(corpus.path, kind="sample", status="incomplete")


def test_resized_frames_serve_in_place_of_the_originals(converted):
    corpus = converted(table("train"), *frames(size=(256, 256)))
    assert corpus[NAME].frames().shape == (3, 256, 256, 3)


def test_the_originals_win_over_resized_frames_beside_them(converted):
    corpus = converted(table("train"), *frames(size=(227, 227)), *frames())
    assert corpus[NAME].frames().shape == (3, 260, 210, 3)
    assert "227x227" in report(corpus.path, status="ignored")[0]["file"]


def test_the_mp4_repack_is_read(converted, tmp_path):
    write_video(tmp_path / "clip.mp4", frames=3)
    repack = (f"videos/train/{NAME}.mp4", (tmp_path / "clip.mp4").read_bytes())
    assert indices(converted(table("train"), repack)[NAME].frames()) == [0, 1, 2]


def test_a_table_of_unknown_split_is_never_training_data(converted):
    assert converted(table("mine"))[NAME].split == "unassigned"


def test_a_bad_row_is_rejected_with_its_line(converted):
    name, data = table("train")
    corpus = converted((name, data + b"short|row\n" + data.splitlines(keepends=True)[1]))
    assert [line["line"] for line in report(corpus.path, status="rejected")] == [3, 4]
    assert len(corpus) == 1


@pytest.mark.parametrize(
    ("file", "named"),
    [
        (("train.corpus.csv", b"id|folder|signer|annotation\na|a/1/*.png|S|A\n"), "without the T"),
        (("train/a/1/a.avi_pid0_fn000000-0.png", b"?"), "without the T"),
        (("phoenix14t.pami0.train", b"?"), "features import"),
        (frames()[0], r"Expected .*corpus\.csv"),
    ],
)
def test_what_users_hold_instead_is_named(converted, file, named):
    with pytest.raises(SigndataError, match=named):
        converted(file)


@pytest.mark.parametrize("own", ["PHOENIX-2014-T.all.corpus.csv", "My_phoenix_train.csv"])
def test_a_users_own_table_beside_the_official_one_moves_no_sample(converted, own):
    name, content = table("dev")
    edited = content.replace(b"regen bei", b"edited")
    sample = converted((name, content), (f"annotations/manual/{own}", edited))[NAME]
    assert (sample.split, sample.text) == ("validation", "regen bei null grad")


def test_half_unpacked_originals_do_not_win_over_whole_resized_frames(converted):
    sample = converted(table("train"), *frames((1, 2)), *frames(size=(256, 256)))[NAME]
    assert indices(sample.frames()) == [1, 2, 3]


def test_a_half_unpacked_clip_is_completed_by_the_archive_given_later(converted, tmp_path):
    converted(table("train"), *frames((1, 2)))
    convert("phoenix2014t", write_tar(tmp_path / "whole.tar", frames()), tmp_path / "out")
    assert indices(signdata.open(tmp_path / "out")[NAME].frames()) == [1, 2, 3]

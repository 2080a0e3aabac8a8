"""Video batches and the small copy, from videos whose frames show their own number."""

import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import signdata
from signdata.errors import SigndataError, UsageError
from signdata.extraction import Extractor, extract
from signdata.jobs import Engine
from signdata.schema import Annotation, Clip, Keypoints, StreamInfo
from signdata.store import write_stream
from signdata.video import Crop, VideoError, read_frames, recording_at
from tests.factories import make_dataset, make_sample
from tests.features.filmed import filmed_dataset
from tests.video.numbered import HEIGHT, WIDTH, damage, indices, write_video

torch = pytest.importorskip("torch")

from signdata.loading import (  # noqa: E402
    Column,
    FrameBatchSampler,
    FrameLabels,
    SignDataset,
    VideoAugmentation,
    make_loader,
)
from signdata.loading.video import signer_box  # noqa: E402
from signdata.pose import Augmentation  # noqa: E402

SIZE = (48, 32)
ALONE = Engine(workers=1)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    return filmed_dataset(tmp_path_factory.mktemp("filmed"))


def one_clip(folder, clip, **fields):
    make_dataset(folder / "set", [make_sample(0, **fields)], clips={"s000": [clip]})
    return signdata.open(folder / "set")


def epoch(data, budget=200, **options):
    return list(make_loader(data, FrameBatchSampler(data.lengths, budget), **options))


def distance(ours, theirs):
    return np.abs(ours.astype(int) - theirs).mean()


def test_batches_hold_each_samples_own_frames(filmed, caplog):
    corpus = signdata.open(filmed)
    data = SignDataset(corpus, "video", size=SIZE, targets={"ids": Column("id")})
    assert (data.fps, data.counts.used, data.counts.without_input) == (25, 7, 1)
    assert "1 are resampled to the commonest rate, 25.0 frames" in caplog.text
    seen = {}
    for batch in epoch(data):
        assert batch.inputs.dtype == torch.uint8
        assert batch.inputs.shape == (len(batch.ids), batch.lengths.max(), 32, 48, 3)
        assert not batch.inputs[~batch.mask].any()
        for name, frames, length in zip(batch.ids, batch.inputs, batch.lengths, strict=True):
            seen[name] = indices(frames[:length].numpy())
    halved = seen.pop("s005")  # Filmed at 50 a second.
    assert len(halved) == 40 and all(abs(n - 600.5 - 2 * k) < 1 for k, n in enumerate(halved))
    assert seen == {
        name: indices(corpus[name].frames()) for name in corpus.ids[:7] if name != "s005"
    }


def test_a_fixed_number_of_frames_spans_the_whole_sample(filmed):
    data = SignDataset(signdata.open(filmed), "video", size=SIZE, frames=10)
    assert data.lengths.tolist() == [10] * 7
    assert indices(data[0].values) == list(range(102, 150, 5))
    assert sorted(set(indices(data[3].values))) == list(range(500, 509))


def test_uneven_frames_are_taken_by_their_time(tmp_path):
    times = [*range(0, 400, 20), *range(400, 2000, 80)]
    corpus = one_clip(tmp_path, Clip(recording_at(write_video(tmp_path / "v.mp4", times=times))))
    numbers = indices(SignDataset(corpus, "video", size=SIZE, frames=5)[0].values)
    assert_allclose([times[number] for number in numbers], [200, 600, 1000, 1400, 1800], atol=120)


@pytest.mark.parametrize(
    "tags",
    [{}, {"colorspace": 1}, {"color_range": 2}, {"pix_fmt": "yuv444p"}, {"pix_fmt": "yuv420p10le"}],
)
def test_colours_and_boxes_are_those_of_the_plain_reader(tmp_path, tags):
    def draw(_):
        y, x = np.mgrid[:HEIGHT, :WIDTH]
        return np.stack([2 * x + 30, 3 * y + 20, 220 - 2 * x], axis=2).astype(np.uint8)

    def prepare(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    video = write_video(tmp_path / "v.mp4", 3, draw=draw, prepare=prepare)
    clip = Clip(recording_at(video), crop=(10, 4, 80, 56))
    corpus = one_clip(tmp_path, clip)
    for crop in (None, (7, 9, 61, 41)):
        ours = SignDataset(corpus, "video", size=(20, 14), crop=crop)[0].values
        assert distance(ours, read_frames(clip, crop=crop, size=(20, 14))) < 2
    with pytest.raises(UsageError, match="does not fit"):
        SignDataset(corpus, "video", crop=(40, 0, 41, 10))


def test_augmentation_is_one_for_a_clip_and_another_each_epoch(tmp_path):
    still = (
        np.random.default_rng(0).integers(60, 200, (8, 12, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    )
    video = write_video(tmp_path / "v.mp4", 6, draw=lambda _: still, options={"qp": "0"})
    corpus = one_clip(tmp_path, Clip(recording_at(video)))
    data = SignDataset(corpus, "video", size=SIZE, augment=VideoAugmentation(flip=0.5))
    first, second = data[0].values, data[0].values
    assert max(distance(frame, first[0]) for frame in first) < 0.5
    assert distance(first, second) > 3

    flip = VideoAugmentation(crop=1, flip=1, brightness=0, contrast=0, saturation=0)
    plain, flipped = (SignDataset(corpus, "video", size=SIZE, augment=a) for a in (None, flip))
    assert distance(flipped[0].values[:, :, ::-1], plain[0].values) < 0.01
    with pytest.raises(UsageError, match="only video with a VideoAugmentation"):
        SignDataset(corpus, "video", augment=Augmentation())


def test_keypoints_give_a_box_around_the_signer(tmp_path):
    def draw(_):
        pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        pixels[20:40, 60:80] = 255
        return pixels

    # Estimated on a picture twice as large, with one point astray and one undetected.
    values = np.random.default_rng(0).uniform((120, 40, 1), (160, 80, 1), (4, 137, 3))
    values[:, [2, 5], :2] = (120, 50), (160, 50)
    values[0, 40], values[1, 41] = (900, 126, 1), (5, 5, 0)
    keypoints = Keypoints(values=values, kind="2d", fps=25, width=2 * WIDTH, height=2 * HEIGHT)
    clip = Clip(recording_at(write_video(tmp_path / "v.mp4", 4, draw=draw)), crop=(30, 4, 66, 60))
    corpus = one_clip(tmp_path, clip, keypoints=keypoints)
    white = SignDataset(corpus, "video", size=(26, 26), crop="keypoints")[0].values[0, ..., 1] > 128
    assert white[4:22, 4:22].all()
    assert not (white[:2].any() or white[-2:].any() or white[:, :2].any() or white[:, -2:].any())

    beside = one_clip(tmp_path / "beside", replace(clip, crop=(0, 0, 40, 60)), keypoints=keypoints)
    with pytest.raises(VideoError, match="no keypoints in the picture"):
        SignDataset(beside, "video", crop="keypoints")[0]


def test_the_box_of_a_signer_who_fills_the_picture_keeps_its_shape():
    picture = Crop(0, 0, 1280, 720)
    hips_below_the_edge = np.array([[500.0, 60], [800, 900]])
    assert signer_box(hips_below_the_edge, picture, 1) == (290, 0, 720, 720)
    arms_spread = np.array([[240.0, 60], [1040, 700]])
    x, y, width, height = signer_box(arms_spread, picture, 1)
    assert x <= 240 and x + width >= 1040 and (y, height) == (0, 720)


def test_a_box_that_misses_any_sample_is_refused_at_once(tmp_path):
    recording = recording_at(write_video(tmp_path / "v.mp4", 3))
    clips = {"s000": [Clip(recording)], "s001": [Clip(recording, crop=(0, 0, 40, 64))]}
    folder = make_dataset(tmp_path / "set", map(make_sample, range(2)), clips=clips)
    with pytest.raises(UsageError, match=r"does not fit in .* of s001"):
        SignDataset(signdata.open(folder), "video", crop=(0, 0, 60, 60))
    with pytest.raises(UsageError, match="whole pixels"):
        SignDataset(signdata.open(folder), "video", crop=(0.1, 0.1, 0.5, 0.5))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_damaged_video_is_left_out_counted_and_named(tmp_path, caplog, workers):
    videos = [write_video(tmp_path / f"{n}.mp4", 20, first=100 * n) for n in range(3)]
    damage(videos[1], 15)
    clips = {f"s{n:03}": [Clip(recording_at(video))] for n, video in enumerate(videos)}
    corpus = signdata.open(make_dataset(tmp_path / "set", map(make_sample, range(3)), clips=clips))
    data = SignDataset(corpus, "video", size=SIZE)
    (batch,) = epoch(data, workers=workers)
    assert sorted(batch.indices.tolist()) == [0, 2]
    assert data.damaged == ["s001"]
    assert workers or "Left out s001 (1 so far)" in caplog.text

    alone = epoch(data, budget=1)  # Its batch is still a step, of no weight.
    assert sorted(batch.filler for batch in alone) == [False, False, True]
    with pytest.raises(VideoError, match=r"s001: .*1\.mp4 is damaged"):
        epoch(SignDataset(corpus, "video", size=SIZE, skip_damaged=False))
    (splits := tmp_path / "splits.tsv").write_text("id\tsplit\ns000\ttest\ns001\ttest\n")
    test = corpus.select(split_file=splits).select(split="test")
    with pytest.raises(VideoError, match=r"s001: .* pass skip_damaged=True"):
        epoch(SignDataset(test, "video", size=SIZE))  # A score would quietly be of fewer samples.
    assert len(epoch(SignDataset(test, "video", size=SIZE, skip_damaged=True))[0].indices) == 1
    for video in videos:
        video.unlink()
    with pytest.raises(VideoError, match=r"None of the videos .* is missing"):
        epoch(data)


@pytest.mark.parametrize("options", [{}, {"fps": 10}, {"frames": 7}, {"max_frames": 20}])
def test_several_inputs_and_frame_labels_show_the_same_moments(tmp_path, caplog, options):
    def keypoints(frames):  # At 50 a second, each frame holds its time.
        values = np.ones((frames, 137, 3)) * ((np.arange(frames) + 0.5) / 50)[:, None, None]
        return Keypoints(values=values, kind="2d", fps=50)

    recording = recording_at(write_video(tmp_path / "v.mp4", 100))
    tiers = {"right": [Annotation(start=0.4, end=1.2, label="A")]}
    samples = [make_sample(n, keypoints=keypoints(f), tiers=tiers) for n, f in enumerate([99, 70])]
    clips = {sample.id: [Clip(recording, 1.0, 3.0)] for sample in samples}
    folder = make_dataset(tmp_path / "set", samples, clips=clips)
    info = StreamInfo(name="times", width=1, dtype="float32", fps=12.5)
    write_stream(folder, "features", info, lambda _: (np.arange(25.0)[:, None] + 0.5) / 12.5)

    corpus = signdata.open(folder)
    options = options | {"size": SIZE, "targets": {"signs": FrameLabels(corpus, "right")}}
    data = SignDataset(corpus, ["video", "times", "keypoints"], pipeline="raw", **options)
    assert (data.counts.used, data.counts.misaligned) == (1, 1)
    assert "1 have inputs of different lengths" in caplog.text
    (batch,) = epoch(data)
    times = (np.array(indices(batch.inputs["video"][0].numpy())) - 25 + 0.5) / 25
    assert len(times) == data.lengths[0] and times[-1] - times[0] > 1.6
    assert_allclose(batch.inputs["times"][0, :, 0], times, atol=0.041)
    assert_allclose(batch.inputs["keypoints"][0, :, 0], times, atol=0.011)
    assert_array_equal(batch.signs[0], 2 * ((times > 0.4) & (times < 1.2)))


class FrameNumber(Extractor):
    name, width, dtype = "number", 1, "float32"

    def __init__(self, fps):
        self.fps = fps

    def extract(self, frames, clip):
        return [indices(frame[None]) for frame in frames]


@pytest.mark.parametrize("rate", [5, 8, 10, 12.5])
def test_features_of_a_lower_rate_meet_the_frames_that_they_were_made_from(tmp_path, rate):
    signs = [Annotation(start=n / 25, end=(n + 1) / 25, label=f"{n + 10}") for n in range(52)]
    clip = Clip(recording_at(write_video(tmp_path / "v.mp4", 70)), 0.4, 2.48)
    extract(one_clip(tmp_path, clip, tiers={"right": signs}).path, FrameNumber(rate), engine=ALONE)
    corpus = signdata.open(tmp_path / "set")
    labels = FrameLabels(corpus, "right")
    options = {"size": SIZE, "targets": {"signs": labels}}

    for order in (["number", "video"], ["video", "number"]):
        for pace in ({"fps": rate}, {"fps": 3}, {"frames": 4}):
            (batch,) = epoch(SignDataset(corpus, order, **options, **pace))
            made_from = batch.inputs["number"][0, :, 0].tolist()
            assert indices(batch.inputs["video"][0].numpy()) == made_from
            assert list(map(int, labels.vocabulary.decode(batch.signs[0].tolist()))) == made_from

    every_frame = SignDataset(corpus, ["video", "number"], size=SIZE)[0].values
    assert indices(every_frame["video"]) == list(range(10, 62))
    gaps = abs(every_frame["number"] - np.arange(10, 62)[:, None])
    assert_array_equal(gaps[:, 0], abs(np.unique(every_frame["number"]) - np.c_[10:62]).min(1))


@pytest.mark.parametrize("late", [0, 380], ids=["steady", "uneven"])
def test_labels_meet_their_frames_in_a_span_that_starts_between_two(tmp_path, late):
    times = [40 * n + late * (n > 10) for n in range(30)]
    start, end = 0.41, times[18] / 1000 + 0.01  # 10 ms into frames 10 and 18
    edges = np.minimum(np.array(times) / 1000, end) - start
    signs = [Annotation(start=edges[n], end=edges[n + 1], label=f"{n}") for n in range(11, 19)]
    clip = Clip(recording_at(write_video(tmp_path / "v.mp4", times=times)), start, end)
    extract(one_clip(tmp_path, clip, tiers={"right": signs}).path, FrameNumber(None), engine=ALONE)
    corpus = signdata.open(tmp_path / "set")
    labels = FrameLabels(corpus, "right")
    for name in ("video", "number"):
        item = SignDataset(corpus, name, size=SIZE, targets={"signs": labels})[0]
        shown = indices(item.values) if name == "video" else item.values[:, 0].tolist()
        assert list(map(int, labels.vocabulary.decode(item.targets["signs"].values))) == shown
        # Frame 18 lasts 10 ms of the span, and evenly timed steps of 88 ms pass over it.
        assert shown[-1] == (17 if late and name == "number" else 18)


def test_features_of_unevenly_timed_frames_keep_their_times(tmp_path):
    times = [*range(0, 400, 20), *range(400, 2000, 80)]
    clip = Clip(recording_at(video := write_video(tmp_path / "v.mp4", times=times)))
    tiers = {"right": [Annotation(start=0.4, end=1.2, label="A")]}
    extract(one_clip(tmp_path, clip, tiers=tiers).path, FrameNumber(None), engine=ALONE)
    corpus = signdata.open(tmp_path / "set")
    labelled = SignDataset(corpus, "number", targets={"signs": FrameLabels(corpus, "right")})

    video.rename(away := tmp_path / "away.mp4")
    steps = (np.arange(len(times)) + 0.5) / labelled.fps
    assert labelled[0].targets["signs"].values.tolist() == [2 * (0.4 <= t < 1.2) for t in steps]
    with pytest.raises(VideoError, match=r"is missing.*frame rate may vary"):
        SignDataset(corpus, ["number", "video"], size=SIZE)[0]
    away.rename(video)
    both = SignDataset(corpus, ["video", "number"], size=SIZE, frames=8)[0].values
    assert indices(both["video"]) == both["number"][:, 0].tolist()


def test_the_small_copy_gives_the_same_frames_without_the_originals(tmp_path, cli):
    folder = filmed_dataset(tmp_path)
    options = {"size": (24, 16), "crop": (0, 8, 96, 56), "fps": 10}
    originals = SignDataset(signdata.open(folder), "video", **options)
    expected = [originals[index].values for index in range(7)]
    assert "of 7 samples" in cli("shrink", folder, "--size", 32, "--workers", 1).out
    assert "7 had them already" in cli("shrink", folder, "--size", 32, "--workers", 1).out
    assert "made differently" in cli("shrink", folder, "--size", 16).err
    assert cli("filter", folder, "-o", tmp_path / "part", "--split", "validation").status == 0
    assert cli("verify", folder).status == 0
    assert "small_video" not in signdata.load(folder).column_names
    with pytest.raises(UsageError, match="only SignDataset reads"):
        signdata.load(folder, streams=["small_video"])
    shutil.rmtree(tmp_path / "videos")

    for path, wanted in ((folder, expected), (tmp_path / "part", expected[4:6])):
        data = SignDataset(signdata.open(path), "small_video", **options)
        for index, frames in zip(range(len(data)), wanted, strict=True):
            assert indices(data[index].values) == indices(frames)
            assert distance(data[index].values, frames) < 10


def test_views_and_a_cropped_copy_meet_in_one_batch(tmp_path, cli):
    front, left = (write_video(tmp_path / f"{n}.mp4", 10, first=n) for n in (0, 100))
    clips = [Clip(recording_at(front)), Clip(replace(recording_at(left), view="left"))]
    folder = make_dataset(tmp_path / "set", [make_sample(0)], clips={"s000": clips})
    assert cli("shrink", folder, "--view", "left", "--crop", "0,10,96,50", "--size", 26).status == 0
    corpus, names = signdata.open(folder), ["video", "video_left", "small_video_left"]
    data = SignDataset(corpus, names, size=SIZE, crop=(0, 16, 96, 44))
    (batch,) = epoch(pickle.loads(pickle.dumps(data)))
    videos = [batch.inputs[name][0].numpy() for name in names]
    assert [indices(video) for video in videos] == [[*range(n, n + 10)] for n in (0, 100, 100)]
    assert distance(videos[1], videos[2]) < 12
    assert indices(signdata.frames(signdata.load(folder)[0]["video_left"]))[0] == 100
    with pytest.raises(UsageError, match="does not fit in small_video_left"):
        SignDataset(corpus, "small_video_left", crop=(0, 0, 96, 44))
    with pytest.raises(UsageError, match=r"no right view\. It has: front, left"):
        SignDataset(corpus, "video", view="right")
    with pytest.raises(UsageError, match="shows the left view, not front"):
        SignDataset(corpus, "video_left", view="front")


def test_an_update_keeps_copies_of_unchanged_video_and_never_serves_a_stale_one(tmp_path, cli):
    (source := tmp_path / "source").mkdir()
    for name, first in (("a", 0), ("b", 100)):
        write_video(source / f"{name}.mp4", 10, first=first)
    (source / "samples.csv").write_text("id,text,video\na,one,a.mp4\nb,two,b.mp4\n")
    convert = ("convert", "custom", source, "-o", folder := tmp_path / "set", "--workers", 1)
    assert cli(*convert).status == cli("shrink", folder, "--workers", 1).status == 0

    def first_frame(name):
        data = SignDataset(signdata.open(folder, ids=[name]), "small_video", size=SIZE)
        return indices(data[0].values)[0]

    write_video(source / "b.mp4", 10, first=200)
    assert cli(*convert, "--update").status == 0
    assert first_frame("a") == 0
    with pytest.raises(SigndataError, match=r"stale for b.*signdata shrink"):
        first_frame("b")
    assert "of 1 samples" in cli("shrink", folder, "--workers", 1).out
    assert first_frame("b") == 200


def test_stale_features_are_not_exported_as_empty_ones(tmp_path, cli):
    (source := tmp_path / "source").mkdir()
    write_video(source / "a.mp4", 10)
    (source / "samples.csv").write_text("id,text,video\na,one,a.mp4\n")
    convert = ("convert", "custom", source, "-o", folder := tmp_path / "set", "--workers", 1)
    assert cli(*convert).status == 0
    extract(folder, FrameNumber(None), engine=ALONE)
    write_video(source / "a.mp4", 10, first=200)
    assert cli(*convert, "--update").status == 0
    assert "stale for a" in cli("export", "parquet", folder, "-o", tmp_path / "out").err
    assert not (tmp_path / "out").exists()


def test_a_row_of_datasets_leads_to_its_frames(filmed):
    import datasets

    rows, corpus = signdata.load(filmed), signdata.open(filmed)
    for video in (rows[0]["video"], rows.with_format("torch", columns=["video"])[0]["video"]):
        assert_array_equal(signdata.frames(video, fps=5), corpus[0].frames(fps=5))
    assert indices(signdata.frames(rows[0]["video"] | {"start": 5, "end": 5.1})) == [125, 126, 127]
    with pytest.raises(UsageError, match="one cell of a video column, not a list"):
        signdata.frames(rows[:2]["video"])
    with pytest.raises(SigndataError, match="has no video"):
        signdata.frames(rows[7]["video"])
    with pytest.raises(SigndataError, match="has changed"):
        signdata.frames(rows[0]["video"] | {"fingerprint": "of another video"})

    path = str(filmed / "index.parquet")
    (plain,) = datasets.load_dataset("parquet", data_files=path, streaming=True)["train"].take(1)
    assert (plain["video_start"], plain["video_end"]) == (4, 6)
    assert (
        plain["recording"]
        == rows[0]["video"]["recording"]
        == corpus[0].clips["front"].recording.name
    )

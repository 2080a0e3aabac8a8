import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import signdata
from signdata import pose
from signdata.display.payload import sample_payload
from signdata.errors import UsageError
from signdata.formats.pose import read_pose
from signdata.loading import SignDataset
from signdata.schema import Clip, Extent, Recording, StreamInfo, VideoInfo
from signdata.store import finish_stream, write_stream
from signdata.store.streams import StaleError
from tests.factories import make_dataset, make_keypoints, make_sample

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1/dataset"
RATES = {"s000": 25.0, "s001": 50.0, "s002": 25.0}
POINTS = {
    id: pose.to_common(make_keypoints(round(fps / 5), seed, fps=fps, width=640, height=480))
    for seed, (id, fps) in enumerate(RATES.items())
    if id != "s002"
}


def add_track(folder, name, made_from=None, scale=1):
    skeleton = pose.COMMON_SKELETON
    info = StreamInfo(
        name=name, width=skeleton.width, dtype="float32", view="front", skeleton=skeleton
    )
    values = {id: keypoints.values * (scale, scale, 1) for id, keypoints in POINTS.items()}
    stream = write_stream(folder, "tracks", info, values.get)
    finish_stream(folder, "tracks", info, stream.shards, made_from)


@pytest.fixture
def filmed(tmp_path):
    """Three samples with video and no keypoints of their own, and a track for the first two."""
    (video := tmp_path / "talk.mp4").touch()
    clips = {
        id: [Clip(Recording(id, "front", "file", (Extent(video),), info))]
        for id, fps in RATES.items()
        for info in [VideoInfo(640, 480, fps, round(fps / 5), 0.2)]
    }
    samples = [make_sample(number, keypoints=None) for number in range(3)]
    folder = make_dataset(tmp_path / "set", samples, clips=clips)
    add_track(folder, "seen")
    return folder


def payload(sample):
    return sample_payload(sample, lambda view, clip: {}, None)


def test_the_one_track_serves_as_the_keypoints(filmed, tmp_path, cli):
    corpus = signdata.open(filmed)
    assert [sample.keypoints for sample in corpus] == [*POINTS.values(), None]
    assert corpus[1].tracks["seen"].shape == (10, 70, 3)
    assert_array_equal(corpus.track().rates, [25, 50, np.nan])
    assert corpus.select(keypoints="2d").ids == list(POINTS)
    data = SignDataset(corpus, "keypoints", fps=25)
    assert (data.lengths.tolist(), data.width, data.counts.without_input) == ([5, 5], 140, 1)
    assert "overlay" in payload(corpus[0])["scenes"][0]

    assert cli("export", "pose", filmed, "-o", tmp_path / "out").status == 0
    assert read_pose((tmp_path / "out/s001.pose").read_bytes(), "") == POINTS["s001"]


def test_one_of_several_tracks_must_be_named(filmed, tmp_path, cli):
    add_track(filmed, "half", scale=0.5)
    corpus = signdata.open(filmed)
    assert corpus[0].keypoints is None
    with pytest.raises(UsageError, match="several tracks of keypoints: half, seen"):
        SignDataset(corpus, "keypoints")
    assert corpus.with_track("seen").select(split="train")[0].keypoints == POINTS["s000"]
    raw = SignDataset(corpus, "half", pipeline="raw")[0].values
    assert_array_equal(raw[:, 0], POINTS["s000"].values[:, 0, 0] / 2)

    assert cli("export", "pose", filmed, "-o", tmp_path / "out").status == 2
    assert "It has: half, seen" in cli("audit", filmed, "--track", "lost").err
    assert cli("export", "pose", filmed, "-o", tmp_path / "out", "--track", "seen").status == 0
    assert read_pose((tmp_path / "out/s000.pose").read_bytes(), "") == POINTS["s000"]


def test_a_stale_row_is_never_served(filmed):
    fresh = signdata.open(filmed).clips(1)["front"].fingerprint
    add_track(filmed, "seen", made_from=["another clip", fresh, None])
    corpus = signdata.open(filmed)
    assert corpus[0].keypoints is None
    assert "figure" not in payload(corpus[0])["scenes"][0]
    assert "video has changed" in dict(payload(corpus[0])["facts"])["Track seen"]
    for read in (corpus.track, corpus[0].track, lambda: SignDataset(corpus, "seen")):
        with pytest.raises(StaleError, match="s000"):
            read()
    assert len(SignDataset(corpus.select(ids=["s001"]), "seen")) == 1


def test_coordinates_from_0_to_1_are_reported_and_not_drawn(filmed, cli):
    add_track(filmed, "seen", scale=1 / 640)
    (scene,) = payload(signdata.open(filmed)[0])["scenes"]
    assert "overlay" not in scene
    assert "from 0 to 1" in scene["notice"]
    assert "not in pixels: 2" in cli("audit", filmed, "--arrays").out


def test_a_track_of_format_1_follows_the_own_keypoints(tmp_path):
    corpus = signdata.open(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    track = corpus.track("keypoints_2d")
    having = np.flatnonzero(track.frame_counts).tolist()
    assert having
    for position in having:
        own, flat = corpus.keypoints(position), track[position]
        assert (flat.kind, flat.skeleton) == ("2d", own.skeleton)
        assert flat.fps == own.fps == track.rates[position]

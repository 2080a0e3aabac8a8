"""MediaPipe's real models, on the demo's figure, whose points are known, and on real clips."""

import hashlib
import os
import re
import subprocess
import zipfile
from functools import cache

import numpy as np
import pytest

import signdata
from signdata import SigndataError
from signdata.demo.camera import Camera
from signdata.demo.download import Take
from signdata.demo.lexicon import PLACES, WEATHERS
from signdata.extraction.keypoints.weights import HASHES, read_weights
from signdata.jobs import Engine
from signdata.keypoints import MEDIAPIPE_543, KeypointSettings, PoseEstimator, extract_keypoints
from signdata.schema import OPENPOSE_137, Clip, StreamInfo
from signdata.video import recording_at
from tests.factories import make_dataset, make_sample
from tests.video.numbered import write_video

pytestmark = pytest.mark.usefixtures("cached_weights")

ARMS = [f"{side}_{joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")]
HANDS = slice(-42, None)
WIDTH, HEIGHT, FPS = 240, 240, 12


@cache
def signing(look=0):
    """Frames, and the points from which they were drawn."""
    words = [WEATHERS[look], PLACES[look], WEATHERS[look + 2]]
    take = Take(words, look, Camera(WIDTH, HEIGHT), FPS, seed=look, frames=18)
    return take.film(), take.camera.project(take.perform().points)


@pytest.fixture(scope="module")
def estimator(weights):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNDATA_CACHE", str(weights))
        patch.setattr("signdata.extraction.keypoints.estimator.available_cores", lambda: 1)
        return PoseEstimator()


def film(path, *columns):
    frames = np.concatenate(columns, axis=2)
    return write_video(path, len(frames), FPS, draw=frames.__getitem__)


def body(values, skeleton=MEDIAPIPE_543):
    return values[:, [skeleton.index("body", name) for name in ("nose", *ARMS)], :2]


def distances(ours, theirs):
    """Of nose and arms, and of hands, in shoulder widths. `theirs` has the two in that order."""
    shoulders = np.linalg.norm(theirs[0][:, 1] - theirs[0][:, 4], axis=1)[:, None]
    pairs = zip((body(ours), ours[:, HANDS, :2]), theirs, strict=True)
    return [np.linalg.norm(one - other, axis=2) / shoulders for one, other in pairs]


def columns_of(keypoints):
    """For each frame, the column of the picture in which the nose is, or a dot."""
    return "".join("." if np.isnan(x) else str(int(x // WIDTH)) for x in keypoints.values[:, 0, 0])


def test_the_points_are_where_the_figure_was_drawn(estimator, tmp_path):
    frames, truth = signing()
    keypoints = estimator(film(tmp_path / "a.mp4", frames))
    assert (keypoints.frames, keypoints.fps, keypoints.kind) == (len(frames), FPS, "2d")
    assert (keypoints.width, keypoints.height) == (WIDTH, HEIGHT)
    arms, hands = distances(keypoints.values, (body(truth, OPENPOSE_137), truth[:, HANDS]))
    assert np.nanmedian(arms) < 0.12
    assert np.nanmedian(hands) < 0.06
    assert np.isnan(hands).mean() < 0.15
    assert not np.isnan(keypoints.part("face")).any()
    assert np.isnan(keypoints.values[:, MEDIAPIPE_543.index("body", "left_ankle")]).all()


def test_pixels_that_are_not_square_do_not_squeeze_the_figure(estimator, tmp_path):
    square, narrow = film(tmp_path / "a.mp4", signing()[0][:4]), tmp_path / "narrow.mp4"
    subprocess.run(["ffmpeg", "-i", square, "-vf", "scale=160:240,setsar=3/2", narrow], check=True)
    clips = {"s000": [Clip(recording_at(narrow), crop=(10, 0, 150, HEIGHT))]}
    dataset = make_dataset(tmp_path / "set", [make_sample(0, keypoints=None)], clips=clips)
    extract_keypoints(dataset, engine=Engine(workers=1))
    stored = signdata.open(dataset)[0].keypoints
    assert (stored.width, stored.height, stored.fps) == (WIDTH, HEIGHT, FPS)
    assert stored == estimator(clips["s000"][0])
    assert np.abs(body(stored.values) - body(estimator(square).values)).mean() < 3


def test_it_keeps_to_the_signer_and_finds_them_again(estimator, tmp_path):
    signer, other = signing()[0][:18], signing(look=1)[0][:18]
    empty = np.broadcast_to(signer[0, 0, 0], signer.shape)
    still = np.broadcast_to(other[0], other.shape)

    def shown(frames, when):
        return np.where(
            np.array([mark == "x" for mark in when])[:, None, None, None], frames, empty
        )

    def followed(*columns):
        return columns_of(estimator(film(tmp_path / "scene.mp4", *columns)))

    assert followed(shown(other, "." * 6 + "x" * 12), signer) == "1" * 18
    away = "x" * 6 + "." * 6 + "x" * 6
    assert re.fullmatch(r"1{6}\.{6,9}1+", followed(still, shown(signer, away)))
    cut = "x" * 8 + "." * 10, "." * 8 + "x" * 10
    assert followed(shown(signer, cut[0]), shown(other, cut[1])) == "0" * 8 + "1" * 10


def test_tracks_of_a_data_set(estimator, tmp_path, cli):
    one, other = signing()[0][:12], signing(look=1)[0][:12]
    both = recording_at(film(tmp_path / "both.mp4", one, other))
    side = recording_at(film(tmp_path / "side.mp4", one[:3]), view="side")
    clips = {
        "s000": [Clip(both, crop=(WIDTH, 0, WIDTH, HEIGHT)), Clip(side)],
        "s001": [Clip(both)],
        "s002": [Clip(recording_at(film(tmp_path / "dark.mp4", 0 * one[:4])))],
    }
    samples = [make_sample(number, keypoints=None) for number in range(3)]
    dataset = make_dataset(tmp_path / "set", samples, clips=clips)
    outcome = cli("keypoints", "extract", dataset, "--workers", 1)
    assert outcome.status == 0
    assert "2 doubtful, such as s001: Two people" in outcome.out
    track = signdata.open(dataset).track("mediapipe")
    assert columns_of(track[0]) == "1" * 12
    assert (track[2].frames, np.isnan(track[2].values).all()) == (4, True)
    assert track[0] == estimator(clips["s000"][0])

    settings = KeypointSettings("side", fps=FPS / 2, crop=(10, 4, WIDTH - 20, HEIGHT - 4))
    summary = extract_keypoints(dataset, settings, engine=Engine(workers=1))
    assert (summary.info.name, summary.added, summary.frames) == ("mediapipe_side", 1, 2)
    cropped = signdata.open(dataset).track("mediapipe_side")[0]
    assert np.abs(cropped.part("face")[0] - estimator(Clip(side)).part("face")[0]).mean() < 1
    assert np.allclose(
        PoseEstimator(summary.info)(Clip(side)).values, cropped.values, equal_nan=True
    )
    small = film(tmp_path / "small.mp4", one[:2, :220, :220])  # The track's box does not fit.
    whole = PoseEstimator(summary.info)(small).part("face")[0]
    assert np.abs(whole - cropped.part("face")[0]).mean() < 2
    with pytest.raises(SigndataError, match="was not made by"):
        PoseEstimator(StreamInfo(name="mine", width=3, provenance={"method": "imported"}))


def test_weights_are_checked_and_a_folder_serves_offline(tmp_path, monkeypatch):
    files, folder = read_weights(), tmp_path / "given"
    assert {name: hashlib.sha256(data).hexdigest() for name, data in files.items()} == HASHES
    monkeypatch.setenv("SIGNDATA_CACHE", str(tmp_path / "cache"))
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(SigndataError, match=r"could not be downloaded.*--weights"):
        read_weights()
    folder.mkdir()
    with zipfile.ZipFile(folder / "mediapipe.whl", "w") as wheel:
        for name, data in files.items():
            wheel.writestr(f"modules/{name}.tflite", data[: -1 if name == "hand_recrop" else None])
    with pytest.raises(SigndataError, match=r"other ones: hand_recrop\.tflite\."):
        read_weights(folder)
    (folder / "hand_recrop.tflite").write_bytes(files["hand_recrop"])
    assert read_weights(folder) == read_weights() == files
    next((tmp_path / "cache").rglob("face_landmark.tflite")).write_bytes(b"damaged")
    assert read_weights(folder) == files


def test_real_points_agree_with_dwpose(estimator, real_data):
    theirs = np.load(real_data / "posed/dwpose_clip.npz")
    hands = np.hstack([theirs["left_hand"], theirs["right_hand"]])[..., :2]
    ours = estimator(real_data / "posed/dwpose_clip.mp4").values
    arms, hands = distances(ours, (theirs["body"][:, [0, 2, 3, 4, 5, 6, 7]], hands))
    assert np.median(arms) <= 0.045
    assert np.nanmedian(hands) <= 0.03
    assert np.isnan(hands).mean() < 0.03

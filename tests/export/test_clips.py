import json
import shutil

import pytest

import signdata
from signdata.schema import Clip
from signdata.video import recording_at
from tests.factories import make_dataset, make_sample
from tests.video.numbered import indices, shown, write_folder, write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


@pytest.fixture
def dataset(tmp_path):
    long = recording_at(write_video(tmp_path / "long.mp4", 100))
    clips = {
        "-a": Clip(long, 2.0, 2.4),
        "../b": Clip(long, 0.4, 2.2),
        "frames": Clip(recording_at(write_folder(tmp_path / "frames", 5, first=200), 25)),
        "lost": Clip(recording_at(write_video(tmp_path / "lost.mp4", 5))),
    }
    samples = [make_sample(n, id=name) for n, name in enumerate([*clips, "bare"])]
    made = make_dataset(tmp_path / "set", samples, clips={k: [clip] for k, clip in clips.items()})
    (tmp_path / "lost.mp4").write_bytes(b"")
    return made


@needs_ffmpeg
def test_clips_hold_their_frames_and_convert_back(dataset, tmp_path, cli):
    out = tmp_path / "clips"
    outcome = cli("export", "clips", dataset, "-o", out, "--workers", 2)
    assert outcome.status == 0
    assert "Wrote 3 clips" in outcome.out
    assert shown(out / "train/-a.mp4") == list(range(50, 60))
    report = [json.loads(line) for line in (out / "report.jsonl").read_text().splitlines()]
    assert [line["id"] for line in report] == ["lost", "bare"]
    assert {path.name for path in out.iterdir()} == {"train", "samples.csv", "report.jsonl"}
    assert cli("convert", "custom", out, "-o", tmp_path / "again", "--workers", 1).status == 0
    again = signdata.open(tmp_path / "again")
    assert indices(again["../b"].frames()) == list(range(10, 55))
    assert indices(again["frames"].frames()) == list(range(200, 205))
    assert again["-a"].text == "sentence 0"


@needs_ffmpeg
def test_options_and_strictness(dataset, tmp_path, cli):
    options = ["--fps", 5, "--crop", "0,0,96,40", "--strict", "--workers", 1]
    assert cli("export", "clips", dataset, "-o", tmp_path / "out", *options).status == 1
    assert shown(tmp_path / "out/train/-a.mp4") == [50, 55]
    assert recording_at(tmp_path / "out/train/-a.mp4").info.height == 40
    again = cli("export", "clips", dataset, "-o", tmp_path / "out", "--workers", 1)
    assert (again.status, "already holds" in again.err) == (1, True)


def test_without_ffmpeg_nothing_is_begun(dataset, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = cli("export", "clips", dataset, "-o", tmp_path / "out")
    assert (outcome.status, "install ffmpeg" in outcome.err) == (1, True)
    assert not (tmp_path / "out").exists()

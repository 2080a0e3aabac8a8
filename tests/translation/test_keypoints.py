"""Runs on keypoints: which points they read, and from where."""

import json

import numpy as np
import pytest

import signdata
from signdata import pose
from signdata.errors import SigndataError, UsageError
from signdata.formats.pose import pose_bytes
from signdata.schema import OPENPOSE_137, StreamInfo
from signdata.store import write_stream
from signdata.translation import Translator, evaluate, train
from tests.pose.test_common import whole_body
from tests.translation.task import changed, tiny, write_task

FACELESS = ["body", "left_hand", "right_hand"]


def brief(data, out, reads="keypoints", steps=2, **settings):
    config = tiny(training={"steps": steps}, search={"beams": 1}, **settings)
    return train(data, out, system="sign2text", input=reads, config=config)


def with_points(folder, change):
    def changed_points(samples, features):
        return [changed(sample, keypoints=change(sample.keypoints)) for sample in samples]

    return write_task(folder, keypoints=True, change=changed_points)


@pytest.fixture(scope="module")
def faceless_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faceless")
    data = with_points(folder / "data", lambda keypoints: pose.select_parts(keypoints, FACELESS))
    return brief(data, folder / "run", steps=120)


def test_a_run_reads_another_estimator_and_ignores_what_it_never_saw(faceless_run, task, tmp_path):
    assert faceless_run.record.sizes.input == 140
    samples = list(signdata.open(task, split="test"))
    for sample in samples:
        (tmp_path / f"{sample.id}.pose").write_bytes(pose_bytes(whole_body(sample.keypoints)))
        bare = pose.select_parts(sample.keypoints, FACELESS)
        (tmp_path / f"{sample.id}-bare.POSE").write_bytes(pose_bytes(bare))
    found = {each.id: each for each in Translator(faceless_run).translate(tmp_path)}
    right = [found[f"{sample.id}.pose"].text == sample.text.lower() for sample in samples]
    assert sum(right) > len(right) / 2  # of 64 possible sentences
    for sample in samples:
        bare = found[f"{sample.id}-bare.POSE"].log_probability
        assert found[f"{sample.id}.pose"].log_probability == pytest.approx(bare, abs=0.02)


def test_an_estimator_that_places_the_shoulders_a_little_otherwise(task, tmp_path):
    def trembling(keypoints, by):
        values = keypoints.values.copy()
        values[:, 2, 1] += by
        return keypoints.replace(values=values)

    rng = np.random.default_rng(0)
    data = with_points(tmp_path / "data", lambda each: trembling(each, rng.normal(0, 0.01)))
    translator = Translator(brief(data, tmp_path / "run", steps=120))
    usual = [sample.keypoints for sample in signdata.open(task, split="test")]
    other = [trembling(keypoints, 3) for keypoints in usual]
    assert translator.translate_inputs(other) == translator.translate_inputs(usual)


def test_pose_files_that_cannot_be_translated(faceless_run, trained, task, tmp_path, cli):
    keypoints, file = signdata.open(task)[0].keypoints, tmp_path / "one.pose"
    for changes, cause in [
        (keypoints.replace(values=keypoints.values * 0), "Nobody is seen"),
        (pose.select_parts(keypoints, ["body"]), "no whole left hand"),
        (keypoints.replace(fps=None), "--fps"),
    ]:
        file.write_bytes(pose_bytes(changes))
        with pytest.raises(SigndataError, match=cause):
            Translator(faceless_run).translate(file)
    assert cli("translate", faceless_run.path, file, "--fps", 25).out.startswith("the ")
    file.write_bytes(pose_bytes(keypoints))
    assert "but --fps says 50" in cli("translate", faceless_run.path, file, "--fps", 50).err
    with pytest.raises(UsageError, match="input 0 has 25 frames a second"):
        Translator(faceless_run).translate_inputs([keypoints], fps=50)
    with pytest.raises(UsageError, match=r"reads noisy.*\.pose file"):
        Translator(trained).translate(file)


def test_other_points_stay_a_run_s_own(task, tmp_path):
    body = with_points(tmp_path / "body", lambda keypoints: pose.select_parts(keypoints, ["body"]))
    run = brief(body, tmp_path / "run")
    assert run.record.sizes.input == 2 * 15
    with pytest.raises(SigndataError, match="other points"):
        Translator(run).translate_inputs([signdata.open(task)[0].keypoints])


def test_a_run_from_before_the_common_skeleton_goes_on_as_it_began(task, tmp_path):
    run = brief(task, tmp_path / "run", input={"keypoints": {"common": False}})
    record = json.loads((run.path / "run.json").read_text())
    del record["config"]["input"]["keypoints"]["common"], record["tracks"]
    (run.path / "run.json").write_text(json.dumps(record))
    assert brief(task, run.path).record.sizes.input == 2 * 127
    assert brief(task, tmp_path / "next", start_from=run.path).record.sizes.input == 2 * 127


def test_a_run_keeps_to_the_track_it_was_trained_on(tmp_path):
    data = write_task(tmp_path / "data", keypoints=True)
    mirrored = {sample.id: pose.mirror(sample.keypoints).values for sample in signdata.open(data)}
    info = StreamInfo(name="mirrored", width=OPENPOSE_137.width, dtype="float32")
    write_stream(data, "tracks", info, mirrored.get)
    run = brief(data, tmp_path / "run", "mirrored")
    corpus, translator = signdata.open(data, split="test"), Translator(run)
    usual, named, own = (
        translator.translate(corpus.with_track(name)) for name in (None, "mirrored", "keypoints")
    )
    assert usual == named != own
    evaluate(translator, corpus)
    evaluate(translator, corpus.with_track("keypoints"))
    assert len(list((run.path / "evaluations").iterdir())) == 2
    with pytest.raises(SigndataError, match="other data"):
        brief(data, run.path)


def test_a_run_is_not_fed_another_cameras_track_unasked(faceless_run, task, tmp_path):
    data = with_points(tmp_path / "data", lambda keypoints: None)
    own = {sample.id: sample.keypoints.values for sample in signdata.open(task)}
    info = StreamInfo(name="seen", width=OPENPOSE_137.width, dtype="float32", view="side", fps=25)
    write_stream(data, "tracks", info, own.get)
    corpus, translator = signdata.open(data, split="test"), Translator(faceless_run)
    with pytest.raises(UsageError, match="--track seen"):
        translator.translate(corpus)
    assert translator.translate(corpus.with_track("seen"))


@pytest.mark.parametrize(("stated", "given"), [(None, 50), (29.0, 29.97)])
def test_a_rate_for_some_files_of_a_folder_leaves_the_others_their_own(
    faceless_run, task, tmp_path, stated, given
):
    keypoints, translator = signdata.open(task)[0].keypoints, Translator(faceless_run)
    (own := tmp_path / "a.pose").write_bytes(pose_bytes(keypoints))
    (other := tmp_path / "b.pose").write_bytes(pose_bytes(keypoints.replace(fps=stated)))
    alone = translator.translate(own) + translator.translate(other, fps=given)
    found = translator.translate(tmp_path, fps=given)
    assert [(each.id, each.text) for each in found] == [(each.id, each.text) for each in alone]
    other.write_bytes(own.read_bytes())
    with pytest.raises(SigndataError, match="None of the 2 files"):
        translator.translate(tmp_path, fps=given)

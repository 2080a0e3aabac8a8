"""sign2gloss on the demo's forecasts, with simulated keypoints whose signs have known times."""

import json

import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo.grammar import sentences
from signdata.errors import SigndataError, UsageError
from signdata.formats.elan import read_elan
from signdata.formats.pose import pose_bytes
from signdata.schema import CorpusInfo, Keypoints, Sample
from signdata.store import write_dataset
from signdata.translation import Translator, evaluate, export_model, train
from tests.translation.task import changed, tiny, write_task

FPS = 25.0
SETTINGS = {
    "model": {"width": 32, "heads": 2, "feed_forward": 64},
    "training": {
        "steps": 250,
        "batch_size": 8,
        "learning_rate": 1e-2,
        "validate_every": 125,
        "tolerance": 0,
    },
}


def signed(glosses, rng):
    """Keypoints that hold a pose for each gloss, and the second at which each sign ends."""
    poses = [
        np.random.default_rng([*each.encode()]).uniform(100, 400, (137, 2)) for each in glosses
    ]
    frames = rng.integers(8, 16, len(glosses))
    points = np.repeat(poses, frames, axis=0) + rng.normal(0, 5, (frames.sum(), 137, 2))
    points[:, [2, 5]] = (200, 200), (300, 200)  # the shoulders
    values = np.dstack([points, np.ones(points.shape[:2])])
    return Keypoints(values=values, kind="2d", fps=FPS), np.cumsum(frames) / FPS


@pytest.fixture(scope="module")
def forecasts(tmp_path_factory):
    rng, samples = np.random.default_rng(0), []
    for split, dealt in sentences({"train": 120, "validation": 10, "test": 10}).items():
        for number, sentence in enumerate(dealt):
            glosses, text = list(sentence.glosses("en")), sentence.text("en")
            fields = {"glosses": glosses, "keypoints": signed(glosses, rng)[0]}
            samples.append(Sample(id=f"{split}{number}", split=split, text=text, **fields))
    folder = tmp_path_factory.mktemp("data") / "forecasts"
    write_dataset(folder, samples, corpus=CorpusInfo(name="simulated"))
    return folder


@pytest.fixture(scope="module")
def run(forecasts, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "run"
    return train(forecasts, out, system="sign2gloss", config=SETTINGS)


@pytest.fixture(scope="module")
def wording(forecasts, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "wording"
    return train(forecasts, out, system="gloss2text", config=tiny(training={"steps": 180}))


def test_it_learns_unseen_sentences_and_keeps_the_lowest_error_rate(run, forecasts, tmp_path):
    assert run.record.sizes.halvings == 2
    evaluation = evaluate(run, forecasts)
    assert evaluation.scores.main_names[0] == "wer"
    assert evaluation.scores["wer"].score < 10 < evaluation.floor["wer"].score
    assert run.best["translation"].scores["wer"] == min(e.scores["wer"] for e in run.history)

    test = signdata.open(forecasts, split="test")
    together = Translator(run).translate(test)
    assert together == Translator(export_model(run, tmp_path / "shared")).translate(test)
    assert [each.text for each in Translator(run, ensemble=[run]).translate(test)] == [
        Translator(run).translate_inputs([sample.keypoints])[0] for sample in test
    ]
    for sample, each in zip(test, together, strict=True):
        assert -10 < each.log_probability <= 0
        assert sample.duration - 0.6 < each.tiers["glosses"][-1].end <= sample.duration


@pytest.mark.parametrize("fps", [25.0, 50.0])
def test_an_elan_file_has_each_gloss_where_it_is_signed(run, forecasts, tmp_path, cli, fps):
    glosses = signdata.open(forecasts, split="train")[0].glosses
    keypoints, ends = signed(glosses, np.random.default_rng(1))
    values = np.concatenate([keypoints.values[:1].repeat(100, axis=0), keypoints.values])
    keypoints = keypoints.replace(values=values.repeat(fps // FPS, axis=0), fps=fps)
    (tmp_path / "talk.pose").write_bytes(pose_bytes(keypoints))
    cli("translate", run.path, tmp_path / "talk.pose", "--start", 4, "-o", tmp_path / "talk.eaf")

    file = read_elan((tmp_path / "talk.eaf").read_bytes(), "talk.eaf")
    assert [file.labels[n] for n in file.ranges["glosses"]] == glosses
    assert [file.labels[n] for n in file.ranges["sentences"]] == [""]
    convert(
        "elan", [tmp_path / "talk.eaf"], tmp_path / "data", sentences="sentences", glosses="glosses"
    )
    assert [(each.text, each.glosses) for each in signdata.open(tmp_path / "data")] == [
        (None, glosses)
    ]
    times = file.times[file.ranges["glosses"]] - 4
    assert (times[:, 0] < ends).all()
    assert (times[:, 1] > np.append(0, ends[:-1])).all()
    assert (np.diff(times.ravel(), prepend=0, append=ends[-1] + 1e-3) >= 0).all()


def test_a_gloss2text_run_takes_the_glosses_on(run, wording, forecasts, cli):
    done = cli(
        "translate", run.path, forecasts, "--split", "test", "--then", wording.path, "--json"
    )
    rows = json.loads(done.out)
    expected = Translator(wording).translate_inputs([row["glosses"] for row in rows])
    assert [row["text"] for row in rows] == expected
    assert all(row["tiers"]["glosses"] for row in rows)
    evaluation = evaluate(Translator(run, then=wording), forecasts)
    assert evaluation.kind == "text"
    assert evaluation.scores["bleu"].score > 60


def test_runs_that_cannot_follow_each_other_are_refused(run, wording, trained, task, tmp_path):
    with pytest.raises(UsageError, match="writes text"):
        Translator(trained, then=wording)
    with pytest.raises(UsageError, match="reads signs, not glosses"):
        Translator(run, then=trained)
    other = train(task, tmp_path / "run", system="gloss2text", config=tiny(training={"steps": 1}))
    with pytest.raises(SigndataError, match="does not know"):
        Translator(run, then=other)


def test_its_layers_start_a_translator_whatever_that_preset_has(run, forecasts, tmp_path):
    config = tiny(start_from=run.path, training={"steps": 1, "learning_rate": 1e-9})
    started = train(forecasts, tmp_path / "run", system="sign2text", config=config)
    name = "embedding.convolutions.1.project.weight"
    assert started.record.sizes.halvings == 2
    np.testing.assert_allclose(started.weights()[name], run.weights()[name], atol=1e-6)


def test_it_needs_glosses_and_no_text(tmp_path):
    def without(**fields):
        return lambda samples, _: [changed(sample, **fields) for sample in samples]

    config = tiny(training={"steps": 1})
    data = write_task(tmp_path / "mute", change=without(text=None))
    run = train(data, tmp_path / "run", system="sign2gloss", config=config)
    assert len(evaluate(run, data).hypotheses) == 8
    data = write_task(tmp_path / "plain", change=without(glosses=[]))
    with pytest.raises(SigndataError, match="has glosses, which sign2gloss learns"):
        train(data, tmp_path / "other", system="sign2gloss", config=config)


@pytest.fixture(scope="module")
def signs(task, tmp_path_factory):
    """On the generated task, whose sentences all have three signs."""
    out = tmp_path_factory.mktemp("runs") / "signs"
    return train(task, out, system="sign2gloss", config=tiny(training={"steps": 100}))


def test_it_finds_more_glosses_than_any_training_sentence_had(signs, task):
    samples = sorted(signdata.open(task), key=lambda each: len(each.features["noisy"]))[:3]
    frames = np.concatenate([each.features["noisy"] for each in samples])
    (found,) = Translator(signs).translate_inputs([frames])
    assert found.split() == [gloss for each in samples for gloss in each.glosses]
    assert len(found.split()) > signs.record.longest_output


def test_the_sentences_are_in_each_samples_own_language(signs, task, german, tmp_path):
    config = tiny(training={"steps": 60})
    words = train([task, german], tmp_path / "words", system="gloss2text", config=config)

    def openings(data, **options):
        found = Translator(signs, then=words, **options).translate(
            signdata.open(data, split="test")
        )
        return {each.text.split()[0] for each in found}

    assert openings(task) == openings(german, language="en") == {"the"}
    assert openings(german) == {"der"}


def test_samples_with_fewer_frames_than_glosses_are_refused(task, tmp_path):
    config = tiny(input={"max_frames": 2})
    with pytest.raises(SigndataError, match=r"48 of the 48 .* too few frames.*max_frames"):
        train(task, tmp_path / "run", system="sign2gloss", config=config)


def test_its_card_names_no_written_language(signs, trained, tmp_path):
    for run, languages in [(signs, "[]"), (trained, '["en"]')]:
        card = (export_model(run, tmp_path / run.config.system).path / "README.md").read_text()
        assert f"language: {languages}\n" in card
        assert ("| Languages |" in card) == (run is trained)

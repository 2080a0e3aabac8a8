import itertools
import json
import shutil

import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.errors import SigndataError
from signdata.schema import OPENPOSE_137, StreamInfo
from signdata.selection import Selection
from signdata.store import Track, write_split_file, write_stream
from signdata.store.streams import Stream
from signdata.translation import Run, Translator, evaluate, export_model, train
from signdata.translation.data.split import SplitData
from signdata.translation.presets import configure
from signdata.translation.run import write_record
from signdata.translation.training.validation import Validator
from tests.translation.task import changed, tiny, write_task
from tests.video.numbered import write_video

BRIEFLY = tiny(training={"steps": 2, "validate_every": 2})


def test_training_samples_are_refused_after_an_update(tmp_path):
    def write_table(text, signer, video):
        rows = (
            f"{n},{'train' if n < 4 else 'test'},{text} {n},{signer},A{n},{n}.mp4\n"
            for n in range(6)
        )
        (source / "samples.csv").write_text("id,split,text,signer,glosses,video\n" + "".join(rows))
        for number in range(6 * video):
            write_video(source / f"{number}.mp4", frames=4, fps=10, first=10 * number)

    (source := tmp_path / "source").mkdir()
    data, file = tmp_path / "data", tmp_path / "split.tsv"
    write_table("sentence", "ana", video=False)
    convert("custom", [source], data)
    write_split_file(file, {"test": ["0"], "validation": ["1"], "train": [*"2345"]})
    options = {"system": "gloss2text", "selection": Selection(split_file=file)}
    run = train(data, tmp_path / "run", config=BRIEFLY, **options)

    for text, signer in [("sentence", "ana"), ("corrected", "ana"), ("corrected", "ben")]:
        write_table(text, signer, video=True)
        convert("custom", [source], data, update=True)
        assert len(signdata.open(data, has_video=True, signer=signer)) == 6
        with pytest.raises(SigndataError, match="trained on 2 of the 2"):
            evaluate(run, data)
    assert evaluate(run, data, selection=options["selection"]).ids == ["0"]


def test_accuracy_chooses_the_weights_for_single_signs(cli, tmp_path, monkeypatch):
    def single(samples, features):
        return [changed(sample, text=sample.text.split()[1]) for sample in samples]

    def with_rising_loss(*arguments, **options):
        """As it does once a model grows too sure."""
        return {"text": float(next(losses))}, validate(*arguments, **options)[1]

    validate, losses = Validator.__call__, itertools.count(1)
    monkeypatch.setattr(Validator, "__call__", with_rising_loss)
    data = write_task(tmp_path / "data", change=single)
    config = tiny(training={"steps": 40, "validate_every": 4, "patience": 50})
    run = train(data, tmp_path / "run", system="sign2text", config=config)
    accuracies = [entry.scores["exact"] for entry in run.history]
    assert run.best["translation"].scores["exact"] == max(accuracies) > accuracies[0]

    scores = json.loads(cli("evaluate", run.path, data, "--json").out)
    assert scores["exact"]["score"] > 50 > scores["floor"]["exact"]["score"]


def test_validation_reports_the_true_bleu_where_accuracy_chooses(task, monkeypatch, tmp_path):
    monkeypatch.setattr("signdata.translation.training.scoring.are_single_signs", lambda _: True)
    run = train(task, tmp_path / "run", system="sign2text", config=tiny(training={"steps": 20}))
    assert run.best["translation"].scores["bleu"] > 0


def test_an_evaluation_is_scored_again_by_its_ids(cli, trained, task, tmp_path):
    evaluation = evaluate(trained, task, out=tmp_path)
    rows = tmp_path / "hypotheses.jsonl"
    (printed := tmp_path / "printed.tsv").write_text(cli("translate", trained.path, task).out)
    for arguments in (
        [rows, "--ref", rows],
        [printed, "--ref", task, "--split", "test", "--lowercase"],
    ):
        again = json.loads(cli("score", *arguments, "--json").out)
        assert again["bleu"]["score"] == evaluation.scores["bleu"].score
    assert "case:lc" in evaluation.scores["bleu"].signature == again["bleu"]["signature"]
    assert evaluation.scores.data.references == again["data"]["references"]


def test_an_exported_model_translates_and_holds_no_sentence(cli, trained, task, tmp_path):
    run = Run(shutil.copytree(trained.path, tmp_path / "run"))
    (run.path / "notes.txt").write_text(signdata.open(task)[0].text)
    score = evaluate(run, task).scores["bleu"].score
    assert "no held-out score" in cli("evaluate", run.path, task, "--split", "train").err
    assert cli("export", "model", run.path, "-o", tmp_path / "model").status == 0
    assert "split=train" not in (tmp_path / "model/README.md").read_text()

    held = b"\n".join(file.read_bytes() for file in (tmp_path / "model").rglob("*")).lower()
    assert not any(sample.text.lower().encode() in held for sample in signdata.open(task))
    assert f"| BLEU-4 | {score:.2f} |" in (tmp_path / "model/README.md").read_text()
    assert Translator(tmp_path / "model").translate(task) == Translator(run).translate(task)
    write_split_file(tmp_path / "split.tsv", {"test": signdata.open(task).ids[:3]})
    with pytest.raises(SigndataError, match="trained on 3"):
        evaluate(tmp_path / "model", task, selection=Selection(split_file=tmp_path / "split.tsv"))
    assert "not an empty folder" in cli("export", "model", run.path, "-o", tmp_path / "model").err


def test_a_vocabulary_of_whole_sentences_is_not_exported(tmp_path):
    def unspaced(samples, features):
        return [changed(s, text=f"北方大雨{chr(0x4E00 + n)}") for n, s in enumerate(samples)]

    data = write_task(tmp_path / "data", change=unspaced)
    run = train(data, tmp_path / "run", system="gloss2text", config=BRIEFLY)
    with pytest.raises(SigndataError, match="48 whole sentences"):
        export_model(run, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_stray_copy_of_training_footage_is_named_and_many_are_refused(tmp_path):
    def copied(count):
        def change(samples, features):
            for number, sample in enumerate(samples[:40]):
                own = features[sample.id] + (number >= count)
                features[f"x{number}"] = own
            return [changed(s, id=f"x{n}", split="test") for n, s in enumerate(samples[:40])]

        return write_task(tmp_path / str(count), change=change)

    run = train(write_task(tmp_path / "data"), tmp_path / "run", system="sign2text", config=BRIEFLY)
    found = evaluate(run, copied(2))
    assert (found.copies, found.scores.data.rows) == (["x0", "x1"], 40)
    assert found.without_copies.data.rows == 38
    with pytest.raises(SigndataError, match="trained on the footage of 3 of the 40"):
        evaluate(run, copied(3))


def test_a_language_is_known_by_its_code_and_not_by_two_letters(tmp_path):
    def spoken(code):
        return write_task(
            tmp_path / code, change=lambda all, _: [changed(each, language=code) for each in all]
        )

    run = train(spoken("es"), tmp_path / "run", system="gloss2text", config=BRIEFLY)
    assert len(evaluate(Translator(run, language="es-MX"), spoken("spa")).ids) == 8
    with pytest.raises(SigndataError, match=r"would write es, but .* in est"):
        evaluate(run, spoken("est"))


def test_a_card_has_no_scores_of_other_weights(trained, task, tmp_path):
    other = train(task, tmp_path / "other", system="sign2text", config=BRIEFLY)
    evaluate(Translator(other, ensemble=[trained]), task)
    evaluate(other, task)
    assert (export_model(other, tmp_path / "a").path / "README.md").read_text().count("BLEU-4") == 1
    shutil.copy(trained.path / "model.safetensors", other.path)  # as if it had trained on
    assert (
        "not been evaluated" in (export_model(other, tmp_path / "b").path / "README.md").read_text()
    )


def test_validation_samples_are_refused_as_test_samples(trained, task, tmp_path):
    train_ids, tuned, test = (
        signdata.open(task, split=split).ids for split in ("train", "validation", "test")
    )
    write_split_file(
        file := tmp_path / "split.tsv", {"train": train_ids, "validation": test, "test": tuned}
    )
    swapped = Selection(split_file=file)
    config = BRIEFLY | {"start_from": trained.path}
    later = train(task, tmp_path / "run", system="sign2text", config=config, selection=swapped)
    for run in (trained, export_model(trained, tmp_path / "model"), later):
        with pytest.raises(SigndataError, match="validating on 8 of the 8 samples"):
            evaluate(run, task, selection=swapped, out=tmp_path / "scores")
    assert evaluate(trained, task, "validation", out=tmp_path / "scores").ids == tuned


@pytest.mark.parametrize("input", ["noisy", "keypoints"])
def test_samples_that_show_nobody_are_left_out(input, tmp_path, caplog):
    def blanked(samples, features):
        # Sample 57 has nobody in its middle frame alone.
        for number, hidden in [(0, np.nan), (48, 0), (56, np.nan), (57, np.nan), (58, 0)]:
            frames, points = features[samples[number].id], samples[number].keypoints
            rows = len(frames) // 2 if number == 57 else slice(None)
            values = points.values.copy()
            frames[rows], values[rows, :, 2] = np.nan, hidden
            values[rows, :, :2] += hidden
            samples[number] = changed(samples[number], keypoints=points.replace(values=values))

    data = write_task(tmp_path / "data", keypoints=True, change=blanked)
    run = train(data, tmp_path / "run", system="sign2text", input=input, config=BRIEFLY)
    counts = [(each["used"], each["nobody_seen"]) for each in run.record.counts.values()]
    assert counts == [(47, 1), (7, 1)]
    assert evaluate(run, data).missing == ["en56", "en58"]
    assert "Nobody is seen in 2 samples" in caplog.text
    with pytest.raises(SigndataError, match=r"Nobody is seen in 1 samples .*en56"):
        Translator(run).translate(data, Selection(ids=["en56"]))


@pytest.mark.parametrize("common", [False, True])
def test_only_samples_that_seem_to_show_nobody_are_read_whole(common, tmp_path, monkeypatch):
    def handless(samples, _):
        values = samples[3].keypoints.values.copy()
        values[:, OPENPOSE_137.slice("right_hand")] = 0
        samples[3] = changed(samples[3], keypoints=samples[3].keypoints.replace(values=values))

    corpus = signdata.open(write_task(tmp_path / "data", keypoints=True, change=handless))
    settings = {"input": {"keypoints": {"parts": ["right_hand"], "common": common}}}
    config = configure(settings, system="sign2text", input="keypoints")
    read, whole = [], Track.__getitem__
    monkeypatch.setattr(Track, "__getitem__", lambda own, row: read.append(row) or whole(own, row))
    assert set(corpus.ids) - set(SplitData.of([corpus], config).ids) == {"en03"}
    assert read == [3]


def test_an_image_models_features_are_not_searched_for_blanks(tmp_path, monkeypatch):
    data = write_task(tmp_path / "data")
    info = StreamInfo(name="model", width=2, fps=25, provenance={"method": "timm"})
    write_stream(data, "features", info, lambda _: np.ones((4, 2)))
    monkeypatch.setattr(Stream, "__getitem__", lambda *_: pytest.fail("An array was read."))
    config = configure(system="sign2text", input="model")
    assert len(SplitData.of([signdata.open(data)], config).ids) == 64


def test_an_unfinished_run_searches_as_its_validations_did(task, tmp_path, caplog):
    config = tiny(
        training={"steps": 20},
        search={"length_penalty": 3, "fusion": 0.6, "consensus": False},
        model={"reverse": True},
    )
    run = train(task, tmp_path / "run", system="gloss2text", config=config)
    finished = Translator(run).translate(task)
    untuned = {"finished": False, "length_penalty": 1.0, "fusion": 0.0}
    write_record(run.path, run.record.model_copy(update=untuned))
    assert Translator(run.path).translate(task) == finished
    assert "length penalty of 3 and a fusion of 0.6" in caplog.text

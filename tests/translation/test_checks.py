"""Nothing wrong goes unnoticed: not before training, not during it, not in a run folder."""

import json
import os
import re
import shutil

import numpy as np
import pytest

import signdata
from signdata.errors import SigndataError
from signdata.pose import KeypointPipeline
from signdata.pose.anatomy import leg_points, reduce_skeleton
from signdata.schema import OPENPOSE_137, StreamInfo
from signdata.selection import Selection
from signdata.store import write_split_file, write_stream
from signdata.translation import Run, Translator, evaluate, train
from signdata.translation.data.compatibility import same_points
from tests.factories import make_dataset, make_sample
from tests.translation.task import WIDTH, changed, tiny, write_task

BRIEF = {"steps": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": "i3d"}, "no input called 'i3d'"),
        ({"input": "keypoints"}, "no keypoints"),
        ({"selection": Selection(split="train")}, "leave --split out"),
        ({"config": tiny(text={"tokens": "bpe", "vocabulary_size": 5})}, "vocabulary_size"),
        ({"config": tiny(text={"max_tokens": 2})}, "over text.max_tokens"),
        ({"config": tiny(machine={"device": "abacus"})}, "'abacus' cannot be used"),
        ({"config": tiny(start_from="nowhere")}, "is not a run"),
        (
            {"system": "sem2text", "config": tiny(text={"pretrain": {"de": "nowhere"}})},
            "not a file",
        ),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_no_folder(german, tmp_path, options, message):
    with pytest.raises(SigndataError, match=message):
        train(german, tmp_path / "run", **{"system": "sign2text", "config": tiny(), **options})
    assert not (tmp_path / "run").exists()


def test_data_without_validation_or_glosses_is_refused(tmp_path):
    data = make_dataset(tmp_path / "a", [make_sample(0), make_sample(1)])
    with pytest.raises(SigndataError, match=r"no validation sample.*signdata split"):
        train(data, tmp_path / "run")
    splits = enumerate(["train", "validation"])
    data = make_dataset(tmp_path / "b", [make_sample(n, split=s, glosses=[]) for n, s in splits])
    with pytest.raises(SigndataError, match="No training sample has glosses"):
        train(data, tmp_path / "run", system="sign2text", config={"supervise": "gloss"})


def test_a_folder_with_other_content_is_not_touched(task, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(SigndataError, match="already holds something else"):
        train(task, tmp_path, system="sign2text", config=tiny())
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_every_sample_left_out_or_shortened_is_counted(tmp_path, caplog):
    def damage(samples, features):
        del features["en00"]
        features["en01"] = np.ones((50, WIDTH))
        features["en05"] = np.ones((2, WIDTH))
        samples[2] = changed(samples[2], text=None)
        samples[3] = changed(samples[3], text="word " * 30)
        samples[4] = changed(samples[4], glosses=[])

    data = write_task(tmp_path / "data", change=damage)
    config = tiny(
        supervise="gloss", input={"max_frames": 20}, text={"max_tokens": 9}, training=BRIEF
    )
    counts = train(data, tmp_path / "run", system="sign2text", config=config).record.counts["train"]
    causes = "without_input shortened without_text too_long without_glosses too_short_for_ctc"
    assert counts == {"used": 45, "unknown_rate": 0, **dict.fromkeys(causes.split(), 1)}
    assert all(words in caplog.text for words in ("subsampled", "over 9 tokens", "too few frames"))


@pytest.mark.parametrize("sample", ["en07", "en50"], ids=["train", "validation"])
def test_an_infinite_input_stops_training_and_is_named(tmp_path, trained, sample):
    data = write_task(tmp_path / "data", change=lambda _, features: features[sample].fill(np.inf))
    with pytest.raises(SigndataError, match=f"loss became nan.*input of {sample} is infinite"):
        train(data, tmp_path / "run", system="sign2text", config=tiny(training={"steps": 4}))
    with pytest.raises(SigndataError, match=f"input of {sample} is infinite"):
        Translator(trained).translate(data)


def test_divergence_stops_training_and_names_the_rate(task, tmp_path):
    with pytest.raises(SigndataError, match=r"diverged: lower training.translation.learning_rate"):
        train(task, tmp_path, system="gloss2text", config=tiny(training={"learning_rate": 1e30}))


def test_training_stops_early_and_keeps_the_best_weights(task, tmp_path):
    training = {"steps": 5000, "validate_every": 20, "patience": 2, "warmup": 0}
    run = train(task, tmp_path / "run", system="gloss2text", config=tiny(training=training))
    best = run.best["translation"]
    assert run.history[-1].step == best.step + 40 < 5000

    training |= {"steps": 1, "learning_rate": 1e-30}
    config = tiny(training=training, start_from=run.path)
    again = train(task, tmp_path / "again", system="gloss2text", config=config)
    assert again.history[0].losses == pytest.approx(best.losses)


def test_babbling_does_not_win_on_one_word_targets(tmp_path):
    def shorten(samples, features):
        return [changed(sample, text=sample.text.split()[1]) for sample in samples]

    data = write_task(tmp_path / "data", change=shorten)
    config = tiny(training={"steps": 60, "validate_every": 2, "patience": 99})
    run = train(data, tmp_path / "run", system="sign2text", config=config)
    assert run.best["translation"].scores["exact"] == 100


def test_the_teacher_is_spared_unassigned_sentences(teacher, tmp_path):
    def fewer(samples, _):
        return [changed(each, split="unassigned") for each in samples[:30]] + samples[30:]

    data = write_task(tmp_path / "data", change=fewer)
    config = tiny(sem={"teacher": teacher, "spliced": 0}, training=BRIEF)
    run = train(data, tmp_path / "run", system="sem2text", config=config)
    assert len(run.teacher("cpu").table) == 34


def test_the_teachers_cache_serves_a_machine_without_the_teacher(task, teacher, tmp_path):
    copy = shutil.copytree(teacher, tmp_path / "teacher")
    config = tiny(sem={"teacher": str(copy)}, training=BRIEF)
    first = train(task, tmp_path / "first", system="sem2text", config=config)
    shutil.rmtree(copy)

    carried = shutil.copy(first.path / "teacher.safetensors", tmp_path / "carried")
    config["sem"]["cache"] = carried
    second = train(task, tmp_path / "second", system="sem2text", config=config)
    assert evaluate(second, task).hypotheses == evaluate(first, task).hypotheses
    with pytest.raises(SigndataError, match="could not be loaded"):
        Translator(second).translate_inputs(["a new sentence"])
    config["sem"]["teacher"] = teacher
    with pytest.raises(SigndataError, match="does not hold vectors of the teacher"):
        train(task, tmp_path / "third", system="sem2text", config=config)


def test_features_made_differently_are_refused(trained, task, tmp_path):
    other = make_dataset(tmp_path / "other")
    info = StreamInfo(name="noisy", width=WIDTH, provenance={"method": "imported"})
    write_stream(other, "features", info, lambda id: np.zeros((3, WIDTH)))
    with pytest.raises(SigndataError, match="not like those of"):
        Translator(trained).translate(other)
    with pytest.raises(SigndataError, match="not like those of"):
        train([task, other], tmp_path / "run")


def test_imported_features_in_another_unit_are_refused(task, tmp_path):
    def imported(name, scale):
        folder = shutil.copytree(task, tmp_path / name)
        arrays = {each.id: each.features["noisy"] * scale for each in signdata.open(task)}
        arrays["en01"] = np.full((4, WIDTH), 6e4)  # One wild sample is no other unit.
        info = StreamInfo(name="points", width=WIDTH, provenance={"method": "imported"})
        write_stream(folder, "features", info, arrays.get)
        return folder

    options = {"system": "sign2text", "input": "points", "config": tiny(training=BRIEF)}
    translator = Translator(train(imported("shares", 1), tmp_path / "run", **options), beams=1)
    assert len(translator.translate(imported("closer", 3), Selection(split="test"))) == 8
    with pytest.raises(SigndataError, match=r"not like those of .* in the same unit"):
        translator.translate(pixels := imported("pixels", 300))
    with pytest.raises(SigndataError, match="in the same unit"):
        train([tmp_path / "shares", pixels], tmp_path / "both", **options)


def test_features_with_fewer_rows_or_another_crop_are_pointed_out(trained, tmp_path, caplog):
    other = make_dataset(tmp_path / "other")
    info = StreamInfo(name="noisy", width=WIDTH, fps=5.0, provenance={"crop": [0, 0, 8, 8]})
    write_stream(other, "features", info, lambda id: np.zeros((3, WIDTH)))
    Translator(trained, beams=1).translate(other)
    assert "5 rows a second, but the run reads 25" in caplog.text
    assert "the crop [0, 0, 8, 8]" in caplog.text


def test_training_samples_are_never_scored_as_held_out(task, trained, tmp_path):
    ids, file = signdata.open(task).ids, tmp_path / "split.tsv"
    write_split_file(file, {"test": ids[:8], "validation": ids[8:16], "train": ids[16:]})
    resplit, options = Selection(split_file=file), {"system": "sign2text"}
    run = train(task, tmp_path / "run", config=tiny(training=BRIEF), selection=resplit, **options)
    assert evaluate(run, task, selection=resplit).ids == ids[:8]
    with pytest.raises(SigndataError, match=r"trained on 8 of the 8 samples.*--split-file"):
        evaluate(run, task)

    config = tiny(training=BRIEF, start_from=run.path)
    with pytest.raises(SigndataError, match=r"run was trained on 8 of the 8 validation samples"):
        train(task, tmp_path / "later", config=config, **options)
    write_split_file(file, {"validation": ids[8:16], "train": ids[16:48]})
    later = train(task, tmp_path / "later", config=config, selection=resplit, **options)
    with pytest.raises(SigndataError, match="trained on 8 of the 8"):
        evaluate(later, task)
    assert len(evaluate(trained, task, "train", out=tmp_path / "scores").ids) == 48


def test_data_sets_that_train_on_each_others_validation_are_refused(task, tmp_path):
    def resplit(samples, features):
        return [changed(sample, split="train") for sample in samples[:50]]

    other = write_task(tmp_path / "data", keypoints=True, change=resplit)
    with pytest.raises(SigndataError, match=r"would train on 2 of the 8 validation.*en48"):
        train([task, other], tmp_path / "run")


def test_words_beyond_a_capped_vocabulary_are_counted(task, tmp_path, caplog):
    config = tiny(text={"vocabulary_size": 6}, training=BRIEF)  # room for "the", "dog" and "a"
    run = train(task, tmp_path / "run", system="gloss2text", config=config)
    assert run.record.counts["train"]["unknown_words"] == 144
    assert "cannot spell 144 of the 288 words" in caplog.text
    config["start_from"] = run.path
    assert train(task, tmp_path / "on", system="gloss2text", config=config).record.finished


def test_data_sets_of_one_name_keep_their_own_evaluations(trained, tmp_path):
    run = Run(shutil.copytree(trained.path, tmp_path / "run", ignore=lambda *_: ["evaluations"]))
    first, second = (write_task(tmp_path / place / "data") for place in ("a", "b"))
    for data in (first, second, second, first):
        evaluate(run, data)
    names = " ".join(sorted(folder.name for folder in (run.path / "evaluations").iterdir()))
    assert re.fullmatch("data-test data-test-[0-9a-f]{8}", names)


def test_skeletons_need_only_agree_on_the_points_that_are_read():
    legless, _ = reduce_skeleton(OPENPOSE_137, None, leg_points(OPENPOSE_137))
    assert same_points(OPENPOSE_137, legless, KeypointPipeline())
    assert not same_points(OPENPOSE_137, legless, KeypointPipeline(legs=True))
    reordered = OPENPOSE_137.model_copy(update={"parts": OPENPOSE_137.parts[::-1]})
    assert not same_points(OPENPOSE_137, reordered, KeypointPipeline())


def test_evaluate_replaces_its_own_files_and_no_others(trained, task, tmp_path):
    (mine := tmp_path / "references.txt").write_text("mine")
    for out, message in [(tmp_path, "references.txt already"), (mine, "is a file")]:
        with pytest.raises(SigndataError, match=message):
            evaluate(trained, task, out=out)
    assert mine.read_text() == "mine"
    evaluate(trained, task, "validation", out=tmp_path / "scores")
    ids = evaluate(trained, task, "test", out=tmp_path / "scores").ids
    assert (tmp_path / "scores/ids.txt").read_text().split() == ids


def test_references_in_another_language_are_refused(trained, german):
    with pytest.raises(SigndataError, match=r"would write en, but .* has sentences in de"):
        evaluate(trained, german)


def test_word_embeddings_learn_after_starting_from_a_run_without_any(task, teacher, tmp_path):
    config = tiny(sem={"teacher": teacher}, model={"freeze_embeddings": True}, training=BRIEF)
    config["start_from"] = train(task, tmp_path / "sem", system="sign2sem", config=config).path
    embeddings = []
    for rate in (1e-2, 1e-30):
        config["training"]["learning_rate"] = rate
        run = train(task, tmp_path / str(rate), config=config)
        embeddings.append(run.network().decoder.embedding.weight)
    assert not embeddings[0].equal(embeddings[1])


@pytest.mark.parametrize("name", ["run.json", "model.safetensors", "vocabulary.model"])
@pytest.mark.parametrize("harm", ["missing", "cut", "empty"])
def test_a_damaged_run_names_its_file(trained, task, tmp_path, name, harm):
    file = shutil.copytree(trained.path, tmp_path / "run") / name
    content = file.read_bytes()
    file.unlink()
    if harm != "missing":
        file.write_bytes(content[: len(content) // 2] if harm == "cut" else b"")
    with pytest.raises(SigndataError, match=name):
        Translator(file.parent).translate(task)


def test_a_damaged_history_names_its_line(trained, tmp_path):
    run = Run(shutil.copytree(trained.path, tmp_path / "run"))
    (run.path / "history.jsonl").write_text('{"stage": "tra')
    with pytest.raises(SigndataError, match=r"Line 1 of .*history.jsonl is damaged: Invalid JSON"):
        _ = run.best


def test_a_newer_run_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(SigndataError, match=r"format version 2.*Upgrade signdata"):
        Run(tmp_path)


def test_the_configuration_may_come_through_a_pipe(task, tmp_path):
    reading, writing = os.pipe()
    os.write(writing, json.dumps(tiny(training=BRIEF)).encode())
    os.close(writing)
    run = train(task, tmp_path / "run", system="gloss2text", config=f"/dev/fd/{reading}")
    os.close(reading)
    assert run.config.model.width == 32

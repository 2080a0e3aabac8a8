"""Every system, decoder and input learns to translate sentences that it has never seen."""

import pytest
import torch

from signdata.translation import Translator, evaluate, train
from tests.translation.task import WORDS, sentence, tiny, write_task

BERT = {"encoder": "teacher", "pretraining_loss": "pairwise"}


def bleu(run, data):
    return evaluate(run, data).scores["bleu"].score


@pytest.mark.parametrize(
    ("system", "settings"),
    [
        ("gloss2text", {"input": {"dropout": 0.05}}),
        ("sign2text", {"model": {"tie_embeddings": False, "activation": "softsign"}}),
        (
            "sign2text",
            {"input": {"name": "keypoints", "augmentation": {}}, "text": {"tokens": "bpe"}},
        ),
        ("sign2text", {"supervise": "gloss"}),
        ("sign2text", {"supervise": "sem"}),
        ("sem2text", {"sem": {"slots": 2}}),
        ("sign2sem2text", {"sem": {"memory": "vector"}}),
        ("sign2(sem+text)", {}),
        ("sign2(sem+text)", {"sem": BERT}),
        ("sign2(sem+text)", {"input": {"name": "glosses"}}),
    ],
)
def test_system_learns(task, teacher, tmp_path, system, settings):
    config = tiny(**{**settings, "sem": {"teacher": teacher, **settings.get("sem", {})}})
    run = train(task, tmp_path / "run", system=system, config=config)

    assert bleu(run, task) > 80
    assert list(run.best) == list(run.config.stages)
    first, last = run.history[-2:]
    extra = {run.config.supervision} - {"none"}
    assert set(last.training_losses) == {"text"} | extra
    assert all(last.training_losses[name] < first.training_losses[name] for name in extra)


@pytest.mark.parametrize("sem", [BERT, {"pretraining_loss": "direct"}])
def test_sign2sem_learns_the_teachers_similarities(task, teacher, tmp_path, sem):
    # A random teacher's vectors are nearly parallel until they are centred.
    sem = {"teacher": teacher, "whitening_floor": 10, **sem}
    config = tiny(sem=sem, training={"steps": 240, "learning_rate": 3e-3})
    run = train(task, tmp_path / "run", system="sign2sem", config=config)
    assert run.best["sign2sem"].scores["spearman"] > 0.7


def test_inputs_shuffled_among_samples_teach_nothing(tmp_path):
    def shuffle(samples, features):
        arrays = list(features.values())
        order = torch.randperm(len(arrays), generator=torch.Generator().manual_seed(0))
        features.update(zip(list(features), (arrays[n] for n in order), strict=True))

    data = write_task(tmp_path / "data", change=shuffle)
    evaluation = evaluate(train(data, tmp_path / "run", system="sign2text", config=tiny()), data)
    assert evaluation.scores["bleu"].score < 30


@pytest.mark.parametrize("decoder", ["sltr", "mbart"])
def test_one_model_writes_each_language_on_request(task, german, teacher, mbart, tmp_path, decoder):
    config = tiny(
        model={"decoder": mbart if decoder == "mbart" else decoder},
        sem={"teacher": teacher},
        training={"steps": 180},
    )
    run = train([task, german], tmp_path / "run", config=config)

    assert bleu(run, task) > 80
    assert bleu(run, german) > 80
    asked = Translator(run, language="de").translate(task)
    words = {word for translation in asked for word in translation.text.split()}
    assert words <= set(" ".join(WORDS["de"]).split())


def test_pretraining_on_plain_text_alone_teaches_sem2text(task, teacher, tmp_path):
    lines = [sentence((a, b, c)) for a in range(4) for b in range(4) for c in range(4)]
    (tmp_path / "text.txt").write_text("\n".join([*lines, "x" * 2000]))
    config = tiny(
        text={"pretrain": {"en": tmp_path / "text.txt"}},
        model={"freeze_embeddings": True},
        sem={"teacher": teacher},
        training={"sem2text": {"epochs": 0}},
    )
    pretrained = train(task, tmp_path / "pretrained", system="sem2text", config=config)
    assert list(pretrained.best) == ["pretrain"]
    assert pretrained.record.counts["pretrain"] == {"used": 64, "too_long": 1}
    assert bleu(pretrained, task) > 80

    config = tiny(start_from=pretrained.path, model=config["model"], sem={"teacher": teacher})
    config["training"] = {**config["training"], "steps": 2, "learning_rate": 1e-4}
    tuned = train(task, tmp_path / "tuned", system="sem2text", config=config)
    before, after = pretrained.weights(), tuned.weights()
    assert bleu(tuned, task) > 80
    assert torch.equal(before["decoder.embedding.weight"], after["decoder.embedding.weight"])
    assert not torch.equal(before["bridge.project.weight"], after["bridge.project.weight"])

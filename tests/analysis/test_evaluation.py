import json

import pytest

import signdata
from signdata.analysis.evaluation import evaluate_translations
from signdata.metrics import Scorer
from signdata_cli.scores import print_evaluation
from tests.factories import make_dataset, make_keypoints, make_sample

TRAINING = ["Rain in the north today", "Rain in the south today", "Rain in the north", "Fog"]
TEXTS = ["Rain in the north today", "Snow on the high hills", "Wind " * 11 + "again", None, "Hail"]
OUTPUT = {"s000": "rain in the north today", "s001": "snow on\nthe hills", "s002": "wind " * 9}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    track = make_keypoints(timing="original")
    samples = [make_sample(n, split="test", text=t, keypoints=track) for n, t in enumerate(TEXTS)]
    return signdata.open(make_dataset(tmp_path_factory.mktemp("data"), samples), split="test")


@pytest.fixture(scope="module")
def evaluation(corpus):
    return evaluate_translations(
        corpus,
        OUTPUT,
        normalise=str.lower,
        normalisation="lower-cased",
        training_texts=TRAINING,
        input="keypoints",
    )


def test_each_group_scores_as_its_rows_would_alone(evaluation):
    assert (evaluation.ids, evaluation.untranslated) == (["s000", "s001", "s002", "s004"], 1)
    for scores, rows in [
        (evaluation.by_length["1-10"], [0, 1, 3]),
        (evaluation.by_length["11-20"], [2]),
        (evaluation.by_signer["signer1"], [1, 3]),
        (evaluation.unseen, [1, 2, 3]),
    ]:
        sides = (evaluation.hypotheses, evaluation.references)
        assert dict(scores) == dict(Scorer().score(*([side[n] for n in rows] for side in sides)))


def test_the_floor_is_a_training_sentence(evaluation):
    assert evaluation.floor_sentence == "rain in the north"
    assert 0 < evaluation.floor["chrf"].score < evaluation.scores["chrf"].score


def test_the_data_signature_tells_rows_apart(corpus, evaluation):
    data = evaluation.scores.data
    assert str(data).startswith("corpus:toy|timing:original|selection:split=test|rows:4|ids:")
    others = evaluate_translations(corpus.select(signer="signer1"), OUTPUT)
    assert others.scores.data.ids == evaluation.by_signer["signer1"].data.ids != data.ids
    assert others.floor is None and others.unseen is None


def test_the_written_files_give_the_same_score(cli, evaluation, tmp_path):
    evaluation.write(tmp_path)
    outcome = cli(
        "score", tmp_path / "hypotheses.txt", "--ref", tmp_path / "references.txt", "--json"
    )
    again, saved = json.loads(outcome.out), json.loads((tmp_path / "scores.json").read_text())
    assert again["bleu"] == saved["bleu"]
    assert again["data"]["references"] == saved["data"]["references"]
    assert (tmp_path / "by_length.png").read_bytes().startswith(b"\x89PNG")


def test_display(evaluation, capsys):
    print_evaluation(evaluation)
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("Unseen", "constant", "11-20", "signer2", "lower-cased"))

import unicodedata

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from signdata.errors import SigndataError, UsageError
from signdata.metrics import Scorer, sentence_scores
from signdata.metrics.floor import best_constant_sentence

WORDS = [
    "a",
    "b",
    "A",
    "rain.",
    "3.5",
    "7-8",
    "(x)",
    "&amp;",
    ",",
    "눈",
    "schön",
    "1,",
    "\xa0.",
    "😀",
]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join).map(str.strip)
rows = st.lists(
    st.tuples(sentences | st.just(""), st.lists(sentences, min_size=1, max_size=3)),
    min_size=1,
    max_size=6,
)
KOREAN = ["오늘 밤에 눈이 많이 내립니다", "내일은 바람이 강하게 불겠습니다"]
KOREAN_OUTPUT = ["오늘 밤 눈이 많이 내리겠습니다", "내일 바람은 강하게 붑니다"]


def streams(references):
    most = max(map(len, references))
    return [[row[n] if n < len(row) else None for row in references] for n in range(most)]


def noisy_copies(count, *error_rates):
    rng = np.random.default_rng(0)
    clean = [rng.integers(30, size=rng.integers(4, 14)) for _ in range(count)]
    return [
        [" ".join(f"w{n}" for n in np.where(rng.random(len(row)) < rate, 99, row)) for row in clean]
        for rate in (0, *error_rates)
    ]


@given(rows, st.sampled_from(["13a", "char", "intl", "zh", "none"]), st.booleans())
def test_scores_and_signatures_are_sacrebleus(rows, tokenize, lowercase):
    hypotheses, references = zip(*rows, strict=True)
    ours = Scorer(tokenize=tokenize, lowercase=lowercase, resamples=0).score(hypotheses, references)
    names = {"bleu_1": 1, "bleu_2": 2, "bleu_3": 3, "bleu": 4}
    theirs = {
        name: BLEU(tokenize=tokenize, lowercase=lowercase, max_ngram_order=order)
        for name, order in names.items()
    }
    for name, metric in {**theirs, "chrf": CHRF(lowercase=lowercase)}.items():
        expected = metric.corpus_score(hypotheses, streams(references)).score
        assert ours[name].score == pytest.approx(expected)
        assert ours[name].signature == str(metric.get_signature())


@given(rows)
def test_sentence_scores_are_sacrebleus(rows):
    hypotheses, references = zip(*rows, strict=True)
    korean = Scorer().tokeniser_for([row[0] for row in references]) == "char"
    for ours, row in zip(sentence_scores(hypotheses, references), rows, strict=True):
        bleu = sacrebleu.sentence_bleu(*row, tokenize="char" if korean else "13a")
        assert ours["bleu"] == pytest.approx(bleu.score)
        assert ours["chrf"] == pytest.approx(sacrebleu.sentence_chrf(*row).score)


def test_intervals_and_the_paired_test_are_sacrebleus(monkeypatch):
    monkeypatch.setenv("SACREBLEU_SEED", "16")
    references, first, second = noisy_copies(701, 0.3, 0.31)
    systems = {"first": first, "second": second}
    ours = Scorer().compare(systems, references)
    metrics = {"bleu": BLEU(), "chrf": CHRF()}
    signatures, theirs = PairedTest(list(systems.items()), metrics, [references], "bs")()

    for name, column in [("bleu", "BLEU"), ("chrf", "chrF2")]:
        for system, expected in zip(systems, theirs[column], strict=True):
            score = ours[system][name]
            assert (score.mean, score.half_width) == pytest.approx(
                (expected.mean, expected.ci), 1e-4
            )
            assert score.p_value == expected.p_value
            assert score.signature == str(signatures[column])
    assert 0.01 < ours["second"]["bleu"].p_value < 1


def test_a_system_does_not_differ_from_its_copy():
    references, output = noisy_copies(40, 0.3)
    scores = Scorer().compare({"one": output, "copy": output}, references)
    assert {score.p_value for score in scores["copy"].values()} == {1.0}


@given(*[st.lists(st.sampled_from("abc"), max_size=70)] * 2)
def test_word_errors_are_those_of_the_plain_table(reference, hypothesis):
    """Each cell holds edits, substitutions, deletions and insertions, least first."""
    above = [(j, 0, 0, j) for j in range(len(hypothesis) + 1)]
    for i, wanted in enumerate(reference, 1):
        row = [(i, 0, i, 0)]
        for j, word in enumerate(hypothesis, 1):
            wrong = int(word != wanted)
            steps = [(above[j - 1], (wrong, wrong, 0, 0)), (above[j], (1, 0, 1, 0))]
            steps.append((row[-1], (1, 0, 0, 1)))
            row.append(min(tuple(map(int.__add__, *step)) for step in steps))
        above = row
    score = Scorer(("wer",), resamples=0).score([" ".join(hypothesis)], [" ".join(reference)])[
        "wer"
    ]
    names = ("edits", "substitutions", "deletions", "insertions")
    assert tuple(score.counts[name] for name in names) == above[-1]


def test_rouge_takes_the_best_precision_and_the_best_recall():
    scores = Scorer(("rouge_l",)).score(
        ["schön ist es heute"], [["schön ist", "schön es heute x y"]]
    )
    precision, recall = 3 / 4, 2 / 2
    expected = 100 * 2.44 * precision * recall / (recall + 1.44 * precision)
    assert scores["rouge_l"].score == pytest.approx(expected)


def test_word_error_rate_keeps_glosses_whole_and_takes_the_closest_reference():
    hypotheses = ["시:9시 밤1 눈2#", "loc-NORD REGEN"]
    references = [["시:10시 밤1 눈2#"], ["WIND", "loc-NORD VIEL REGEN"]]
    assert Scorer(("wer",)).score(hypotheses, references)["wer"].score == pytest.approx(100 * 2 / 6)


def test_korean_is_scored_by_character_on_composed_text():
    decomposed = [unicodedata.normalize("NFD", text) for text in KOREAN]
    plain, composed = (Scorer().score(KOREAN_OUTPUT, text) for text in (KOREAN, decomposed))
    expected = BLEU(tokenize="char").corpus_score(KOREAN_OUTPUT, [KOREAN]).score
    assert plain["bleu"].score == composed["bleu"].score == pytest.approx(expected)
    assert composed["bleu"].signature == plain["bleu"].signature + "|unicode:nfc"
    assert composed.data == plain.data
    assert plain["rouge_l"].score > 50


def test_korean_by_mecab():
    pytest.importorskip("mecab_ko")
    score = Scorer(tokenize="ko-mecab").score(KOREAN_OUTPUT, KOREAN)["bleu"]
    expected = BLEU(tokenize="ko-mecab").corpus_score(KOREAN_OUTPUT, [KOREAN]).score
    assert score.score == pytest.approx(expected)
    assert "tok:ko-mecab" in score.signature


def test_the_final_stop_is_a_named_option(caplog):
    references, output = noisy_copies(30, 0.3)
    stopped = [f"{text} ." for text in output]
    plain = Scorer().score(output, references)["bleu"]
    assert not caplog.text
    assert Scorer().score(stopped, references)["bleu"].score < plain.score
    assert "--final-stop" in caplog.text
    assert Scorer(final_stop="remove").score(stopped, references)["bleu"].score == plain.score
    added = Scorer(final_stop="add").score(stopped, references)["bleu"]
    assert added.score > plain.score
    assert added.signature.endswith("|stop:add")


def test_the_constant_sentence_is_the_best_on_the_training_set():
    (texts,) = noisy_copies(40)
    scorer = Scorer(("bleu",), resamples=0)
    best = max(texts, key=lambda text: scorer.score([text] * len(texts), texts)["bleu"].score)
    assert best_constant_sentence(texts, scorer) == best


def test_refusals():
    with pytest.raises(SigndataError, match="2 hypotheses but references for 1"):
        Scorer().score(["a", "b"], [["a", "b"]])
    with pytest.raises(SigndataError, match="nothing to score"):
        Scorer().score([], [])
    with pytest.raises(UsageError, match="one string"):
        Scorer().score("ab", "ab")
    with pytest.raises(UsageError, match="'meteor' is no metric"):
        Scorer(("meteor",))
    with pytest.raises(UsageError, match="'flores200' is no tokeniser"):
        Scorer(tokenize="flores200")

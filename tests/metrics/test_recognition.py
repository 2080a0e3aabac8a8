import pytest

import signdata
from signdata.metrics import Scorer
from signdata.metrics.conventions import GLOSS_CLEANUPS
from signdata.schema import CorpusInfo
from tests.factories import make_dataset, make_sample
from tests.metrics.test_score_command import lines, scores

ROWS = [("es regnet im norden", "NORD REGEN"), ("morgen weht der wind", "MORGEN WIND WEHEN")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    samples = [
        make_sample(n, split=split, text=text, glosses=glosses.split())
        for n, (split, (text, glosses)) in enumerate(
            [("train", ROWS[0]), ("test", ROWS[0]), ("test", ROWS[1])]
        )
    ]
    return make_dataset(tmp_path_factory.mktemp("data"), samples, CorpusInfo(name="phoenix2014t"))


@pytest.mark.parametrize("metric", ["wer", "exact", "wer,bleu"])
@pytest.mark.parametrize(("column", "target"), [(0, "text"), (1, "glosses")])
def test_perfect_output_is_perfect_and_the_target_is_named(
    cli, data, tmp_path, metric, column, target
):
    file = lines(tmp_path / "hyp", [row[column] for row in ROWS])
    found = scores(cli, file, "--ref", data, "--split", "test", "--metric", metric)
    score = found[metric.split(",")[0]]
    assert score["score"] == (100 if metric == "exact" else 0)
    assert found["data"]["signature"].endswith(f"target:{target}")
    assert ("cleanup:phoenix2014t" in score["signature"]) == (target == "glosses")


def test_scores_by_group_and_kind_of_error(cli, data, tmp_path):
    file = lines(tmp_path / "hyp", ["NORD SCHNEE VIEL", "MORGEN WIND"])
    arguments = [file, "--ref", data, "--split", "test", "--metric", "wer"]
    found = scores(cli, *arguments)
    assert [found["wer"][n] for n in ("substitutions", "deletions", "insertions")] == [1, 1, 1]
    assert found["by_length"]["1-10"]["wer"]["score"] == found["wer"]["score"] == 60
    assert found["by_signer"]["signer1"]["wer"]["score"] == 100
    assert found["unseen"]["wer"]["score"] == pytest.approx(100 / 3)
    shown = cli("score", *arguments).out
    assert all(part in shown for part in ("1 deletions", "Unseen in training", "signer2"))


@pytest.mark.parametrize("lowercase", [False, True])
def test_the_cleanup_of_phoenix(lowercase):
    written = "__ON__ loc-NORDRAUM REGEN-PLUSPLUS REGEN cl-KOMMEN A B+C WIE AUSSEHEN RAUM __OFF__"
    clean = "NORD REGEN KOMMEN A+B+C WIE-AUSSEHEN RAUM"
    scorer = Scorer(("wer",), lowercase=lowercase, gloss_cleanup="phoenix2014t")
    counts = scorer.score([written], [clean])["wer"].counts
    assert (counts["edits"], counts["reference_words"]) == (0, 6)


def test_phoenixs_own_stm_gets_its_cleanup(cli, tmp_path):
    name = "01April_2010_Thursday_heute-1"
    references = lines(tmp_path / "dev.stm", [";; a comment", f"{name} 1 Signer04 0 9 NORD REGEN"])
    output = lines(tmp_path / "out.ctm", [f"{name} 1 0 1 loc-NORD", f"{name} 1 1 1 REGEN 0.9"])
    arguments = [output, "--ref", references, "--metric", "wer"]
    assert scores(cli, *arguments)["wer"]["score"] == 0
    assert scores(cli, *arguments, "--gloss-cleanup", "none")["wer"]["score"] == 50


def test_the_real_complex_annotation(cli, real_data, tmp_path):
    cli("convert", "phoenix2014t", real_data / "phoenix2014t", "-o", tmp_path / "data")
    train = signdata.open(tmp_path / "data", split="train")
    file = lines(tmp_path / "hyp", [f"{s.id} {s.metadata['complex_orth']}" for s in train])
    arguments = [file, "--ref", train.path, "--split", "train", "--metric", "wer", "--resamples", 0]
    assert round(scores(cli, *arguments)["wer"]["score"], 2) == 0.10
    assert round(scores(cli, *arguments, "--gloss-cleanup", "none")["wer"]["score"], 2) == 31.03
    clean = GLOSS_CLEANUPS["phoenix2014t"]
    lines(file, [f"{s.id} {' '.join(clean(s.metadata['complex_orth']))}" for s in train])
    assert round(scores(cli, *arguments, "--gloss-cleanup", "none")["wer"]["score"], 2) == 0.22


def test_single_signs_are_led_by_their_accuracy():
    found = Scorer().score(["rain", "snow", "train ticket"], ["rain", "wind", "train  ticket"])
    assert (found.main_names[0], found["exact"].score) == ("exact", pytest.approx(200 / 3))
    assert "exact" not in Scorer().score(["it rains"], ["it rains in the north"])


@pytest.mark.parametrize("language", [None, "th"])
def test_thai_is_scored_by_character(language):
    scorer = Scorer(("bleu", "wer"), language)
    found = scorer.score(["วันนี้ฝนตกหนักมาก"], ["วันนี้ฝนตกหนักที่เชียงใหม่"])
    assert all("tok:char" in found[name].signature for name in ("bleu", "wer"))
    assert found["bleu"].score > 30 and 0 < found["wer"].score < 60


def test_chinese_glosses_stay_whole():
    assert Scorer(("wer",)).score(["今天 下雨"], ["今天 下雪"])["wer"].score == 50


def test_a_table_of_references_gives_the_column_that_the_metric_is_for(cli, tmp_path):
    rows = [(f"01April_2010_Thursday_heute-{n}", *row) for n, row in enumerate(ROWS)]
    table = lines(tmp_path / "test.csv", ["name|translation|orth", *map("|".join, rows)])
    output = lines(tmp_path / "hyp", [f"{id}\t__ON__ {glosses}" for id, _, glosses in rows])
    assert scores(cli, output, "--ref", table, "--metric", "wer")["wer"]["score"] == 0
    found = scores(cli, output, "--ref", table, "--metric", "exact", "--against", "glosses")
    assert found["exact"]["score"] == 100
    lines(output, [f"{id}\t{text}" for id, text, _ in rows])
    assert scores(cli, output, "--ref", table)["chrf"]["score"] == 100


def test_output_in_the_other_case_is_refused(cli, data, tmp_path):
    file = lines(tmp_path / "hyp", [glosses.lower() for _, glosses in ROWS])
    arguments = [file, "--ref", data, "--split", "test", "--metric", "wer"]
    assert "Give --lowercase" in cli("score", *arguments).err
    assert "Give --lowercase" in cli("score", *arguments, "--against", "glosses").err
    assert scores(cli, *arguments, "--lowercase")["wer"]["score"] == 0


def test_a_baseline_that_copies_the_glosses_does_not_choose_the_target(cli, data, tmp_path):
    text, copied = (lines(tmp_path / str(n), [row[n] for row in ROWS]) for n in (0, 1))
    for systems in ([copied], [copied, text], [text, copied, "--metric", "wer"]):
        outcome = cli("score", *systems, "--ref", data, "--split", "test")
        assert (outcome.status, "--against text" in outcome.err) == (1, True)
    found = scores(cli, copied, "--ref", data, "--split", "test", "--against", "text")
    assert found["bleu"]["score"] == 0


def test_chinese_translations_with_spaces_are_not_taken_for_glosses(cli, tmp_path):
    sample = make_sample(text="今天我们很喜欢苹果", glosses=["今天", "苹果", "喜欢"], language="zh")
    output = lines(tmp_path / "hyp", ["今天 我们 很 喜欢 苹果"])
    found = scores(cli, output, "--ref", make_dataset(tmp_path / "data", [sample]))
    assert found["bleu"]["score"] == pytest.approx(100)


@pytest.mark.parametrize(("text", "tokeniser"), [("今天下大雨", "zh"), ("วันนี้ฝนตก", "char")])
def test_a_few_rows_without_spaces_choose_the_tokeniser(text, tokeniser):
    assert Scorer().tokeniser_for(["it rains in the north"] * 9 + [text]) == tokeniser
    assert Scorer().tokeniser_for(["the sign for 雨 falls from above"] * 9) != "char"

"""text2gloss and text2tiers on the demo's NIASL2021, whose held-out sentences are unseen."""

import json
import unicodedata

import pytest

import signdata
from signdata.corpora import convert
from signdata.demo import write_niasl2021
from signdata.errors import SigndataError, UsageError
from signdata.formats.elan import read_elan
from signdata.jobs import Engine
from signdata.loading import GlossVocabulary
from signdata.metrics import Scorer
from signdata.schema import Annotation, CorpusInfo, Sample
from signdata.store import write_dataset
from signdata.translation import Translator, evaluate, export_model, train
from signdata.translation.targets import TierTarget
from tests.translation.task import changed, tiny, write_task

BRIEF = tiny(training={"steps": 2})


@pytest.fixture(scope="module")
def niasl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("niasl")
    write_niasl2021(folder / "raw", train=150, validation=24, keypoints=False, xml=False, views=())
    convert("niasl2021", [folder / "raw"], folder / "data", engine=Engine(workers=1))
    return folder / "data"


@pytest.fixture(scope="module")
def glossing(task, tmp_path_factory):
    return train(task, tmp_path_factory.mktemp("runs") / "run", system="text2gloss", config=tiny())


def test_text2gloss_learns_the_demo(niasl, tmp_path):
    config = tiny(training={"steps": 300, "validate_every": 150})
    run = train(niasl, tmp_path / "run", system="text2gloss", config=config)
    evaluation = evaluate(run, niasl, "validation")
    assert evaluation.kind == "glosses"
    assert evaluation.scores.data.target == "all-glosses"
    assert evaluation.scores["bleu"].score > 60


def test_text2tiers_learns_the_demo_and_writes_an_elan_file(niasl, tmp_path, cli):
    config = tiny(model={"width": 48}, training={"steps": 400, "validate_every": 200})
    run = train(niasl, tmp_path / "run", system="text2tiers", config=config)
    assert "signbleu" in run.best["translation"].scores
    evaluation = evaluate(run, niasl, "validation")
    assert evaluation.scores["bleu"].score > 50
    assert evaluation.scores["signbleu"].score > 30

    texts = list(dict.fromkeys(sample.text for sample in signdata.open(niasl)))[:2]
    (tmp_path / "in.txt").write_text("\n".join(texts), encoding="utf-8")
    done = cli("translate", run.path, tmp_path / "in.txt", "-o", tmp_path / "out.eaf", "--json")
    first, second = json.loads(done.out)
    file = read_elan((tmp_path / "out.eaf").read_bytes(), "out.eaf")
    assert [file.labels[n] for n in file.ranges["sentences"]] == texts
    later = file.times[file.ranges["sentences"][1], 0]
    assert later > max(each["end"] for tier in first["tiers"].values() for each in tier)
    starts = [each["start"] for each in first["tiers"]["dominant"]]
    starts += [each["start"] + later for each in second["tiers"]["dominant"]]
    assert file.times[file.ranges["dominant"], 0] == pytest.approx(starts, abs=1e-3)

    shared = export_model(run, tmp_path / "shared")
    again = Translator(shared).translate_sentences(texts)
    assert [each.to_json() for each in again] == [first, second]


def test_a_typed_sentence_gives_its_glosses(glossing, cli):
    done = cli("translate", glossing.path, "The BLUE dog finds a hat")
    assert (done.status, done.out.strip()) == (0, "SIGN01 SIGN12 SIGN23")
    both = cli("translate", glossing.path, *["--sentence", "the red dog sees a cat"] * 2)
    assert both.out.splitlines() == ["1\tSIGN00 SIGN10 SIGN20", "2\tSIGN00 SIGN10 SIGN20"]


@pytest.mark.parametrize("typo", ["sentnces.txt", "my sentences.txt", "phoenx", "a/b c"])
def test_a_mistyped_file_is_not_taken_for_a_sentence(glossing, cli, typo):
    done = cli("translate", glossing.path, typo)
    assert done.status == 2
    assert "--sentence" in done.err


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_text_file_is_translated_by_line(glossing, tmp_path, ending, caplog):
    lines = ["\ufeffthe red dog sees a cat", "", "오늘 비", "the old dog hides a key " * 4]
    (file := tmp_path / "in.txt").write_bytes(
        ending.join([*lines, "the old dog likes a box "]).encode()
    )
    found = {each.id: each.glosses for each in Translator(glossing).translate(file)}
    assert found == {"1": ["SIGN00", "SIGN10", "SIGN20"], "5": ["SIGN03", "SIGN11", "SIGN21"]}
    assert "does not know 2 of the 2 words of Line 3" in caplog.text
    assert "has 25 tokens" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "a,b", "not a plain text"),
        ("in.txt", "id\tthe dog", "a tab"),
        ("e", "\n", "empty"),
    ],
)
def test_a_file_that_is_not_sentences_is_refused(glossing, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SigndataError, match=message):
        Translator(glossing).translate(tmp_path / name)


def test_text_of_another_language_is_refused(glossing, german):
    with pytest.raises(SigndataError, match="reads en, not de"):
        Translator(glossing).translate(german)
    with pytest.raises(SigndataError, match="does not know"):
        Translator(glossing, language="en").translate(german)


def test_a_string_is_one_input(glossing):
    found = Translator(glossing).translate_inputs("the red dog sees a cat")
    assert found == ["SIGN00 SIGN10 SIGN20"]


def test_typed_glosses_must_be_known(tmp_path):
    def korean(samples, features):
        return [changed(each, glosses=[*each.glosses[:1], "날씨"]) for each in samples]

    data = write_task(tmp_path / "data", change=korean)
    translator = Translator(train(data, tmp_path / "run", system="gloss2text", config=BRIEF))
    assert translator.translate_sentences(unicodedata.normalize("NFD", "날씨"))
    with pytest.raises(SigndataError, match="2 of the 2 glosses"):
        translator.translate_sentences("sign00 sign01")


def test_samples_without_glosses_are_counted_and_spaces_stay_in_a_gloss(tmp_path):
    def some_without(samples, features):
        return [
            changed(each, glosses=[] if n < 5 else ["NEW YORK", each.glosses[0]])
            for n, each in enumerate(samples)
        ]

    data = write_task(tmp_path / "data", change=some_without)
    run = train(data, tmp_path / "run", system="text2gloss", config=tiny(training={"steps": 30}))
    assert (run.record.counts["train"]["used"], run.record.counts["train"]["without_target"]) == (
        43,
        5,
    )
    assert {each.glosses[0] for each in Translator(run).translate(data)} == {"NEW YORK"}


def test_tiers_of_sentences_are_not_written(tmp_path):
    def sample(number, split):
        text = f"this is sentence {number}"
        tiers = {
            "right": [
                Annotation(start=0, end=0.4, label="A"),
                Annotation(start=0.4, end=1, label="B"),
            ],
            "English": [Annotation(start=0, end=1, label=text)],
        }
        return Sample(id=str(number), split=split, text=text, glosses=["A", "B"], tiers=tiers)

    samples = [sample(n, "train" if n < 6 else "validation") for n in range(8)]
    write_dataset(tmp_path / "data", samples, corpus=CorpusInfo(name="generated"))
    run = train(tmp_path / "data", tmp_path / "run", system="text2tiers", config=BRIEF)
    assert (run.config.tiers.names, run.record.gloss_tiers) == (("right",), ["right"])

    config = {**BRIEF, "tiers": {"names": ["right", "English"]}}
    insisted = train(tmp_path / "data", tmp_path / "all", system="text2tiers", config=config)
    with pytest.raises(SigndataError, match="labels that are whole sentences"):
        export_model(insisted, tmp_path / "shared")


@pytest.mark.parametrize(
    ("others", "metric", "line"),
    [
        ({}, "exact", "SIGN00 SIGN10 SIGN20"),
        (
            {"brow": [Annotation(start=0.2, end=1, label="up")]},
            "signbleu",
            "SIGN00 up SIGN10 SIGN20",
        ),
    ],
)
def test_tiers_without_glosses_are_scored_and_printed(tmp_path, others, metric, line):
    def only_tiers(sample):
        signs = [Annotation(start=n, end=n + 1, label=g) for n, g in enumerate(sample.glosses)]
        return changed(sample, glosses=[], tiers={"right": signs, **others})

    data = write_task(tmp_path / "data", change=lambda samples, _: [*map(only_tiers, samples)])
    run = train(data, tmp_path / "run", system="text2tiers", config=tiny(training={"steps": 180}))
    assert run.best["translation"].scores[metric] > 50
    assert evaluate(run, data, scorer=Scorer((metric,))).scores[metric].score > 50
    assert Translator(run).translate_sentences("the red dog sees a cat")[0].text == line
    with pytest.raises(UsageError, match="none of the tiers" if others else "reads text"):
        Translator(run, then=run)


def test_what_does_not_fit_text_to_sign_is_refused(task, trained, glossing, tmp_path):
    with pytest.raises(SigndataError, match="use --system text2gloss"):
        train(task, tmp_path / "a", system="text2tiers", config=BRIEF)
    with pytest.raises(UsageError, match="takes no other input"):
        train(task, tmp_path / "a", system="text2gloss", input="keypoints")
    with pytest.raises(UsageError, match="writes text, and text2gloss writes glosses"):
        train(task, tmp_path / "a", system="text2gloss", config=tiny(start_from=trained.path))
    with pytest.raises(UsageError, match="differ in"):
        Translator(glossing, ensemble=[trained])
    with pytest.raises(UsageError, match="reads signing"):
        Translator(trained).translate_sentences("the red dog")
    assert not (tmp_path / "a").exists()


def test_no_written_annotation_is_without_length():
    tokens = ["@hand", "@hand", "=RAIN", "+3", "@brows", "@hand", "=SUN", "~2", "@mouth", "~1"]
    symbols = GlossVocabulary(tokens)
    tiers = (
        TierTarget(symbols, ["hand", "brows", "mouth"], ["hand"])
        .decode(symbols.encode(tokens))
        .tiers
    )
    assert {name: [(a.label, a.start, a.end) for a in tier] for name, tier in tiers.items()} == {
        "hand": [("RAIN", 0, 0.04), ("SUN", 0.12, 0.2)],
        "mouth": [("", 0.12, 0.16)],
    }

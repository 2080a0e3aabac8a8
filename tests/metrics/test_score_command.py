import json
import os
import subprocess
import sys

import pytest

from tests.factories import make_dataset, make_sample

REFERENCES = ["the rain stays in the north", "snow falls\x85on the hills tonight", "it is cold"]
OUTPUT = ["the rain stays in the south", "snow falls on the hills", ""]


def lines(path, sentences, end="\n", start=""):
    path.write_bytes((start + "".join(sentence + end for sentence in sentences)).encode())
    return path


@pytest.fixture
def files(tmp_path):
    return lines(tmp_path / "hyp.txt", OUTPUT), lines(tmp_path / "ref.txt", REFERENCES)


def scores(cli, *arguments):
    outcome = cli("score", *arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.parametrize(
    "saved", [{"end": "\r\n", "start": "\ufeff"}, {"end": "\r"}, {"end": " \t\n"}], ids=repr
)
def test_how_a_file_was_saved_changes_nothing(cli, files, saved):
    hypotheses, references = files
    clean = scores(cli, hypotheses, "--ref", references)
    lines(hypotheses, [*OUTPUT, ""], **saved)
    lines(references, [*REFERENCES, "", ""], **saved)
    assert scores(cli, hypotheses, "--ref", references) == clean
    assert clean["data"]["rows"] == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"one\ntwo\n", "has 2 lines, but"),
        (b"title\none\ntwo\nthree\n", "has 4 lines, but"),
        ("schön\nb\nc\n".encode("latin-1"), "not UTF-8"),
        ("a\nb\nc".encode("utf-16-le"), "NUL"),
        (b"a " * 20_000, "one sentence on each line"),
    ],
    ids=["short", "long", "latin-1", "utf-16", "one line"],
)
def test_bad_files_are_refused(cli, files, content, message):
    files[0].write_bytes(content)
    outcome = cli("score", files[0], "--ref", files[1])
    assert outcome.status == 1
    assert message in outcome.err and "hyp.txt" in outcome.err


def test_several_references_and_systems(cli, files, tmp_path):
    hypotheses, references = files
    second = lines(tmp_path / "second.txt", [OUTPUT[0], "", ""])
    one = scores(cli, hypotheses, "--ref", references)
    both = scores(cli, hypotheses, references, "--ref", references, "--ref", second)
    assert both["bleu"]["score"] > one["bleu"]["score"]
    assert both["bleu"]["signature"].startswith("nrefs:var")
    assert [system["bleu"]["p_value"] is None for system in both["systems"]] == [True, False]

    shown = cli("score", hypotheses, references, "--ref", references, "--metric", "bleu,wer").out
    assert all(part in shown for part in ("100.00", "WER", "tok:13a", "rows:3", "p, against"))


def test_a_data_set_as_reference(cli, tmp_path):
    glosses = [["NORD", "REGEN"], ["REGEN", "NORD"], ["시:9시"]]
    samples = [
        make_sample(number, split="test", text=text, glosses=glosses[number])
        for number, text in enumerate(["rain up north", "rain up north", "at nine"])
    ]
    data = make_dataset(tmp_path / "data", [make_sample(7), *samples])
    output = lines(tmp_path / "hyp.txt", ["NORD REGEN", "NORD REGEN", "시:9시"])
    arguments = [output, "--ref", data, "--split", "test", "--metric", "wer", "--against"]

    assert scores(cli, *arguments, "glosses")["wer"]["score"] == 40
    result = scores(cli, *arguments, "all-glosses")
    assert result["wer"]["score"] == 0
    assert result["data"]["signature"].startswith(
        "corpus:toy|timing:n/a|selection:split=test|rows:3"
    )
    assert cli("score", output, "--ref", data).status == 1
    assert cli("score", output, "--ref", output, "--split", "test").status == 2


def test_more_resamples_than_memory_holds_are_refused(cli, files):
    outcome = cli("score", files[0], "--ref", files[1], "--resamples", 10**11)
    assert (outcome.status, "at most 1,000,000" in outcome.err) == (2, True)


def test_scoring_files_imports_neither_torch_nor_arrow(files):
    command = [sys.executable, "-X", "importtime", "-m", "signdata_cli", "score", files[0]]
    run = subprocess.run([*command, "--ref", files[1]], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "sacrebleu" in imported and not imported & {"torch", "pyarrow", "datasets"}


def test_output_without_the_references_capitals_gets_a_warning(cli, files, tmp_path):
    hypotheses, references = files
    cased = lines(tmp_path / "cased.txt", [each.capitalize() for each in REFERENCES])
    assert "hyp.txt is all in lower case" in cli("score", hypotheses, "--ref", cased).err
    assert "ref.txt is all in lower case" in cli("score", cased, "--ref", references).err
    assert not cli("score", hypotheses, "--ref", cased, "--lowercase").err
    assert not cli("score", hypotheses, "--ref", references).err


def test_published_how2sign_outputs(cli, real_data):
    hypotheses, references = sorted((real_data / "scores").glob("how2sign_test.*.txt"))
    ours = scores(cli, hypotheses, "--ref", references)
    assert [round(ours[name]["score"], 2) for name in ("bleu", "chrf")] == [14.50, 34.61]
    lowered = scores(cli, hypotheses, "--ref", references, "--lowercase")
    assert round(lowered["bleu"]["score"], 2) == 14.96

    command = [sys.executable, "-m", "sacrebleu", references, "-i", hypotheses, "-ci", "-w", "4"]
    settings = {**os.environ, "SACREBLEU_SEED": "16", "SACREBLEU_FORMAT": "json"}
    printed = subprocess.check_output([*command, "-m", "bleu", "chrf"], env=settings)
    for name, theirs in zip(("bleu", "chrf"), json.loads(printed), strict=True):
        assert ours[name]["signature"] == theirs["signature"]
        assert ours[name]["mean"] == pytest.approx(theirs["confidence_mean"], abs=1e-4)
        assert ours[name]["half_width"] == pytest.approx(theirs["confidence_var"], abs=1e-4)


@pytest.mark.parametrize("form", ["s{0}\t{1}", "test/s{0}|{1}", '{{"id": {0}, "text": "{1}"}}'])
def test_ids_are_refused_if_the_references_have_none(cli, files, form):
    hypotheses, references = files
    lines(hypotheses, [form.format(*row) for row in enumerate(OUTPUT)])
    outcome = cli("score", hypotheses, "--ref", references)
    assert outcome.status == 1
    assert "only the sentence" in outcome.err


def test_a_forgotten_split_is_named(cli, files, tmp_path):
    assert "--split" in cli("score", files[0], "--ref", make_dataset(tmp_path / "data")).err


def test_a_folder_given_as_output_names_the_file_to_give(cli, tmp_path):
    (references := tmp_path / "references.txt").write_text("it rains\n")
    result = cli("score", tmp_path, "--ref", references)
    assert result.status == 2
    assert "hypotheses.jsonl" in result.err

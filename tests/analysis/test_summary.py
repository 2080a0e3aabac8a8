import json
import subprocess
import sys

import numpy as np
import pytest

import signdata
from signdata.analysis.summary import summarise
from signdata.schema import Annotation, CorpusInfo, Person, Repair, Sample, StreamInfo
from signdata.store import write_stream
from tests.factories import make_dataset, make_sample


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    both = Annotation(start=0, end=36, label="RAIN1#", kind="type", two_handed=True)
    held = Annotation(start=40, end=41, label="7", kind="number")
    tiers = {
        "dominant": [both, held, both.model_copy(update={"start": 50, "end": 85})],
        "non_dominant": [both, held.model_copy(update={"end": 76})],
        "Hs": [],
    }
    samples = [
        make_sample(0, text="Rain, rain!", glosses=["RAIN1#", "7"], tiers=tiers, duration=1800),
        make_sample(1, text="Rain,  rain!", glosses=["7"], tiers={}, duration=900, synthetic=True),
        make_sample(3, text="비 rain", glosses=[], tiers=tiers, duration=900, split="test"),
        Sample(id="bare", category="WIND", repairs=[Repair(kind="padded", where="face")]),
    ]
    about = CorpusInfo(name="toy", licence="CC0 1.0", citation="@misc{toy}")
    root = make_dataset(tmp_path_factory.mktemp("summary"), samples, about)
    frames = {"s000": np.ones((2, 4), np.float16)}
    write_stream(root, "features", StreamInfo(name="b0", width=4), frames.get)
    return root


def test_counts(folder):
    summary = summarise(signdata.open(folder)).model_dump()
    assert (summary["samples"], summary["hours"], summary["unknown_durations"]) == (4, 1, 1)
    assert summary["splits"] == {
        "train": {"samples": 2, "hours": 0.75, "unknown_durations": 0},
        "test": {"samples": 1, "hours": 0.25, "unknown_durations": 0},
        "unassigned": {"samples": 1, "hours": None, "unknown_durations": 1},
    }
    assert {name: group["samples"] for name, group in summary["signers"].items()} == {
        "signer0": 2,
        "signer1": 1,
    }
    assert summary["texts"] == 2
    assert summary["words"] == {"tokens": 6, "types": 2, "seen_once": 1} | {
        "commonest": {"rain": 5, "비": 1}
    }
    assert summary["glosses"]["commonest"] == {"7": 2, "RAIN1#": 1}
    assert summary["flags"] == {"synthetic": {"yes": 1, "no": 0, "unknown": 3}}
    assert summary["holding"] == {"text": 3, "glosses": 2, "video": 0} | {
        "2d keypoints": 3,
        "features/b0": 1,
    }
    assert summary["repairs"] == {"padded": 1}
    assert sum(summary["durations"]["counts"]) == 3


def test_a_sign_on_both_hands_counts_once(folder):
    summary = summarise(signdata.open(folder))
    assert summary.gloss_kinds == {"type": 4, "number": 2, "productive": 4, "two_handed": 4}
    assert {name: tuple(dict(use).values()) for name, use in summary.tiers.items()} == {
        "dominant": (2, 6, pytest.approx(0.04)),
        "non_dominant": (2, 4, pytest.approx(0.04)),
        "Hs": (0, 0, 0),
    }


def test_sizes_are_those_of_the_files(folder):
    files = [*folder.glob("*/*.arrow"), folder / "index.parquet"]
    sizes = summarise(signdata.open(folder)).sizes
    assert sizes["samples"] == sum(file.stat().st_size for file in files)


def test_text_json_and_page(folder, cli, tmp_path):
    text = cli("info", folder).out
    assert all(part in text for part in ("1.0 h", "non_dominant", "WIND", "CC0 1.0", "@misc{toy}"))
    selected = json.loads(cli("info", folder, "--json", "--split", "test").out)
    assert (selected["samples"], selected["tiers"]["dominant"]["annotations"]) == (1, 3)
    assert cli("info", folder, "--html", tmp_path / "info.html").status == 0
    assert 'class="histogram"' in (tmp_path / "info.html").read_text("utf-8")


@pytest.mark.parametrize("selection", [("--split", "unassigned"), ("--min-duration", "9999")])
def test_a_bare_or_empty_selection(folder, cli, tmp_path, selection):
    assert cli("info", folder, *selection).status == 0
    assert cli("info", folder, *selection, "--html", tmp_path / "info.html").status == 0


def test_info_imports_nothing_heavy(folder):
    command = [sys.executable, "-X", "importtime", "-m", "signdata_cli", "info", folder]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "pyarrow" in imported
    assert not imported & {"torch", "datasets", "matplotlib", "av"}


def test_the_real_phoenix_vocabulary(real_data, cli, tmp_path):
    cli("convert", "phoenix2014t", real_data / "phoenix2014t", "-o", tmp_path / "out")
    summary = summarise(signdata.open(tmp_path / "out", split="train"))
    assert (summary.glosses.tokens, summary.glosses.types) == (55_247, 1_085)
    assert (summary.words.tokens, summary.words.types, len(summary.signers)) == (99_081, 2_887, 9)


def test_the_page_replaces_nothing_but_a_page(cli, tmp_path):
    manifest = make_dataset(tmp_path) / "signdata.json"
    before = manifest.read_bytes()
    assert cli("info", tmp_path, "--html", manifest).status == 2
    assert manifest.read_bytes() == before


@pytest.fixture(scope="module")
def korean(tmp_path_factory):
    signs = [("차1", "type"), ("&차1#좌회전@", "type"), ("차2", "type"), ("119", "number")]
    signs += [("서울", "fingerspelling"), ("시:9시", "dynamic_number")]
    samples = [
        make_sample(
            number,
            text="abbccc"[number],
            studio=number > 1,
            glosses=[label],
            tiers={"dominant": [Annotation(start=0, end=1, label=label, kind=kind)]},
            people={
                "annotator": Person(
                    id="7", details={"Deaf": 2 - bool(number)} if number < 4 else {}
                )
            },
        )
        for number, (label, kind) in enumerate(signs)
    ]
    about = CorpusInfo(name="niasl2021", published_counts={"total": 201_026})
    return make_dataset(tmp_path_factory.mktemp("korean"), samples, about)


def test_the_counts_of_niasl2021s_paper(cli, korean, tmp_path):
    found = summarise(signdata.open(korean)).published
    assert (found["sign_types"].here, found["sign_types"].published) == (2, 7989)
    assert [found[name].here for name in found if "translation" in name] == [1, 1, 1]
    assert [found[name].here for name in ("crowd", "studio", "deaf_annotators")] == [2, 4, 75]
    assert "7,989" in cli("info", korean).out
    assert cli("info", korean, "--html", tmp_path / "info.html").status == 0
    assert "90 to 95" in (tmp_path / "info.html").read_text("utf-8")


def test_selecting_by_gloss(cli, korean):
    assert signdata.open(korean, gloss="차1").ids == ["s000", "s001"]
    assert signdata.open(korean, gloss=["&차1#좌회전@", "119"]).ids == ["s001", "s003"]
    outcome = cli("info", korean, "--gloss", "1190")
    assert (outcome.status, "The nearest: 119" in outcome.err) == (2, True)


def test_that_counts_are_lower_bounds_travels_with_a_subset(cli, korean, tmp_path):
    assert cli("filter", korean, "--one-to-one", "-o", tmp_path / "subset").status == 0
    assert "lower bounds" in cli("info", tmp_path / "subset").out
    (output := tmp_path / "hyp.txt").write_text("s000\ta\n")
    assert "translations:lower-bounds" in cli("score", output, "--ref", tmp_path / "subset").out
    assert "lower-bounds" not in cli("score", output, "--ref", korean).out

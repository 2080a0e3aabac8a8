"""What a user wrote is never written over."""

import numpy as np
import pytest
import yaml

import signdata
from signdata.schema import StreamInfo
from signdata.store import write_stream
from signdata.store.card import write_card
from tests.factories import TOY_CORPUS, make_dataset, make_sample


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("filter --ids-only -o", "samples.csv"),
        ("filter --ids-only -o", "words.txt"),
        ("split -o", "samples.csv"),
        ("export tsv -o", "samples.tsv"),
        ("info --html", "index.html"),
        ("view --id s001 -o", "index.html"),
    ],
)
def test_no_command_replaces_a_file_that_it_did_not_write(cli, tmp_path, command, name):
    words = command.split()
    start = 2 if words[0] == "export" else 1
    arguments = [*words[:start], make_dataset(tmp_path / "toy"), *words[start:], tmp_path / name]
    own = "s001\nrain\n" if name == "words.txt" else "id,text\ns001,rain\n"
    (tmp_path / name).write_text(own)
    refusal = cli(*arguments)
    assert (refusal.status, (tmp_path / name).read_text()) == (1, own)
    assert f"{name} exists" in refusal.err
    (tmp_path / name).unlink()
    assert cli(*arguments).status == 0
    assert cli(*arguments).status == (words[0] == "export")  # Which never overwrites.


def test_an_earlier_list_of_ids_is_replaced(tmp_path):
    folder, path = make_dataset(tmp_path / "toy"), tmp_path / "ids.txt"
    for split in ("train", "test"):
        signdata.open(folder, split=split).save_ids(path)
    assert path.read_text() == "s008\ns009\n"


def add_stream(folder):
    write_stream(folder, "features", StreamInfo(name="toy", width=2), lambda _: np.ones((3, 2)))


EDITS = [
    ("Not stated.", "CC BY 4.0, für alle."),
    ("pretty_name: toy\n", "pretty_name: Ours  # for now\nlicense: cc-by-4.0\n"),
    ("\n---\n", "\n# Asked for by the board:\ntags:\n- deaf\n---\n"),
    ("# toy\n", "# Ours\n\n| Split | Hours |\n|---|---|\n| train | 3 |\n"),
    ("Missing numbers are NaN.", "Ask us.\n\n---\n\nconfigs: none"),
]


def edited(card):
    for ours, theirs in EDITS:
        assert ours in card
        card = card.replace(ours, theirs, 1)
    return card


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\n")]
)
def test_whatever_is_typed_into_a_card_survives(tmp_path, encoding, newline):
    corpus = TOY_CORPUS.model_copy(update={"licence": "", "title": ""})
    plain, own = (make_dataset(tmp_path / name, corpus=corpus) / "README.md" for name in "ab")
    own.write_text(edited(own.read_text()), encoding, newline=newline)
    for card in (plain, own, own):
        add_stream(card.parent)
    assert "Configs: default, toy." in plain.read_text()
    assert own.read_text(encoding) == edited(plain.read_text())


def test_a_card_follows_the_data_and_the_title(tmp_path):
    corpus = TOY_CORPUS.model_copy(update={"title": "New", "sign_language": "ase", "citation": "X"})
    fresh = make_dataset(tmp_path / "a", [make_sample()], corpus)
    card = make_dataset(tmp_path / "b") / "README.md"
    card.write_text(card.read_text().replace("\n## Licence", "\nOurs.\n\n## Licence"))
    write_card(card.parent, signdata.open(fresh).manifest)
    assert card.read_text().replace("Ours.\n\n", "") == (fresh / "README.md").read_text()
    assert "Ours." in card.read_text()


@pytest.mark.parametrize(
    ("header", "others"),
    [
        ("", []),
        ("---\nlicense: mit\n---\n", []),
        ("---\nconfigs:\n- config_name: mine\n  data_files: mine.csv\n---\n", ["mine"]),
    ],
)
def test_a_card_written_anew_gets_its_configs(tmp_path, header, others):
    card = make_dataset(tmp_path) / "README.md"
    card.write_text(f"{header}# Mine\n")
    add_stream(tmp_path)
    _, fields, text = card.read_text().split("---\n")
    configs = [config["config_name"] for config in yaml.safe_load(fields)["configs"]]
    assert (configs, text.strip()) == (["default", "toy", *others], "# Mine")

import subprocess
import sys
from pathlib import Path

import pytest
import typer

from signdata_cli.app import app
from tests.factories import make_dataset

COMMANDS = list(typer.main.get_command(app).commands)


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "signdata_cli", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in trace.splitlines()}


def test_help_imports_nothing_heavy():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & {"torch", "datasets", "pyarrow", "av", "cv2"}


def test_info_imports_neither_torch_nor_datasets(tmp_path):
    imported = imported_by("info", make_dataset(tmp_path), "--split", "train")
    assert "pyarrow" in imported
    assert not imported & {"torch", "datasets", "pandas.core.frame"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_is_in_the_manual(command, cli):
    assert cli(command, "--help").status == 0
    assert f"| `{command} " in (Path(__file__).parents[1] / "docs/cli.md").read_text()


def test_exit_status_tells_failure_from_wrong_usage(tmp_path, cli):
    missing = cli("info", tmp_path / "nothing")
    assert (missing.status, missing.out) == (1, "")
    assert missing.err.startswith("Error: ")
    assert cli("info", make_dataset(tmp_path), "--no-synthetic").status == 2
    assert cli("info", tmp_path, "--no-such-option").status == 2


def test_paths_that_the_shell_left_alone_still_mean_the_home_folder(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(make_dataset(tmp_path / "data"))
    (tmp_path / "lines.txt").write_text("some rain\n")
    assert cli("score", "~/lines.txt", "--ref=~/lines.txt").status == 0
    assert cli("info", "~/data", "--html=~/info.html").status == 0
    assert cli("export", "tsv", "~/data", "--output=~/table.tsv").status == 0
    assert (tmp_path / "info.html").exists() and (tmp_path / "table.tsv").exists()


def test_control_characters_in_a_path_are_spelled_out(tmp_path, cli):
    assert "a\\x1bb is intact" in cli("verify", make_dataset(tmp_path / "a\x1bb")).out


def test_the_shell_completes_commands():
    words = {"_SIGNDATA_COMPLETE": "complete_bash", "COMP_WORDS": "signdata con", "COMP_CWORD": "1"}
    completed = subprocess.check_output(
        [sys.executable, "-m", "signdata_cli"], env=words, text=True
    )
    assert completed.split() == ["convert"]

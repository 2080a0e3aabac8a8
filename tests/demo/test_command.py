import io
import re
import sys

from rich.console import Console

import signdata
from signdata.demo import tour
from signdata_cli import animation


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.arrow")}


def test_the_base_install_stops_after_loading_and_a_rerun_redoes_nothing(
    tmp_path, cli, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "timm", None)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    first = cli("demo")
    assert first.status == 0, first.err
    assert "$ signdata convert niasl2021 signdata-demo/downloads/niasl2021 -o " in first.out
    assert 'pip install ".[features' in first.out and "signdata train" not in first.out

    folder = tmp_path / "signdata-demo"
    for name, samples in [("niasl2021", 24), ("phoenix2014t", 220), ("how2sign", 15)]:
        assert len(signdata.open(folder / name, has_video=True)) == samples
    assert len(signdata.open(folder / "niasl2021-one-to-one")) == 12
    trained_on = signdata.open(folder / "phoenix2014t", split="train").index["text"].to_pylist()
    assert tour.UNSEEN.text("de") not in trained_on

    before = stamps(folder)
    assert cli("demo", "--no-train").status == 0
    assert stamps(folder) == before


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, cli):
    (tmp_path / "thesis.tex").write_text("mine")
    outcome = cli("demo", tmp_path)
    assert outcome.status == 1 and "holds something else" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_the_signer_plays_in_a_terminal(monkeypatch):
    screen = io.StringIO()
    terminal = Console(
        file=screen, force_terminal=True, color_system="truecolor", width=24, height=40
    )
    monkeypatch.setattr(animation, "console", terminal)
    animation.play(tour.UNSEEN)
    assert all(gloss in screen.getvalue() for gloss in tour.UNSEEN.glosses("en"))
    assert len(set(re.findall(r"38;2;[\d;]+m▀", screen.getvalue()))) > 100

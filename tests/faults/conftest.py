import shutil

import pytest

from signdata.demo import write_how2sign, write_niasl2021, write_phoenix2014t
from tests.faults.commands import Command, contents, shrink_tasks
from tests.features.conftest import model_cache  # noqa: F401 (a fixture)
from tests.features.filmed import TINY_OPTIONS

_DOWNLOADS = {
    "niasl2021": lambda to: write_niasl2021(to, train=7, packing="download.tar", frames=8),
    "phoenix2014t": lambda to: write_phoenix2014t(to, packing="archives", frames=8),
    "how2sign": lambda to: write_how2sign(to, train=5, test=0, packing="archives", frames=12),
}


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    shrink_tasks(monkeypatch.setattr)


@pytest.fixture(scope="session")
def download(tmp_path_factory):
    made = {}

    def of(corpus):
        if corpus not in made:
            made[corpus] = _DOWNLOADS[corpus](tmp_path_factory.mktemp(corpus)).root
        return made[corpus]

    return of


@pytest.fixture
def command(cli, download, tmp_path):
    """A corpus's name gives its conversion; `filter` and `features` give those commands."""

    def run(*arguments):
        outcome = cli(*arguments, "--workers", 1)
        assert outcome.status == 0, outcome.err

    def prepare(name):
        dataset = out = tmp_path / name
        if name == "filter":
            run("convert", "niasl2021", download("niasl2021"), "-o", tmp_path / "whole")
            arguments = ["filter", tmp_path / "whole", "--no-synthetic", "-o", out]
        elif name == "features":
            run("convert", "phoenix2014t", download("phoenix2014t"), "-o", dataset)
            arguments = ["features", "extract", dataset, "--name", "tiny", *TINY_OPTIONS]
            out = dataset / "features" / "tiny"
        else:
            arguments = ["convert", name, download(name), "-o", out]
        run(*arguments)
        expected = contents(out)
        shutil.rmtree(out)
        assert sum(name.endswith(".arrow") for name in expected) >= 3
        return Command(arguments, dataset, out, expected)

    return prepare

import pytest

import signdata
from signdata.conversion import plan
from signdata.corpora import convert
from tests.video.numbered import indices


@pytest.fixture
def small_tasks(monkeypatch):
    """Cut after three files, so that small downloads spread over many tasks and shards."""
    for cuts in (plan.CUTS, plan.LINK_CUTS):
        for role, cut in cuts.items():
            monkeypatch.setitem(cuts, role, cut._replace(most_files=3))


@pytest.fixture
def run(tmp_path):
    """Updates, and gives the texts, each with the number that its first frame shows."""

    def run(corpus, *sources, **options):
        options |= {"sentences": "default"} if corpus == "elan" else {}
        convert(corpus, sources, tmp_path / "out", update=True, **options)
        samples = signdata.open(tmp_path / "out")
        return sorted((s.text, indices(s.frames())[0] if s.clips else None) for s in samples)

    return run

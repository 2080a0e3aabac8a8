import pytest

from signdata.corpora.engine import walk


@pytest.fixture
def small_tasks(monkeypatch):
    """Cut after three files, so that small downloads spread over many tasks and shards."""
    for cuts in (walk.CUTS, walk.LINK_CUTS):
        for role, cut in cuts.items():
            monkeypatch.setitem(cuts, role, cut._replace(most_files=3))

import pytest

from signdata.conversion import plan


@pytest.fixture
def small_tasks(monkeypatch):
    """Cut after three files, so that small downloads spread over many tasks and shards."""
    for cuts in (plan.CUTS, plan.LINK_CUTS):
        for role, cut in cuts.items():
            monkeypatch.setitem(cuts, role, cut._replace(most_files=3))

import pytest

from signdata import SigndataError


@pytest.fixture(scope="session")
def weights(pytestconfig, tmp_path_factory):
    """MediaPipe's models, downloaded as for a user. Kept between runs where pytest has a cache."""
    pytest.importorskip("ai_edge_litert")
    from signdata.extraction.keypoints.weights import read_weights

    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("signdata") if cache else tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNDATA_CACHE", str(folder))
        try:
            read_weights()
        except SigndataError as error:
            if "could not be downloaded" not in str(error):
                raise
            pytest.skip(str(error))
    return folder


@pytest.fixture
def cached_weights(weights, monkeypatch):
    monkeypatch.setenv("SIGNDATA_CACHE", str(weights))

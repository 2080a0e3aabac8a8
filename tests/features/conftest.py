import pytest


@pytest.fixture(autouse=True, scope="module")
def model_cache(pytestconfig, tmp_path_factory):
    """Kept between runs where pytest has a cache, since an export takes seconds."""
    pytest.importorskip("timm")
    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("signdata") if cache else tmp_path_factory.getbasetemp() / "models"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNDATA_CACHE", str(folder))
        yield folder

"""A vector for each frame: extracted with a timm model, or imported."""

from pathlib import Path

from signdata.extraction.features.backends import Runtime
from signdata.extraction.features.featurizer import Featurizer, TimmExtractor, recipe_for
from signdata.extraction.features.settings import FeatureSettings
from signdata.extraction.pipeline import extract, require_view
from signdata.extraction.storing import StreamSummary
from signdata.features.importing import import_features
from signdata.jobs import Engine
from signdata.selection import Selection
from signdata.store import open_corpus

__all__ = [
    "FeatureSettings",
    "Featurizer",
    "Runtime",
    "StreamSummary",
    "extract_features",
    "import_features",
]


def extract_features(
    dataset: str | Path,
    settings: FeatureSettings | None = None,
    name: str | None = None,
    selection: Selection | None = None,
    engine: Engine | None = None,
    runtime: Runtime | None = None,
) -> StreamSummary:
    """Give the selected samples a timm model's features. Those that have them are left alone."""
    settings = settings or FeatureSettings()
    require_view(open_corpus(dataset, selection), settings.view)  # before any download
    recipe = recipe_for(settings)
    checkpoint = Path(str(settings.weights)).absolute() if recipe.network.origin == "file" else None
    extractor = TimmExtractor(recipe, runtime or Runtime(), checkpoint)
    return extract(dataset, extractor, name, selection, engine)

"""A vector for each frame: extracted with a timm model, or imported."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signdata.extraction.extraction import extract_features
    from signdata.extraction.features.backends import Runtime
    from signdata.extraction.features.featurizer import Featurizer
    from signdata.extraction.features.settings import FeatureSettings
    from signdata.extraction.storing import Summary
    from signdata.features.importing import import_features

__all__ = [
    "FeatureSettings",
    "Featurizer",
    "Runtime",
    "Summary",
    "extract_features",
    "import_features",
]

_MODULES = {
    "FeatureSettings": "extraction.features.settings",
    "Featurizer": "extraction.features.featurizer",
    "Runtime": "extraction.features.backends",
    "Summary": "extraction.storing",
    "extract_features": "extraction.extraction",
    "import_features": "features.importing",
}


def __getattr__(name: str) -> Any:
    # Workers and decoders import this package too, and need neither Arrow nor the archive readers.
    if name in _MODULES:
        return getattr(import_module(f"signdata.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

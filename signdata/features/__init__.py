"""A vector for each frame: extracted with a timm model, or imported."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signdata.features.backends import Runtime
    from signdata.features.extraction import extract_features
    from signdata.features.featurizer import Featurizer
    from signdata.features.importing import import_features
    from signdata.features.settings import FeatureSettings
    from signdata.features.storing import Summary

__all__ = [
    "FeatureSettings",
    "Featurizer",
    "Runtime",
    "Summary",
    "extract_features",
    "import_features",
]

_MODULES = {
    "FeatureSettings": "settings",
    "Featurizer": "featurizer",
    "Runtime": "backends",
    "Summary": "storing",
    "extract_features": "extraction",
    "import_features": "importing",
}


def __getattr__(name: str) -> Any:
    # Workers and decoders import this package too, and need neither Arrow nor the archive readers.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Sign language translation with sentence embedding (SEM) supervision, and its baselines."""

from signdata.extras import require

require("train", "torch", "langcodes", "safetensors", "sentencepiece", "tensorboard", "matplotlib")

from signdata.translation.config import Config  # noqa: E402
from signdata.translation.evaluation import evaluate  # noqa: E402
from signdata.translation.presets import configure  # noqa: E402
from signdata.translation.run import Run, Validation  # noqa: E402
from signdata.translation.sharing import export_model  # noqa: E402
from signdata.translation.training.job import train  # noqa: E402
from signdata.translation.translator import SpanTranslation, Translation, Translator  # noqa: E402

__all__ = [
    "Config",
    "Run",
    "SpanTranslation",
    "Translation",
    "Translator",
    "Validation",
    "configure",
    "evaluate",
    "export_model",
    "train",
]

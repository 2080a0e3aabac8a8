"""Features for single videos, made exactly as a stored set was."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from signdata.errors import SigndataError
from signdata.extraction.decoding import Framing
from signdata.extraction.features import networks
from signdata.extraction.features.backends import Runtime, open_backend
from signdata.extraction.features.settings import FeatureSettings, Recipe
from signdata.extraction.pipeline import Features, Pipeline
from signdata.jobs.engine import available_cores
from signdata.schema import Clip, StreamInfo
from signdata.video import VideoError, check_length, recording_at

_SHORT_BATCH = 64


def recipe_for(settings: FeatureSettings) -> Recipe:
    network = networks.resolve(settings.model, settings.weights, settings.size)
    return Recipe(network=network, fps=settings.fps, crop=settings.crop, view=settings.view)


class Featurizer:
    """Turns a clip, a video file or a folder of frames into float16 (frames, width).

    Give the `StreamInfo` of stored features to repeat them, or settings. `weights` is needed only
    where features came from a checkpoint file that this machine has not seen; it replaces the
    weights of settings.
    """

    def __init__(
        self,
        made_like: StreamInfo | FeatureSettings | None = None,
        weights: str | Path | None = None,
        device: str = "auto",
    ) -> None:
        if isinstance(made_like, StreamInfo):
            recipe = _stored_recipe(made_like)
            networks.fetch(recipe.network, weights)
        else:
            settings = made_like or FeatureSettings()
            recipe = recipe_for(replace(settings, weights=weights or settings.weights))
        self._framing = Framing(recipe.fps, recipe.crop, recipe.network.size)
        # A translator passes on its own device, and there is no back end for Apple's.
        runtime = Runtime("cpu" if device.startswith("mps") else device, _SHORT_BATCH)
        self._pipeline = Pipeline(lambda: open_backend(recipe.network, runtime, available_cores()))

    def __call__(self, video: Clip | str | Path) -> Features:
        clip = video if isinstance(video, Clip) else Clip(recording_at(video))
        check_length(clip, self._framing.fps)
        (outcome,) = self._pipeline.run([{"clip": clip}], self._framing)
        if outcome.features is None:
            raise VideoError(outcome.problem)
        return outcome.features


def _stored_recipe(info: StreamInfo) -> Recipe:
    if info.provenance.get("method") != "timm":
        raise SigndataError(
            f"The features {info.name!r} were made outside signdata, so it cannot make them for a "
            "new video. Run their extractor, then `signdata features import`."
        )
    try:
        return Recipe.model_validate(info.provenance)
    except ValidationError:
        raise SigndataError(
            f"The features {info.name!r} were made in a way that this version of signdata does not "
            "know. Upgrade signdata."
        ) from None

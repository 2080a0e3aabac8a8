"""Whether a data set's input means what a run, or another data set, takes it to mean."""

import logging

from signdata.errors import SigndataError
from signdata.pose import KeypointPipeline
from signdata.schema import Skeleton, StreamInfo
from signdata.store import Corpus

log = logging.getLogger(__name__)


def feature_differences(expected: StreamInfo, found: StreamInfo) -> list[str]:
    from signdata.extraction.features.settings import differences

    # Rates are resampled, and each corpus frames its signer with a crop of its own.
    return differences(expected, found, ignore=("fps", "crop"))


def check_features(corpus: Corpus, expected: StreamInfo, where: str) -> None:
    if unlike := feature_differences(expected, corpus.features(expected.name).info):
        raise SigndataError(
            f"The features {expected.name} of {corpus.path} are not like those of {where}: "
            f"{'; '.join(unlike)}. Make them with the same settings."
        )


def warn_of_framing(corpus: Corpus, trained: StreamInfo, fps: float | None) -> None:
    """What `check_features` allows, but may be a slip in extracting them again."""
    info = corpus.features(trained.name).info
    where = f"The features {trained.name} of {corpus.path}"
    if info.fps and fps and info.fps < 0.9 * fps:
        log.warning("%s have %g rows a second, but the run reads %g.", where, info.fps, fps)
    if (crop := info.provenance.get("crop")) != (usual := trained.provenance.get("crop")):
        log.warning("%s have the crop %s, but those in training had %s.", where, crop, usual)


def check_skeleton(
    corpus: Corpus, expected: Skeleton, pipeline: KeypointPipeline, where: str
) -> None:
    found = corpus.manifest.skeleton
    if not same_points(found, expected, pipeline):
        raise SigndataError(
            f"The keypoints of {corpus.path} ({found.name}) are other points than those of {where} "
            f"({expected.name}). Use one pose estimator throughout."
        )


def same_points(one: Skeleton, other: Skeleton, pipeline: KeypointPipeline) -> bool:
    """Whether the pipeline takes points of the same names, in the same order, from both."""
    ours, theirs = ([part.points for part in pipeline.kept(each).parts] for each in (one, other))
    return ours == theirs

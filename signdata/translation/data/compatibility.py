"""Whether a data set's input means what a run, or another data set, takes it to mean."""

from signdata.errors import SigndataError
from signdata.pose import KeypointPipeline
from signdata.pose.parts import reduce_skeleton
from signdata.schema import Skeleton, StreamInfo
from signdata.store import Corpus


def check_features(corpus: Corpus, expected: StreamInfo, where: str) -> None:
    from signdata.features.settings import differences

    # Rates are resampled, and each corpus frames its signer with a crop of its own.
    found = differences(expected, corpus.features(expected.name).info)
    if unlike := [each for each in found if not each.startswith(("fps ", "crop "))]:
        raise SigndataError(
            f"The features {expected.name} of {corpus.path} are not like those of {where}: "
            f"{'; '.join(unlike)}. Make them with the same settings."
        )


def check_skeleton(
    corpus: Corpus, expected: Skeleton, pipeline: KeypointPipeline, where: str
) -> None:
    found = corpus.manifest.skeleton
    ours, theirs = (
        reduce_skeleton(each, pipeline.parts, frozenset())[0] for each in (found, expected)
    )
    if [part.points for part in ours.parts] != [part.points for part in theirs.parts]:
        raise SigndataError(
            f"The keypoints of {corpus.path} ({found.name}) are other points than those of {where} "
            f"({expected.name}). Use one pose estimator throughout."
        )

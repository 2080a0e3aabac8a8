"""Whether a data set's input means what a run, or another data set, takes it to mean."""

from signdata.errors import SigndataError
from signdata.pose import KeypointPipeline
from signdata.pose.parts import reduce_skeleton
from signdata.schema import Skeleton, StreamInfo
from signdata.store import Corpus


def check_features(corpus: Corpus, expected: StreamInfo, where: str) -> None:
    found = corpus.features(expected.name).info
    ours = {"width": found.width, **found.provenance}
    theirs = {"width": expected.width, **expected.provenance}
    # Rates are resampled, and imported features say where they came from, not how they were made.
    compared = ours.keys() & theirs.keys() - {"fps", "sources"}
    if "model" in ours.keys() ^ theirs.keys():
        compared.add("model")
    for key in sorted(compared):
        if ours.get(key) != theirs.get(key):
            raise SigndataError(
                f"The features {found.name} of {corpus.path} were made with {key} {ours.get(key)}, "
                f"those of {where} with {theirs.get(key)}. Extract them with the same settings."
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

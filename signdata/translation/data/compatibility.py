"""Whether a data set's input means what a run, or another data set, takes it to mean."""

from __future__ import annotations

import logging
from itertools import chain
from typing import TYPE_CHECKING

from signdata.errors import SigndataError, UsageError, some_of
from signdata.pose import KeypointPipeline
from signdata.pose.common import lacking_points, with_mediapipe_hands
from signdata.schema import FRONT_VIEW, Skeleton, StreamInfo
from signdata.store import Corpus, Track
from signdata.store.tracks import OWN, find_track, usual_name
from signdata.translation.vocabulary import PretrainedVocabulary

if TYPE_CHECKING:
    from signdata.translation.run import Run, RunRecord

log = logging.getLogger(__name__)


def check_framing(corpus: Corpus, trained: StreamInfo, record: RunRecord) -> None:
    """Rate and crop may differ between data sets, but may be a slip in extracting them again."""
    from signdata.features import Featurizer

    info, fps = corpus.features(trained.name).info, record.config.input.fps
    filmed = corpus.folder.clip_column("frames", (info.views or [FRONT_VIEW])[0])
    # A run on several data sets records only how the first one's were made, and may know these.
    names = [each["corpus"] for each in record.data.get("datasets", ())]
    curable = len(names) == 1 and Featurizer.can_repeat(info) and filmed.null_count < len(filmed)

    def point_out(finding: str, cure: str, is_slip: bool) -> None:
        finding = f"The features {trained.name} of {corpus.path} have {finding}."
        if is_slip:
            raise SigndataError(
                f"{finding} Delete features/{trained.name}, and extract them {cure}."
            )
        log.warning("%s", finding)

    if info.fps and fps and info.fps < 0.9 * (needed := min(fps, trained.fps or fps)):
        finding = f"{info.fps:g} rows a second, but the run reads {needed:g}"
        point_out(finding, f"with --fps {needed:g}", curable)
    if (crop := info.provenance.get("crop")) != (usual := trained.provenance.get("crop")):
        # Two data sets of users' own recordings may well be framed differently.
        about = corpus.manifest.corpus
        same_corpus = names == [about.name] and bool(about.published_counts)
        cure = f"with --crop {','.join(map(str, usual))}" if usual else "without --crop"
        finding = f"the crop {crop}, but those in training had {usual}"
        point_out(finding, cure, curable and same_corpus)


def keypoints_of(corpus: Corpus) -> Track:
    """Stale rows stop a run only if it reads them."""
    return find_track(corpus.folder, corpus.rows, corpus.chosen_track)


def has_keypoints(corpus: Corpus) -> bool:
    return bool(keypoints_of(corpus).frame_counts.any())


def with_trained_track(corpus: Corpus, record: RunRecord) -> Corpus:
    """Unless one was named, a run reads the track that it was trained on, where there is one."""
    reads_own = not record.tracks or None in record.tracks
    if corpus.chosen_track or (reads_own and usual_name(corpus.folder) == OWN):
        return corpus
    names = (info.name for info in record.tracks if info and info.name in corpus.track_names)
    corpus = corpus.with_track(next(names, None))
    views = ((info and info.views) or [FRONT_VIEW] for info in record.tracks or [None])
    track, trained = keypoints_of(corpus), set(chain.from_iterable(views))
    if track.frame_counts.any() and trained.isdisjoint(track.views):
        raise UsageError(
            f"The run learnt from the view {some_of(sorted(trained))}, and the track {track.name} "
            f"of {corpus.path} is of {some_of(track.views)}. Extract that view's keypoints, or "
            f"insist with --track {track.name}."
        )
    return corpus


def check_skeleton(
    found: Skeleton, where: str, expected: Skeleton, owner: str, pipeline: KeypointPipeline
) -> None:
    if not same_points(found, expected, pipeline):
        raise SigndataError(
            f"The keypoints of {where} ({found.name}) are other points than those of {owner} "
            f"({expected.name}). Use one pose estimator throughout, or train a run on the common "
            "skeleton, with common = true under [input.keypoints]."
        )
    if pipeline.common:
        read = {part.name for part in pipeline.kept(found).parts}
        lacking = set(lacking_points(found)).difference(lacking_points(expected))
        if names := sorted(point for part, point in lacking if part in read):
            log.warning("%s lacks points that %s has: %s.", where, owner, some_of(names))


def same_points(one: Skeleton, other: Skeleton, pipeline: KeypointPipeline) -> bool:
    """Whether the pipeline takes points of the same names, in the same order, from both."""
    kept = (with_mediapipe_hands(pipeline.kept(each)) for each in (one, other))
    ours, theirs = ([part.points for part in each.parts] for each in kept)
    return ours == theirs


def check_partner(run: Run, partner: Run) -> None:
    """In an ensemble."""
    ours, theirs = _conventions(run), _conventions(partner)
    if unlike := [name for name in ours if ours[name] != theirs[name]]:
        raise UsageError(
            f"{partner.path} cannot join {run.path} in an ensemble: they differ in "
            f"{', '.join(unlike)}. Train it on the same data, with another seed."
        )


def check_successor(run: Run, successor: Run) -> None:
    """That one can translate the glosses that the other writes."""
    if run.config.target not in ("glosses", "tiers"):
        raise UsageError(
            f"--then takes a run's glosses, but {run.path} writes {run.config.target}."
        )
    if run.config.target == "tiers" and not run.record.gloss_tiers:
        raise UsageError(
            f"--then takes a run's glosses, but none of the tiers that {run.path} writes held the "
            "glosses of its training samples. Leave --then out."
        )
    if successor.config.source != "glosses":
        raise UsageError(
            f"{successor.path} reads {successor.config.source}, not glosses. Give --then a "
            "gloss2text run."
        )


def _conventions(run: Run) -> dict[str, object]:
    """How a run wants its input prepared, and what its token numbers mean."""
    record, config = run.record, run.config
    read = config.input.model_dump(include={"name", "fps", "max_frames", "keypoints"})
    words = run.vocabulary if config.has_text_vocabulary else None
    return {
        "input": (read, record.features, not config.input.keypoints.common and record.skeleton),
        "output": (config.target, config.has_decoder, record.tier_tokens),
        "glosses": "glosses" in (config.source, config.target) and record.glosses,
        "teacher": config.source == "vectors" and config.sem.teacher,
        "letter case": config.source in ("text", "vectors") and config.text.lowercase,
        "vocabulary": (config.model.decoder, record.vocabulary_checksum, record.languages),
        "special tokens": isinstance(words, PretrainedVocabulary) and words.templates,
    }

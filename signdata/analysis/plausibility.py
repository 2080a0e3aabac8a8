"""Samples whose spans, annotations or keypoints cannot be right."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.jobs import Engine, Task
from signdata.pose import find_outliers, mask_missing
from signdata.progress import track
from signdata.store import Corpus
from signdata.store.files import cut

Mask = NDArray[np.bool_]

SHORTEST_SECONDS = 0.1
MOST_WORDS_A_SECOND = 15  # fast speech reaches five
MOST_SECONDS_A_WORD = 10
LONGEST_SIGN_SECONDS = 20
SLACK_SECONDS = 0.1  # times are rounded, and so are frame counts

FINDINGS = {
    "no_text": "have no text",
    "empty_span": f"last less than {SHORTEST_SECONDS} s",
    "too_fast": f"have over {MOST_WORDS_A_SECOND} words a second",
    "too_slow": f"have over {MOST_SECONDS_A_WORD} s a word",
    "span_outside_video": "run past the end of their video",
    "empty_annotation": "have an annotation that ends before or where it starts",
    "long_sign": f"have a sign of over {LONGEST_SIGN_SECONDS} s",
    "annotation_outside_video": "have an annotation outside their video",
    "keypoint_outliers": "have keypoints far from the body or from their hand",
    "no_point_detected": "have keypoints in which nothing was detected",
}

# Each task opens the data set anew, which reads every id.
_TASK_BYTES, _TASK_SAMPLES = 256 << 20, 5000


def _seconds(corpus: Corpus, column: str) -> NDArray[np.float64]:
    """NaN where unknown, which passes every check."""
    return np.asarray(corpus.column(column).to_numpy(), dtype=np.float64)


def check_spans(corpus: Corpus, words: NDArray[np.int64]) -> dict[str, Mask]:
    duration = _seconds(corpus, "duration")
    span = _seconds(corpus, "video_end") - np.nan_to_num(_seconds(corpus, "video_start"))
    empty = duration < SHORTEST_SECONDS
    return {
        "no_text": words == 0,
        "empty_span": empty,
        "too_fast": ~empty & (words > MOST_WORDS_A_SECOND * duration),
        "too_slow": (words > 0) & (duration > MOST_SECONDS_A_WORD * words),
        "span_outside_video": span > _seconds(corpus, "video_duration") + SLACK_SECONDS,
    }


def check_annotations(corpus: Corpus) -> dict[str, Mask]:
    """Where there is no video, the sample's own duration stands for it."""
    video = _seconds(corpus, "video_duration")
    limit = np.where(np.isnan(video), _seconds(corpus, "duration"), video) + SLACK_SECONDS
    names = ("empty_annotation", "long_sign", "annotation_outside_video")
    found = {name: np.zeros(len(corpus), dtype=bool) for name in names}
    for first, tiers in corpus.scan("tiers"):
        annotations = pc.struct_field(pc.list_flatten(tiers), "annotations")
        spans = pc.list_flatten(annotations)
        tier = pc.list_parent_indices(annotations).to_numpy()
        row = first + pc.list_parent_indices(tiers).to_numpy()[tier]
        start, end = (pc.struct_field(spans, name).to_numpy() for name in ("start", "end"))
        is_sign = pc.struct_field(spans, "kind").is_valid().to_numpy(zero_copy_only=False)
        found["empty_annotation"][row[~(end > start)]] = True
        found["long_sign"][row[is_sign & (end - start > LONGEST_SIGN_SECONDS)]] = True
        found["annotation_outside_video"][row[(start < 0) | (end > limit[row])]] = True
    return found


def check_keypoints(corpus: Corpus, engine: Engine) -> dict[str, Mask]:
    frames = corpus.column("keypoint_frames").to_numpy()
    tracked = np.flatnonzero(frames > 0)
    flags = np.zeros((len(corpus), 2), dtype=bool)

    def tasks() -> Iterator[Task[list[tuple[bool, bool]]]]:
        sizes = frames[tracked].astype(np.int64) * corpus.manifest.skeleton.width * 4
        for run in cut(sizes, _TASK_BYTES, _TASK_SAMPLES):
            some = Corpus(corpus.folder, corpus.rows[tracked[run]])
            yield Task(str(run.start), _inspect, (some,), int(sizes[run].sum()))

    done = 0
    with track("Checking keypoints", total=len(tracked)) as advance:
        for results in engine.run(tasks()):
            flags[tracked[done : done + len(results)]] = results
            done += len(results)
            advance(len(results))
    return {"keypoint_outliers": flags[:, 0], "no_point_detected": flags[:, 1]}


def _inspect(corpus: Corpus) -> list[tuple[bool, bool]]:
    results = []
    for stored in filter(None, map(corpus.keypoints, range(len(corpus)))):
        keypoints = mask_missing(stored)
        undetected = np.isnan(keypoints.values[..., 0]).all()
        results.append((bool(find_outliers(keypoints).any()), bool(undetected)))
    return results

"""Give the selected samples of a data set their features."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from signdata import progress
from signdata.errors import SigndataError, some_of
from signdata.extraction.features import networks
from signdata.extraction.features.backends import Runtime
from signdata.extraction.features.featurizer import recipe_for
from signdata.extraction.features.settings import FeatureSettings
from signdata.extraction.planning import (
    Pass,
    Wanted,
    frames_of,
    plan_passes,
    plan_tasks,
)
from signdata.extraction.spool import SUFFIX, Piece, Problem
from signdata.extraction.storing import (
    Summary,
    merge,
    read_report,
    refuse_mixing,
    stored_stream,
    stream_folder,
    write_report,
)
from signdata.extraction.worker import Setup, extract_piece
from signdata.jobs import Engine, Task, Workspace
from signdata.selection import Selection
from signdata.store import Corpus, open_corpus
from signdata.store.files import digest_of
from signdata.store.space import check_free_space
from signdata.store.streams import Stream
from signdata.video import VideoError, check_length, clips_in_view

logger = logging.getLogger(__name__)

_LESS_AT_ONCE = "Half of that is freed at the end, so extracting split by split needs less."
# About half a minute of one worker, which is what a kill can lose.
_CPU_TASK_FRAMES = 4_000
_GPU_TASK_FRAMES = 150_000
_CLUSTER_WORKERS = 64  # A guess is enough: it only sets how small the last tasks get.


def extract_features(
    dataset: str | Path,
    settings: FeatureSettings | None = None,
    name: str | None = None,
    selection: Selection | None = None,
    engine: Engine | None = None,
    runtime: Runtime | None = None,
) -> Summary:
    """Samples that have these features already are left alone, so runs add up."""
    settings = settings or FeatureSettings()
    corpus = open_corpus(dataset, selection)
    name = name or settings.default_name
    folder = stream_folder(corpus, name)
    wanted, problems = _survey(corpus, settings)
    recipe = recipe_for(settings)
    checkpoint = Path(str(settings.weights)).absolute() if recipe.network.origin == "file" else None
    setup = Setup(recipe, runtime or Runtime(), checkpoint)
    info = recipe.stream(name)
    assert corpus.folder.video is not None
    identity = {
        "features": recipe.model_dump(exclude={"network": {"origin"}}),
        "samples": corpus.folder.digest,
        "video": corpus.folder.video.manifest.clips.checksum,
    }
    with Workspace(folder, identity, update=True) as work:
        stored = stored_stream(corpus, name)
        refuse_mixing(corpus, stored, info)
        present = {clip.id for clip in wanted if _has_rows(corpus, stored, clip)}
        stale = {clip.id for clip in wanted if stored and stored.stale[corpus.rows[clip.position]]}
        if stale:
            logger.warning("The video of %s has changed; extracting again.", some_of(stale, 3))
        earlier = list(_earlier_pieces(work))
        new = {sample: row for piece in earlier for sample, row in piece.rows}
        kept = present - stale - new.keys()
        lacking = [clip for clip in wanted if clip.id not in kept and clip.id not in new]
        # Two bytes a value, held twice: as made, and then in the samples' order.
        check_free_space(folder, 2 * 2 * info.width * frames_of(lacking), _LESS_AT_ONCE)
        for piece in _run(corpus, work, lacking, setup, engine or Engine()):
            new.update(piece.rows)
            problems += piece.problems
        if not new and not kept:
            work.discard()
            raise SigndataError(
                f"None of the {len(corpus):,} selected samples has a readable video. "
                f"{problems[-1].id}: {problems[-1].detail}"
            )
        made_from = _fingerprints(corpus, new, settings.view)
        merge(corpus, work, stored.info if stored else info, stored, new, stale, made_from)
        problems.sort()
        unsolved = _unsolved(folder, earlier, settled={*corpus.ids, *new})
        report = write_report(folder, sorted(problems + unsolved))
        work.finish()
    frames = sum(row.frames for row in new.values())
    return Summary(info, len(new), frames, len(kept), problems, report)


def _survey(corpus: Corpus, settings: FeatureSettings) -> tuple[list[Wanted], list[Problem]]:
    corpus.require_samples()
    wanted, problems, bare = [], [], set(corpus.ids)
    for position, clip in clips_in_view(map(corpus.clips, range(len(corpus))), settings.view):
        bare.remove(sample := corpus.ids[position])
        try:
            check_length(clip, settings.fps)
        except VideoError as error:
            problems.append(Problem(sample, "too long", str(error)))
        else:
            wanted.append(Wanted.of(sample, position, clip, settings.fps))
    detail = f"It has no {settings.view} video."
    return wanted, [Problem(sample, "without video", detail) for sample in bare] + problems


def _has_rows(corpus: Corpus, stored: Stream | None, clip: Wanted) -> bool:
    return stored is not None and bool(stored.frame_counts[corpus.rows[clip.position]])


def _fingerprints(corpus: Corpus, samples: Iterable[str], view: str) -> dict[str, str]:
    """From the whole data set: a stopped run may have made samples outside this selection."""
    video = corpus.folder.video
    assert video is not None
    return {
        sample: clip.fingerprint
        for sample in samples
        for clip in video[sample]
        if clip.recording.view == view
    }


def _unsolved(folder: Path, earlier: Sequence[Piece], settled: set[str]) -> list[Problem]:
    """What earlier runs found, the latest for each sample that this run has not tried."""
    found = read_report(folder) + [problem for piece in earlier for problem in piece.problems]
    return list({problem.id: problem for problem in found if problem.id not in settled}.values())


def _earlier_pieces(work: Workspace) -> Iterator[Piece]:
    """What a stopped run finished, whatever its selection, workers or device."""
    keys = sorted(path.stem for path in work.spool.glob(f"*{SUFFIX}"))
    return work.run((Task(key, extract_piece) for key in keys if work.done(key)), Engine(workers=1))


def _run(
    corpus: Corpus, work: Workspace, lacking: Sequence[Wanted], setup: Setup, engine: Engine
) -> Iterator[Piece]:
    if not lacking:
        return
    cores = _CLUSTER_WORKERS if engine.scheduler else engine.processes
    gpus = 0 if engine.scheduler else setup.runtime.gpus()
    workers = min(gpus or cores, cores)
    usual = _GPU_TASK_FRAMES if gpus or setup.runtime.device == "cuda" else _CPU_TASK_FRAMES
    plan = list(plan_tasks(plan_passes(lacking, cores), workers, usual))
    if not engine.scheduler:
        engine = Engine(workers=min(workers, len(plan)))
        setup = setup._replace(cores=cores // engine.processes)
        if not gpus:
            networks.exported(setup.recipe.network)  # Here, or every worker would import torch.
    frames = {clip.id: clip.frames for clip in lacking}
    in_process = engine == Engine(workers=1)

    with progress.track("Extracting", frames_of(lacking), "frames") as advance:

        def count(sample: str) -> None:
            advance(frames.pop(sample, 0))

        def task(passes: list[Pass]) -> Task[Piece]:
            groups = [
                {clip.id: corpus.clips(clip.position)[setup.recipe.view] for clip in clips}
                for clips in passes
            ]
            key = digest_of(sample for group in groups for sample in group)
            while work.done(key):  # All its videos failed last time, and may be back.
                key = digest_of([key])
            arguments = setup, groups, work.spool, key, count if in_process else None
            return Task(key, extract_piece, arguments)

        for piece in work.run(map(task, plan), engine):
            for sample in [*dict(piece.rows), *(problem.id for problem in piece.problems)]:
                count(sample)
            yield piece

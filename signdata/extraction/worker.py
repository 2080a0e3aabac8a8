"""The task of extraction, as a worker runs it. It needs the videos, and not the data set."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from signdata.extraction.decoding import Framing, Group
from signdata.extraction.features import networks
from signdata.extraction.features.backends import Runtime, open_backend
from signdata.extraction.features.settings import Recipe
from signdata.extraction.pipeline import Pipeline
from signdata.extraction.spool import Piece, Problem, spool_file
from signdata.jobs import per_worker
from signdata.jobs.engine import available_cores

_MOST_DECODERS = 48  # for one GPU; each is a process


class Setup(NamedTuple):
    recipe: Recipe
    runtime: Runtime
    weights: Path | None
    """For a worker whose cache lacks them."""
    cores: int | None = None
    """For each worker. None on a cluster: one core, or all that the worker sees beside a GPU."""


def extract_piece(
    setup: Setup,
    groups: Sequence[Group],
    spool: Path,
    key: str,
    advance: Callable[[str], None] | None = None,
) -> Piece:
    recipe = setup.recipe
    outcomes = per_worker(_open_pipeline, setup).run(
        groups, Framing(recipe.fps, recipe.crop, recipe.network.size)
    )
    piece = Piece()
    with spool_file(spool, key) as file, closing(outcomes):
        for sample, features, problem in outcomes:
            if features is None:
                piece.problems.append(Problem(sample, "unreadable", str(problem)))
            else:
                piece.rows.append((sample, file.add(features)))
            if advance:
                advance(sample)
    return piece


def _open_pipeline(setup: Setup) -> Pipeline:
    network = setup.recipe.network
    if not networks.weights_file(network).exists():
        networks.fetch(network, setup.weights)
    decoders = min(setup.cores or available_cores(), _MOST_DECODERS) if setup.runtime.gpus() else 0
    return Pipeline(lambda: open_backend(network, setup.runtime, setup.cores or 1), decoders)

"""The two ceilings of the paper's Table 2: text from its own SEM vector, and text from glosses."""

from collections.abc import Iterator

from benchmarks.experiments.trials import Bench, Result, Trial
from signdata.translation import Translator

ENSEMBLE_SEEDS = 2


def sem2text(bench: Bench) -> Iterator[Result]:
    yield bench.take(Trial("sem2text", {"system": "sem2text"}))


def gloss2text(bench: Bench) -> Iterator[Result]:
    """Each seed alone, and then all of them as an ensemble."""
    trials = [Trial("gloss2text", {"system": "gloss2text"}, seed) for seed in range(ENSEMBLE_SEEDS)]
    yield from bench.each(trials)
    first, *others = (bench.folder / trial.key for trial in trials)
    name = "gloss2text-ensemble"
    yield {"name": name, **bench.score(name, Translator(first, ensemble=others))}

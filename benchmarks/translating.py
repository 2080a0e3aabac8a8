"""`translate` and `evaluate` run on a CPU as whole processes, once each. The first two rows use the
model of the training benchmark, with 25M weights, five beams and 18 tokens a sentence.

Their baselines use the plainly written network. For a video they add OpenCV, PIL and eager
timm. For an evaluation they add sacreBLEU's BLEU and chrF with 1,000 resamples, and the two chrF
scores must agree. `evaluate` also scores ROUGE-L, unseen sentences and each length, and draws its
plot. On one short video, importing PyTorch is much of either side's time.

The other rows use the `small` preset on simulated data with 1,200 glosses. Their baseline is one
script in plain PyTorch, with the same weights and beams, and both sides must write the same.
`sign2gloss` reads 120 frames of 128 values on average. It is trained until it is sure of its
glosses, which suits the baseline: that tries only the likely glosses of each frame. signdata also
finds the glosses' times. The two text systems are untrained, and are made to write 8 glosses, or 48
tokens of tiers. `text2gloss` scores its 24 beams in reverse too, and chooses by consensus. With
one or two inputs, nearly all the time on both sides goes to importing PyTorch.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import signdata
from benchmarks import harness, translating_baseline, translating_signing
from benchmarks.features_inputs import clips_720p, dataset_of
from benchmarks.harness import Figure, in_turn
from benchmarks.training import never_ending, simulate, train_ours
from signdata.extraction.features import networks
from signdata.extraction.features.settings import DEFAULT_MODEL
from signdata.features import extract_features

SENTENCES = 128


def run(scratch: Path) -> Iterator[Figure]:
    label, (video, *_) = clips_720p(scratch)
    frames = dataset_of(scratch / "clip", [video])
    extract_features(scratch / "clip")
    made_as = signdata.open(scratch / "clip").features(DEFAULT_MODEL).info
    data, folder = simulate(scratch / "data", 1024, SENTENCES, made_as), scratch / "run"
    train_ours(data, folder, range(1, 2), device="cpu")
    never_ending(folder)
    printed: list[str] = []

    def race(command: str, source: Path, *more: Path) -> tuple[float, float]:
        arguments = (command, folder, source)
        script = ("-m", translating_baseline.__name__, *arguments, *more)
        ours, plain = in_turn(
            scratch / "out",
            lambda: printed.append(harness.signdata(*arguments, "--device", "cpu", "--json")),
            lambda: printed.append(harness.python(*script)),
            rounds=1,
        )
        return ours, plain

    weights = networks.weights_file(networks.resolve(DEFAULT_MODEL, None, None))
    work = f"`translate`, one of the {label} ({frames} frames)"
    yield Figure(work, *race("translate", video, weights), "s", "timm and a plain search")

    times = race("evaluate", data)
    ours, plain = json.loads(printed[-2])["chrf"]["score"], float(printed[-1].split()[1])
    if not math.isclose(ours, plain, abs_tol=0.01):
        raise RuntimeError(f"The chrF scores differ: {ours} and {plain}.")
    yield Figure(f"`evaluate`, {SENTENCES} sentences", *times, "s", "a plain search and sacreBLEU")
    yield from translating_signing.figures(scratch / "signing")

"""The rows of the systems that write signing: `sign2gloss`, `text2gloss` and `text2tiers`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import signdata
from benchmarks import harness, translating_signing_baseline
from benchmarks.harness import Figure, in_turn
from signdata.schema import Annotation, CorpusInfo, Sample, StreamInfo
from signdata.store import write_dataset, write_stream
from signdata.translation import Run, train
from signdata.translation.run import write_record

SPLITS = {"train": 2000, "validation": 2, "test": 2000}
POINTS = StreamInfo(name="points", width=128, fps=25)
GLOSSES, COMMON_GLOSSES = 1200, 40
SENTENCES = 256
TOKENS = {"text2gloss": 8, "text2tiers": 48}


def simulate(folder: Path) -> Path:
    """Each gloss is a held pose. Only the common ones are learnt in time, and so tested."""
    rng = np.random.default_rng(0)
    poses, samples, features = rng.normal(size=(GLOSSES, POINTS.width)), [], {}
    for split, count in SPLITS.items():
        for id in (f"{split}{number}" for number in range(count)):
            signs = rng.permutation(COMMON_GLOSSES)[: rng.integers(3, 14)]
            if split == "train":
                signs[rng.integers(len(signs))] = rng.integers(GLOSSES)
            frames = poses[signs].repeat(rng.integers(10, 20, len(signs)), axis=0)
            features[id] = frames + rng.normal(0, 0.2, frames.shape)
            glosses = [f"G{sign}" for sign in signs]
            hand = [Annotation(start=n, end=n + 0.6, label=g) for n, g in enumerate(glosses)]
            text = " ".join(f"w{word}" for word in rng.integers(2000, size=2 * len(signs) - 2))
            fields: dict[str, Any] = {"split": split, "tiers": {"right": hand, "left": hand[::2]}}
            samples.append(Sample(id=id, text=text, language="de", glosses=glosses, **fields))
    write_dataset(folder, samples, corpus=CorpusInfo(name="simulated"))
    write_stream(folder, "features", POINTS, features.get)
    return folder


def never_ending(data: Path, folder: Path, system: str) -> Run:
    """One step teaches no lengths, so one value of the last norm is made to rule the end out."""
    search = {"length_penalty": 1, "consensus": False}
    config = {"training": {"steps": 1}, "search": search, "machine": {"device": "cpu"}}
    run = train(data, folder, system=system, config=config)
    network = run.network()
    network.get_parameter("decoder.norm.weight")[0] = 0
    network.get_parameter("decoder.norm.bias")[0] = 1
    network.get_parameter("decoder.embedding.weight")[-1, 0] = -1e4
    run.write_weights(network)
    changes = {"longest_output": TOKENS[system], "consensus": system == "text2gloss"}
    write_record(folder, run.record.model_copy(update=changes))
    return Run(folder)


def race(run: Run, what: str, ours: list[object], theirs: Path, baseline: str) -> Figure:
    printed: list[str] = []
    command = ("translate", run.path, *ours, "--device", "cpu", "--json")
    script = ("-m", translating_signing_baseline.__name__, run.path, theirs)
    own, plain = in_turn(
        run.path.with_name("out"),
        lambda: printed.append(harness.signdata(*command)),
        lambda: printed.append(harness.python(*script)),
        rounds=1,
    )
    found = {each["id"]: each for each in json.loads(printed[0])}
    assert run.target is not None
    for id, tokens, score in map(json.loads, printed[1].splitlines()):
        each = found.pop(id)
        close = score is None or math.isclose(score, each["log_probability"], abs_tol=0.01)
        if not (tokens and close and run.target.decode(tokens).glosses == each["glosses"]):
            raise RuntimeError(f"{run.config.system} and its baseline disagree on {id}.")
    if found:
        raise RuntimeError(f"The baseline of {run.config.system} left out {len(found)} inputs.")
    return Figure(f"`translate` by `{run.config.system}`, {what}", own, plain, "s", baseline)


def figures(scratch: Path) -> Iterator[Figure]:
    scratch.mkdir()
    data = simulate(scratch / "data")
    test, file = signdata.open(data, split="test"), scratch / "features.npz"
    settings = {"training": {"steps": 200}, "search": {"fusion": 1}, "machine": {"device": "cpu"}}
    run = train(data, scratch / "sign2gloss", system="sign2gloss", config=settings)
    for split in ("validation", "test"):
        part = signdata.open(data, split=split)
        arrays: dict[str, Any] = {sample.id: sample.features[POINTS.name] for sample in part}
        np.savez(file, **arrays)
        what, baseline = f"{len(part):,} samples", "a plain script with CTC prefix search"
        yield race(run, what, [data, "--split", split], file, baseline)

    texts, file = test.column("text").to_pylist(), scratch / "sentences.txt"
    for system in TOKENS:
        run = never_ending(data, scratch / system, system)
        for count, what in [(1, "one sentence"), (SENTENCES, f"{SENTENCES} sentences")]:
            file.write_text("\n".join(texts[:count]), encoding="utf-8")
            yield race(run, what, [file], file, "a plain script with a key/value cache")

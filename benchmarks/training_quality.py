"""Does `signdata train`, with nothing set, learn? The default system, preset and real teacher.

    python -m benchmarks.training_quality

Generated: the demo's 360 forecasts, with simulated features (a noisy prototype for each sign, a
few frames long). No test sentence occurs in training. The control shuffles the inputs among the
samples; chance is a random training sentence for each test sample.

Real: 929 recordings of 11 German signs (Tachionstrahl/SignLanguageRecognition, Apache-2.0), from
`dgs_signs.zip` in the folder that SIGNDATA_REAL_DATA names. The split does not hold signers out.
Weights and length penalty are chosen on validation, and test is scored once.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

import signdata
from benchmarks import harness
from signdata.demo.grammar import sentences
from signdata.metrics import Scorer
from signdata.schema import CorpusInfo, Sample, StreamInfo
from signdata.store import write_dataset, write_stream
from signdata.translation import evaluate, train

WIDTH = 64


def generate(folder: Path, shuffled: bool) -> Path:
    rng = np.random.default_rng(0)
    prototypes: dict[str, np.ndarray] = {}
    samples, arrays = [], []
    for split, dealt in sentences({"train": 504, "validation": 54, "test": 54}).items():
        for number, sentence in enumerate(dealt):
            signs = sentence.glosses("en")
            shapes = [prototypes.setdefault(sign, rng.normal(size=WIDTH)) for sign in signs]
            frames = np.repeat(shapes, rng.integers(3, 8, len(signs)), axis=0)
            arrays.append(frames + rng.normal(size=frames.shape))
            text = sentence.text("en")
            samples.append(Sample(id=f"{split}{number}", split=split, text=text, language="en"))
    order = rng.permutation(len(samples)) if shuffled else range(len(samples))
    features = {sample.id: arrays[n] for sample, n in zip(samples, order, strict=True)}
    write_dataset(folder, samples, corpus=CorpusInfo(name="simulated"))
    write_stream(folder, "features", StreamInfo(name="simulated", width=WIDTH), features.get)
    return folder


def generated_task(scratch: Path) -> None:
    scores = {}
    for name in ("true", "shuffled"):
        data = generate(scratch / name, shuffled=name == "shuffled")
        config = {"sem": {"cache": scratch / "teacher.safetensors"}}
        run = train(data, scratch / f"{name}-run", config=config)
        evaluation = evaluate(run, data)
        scores[name] = evaluation.scores["bleu"].score
    references = evaluation.references * 20
    guesses = np.random.default_rng(0).choice(run.training_texts() or [], len(references)).tolist()
    chance = Scorer(("bleu",), resamples=0).score(guesses, references)["bleu"].score
    print(f"Generated task: BLEU {scores['true']:.1f} on unseen sentences (target 90)")
    print(f"With shuffled inputs: BLEU {scores['shuffled']:.1f} (chance {chance:.1f})", flush=True)


def nearest_neighbour(data: Path) -> float:
    """Per cent right on test, with each recording resampled to 16 frames."""

    def described(split: str) -> tuple[np.ndarray, np.ndarray]:
        corpus = signdata.open(data, split=split)
        arrays = (corpus.features("landmarks")[row] for row in range(len(corpus)))
        rows = [each[np.linspace(0, len(each) - 1, 16).round().astype(int)] for each in arrays]
        flat = np.nan_to_num(np.array(rows, np.float32)).reshape(len(rows), -1)
        return flat, np.array(corpus.column("text").to_pylist())

    (known, labels), (asked, truth) = described("train"), described("test")
    nearest = [np.square(known - row).sum(axis=1).argmin() for row in asked]
    return 100 * float(np.mean(labels[nearest] == truth))


def real_signers(archive: Path, scratch: Path) -> None:
    data = scratch / "dgs"
    harness.signdata("convert", "custom", archive, "-o", data)
    harness.signdata("features", "import", data, archive, "--name", "landmarks")
    evaluation = evaluate(train(data, scratch / "dgs-run"), data)
    exact = 100 * float(np.mean(np.array(evaluation.hypotheses) == evaluation.references))
    baseline = nearest_neighbour(data)
    print(f"Real signers: {exact:.1f}% right (target 90, nearest neighbour {baseline:.1f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="signdata-quality-") as name:
        generated_task(Path(name))
        if folder := os.environ.get("SIGNDATA_REAL_DATA"):
            real_signers(Path(folder) / "dgs_signs.zip", Path(name))
        else:
            print("SIGNDATA_REAL_DATA is not set, so the real signers are left out.")

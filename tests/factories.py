"""Small samples and data sets for tests."""

import numpy as np

from signdata.schema import Annotation, CorpusInfo, Keypoints, Sample

TOY_CORPUS = CorpusInfo(name="toy", title="A toy corpus", language="en", licence="CC0")


def make_keypoints(frames=4, seed=0, **fields):
    values = np.random.default_rng(seed).uniform(0.1, 1, (frames, 137, 3)) * (640, 480, 1)
    return Keypoints(**{"values": values, "kind": "2d", "fps": 25.0, **fields})


def make_sample(number=0, **fields):
    sign = Annotation(start=0.0, end=0.1, label=f"SIGN{number}", kind="type")
    defaults = {
        "id": f"s{number:03}",
        "split": "train",
        "text": f"sentence {number}",
        "language": "en",
        "signer": f"signer{number % 3}",
        "glosses": [sign.label],
        "tiers": {"dominant": [sign]},
        "keypoints": make_keypoints(frames=3 + number % 5, seed=number),
    }
    return Sample(**{**defaults, **fields})


def make_dataset(folder, samples=None, corpus=TOY_CORPUS, **options):
    """By default six training samples, two for validation and two for test."""
    from signdata.store import write_dataset

    if samples is None:
        splits = ["train"] * 6 + ["validation"] * 2 + ["test"] * 2
        samples = [make_sample(number, split=split) for number, split in enumerate(splits)]
    write_dataset(folder, samples, corpus=corpus, **options)
    return folder

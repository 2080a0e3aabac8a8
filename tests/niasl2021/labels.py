"""Label files to bend, and a reading of them that shares no code with the product."""

import json
from collections import Counter

import numpy as np

from signdata.corpora.niasl2021 import Niasl2021
from signdata.demo.grammar import sentences
from signdata.demo.niasl2021 import niasl2021_examples
from signdata.demo.niasl2021_files import label_bytes, label_document

PARTS = {"pose": 25, "face": 70, "hand_left": 21, "hand_right": 21}
EXAMPLES = list(niasl2021_examples("train", sentences({"train": 6})["train"], frames=4))
STUDIO_3D, STUDIO_2D = EXAMPLES[1], EXAMPLES[4]


def document(example=STUDIO_3D):
    return json.loads(label_bytes(label_document(example)))


def read(label, name="1.Training/label.json"):
    data = label if isinstance(label, bytes) else json.dumps(label, ensure_ascii=False).encode()
    return Niasl2021().read_label(data, name)


def sign(gloss, start, end, express="s"):
    return {"gloss_id": gloss, "start": start, "end": end, "express": express}


def with_signs(both=(), strong=(), weak=()):
    lists = {"both": both, "strong": strong, "weak": weak}
    return document() | {"sign_script": {f"sign_gestures_{k}": v for k, v in lists.items()}}


def shift_confidences(label):
    for part in PARTS:
        for frame in label["landmarks"][f"{part}_keypoints_2d"]:
            frame[2::3] = [0, *frame[2:-1:3]]
    return label


def plain_keypoints(landmarks, kind):
    parts = [landmarks.get(f"{part}_keypoints_{kind}") or [] for part in PARTS]
    values = np.full((max(map(len, parts)), 411), np.nan, np.float32)
    start = 0
    for frames, points in zip(parts, PARTS.values(), strict=True):
        for number, frame in enumerate(frames):
            if frame:
                values[number, start : start + 3 * points] = np.array(frame, dtype=object)
        start += 3 * points
    return values.reshape(-1, 137, 3)


def leaves(value):
    """Every string, number and truth value in nested data, counted. Empty values say nothing."""
    if isinstance(value, dict | list):
        return sum(map(leaves, value.values() if isinstance(value, dict) else value), Counter())
    if value is None or str(value).strip().lower() in ("", "nan"):
        return Counter()
    try:
        return Counter([float(value)])
    except ValueError:
        return Counter([value.strip()])


def lost_values(label, sample):
    """What the label says, its keypoints apart, that the sample does not."""
    source = dict(label)
    if sample.keypoints:
        stored = {f"{part}_keypoints_{sample.keypoints.kind}" for part in PARTS}
        source["landmarks"] = {k: v for k, v in label["landmarks"].items() if k not in stored}
    letters = {"type": "s", "dynamic_number": "d", "fingerspelling": "f", "number": "n", None: ""}
    spans = [
        [span.start, span.end, span.label, letters[span.kind], span.details]
        for tier, spans in sample.tiers.items()
        for span in spans
        if not (span.two_handed and tier == "non_dominant")
    ]
    people = [person.model_dump() for person in sample.people.values()]
    kept = [sample.id, sample.text, sample.synthetic, sample.studio, sample.metadata, people, spans]
    return leaves(source) - leaves(kept)

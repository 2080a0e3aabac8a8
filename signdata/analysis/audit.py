"""What would flatter a score, or spoil training, in a data set and its splits."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from signdata.analysis.overlap import (
    OutOfVocabulary,
    Shared,
    out_of_vocabulary,
    shared_between_splits,
    source_recordings,
)
from signdata.analysis.plausibility import Mask, check_annotations, check_keypoints, check_spans
from signdata.analysis.sentences import nearly_among, sentence_keys, unspaced
from signdata.jobs import Engine
from signdata.store import Corpus

Ids = dict[str, list[str]]


@dataclass(frozen=True)
class Audit:
    """Comparisons with `train` go by held-out split, and are empty if there is no `train`."""

    samples: dict[str, int]
    signers: Shared | None
    recordings: Shared | None
    sentences_in_train: Ids
    near_sentences_in_train: Ids
    """Not counting the identical ones."""
    unseen_words: dict[str, OutOfVocabulary]
    unseen_glosses: dict[str, OutOfVocabulary]
    findings: Ids
    """By check, for each one that ran."""

    def to_json(self) -> dict[str, Any]:
        listed = {
            "sentences_in_train": self.sentences_in_train,
            "near_sentences_in_train": self.near_sentences_in_train,
            "findings": self.findings,
        }
        shared = {"signers": self.signers, "recordings": self.recordings}
        unseen = {"words": self.unseen_words, "glosses": self.unseen_glosses}
        return {
            "samples": self.samples,
            **{f"shared_{name}": each and each.splits_of for name, each in shared.items()},
            **{
                f"samples_with_shared_{name}": each and each.samples
                for name, each in shared.items()
            },
            **{name: {key: len(ids) for key, ids in each.items()} for name, each in listed.items()},
            "out_of_vocabulary": {
                name: {
                    split: {**asdict(found), "rate": found.rate} for split, found in each.items()
                }
                for name, each in unseen.items()
            },
            "ids": listed,
        }


def audit(corpus: Corpus, *, arrays: bool = False, engine: Engine | None = None) -> Audit:
    """`arrays` adds a pass over every sample's keypoints; nothing else reads them."""
    corpus.require_samples()
    ids, splits = corpus.column("id"), corpus.column("split")
    rows_of = {split: pc.equal(splits, split).to_numpy() for split in corpus.splits}
    train = rows_of.get("train", np.zeros(len(corpus), dtype=bool))
    held_out = {split: rows for split, rows in rows_of.items() if split != "train" and train.any()}

    def ids_of(rows: Mask) -> list[str]:
        return list(ids.filter(rows).to_pylist())

    def unseen(sentences: pa.ChunkedArray) -> dict[str, OutOfVocabulary]:
        vocabulary = pc.list_flatten(sentences.filter(train)).unique()
        return {
            split: found
            for split, rows in held_out.items()
            if (found := out_of_vocabulary(sentences.filter(rows), vocabulary))
        }

    keys = sentence_keys(corpus.column("text").to_pylist())
    known = keys.filter(train).drop_null()
    identical = pc.is_in(unspaced(keys), unspaced(known)).to_numpy(zero_copy_only=False)
    near, others = np.zeros(len(corpus), dtype=bool), ~train & ~identical
    if held_out:
        near[others] = nearly_among(keys.filter(others), known)

    words = pa.chunked_array([pc.split_pattern(keys, " ")])
    findings = check_spans(corpus, pc.list_value_length(words).fill_null(0).to_numpy())
    findings |= check_annotations(corpus)
    if arrays:
        findings |= check_keypoints(corpus, engine or Engine())
    return Audit(
        samples={split: int(rows.sum()) for split, rows in rows_of.items()},
        signers=shared_between_splits(corpus.column("signer"), splits),
        recordings=shared_between_splits(source_recordings(corpus), splits),
        sentences_in_train={split: ids_of(rows & identical) for split, rows in held_out.items()},
        near_sentences_in_train={split: ids_of(rows & near) for split, rows in held_out.items()},
        unseen_words=unseen(words),
        unseen_glosses=unseen(corpus.column("glosses")),
        findings={name: ids_of(rows) for name, rows in findings.items()},
    )

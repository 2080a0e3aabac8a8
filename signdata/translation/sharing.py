"""`export model`: what translation needs of a run, and a card, with none of the corpus's text."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from signdata.analysis.sameness import sentence_keys
from signdata.errors import SigndataError
from signdata.export.folder import new_folder
from signdata.loading.tier_tokens import is_label
from signdata.metrics.measures import MEASURES
from signdata.store.evaluation_folders import EVALUATIONS
from signdata.text import words
from signdata.translation.network.model import DECODER_FOLDER, SEM_ENCODER_FOLDER
from signdata.translation.run import (
    EVALUATED_FILE,
    SAMPLES_FILE,
    VALIDATED_FILE,
    WEIGHTS_FILE,
    Run,
    RunRecord,
    write_record,
)
from signdata.translation.vocabulary import OwnVocabulary

_COPIED = (WEIGHTS_FILE, SAMPLES_FILE, VALIDATED_FILE, DECODER_FOLDER, SEM_ENCODER_FOLDER)
_SENTENCE_WORDS = 4  # Anything shorter may be a single sign's label, which the model must write.


def export_model(run: Run | str | os.PathLike[str], out: str | os.PathLike[str]) -> Run:
    """Write a run that translates and evaluates as this one does, and can be shared.

    It is built from a list of what is needed, so nothing else in the folder can come along.

    Args:
        run: A finished run, or its folder.
        out: A new folder.
    """
    run = run if isinstance(run, Run) else Run(run)
    if not run.record.finished:
        raise SigndataError(f"{run.path} is unfinished. Repeat its `signdata train` command first.")
    run.weights()  # A damaged file must not be passed on.
    _require_no_sentence_label(run)
    with new_folder(Path(out).expanduser()) as folder:
        if run.config.has_text_vocabulary and isinstance(run.vocabulary, OwnVocabulary):
            _require_no_sentence(run, run.vocabulary)
            run.vocabulary.save(folder)
        for name in _COPIED:
            if (source := run.path / name).exists():
                (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / name)
        write_record(folder, _without_places(run.record))
        (folder / "README.md").write_text(_card(run), encoding="utf-8")
    return Run(Path(out).expanduser())


def _require_no_sentence(run: Run, vocabulary: OwnVocabulary) -> None:
    """Where no space parts the words, one token can be a whole sentence."""
    tokens = (vocabulary.decode([number]) for number in range(vocabulary.size))
    held = [token for token in tokens if len(words(token)) >= _SENTENCE_WORDS]
    if held and (texts := run.training_texts()) is not None:
        sentences = {*sentence_keys(texts).to_pylist()}
        held = [key for key in sentence_keys(held).to_pylist() if key in sentences]
    if held:
        raise SigndataError(
            f"The vocabulary of {run.path} holds {len(held):,} whole sentences as tokens, so it "
            "cannot be shared without them. Train with text.tokens = 'characters', or with 'bpe' "
            "and a smaller text.vocabulary_size."
        )


def _require_no_sentence_label(run: Run) -> None:
    labels = filter(is_label, run.record.tier_tokens)
    if held := [label for label in labels if len(label.split()) >= _SENTENCE_WORDS]:
        raise SigndataError(
            f"The tiers that {run.path} writes have {len(held):,} labels that are whole sentences, "
            "so it cannot be shared without them. Train it with other tiers.names."
        )


def _without_places(record: RunRecord) -> RunRecord:
    """The settings name files on the machine that trained it, which translation never opens."""
    config = record.config
    pretrain = {language: Path(file.name) for language, file in config.text.pretrain.items()}
    changes = {
        "start_from": config.start_from and Path(config.start_from.name),
        "sem": config.sem.model_copy(update={"cache": None}),
        "text": config.text.model_copy(update={"pretrain": pretrain}),
    }
    return record.model_copy(update={"config": config.model_copy(update=changes)})


def _code(text: object) -> str:
    """Users' names stay text in a Markdown table."""
    return "`" + " ".join(str(text).replace("`", "'").replace("|", "\\|").split()) + "`"


def _card(run: Run) -> str:
    record, config = run.record, run.config
    corpora = [each["corpus"] for each in record.data.get("datasets", ())]
    languages = record.languages if config.has_text_vocabulary else []
    facts = {
        "System": _code(config.system),
        "Input": _code(
            config.input.name or {"text": "text"}.get(config.source, "sentence vectors")
        ),
        "Output": config.target,
        "Frames a second": config.input.fps and f"{config.input.fps:g}",
        "Languages": ", ".join(map(_code, languages)),
        "Trained on": ", ".join(map(_code, corpora)),
        "Training samples": f"{record.counts['train'].get('used', 0):,}",
        **{
            f"On validation, after {stage}": ", ".join(
                f"{n} {s:.2f}" for n, s in kept.scores.items()
            )
            for stage, kept in run.best.items()
        },
    }
    rows = "".join(f"| {name} | {value} |\n" for name, value in facts.items() if value)
    scores = "".join(_scores(run))
    header = "| Metric | Score | Signature | Data |\n|---|--:|---|---|\n"
    return f"""---
library_name: signdata
language: {json.dumps([language for language in languages if language != "und"])}
tags: ["sign-language"]
---

# A sign-language translation model

It runs in signdata, with the `train` extra:

```console
$ signdata translate THIS_FOLDER INPUT
```

| | |
|---|---|
{rows}
## Scores

{header + scores if scores else "It has not been evaluated on held-out data."}

## Limits and terms

It knows only the signers, the setting and the subjects of its training data, and gives fluent
wrong output for others. It is no substitute for an interpreter.

These files hold no sentence of the corpus of {_SENTENCE_WORDS} words or more, but they do hold its
vocabulary, and a model can write sentences that it was trained on.
The corpus's terms may therefore cover the model.
The `*_samples.safetensors` files have hashes, by which `signdata evaluate` refuses to score
training and validation samples as test samples.
"""


def _splits(signature: str) -> list[str]:
    """Those that were scored. Earlier selections in a signature made the data set."""
    return ["", *re.findall(r"split=([\w+]+)", signature)][-1].split("+")


def _scores(run: Run) -> Iterator[str]:
    """Of held-out samples, and of the final weights alone: no ensemble's, and no earlier ones."""
    own = run.weights_digest().encode()
    for file in sorted(run.path.glob(f"{EVALUATIONS}/*/scores.json")):
        if (weights := file.with_name(EVALUATED_FILE)).exists() and weights.read_bytes() != own:
            continue
        try:
            result = json.loads(file.read_bytes())
            if "train" in _splits(result["data"]["signature"]):
                continue
            data = f"{_code(file.parent.name)}: {_code(result['data']['signature'])}"
            for name in (name for name in result if name in MEASURES and "bleu_" not in name):
                score, signature = result[name]["score"], _code(result[name]["signature"])
                yield f"| {MEASURES[name].label} | {score:.2f} | {signature} | {data} |\n"
        except (ValueError, LookupError, TypeError):
            raise SigndataError(f"{file} is damaged. Evaluate again, or delete it.") from None

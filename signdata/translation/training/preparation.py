"""What is settled once, before the first step: vocabulary, teacher's vectors, first weights."""

from __future__ import annotations

import json
import logging
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import torch

from signdata import atomic
from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading import GlossVocabulary
from signdata.translation.config import Config
from signdata.translation.data.examples import Examples
from signdata.translation.network.frames import FrameEmbedding
from signdata.translation.network.model import Network, Sizes
from signdata.translation.run import (
    TEXTS_FILE,
    Run,
    RunRecord,
    write_record,
    write_training_samples,
)
from signdata.translation.teacher import Teacher
from signdata.translation.training.inheritance import inherit_weights, require_same, seen_texts
from signdata.translation.training.material import Material
from signdata.translation.training.spelling import (
    check_glosses,
    check_pretrained_tokens,
    check_words,
)
from signdata.translation.vocabulary import (
    OwnVocabulary,
    PretrainedVocabulary,
    Vocabulary,
    normalise,
)

log = logging.getLogger(__name__)

_VOCABULARY_SENTENCES = 2_000_000
_WHITENING_SENTENCES = 50_000
# Shoulder widths. Estimators differ by about this, which must not look huge on a steady point.
_LEAST_COMMON_DEVIATION = 0.1


def prepare(folder: Path, material: Material, teacher: Teacher | None) -> None:
    """Write all of the run but its weights. The record comes last."""
    config, train = material.config, material.splits["train"]
    _check_pretrained_encoder(config)
    vocabulary = _vocabulary(material) if config.writes_text else None
    counts = {name: dict(split.counts) for name, split in material.splits.items()}
    examples = train.examples(vocabulary, None)
    counts["train"] |= _count_unusable(examples, config)
    if material.stream:
        counts["pretrain"] = {
            "used": material.stream.sentences,
            "too_long": material.stream.too_long,
        }
    if lost := check_glosses(material):
        counts["train"]["unknown_glosses"] = lost
    if vocabulary is not None:
        if config.model.pretrained:
            check_pretrained_tokens(examples, vocabulary, config.model.decoder)
        elif lost := check_words(material, vocabulary):
            counts["train"]["unknown_words"] = lost
        vocabulary.save(folder)
    if (texts := seen_texts(material)) is not None:
        atomic.write_text(folder / TEXTS_FILE, json.dumps(texts, ensure_ascii=False, indent=0))
    if teacher is not None:
        teacher.learn(teacher_sentences(material), keep=True)
    write_training_samples(folder, material.training_samples())
    sizes = Sizes(
        input=train.inputs.width if train.inputs else 0,
        glosses=len(GlossVocabulary(material.glosses)) if material.glosses else 0,
        sem=teacher.table.shape[1] if teacher else 0,
        vocabulary=vocabulary.size if vocabulary else 0,
    )
    longest = max(len(examples.targets[index]) for index in examples.usable)
    lengths = train.inputs.whole_lengths if train.inputs else None
    record = RunRecord(
        config=config,
        sizes=sizes,
        features=material.features,
        skeleton=material.skeleton,
        tracks=material.tracks,
        languages=_languages(material),
        glosses=material.glosses,
        vocabulary_checksum=vocabulary.checksum if isinstance(vocabulary, OwnVocabulary) else None,
        templates=vocabulary.templates if isinstance(vocabulary, PretrainedVocabulary) else None,
        longest_input=int(lengths[examples.usable].max()) if lengths is not None else None,
        longest_output=longest + longest // 4 + 2,
        data=material.identity(),
        counts=counts,
    )
    write_record(folder, record)


def teacher_sentences(material: Material) -> set[str]:
    """Of every split: a copy of the cache then serves evaluation, and other runs, too."""
    texts = chain.from_iterable(corpus.column("text").to_pylist() for corpus in material.corpora)
    real = {normalise(text, material.config.text.lowercase) for text in texts if text}
    return real | {text for _, text in material.spliced}


def first_network(run: Run, material: Material, teacher: Teacher | None, fresh: bool) -> Network:
    """Unless `fresh`, a checkpoint is about to overwrite every value."""
    config, train = material.config, material.splits["train"]
    torch.default_generator.manual_seed(config.seed)
    network = Network(config, run.record.sizes)
    if not fresh:
        return network
    if isinstance(network.embedding, FrameEmbedding) and train.inputs is not None:
        mean, deviation = map(torch.from_numpy, train.inputs.statistics())
        network.embedding.mean.copy_(mean)
        least = (
            _LEAST_COMMON_DEVIATION if run.record.skeleton and config.input.keypoints.common else 0
        )
        network.embedding.deviation.copy_(deviation.clamp(min=least))
        if run.record.skeleton:
            # A point that training never sees must not count when another estimator gives it.
            network.embedding.project.weight.data[:, (mean == 0) & (deviation == 1)] = 0
    if network.space is not None and teacher is not None and config.sem.whiten:
        rows = np.unique(teacher.rows(material.text_splits["train"].texts))
        # Rows are in the order of their hashes, so the first are a random sample.
        network.space.whiten(teacher.table[rows[:_WHITENING_SENTENCES]], config.sem.whitening_floor)
    if material.earlier is not None:
        inherit_weights(network, material.earlier, run)
    return network


def _languages(material: Material) -> list[str]:
    earlier = material.earlier
    return (
        earlier.record.languages if earlier and earlier.config.writes_text else material.languages
    )


def _vocabulary(material: Material) -> Vocabulary:
    config, earlier = material.config, material.earlier
    vocabulary: Vocabulary
    if earlier is not None and earlier.config.writes_text:
        require_same(earlier, "model.decoder", earlier.config.model.decoder, config.model.decoder)
        require_same(
            earlier, "text.lowercase", earlier.config.text.lowercase, config.text.lowercase
        )
        vocabulary, owner = earlier.vocabulary, str(earlier.path)
    elif config.model.pretrained:
        owner = config.model.decoder
        vocabulary = PretrainedVocabulary.of(owner, material.languages)
    else:
        sentences = material.text_splits["train"].texts
        size = 1500 if material.corpora[0].manifest.corpus.name == "phoenix2014t" else 5000
        size = size if len(material.corpora) == 1 else 5000
        if material.stream is not None:
            lines = material.stream.sample(_VOCABULARY_SENTENCES)
            sentences = sentences + [normalise(text, config.text.lowercase) for _, text in lines]
            size = 32_000
        size = config.text.vocabulary_size or size
        return OwnVocabulary.learn(sentences, material.languages, config.text.tokens, size)
    if missing := [each for each in material.languages if each not in vocabulary.starts]:
        raise SigndataError(
            f"{owner} has no token for the language {some_of(missing)}. Choose another, or give "
            "the samples the ISO 639 code of a language that it knows, such as de or deu."
        )
    return vocabulary


def _check_pretrained_encoder(config: Config) -> None:
    if config.has_sign2sem and config.sem.encoder != "scratch":
        from signdata.translation.network.pretrained import positions

        if config.input.max_frames > (longest := positions(config.sem.encoder_name)):
            raise UsageError(
                f"{config.sem.encoder_name} reads at most {longest} frames, but input.max_frames "
                f"is {config.input.max_frames}. Lower it, or set sem.encoder to 'scratch'."
            )


def _count_unusable(examples: Examples, config: Config) -> dict[str, int]:
    limit = config.text.max_tokens
    if not len(examples.usable):
        raise SigndataError(f"Every training sentence is over text.max_tokens ({limit}). Raise it.")
    too_long = len(examples.ids) - len(examples.usable)
    found = {"too_long": (too_long, f"have over {limit} tokens and are left out")}
    if examples.glosses is not None:
        # CTC needs a frame for each gloss, and one more between equal neighbours.
        needed = np.array(
            [len(row) + sum(a == b for a, b in pairwise(row)) for row in examples.glosses]
        )
        crowded = int(np.sum(needed > examples.lengths))
        found["without_glosses"] = int(np.sum(needed == 0)), "have no glosses and add no gloss loss"
        found["too_short_for_ctc"] = crowded, "have too few frames and add no gloss loss"
    for count, what in found.values():
        if count:
            log.warning("%s training samples %s.", f"{count:,}", what)
    return {"used": len(examples.usable)} | {name: count for name, (count, _) in found.items()}

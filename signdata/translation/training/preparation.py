"""What is settled once, before the first step: vocabulary, teacher's vectors, first weights."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from signdata import atomic
from signdata.analysis.evaluation.signing import gloss_tiers
from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading import GlossVocabulary, TierTokens
from signdata.loading.likeness import typical_value
from signdata.translation.config import Config
from signdata.translation.ctc import frames_needed
from signdata.translation.data.examples import Examples
from signdata.translation.data.variation import signer_directions
from signdata.translation.network.bigrams import count_pairs
from signdata.translation.network.frames import FrameEmbedding
from signdata.translation.network.model import Network, Sizes
from signdata.translation.run import (
    GLOSSES_FILE,
    SAMPLES_FILE,
    TEXTS_FILE,
    VALIDATED_FILE,
    Run,
    RunRecord,
    write_record,
    write_samples,
)
from signdata.translation.targets import Tokens, make_target
from signdata.translation.teacher import Teacher
from signdata.translation.training.coverage import count_losses
from signdata.translation.training.training_data import TrainingData
from signdata.translation.vocabulary import (
    OwnVocabulary,
    PretrainedVocabulary,
    Vocabulary,
    normalise,
)

_VOCABULARY_SENTENCES = 2_000_000
_WHITENING_SENTENCES = 50_000
# Shoulder widths. Estimators differ by about this, which must not look huge on a steady point.
_LEAST_COMMON_DEVIATION = 0.1
# Most samples must keep this many frames for each token, since training also plays them faster.
_FRAMES_A_TOKEN, _MOST_SAMPLES = 1.5, 0.95


def prepare(
    folder: Path, data: TrainingData, teacher: Teacher | None, preset: dict[str, Any]
) -> None:
    """Write all of the run but its weights. The record comes last."""
    config, train = data.config, data.splits["train"]
    _check_pretrained_encoder(config)
    vocabulary, languages = _vocabulary(data)
    tier_tokens, of_glosses = _tier_vocabulary(data) if config.target == "tiers" else ([], [])
    target = make_target(config, vocabulary, data.glosses, tier_tokens, of_glosses)
    examples = train.examples(target, vocabulary=vocabulary)
    halvings, text_ctc = _frame_use(data, examples, languages)
    counts = {name: dict(split.counts) for name, split in data.splits.items()}
    counts["train"] |= count_losses(data, examples, vocabulary, halvings)
    if data.stream:
        counts["pretrain"] = {"used": data.stream.sentences, "too_long": data.stream.too_long}
    if vocabulary is not None:
        vocabulary.save(folder)
    if (texts := data.training_texts()) is not None:
        atomic.write_text(folder / TEXTS_FILE, json.dumps(texts, ensure_ascii=False, indent=0))
    if config.target == "glosses":
        atomic.write_text(folder / GLOSSES_FILE, json.dumps(train.glosses(), ensure_ascii=False))
    if teacher is not None:
        teacher.learn(data.teacher_sentences(), keep=True)
    write_samples(folder / SAMPLES_FILE, data.training_samples())
    write_samples(folder / VALIDATED_FILE, data.validation_samples())
    sizes = Sizes(
        input=train.inputs.width if train.inputs else 0,
        glosses=len(GlossVocabulary(data.glosses)) if data.glosses else 0,
        sem=teacher.table.shape[1] if teacher else 0,
        vocabulary=target.size if target else 0,
        text_input=vocabulary.size if vocabulary and config.source == "text" else 0,
        halvings=halvings,
        text_ctc=text_ctc,
        gloss_pairs=len(count_pairs(examples.targets)) if config.system == "sign2gloss" else 0,
    )
    longest = max(len(examples.targets[index]) for index in examples.usable)
    lengths = train.inputs.whole_lengths if train.inputs else examples.lengths
    record = RunRecord(
        config=config,
        preset=preset,
        started_from=data.earlier.final_digest() if data.earlier else None,
        sizes=sizes,
        features=data.features,
        typical_value=data.features
        and typical_value(train.corpora[0].features(data.features.name)),
        skeleton=data.skeleton,
        tracks=data.tracks,
        languages=languages,
        glosses=data.glosses,
        tier_tokens=tier_tokens,
        gloss_tiers=of_glosses,
        vocabulary_checksum=vocabulary.checksum if isinstance(vocabulary, OwnVocabulary) else None,
        templates=vocabulary.templates if isinstance(vocabulary, PretrainedVocabulary) else None,
        longest_input=int(lengths[examples.usable].max()) if examples.inputs else None,
        longest_output=longest + longest // 4 + 2,
        data=data.identity,
        counts=counts,
    )
    write_record(folder, record)


def first_network(run: Run, data: TrainingData, teacher: Teacher | None, fresh: bool) -> Network:
    """Unless `fresh`, a checkpoint is about to overwrite every value."""
    config, train = data.config, data.splits["train"]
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
            network.embedding.ignore((mean == 0) & (deviation == 1))
    if network.space is not None and teacher is not None and config.sem.whiten:
        rows = np.unique(teacher.rows(data.text_splits["train"].texts))
        # Rows are in the order of their hashes, so the first are a random sample.
        network.space.whiten(teacher.table[rows[:_WHITENING_SENTENCES]], config.sem.whitening_floor)
    if data.earlier is not None:
        data.earlier.give_weights(network, run.record)
    if network.bigrams is not None:
        network.bigrams.pairs.copy_(count_pairs(train.examples(run.target).targets))
    if isinstance(first := network.embedding, FrameEmbedding) and config.input.shift:
        standard = first.mean, first.deviation, len(first.directions)
        first.directions.copy_(signer_directions(train.examples(run.target), *standard))
    return network


def _frame_use(data: TrainingData, examples: Examples, languages: list[str]) -> tuple[int, bool]:
    """How often the frames are halved, and whether CTC spells the text from them.

    Either needs frames to spare. CTC also needs a vocabulary of our own, and is not told which of
    several languages to write.
    """
    config, model = data.config, data.config.model
    if config.source != "signs":
        return 0, False

    def spare(rows: Sequence[Sequence[int] | Tokens], halvings: int) -> bool:
        needed = np.array(list(map(frames_needed, rows))) * _FRAMES_A_TOKEN
        enough = (examples.lengths >> halvings) >= needed
        return bool(enough[examples.usable].sum() >= _MOST_SAMPLES * len(examples.usable))

    text: list[Tokens] = [row[1:-1] for row in examples.targets]
    if config.target is None:
        text = [np.arange(len(sentence.split()), dtype=np.int32) for sentence in examples.texts]
    wanted = [text, examples.glosses or text]
    options = range(min(model.halvings, model.convolutions) + 1)
    halvings = max((n for n in options if all(spare(rows, n) for rows in wanted)), default=0)
    if data.earlier is not None and data.earlier.config.source == "signs":
        # Its layers are used to their own strides, but the gloss loss cannot do without frames.
        inherited = data.earlier.record.sizes.halvings
        halvings = min(halvings, inherited) if examples.glosses else inherited
    suits = config.target == "text" and not model.pretrained and len(languages) == 1
    return halvings, bool(model.text_ctc) and suits and spare(text, halvings)


def _vocabulary(data: TrainingData) -> tuple[Vocabulary | None, list[str]]:
    """Of the text, if the run reads or writes any, and the run's languages."""
    config, earlier, languages = data.config, data.earlier, data.languages
    if not config.has_text_vocabulary:
        return None, languages
    if earlier is not None and (vocabulary := earlier.text_vocabulary()):
        owner, languages = str(earlier.path), earlier.record.languages
    elif config.model.pretrained:
        owner = config.model.decoder
        vocabulary = PretrainedVocabulary.of(owner, languages)
    else:
        return _learnt_vocabulary(data), languages
    if missing := [each for each in data.languages if each not in vocabulary.starts]:
        raise SigndataError(
            f"{owner} has no token for the language {some_of(missing)}. Choose another, or give "
            "the samples the ISO 639 code of a language that it knows, such as de or deu."
        )
    return vocabulary, languages


def _learnt_vocabulary(data: TrainingData) -> OwnVocabulary:
    settings, sentences, size = data.config.text, data.text_splits["train"].texts, 5000
    if data.stream is not None:
        lines = data.stream.sample(_VOCABULARY_SENTENCES)
        sentences = sentences + [normalise(text, settings.lowercase) for _, text in lines]
        size = 32_000
    elif len(data.corpora) == 1:
        size = settings.vocabulary_size_by_corpus.get(data.corpora[0].manifest.corpus.name, size)
    size = settings.vocabulary_size or size
    return OwnVocabulary.learn(sentences, data.languages, settings.tokens, size)


def _tier_vocabulary(data: TrainingData) -> tuple[list[str], list[str]]:
    """The tokens of the tiers, and the tiers that hold the glosses."""
    settings, corpora = data.config.tiers, data.splits["train"].corpora
    tokens = TierTokens(corpora, settings.names, settings.step).vocabulary.glosses
    inherited = data.earlier.record.tier_tokens if data.earlier else []
    found = (gloss_tiers(corpus, settings.names) for corpus in corpora if len(corpus))
    return inherited or tokens, list(dict.fromkeys(chain.from_iterable(found)))


def _check_pretrained_encoder(config: Config) -> None:
    if config.has_sign2sem and config.sem.encoder != "scratch":
        from signdata.translation.network.pretrained import positions

        if config.input.max_frames > (longest := positions(config.sem.encoder_name)):
            raise UsageError(
                f"{config.sem.encoder_name} reads at most {longest} frames, but input.max_frames "
                f"is {config.input.max_frames}. Lower it, or set sem.encoder to 'scratch'."
            )

"""The data of a run, opened and checked against the configuration before any work is done."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import xxhash

from signdata import store
from signdata.analysis.held_out import TrainingSamples
from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading import GlossVocabulary
from signdata.loading.likeness import check_features
from signdata.schema import Skeleton, StreamInfo
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation.config import Config
from signdata.translation.data.compatibility import check_skeleton, keypoints_of
from signdata.translation.data.splicing import splice
from signdata.translation.data.split import NOBODY_SEEN, SplitData
from signdata.translation.data.text_stream import LONGEST_LINE, Line, TextStream
from signdata.translation.run import RunRecord
from signdata.translation.training.start_from import EarlierRun
from signdata.translation.vocabulary import normalise

log = logging.getLogger(__name__)

SPLITS = ("train", "validation")


def open_corpora(
    datasets: Sequence[str | Path | Corpus], selection: Selection | None, input: str | None
) -> list[Corpus]:
    """With a track as their keypoints, if `input` names one."""
    if not datasets:
        raise UsageError("Give at least one data set to train on.")
    if selection is not None and selection.split is not None:
        raise UsageError(
            "Training takes the train and validation splits itself, so leave --split out. "
            "To use other splits, give --split-file."
        )
    opened = (each if isinstance(each, Corpus) else store.open(each) for each in datasets)
    corpora = [corpus.select(selection) for corpus in opened]
    for split in SPLITS:
        if all(split not in corpus.splits for corpus in corpora):
            where = ", ".join(f"{each.path} ({each.selection.describe()})" for each in corpora)
            raise SigndataError(
                f"There is no {split} sample in {where}. Select more, or make splits with "
                "`signdata split` and give its file as --split-file."
            )
        for corpus in corpora:
            if split not in corpus.splits:
                log.warning("%s has no %s sample.", corpus.path, split)
    if any(input in corpus.track_names for corpus in corpora):
        return [corpus.with_track(input) for corpus in corpora]
    return corpora


@dataclass(frozen=True, eq=False)
class TrainingData:
    config: Config
    corpora: Sequence[Corpus]
    earlier: EarlierRun | None
    features: StreamInfo | None
    skeleton: Skeleton | None
    glosses: list[str]
    """The gloss vocabulary, where the run has one."""
    splits: Mapping[str, SplitData]
    text_splits: Mapping[str, SplitData]
    """For `sem2text`, which also learns from the samples that lack the input."""
    stream: TextStream | None

    @classmethod
    def open(
        cls,
        corpora: Sequence[Corpus],
        config: Config,
        earlier: EarlierRun | None,
        begun: RunRecord | None,
    ) -> Self:
        """`config` is resolved. A run that is `begun` keeps the samples that it began with."""
        features, skeleton = _features(corpora, config), _skeleton(corpora, config)
        glosses: list[str] = []
        if config.has_gloss_vocabulary:
            inherited = earlier.record.glosses if earlier else []
            glosses = inherited or GlossVocabulary.of(_having(corpora, "train")).glosses

        def read(text_only: bool) -> dict[str, SplitData]:
            return {
                name: SplitData.of(
                    _having(corpora, name),
                    config,
                    glosses=glosses,
                    text_only=text_only,
                    training=name == "train",
                    all_seen=begun is not None and NOBODY_SEEN not in begun.counts[name],
                )
                for name in SPLITS
            }

        splits = read(text_only=False)
        text_splits = read(text_only=True) if config.input.name and config.has_sem2text else splits
        stream = TextStream(config.text.pretrain) if "pretrain" in config.stages else None
        data = cls(
            config, corpora, earlier, features, skeleton, glosses, splits, text_splits, stream
        )
        data._check_contents()
        return data

    @property
    def tracks(self) -> list[StreamInfo | None]:
        return [keypoints_of(corpus).info for corpus in self.corpora] if self.skeleton else []

    @cached_property
    def spliced(self) -> list[Line]:
        if not self.config.sem.spliced or "sem2text" not in self.config.stages:
            return []
        train = self.text_splits["train"]
        return splice(zip(train.languages, train.texts, strict=True), self.config.sem.spliced)

    @cached_property
    def languages(self) -> list[str]:
        return sorted({*self.text_splits["train"].languages, *self.config.text.pretrain})

    @cached_property
    def own_training_samples(self) -> TrainingSamples:
        return self._samples_of("train")

    def _samples_of(self, split: str) -> TrainingSamples:
        arrays = self.config.source == "signs"
        parts = (TrainingSamples.of(each, arrays=arrays) for each in _having(self.corpora, split))
        return TrainingSamples.joined(parts)

    def training_samples(self) -> TrainingSamples:
        """With those of the run that it starts from."""
        inherited = [self.earlier.training_samples()] if self.earlier else []
        return TrainingSamples.joined([*inherited, self.own_training_samples])

    def validation_samples(self) -> TrainingSamples:
        """With those of the run that it starts from."""
        inherited = [self.earlier.validation_samples()] if self.earlier else []
        return TrainingSamples.joined([*inherited, self._samples_of("validation")])

    def teacher_sentences(self) -> set[str]:
        """The test split's too, so that a copy of the cache serves any system on these splits."""
        corpora = (each for split in (*SPLITS, "test") for each in _having(self.corpora, split))
        texts = chain.from_iterable(corpus.column("text").to_pylist() for corpus in corpora)
        real = {normalise(text, self.config.text.lowercase) for text in texts if text}
        return real | {text for _, text in self.spliced}

    def training_texts(self) -> list[str] | None:
        """With those of the run that it starts from; None if some are unknown."""
        own = list(filter(None, self.text_splits["train"].texts))
        texts = self.earlier.texts_with(own, self.own_training_samples) if self.earlier else own
        return None if texts is None else sorted(texts)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What the result depends on. Moving a data set changes nothing."""
        described = []
        for corpus in self.corpora:
            digest = xxhash.xxh3_64(corpus.rows.tobytes())
            digest.update(" ".join(corpus.column("split").to_pylist()).encode())
            shards = list(corpus.manifest.shards)
            # The test split's features may come later, without stopping a run from resuming.
            used = corpus.select(split=[split for split in corpus.splits if split in SPLITS])
            if self.features:
                stream = corpus.folder.stream("features", self.features.name)
                shards += stream.shards.holding(used.rows)
            elif self.skeleton and (track := keypoints_of(used)).info:
                shards += track.shards
            digest.update("".join(shard.checksum for shard in shards).encode())
            described.append({"corpus": corpus.manifest.corpus.name, "content": digest.hexdigest()})
        return {"datasets": described, "pretraining_text": self.stream and self.stream.digest}

    def check_held_out(self) -> None:
        trainers = {"This run would train on": self.own_training_samples}
        if self.earlier:
            trainers[f"{self.earlier.path} was trained on"] = self.earlier.training_samples()
        for corpus in _having(self.corpora, "validation"):
            for who, trained in trainers.items():
                trained.require_held_out(corpus, who, "validation samples")

    def _check_contents(self) -> None:
        config = self.config
        for name, split in self.splits.items():
            if not split.ids:
                raise SigndataError(f"No {name} sample has a text, so there is nothing to learn.")
            lacking = {config.target: split.counts.get("without_target")}
            if split.inputs is None:  # Otherwise the loader has said so.
                lacking["text"] = split.counts["without_text"]
            for what, count in lacking.items():
                if count:
                    log.warning(
                        "%s %s samples have no %s and are left out.", f"{count:,}", name, what
                    )
        if config.supervision == "gloss" and not any(self.splits["train"].glosses()):
            raise SigndataError("No training sample has glosses. Set supervise to 'sem' or 'none'.")
        if strange := set(self.text_splits["validation"].languages) - set(self.languages):
            raise SigndataError(
                f"Validation has the language {some_of(sorted(strange))}, but training only "
                f"{some_of(self.languages)}. Give every language training samples."
            )
        if self.stream and self.stream.too_long:
            log.warning(
                "%s lines of the pretraining text are over %s characters and are left out.",
                f"{self.stream.too_long:,}",
                f"{LONGEST_LINE:,}",
            )


def _having(corpora: Sequence[Corpus], split: str) -> list[Corpus]:
    return [corpus.select(split=split) for corpus in corpora if split in corpus.splits]


def _features(corpora: Sequence[Corpus], config: Config) -> StreamInfo | None:
    """Those that the run reads, which must be made alike in all data sets."""
    name, (first, *others) = config.input.name, corpora
    if name in (None, "keypoints") or any(name not in each.feature_names for each in corpora):
        return None
    info = first.features(str(name)).info
    for corpus in others:
        check_features(corpus.features(info.name), info, str(first.path))
    return info


def _skeleton(corpora: Sequence[Corpus], config: Config) -> Skeleton | None:
    if config.input.name != "keypoints":
        return None
    skeleton, owner = keypoints_of(corpora[0]).skeleton, str(corpora[0].path)
    for corpus in corpora:
        found = keypoints_of(corpus).skeleton
        check_skeleton(found, str(corpus.path), skeleton, owner, config.input.keypoints)
    return skeleton

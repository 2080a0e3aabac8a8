"""The data of a run, opened and checked against the configuration before any work is done."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from signdata import store
from signdata.analysis.held_out import TrainingSamples
from signdata.errors import SigndataError, UsageError, some_of
from signdata.schema import Skeleton, StreamInfo
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation.config import Config
from signdata.translation.data.compatibility import (
    check_features,
    check_skeleton,
    has_keypoints,
    keypoints_of,
    usual_pipeline,
)
from signdata.translation.data.splicing import splice
from signdata.translation.data.split import SplitData
from signdata.translation.data.text_stream import LONGEST_LINE, Line, TextStream
from signdata.translation.run import Run

log = logging.getLogger(__name__)

SPLITS = ("train", "validation")


class Material:
    def __init__(
        self,
        datasets: Sequence[str | Path | Corpus],
        selection: Selection | None,
        config: Config,
        begun: Run | None = None,
    ) -> None:
        if not datasets:
            raise UsageError("Give at least one data set to train on.")
        if selection is not None and selection.split is not None:
            raise UsageError(
                "Training takes the train and validation splits itself, so leave --split out. "
                "To use other splits, give --split-file."
            )
        opened = (each if isinstance(each, Corpus) else store.open(each) for each in datasets)
        self.corpora = [corpus.select(selection) for corpus in opened]
        if any(config.input.name in corpus.track_names for corpus in self.corpora):
            self.corpora = [corpus.with_track(config.input.name) for corpus in self.corpora]
            config = _with_input(config, name="keypoints")
        self._parts = {split: self._having(split) for split in SPLITS}
        self.earlier = Run(config.start_from) if config.start_from else None
        self.features: StreamInfo | None = None
        self.skeleton: Skeleton | None = None
        self.tracks: list[StreamInfo | None] = []

        self.config = _with_input(config, name=self._input_name(config))
        self._check_same_input(begun)
        inherited = (self.earlier.record.glosses or None) if self.earlier else None
        train = SplitData(self._parts["train"], self.config, glosses=inherited, training=True)
        self.glosses: list[str] = []
        if train.inputs is not None:
            self.config = _with_input(self.config, fps=train.inputs.fps)
            if self.config.input.name == "glosses" or self.config.supervision == "gloss":
                self.glosses = train.inputs.vocabulary.glosses
        validation = SplitData(self._parts["validation"], self.config, glosses=self.glosses)
        self.splits = {"train": train, "validation": validation}
        self.stream = TextStream(config.text.pretrain) if "pretrain" in config.stages else None
        self._check_contents()

    @cached_property
    def text_splits(self) -> dict[str, SplitData]:
        """For `sem2text`, which also learns from the samples that lack the input."""
        if self.config.input.name is None or not self.config.has_sem2text:
            return self.splits
        return {
            name: SplitData(corpora, self.config, text_only=True, training=name == "train")
            for name, corpora in self._parts.items()
        }

    @cached_property
    def spliced(self) -> list[Line]:
        if not self.config.sem.spliced or "sem2text" not in self.config.stages:
            return []
        train = self.text_splits["train"]
        return splice(zip(train.languages, train.texts, strict=True), self.config.sem.spliced)

    @cached_property
    def languages(self) -> list[str]:
        taught = {*self.text_splits["train"].languages, *self.config.text.pretrain}
        return sorted(taught)

    @cached_property
    def own_training_samples(self) -> TrainingSamples:
        sees_signing = self.config.input.name not in (None, "glosses")
        parts = (TrainingSamples.of(each, arrays=sees_signing) for each in self._parts["train"])
        return TrainingSamples.joined(parts)

    def training_samples(self) -> TrainingSamples:
        inherited = [self.earlier.training_samples()] if self.earlier else []
        return TrainingSamples.joined([*inherited, self.own_training_samples])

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

    def _having(self, split: str) -> list[Corpus]:
        found = [corpus.select(split=split) for corpus in self.corpora if split in corpus.splits]
        if not found:
            where = ", ".join(f"{each.path} ({each.selection.describe()})" for each in self.corpora)
            raise SigndataError(
                f"There is no {split} sample in {where}. Select more, or make splits with "
                "`signdata split` and give its file as --split-file."
            )
        for corpus in self.corpora:
            if split not in corpus.splits:
                log.warning("%s has no %s sample.", corpus.path, split)
        return found

    def _input_name(self, config: Config) -> str | None:
        if config.system in ("sem2text", "gloss2text"):
            return "glosses" if config.system == "gloss2text" else None
        if config.input.name is not None:
            return config.input.name
        shared = sorted(set.intersection(*(set(each.feature_names) for each in self.corpora)))
        if len(shared) == 1:
            log.info("The input is %s.", shared[0])
            return shared[0]
        if shared:
            raise UsageError(f"There are several features: {some_of(shared)}. Choose with --input.")
        if all(map(has_keypoints, self.corpora)):
            log.info("The input is keypoints.")
            return "keypoints"
        raise SigndataError(
            f"{' and '.join(str(each.path) for each in self.corpora)} must have keypoints, or "
            "features of one name. Add some with `signdata keypoints` or `signdata features`, "
            "or train on text alone with --system gloss2text or sem2text."
        )

    def _check_same_input(self, begun: Run | None) -> None:
        settings, first = self.config.input, self.corpora[0]
        if settings.name == "keypoints":
            tracks = [keypoints_of(corpus) for corpus in self.corpora]
            pipeline = usual_pipeline(
                settings.keypoints,
                [track.skeleton for track in tracks],
                begun.record if begun else None,
                self.earlier.record if self.earlier else None,
            )
            self.config = _with_input(self.config, keypoints=pipeline)
            self.skeleton, self.tracks = tracks[0].skeleton, [track.info for track in tracks]
            for corpus, track in zip(self.corpora, tracks, strict=True):
                check_skeleton(
                    track.skeleton, str(corpus.path), self.skeleton, str(first.path), pipeline
                )
        elif settings.name and all(settings.name in each.feature_names for each in self.corpora):
            self.features = first.features(settings.name).info
            for corpus in self.corpora[1:]:
                check_features(corpus, self.features, str(first.path))

    def _check_contents(self) -> None:
        for name, split in self.splits.items():
            if not split.ids:
                raise SigndataError(f"No {name} sample has a text, so there is nothing to learn.")
            if split.inputs is None and (missing := split.counts["without_text"]):
                log.warning("%s %s samples have no text and are left out.", f"{missing:,}", name)
        if self.config.supervision == "gloss" and not any(self.splits["train"].glosses()):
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

    def check_held_out(self) -> None:
        trainers = {"This run would train on": self.own_training_samples}
        if self.earlier:
            trainers[f"{self.earlier.path} was trained on"] = self.earlier.training_samples()
        for corpus in self._parts["validation"]:
            for who, trained in trainers.items():
                trained.require_held_out(corpus, who, "validation samples")


def _with_input(config: Config, **settings: Any) -> Config:
    return config.model_copy(update={"input": config.input.model_copy(update=settings)})

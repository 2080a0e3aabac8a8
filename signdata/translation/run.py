"""The run folder: everything that translation needs, and the record of how it was trained."""

from __future__ import annotations

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel, ValidationError

from signdata import atomic
from signdata.analysis.held_out import TrainingSamples
from signdata.errors import SigndataError
from signdata.schema import Skeleton, StreamInfo
from signdata.translation.config import Config, StageName
from signdata.translation.network.model import Network, Sizes
from signdata.translation.targets import Target, make_target
from signdata.translation.teacher import CACHE_FILE, Teacher
from signdata.translation.templates import Template
from signdata.translation.tensor_file import read_tensors, stored_digest, write_tensors
from signdata.translation.vocabulary import OwnVocabulary, PretrainedVocabulary, Vocabulary
from signdata.validation import describe, read_versioned

FORMAT_VERSION = 1

RECORD_FILE = "run.json"
WEIGHTS_FILE = "model.safetensors"
HISTORY_FILE = "history.jsonl"
TEXTS_FILE = "training_texts.json"
GLOSSES_FILE = "training_glosses.json"
SAMPLES_FILE = "training_samples.safetensors"
VALIDATED_FILE = "validation_samples.safetensors"
EVALUATED_FILE = "weights.digest"  # in an evaluation's folder

_COPY_AGAIN = "Copy the whole run folder again."


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    finished: bool = False
    config: Config
    """With what the data decided filled in, such as the input's name and frame rate."""
    preset: dict[str, Any] | None = None
    """The settings that the preset gave when the run began."""
    started_from: str | None = None
    """The digest of the weights of `start_from`, if that run was finished."""
    sizes: Sizes
    features: StreamInfo | None = None
    typical_value: float | None = None
    """The size of imported features' values in training, by which another unit is noticed."""
    skeleton: Skeleton | None = None
    tracks: list[StreamInfo | None] = []
    """For each data set, the track that served as its keypoints; None stands for its own."""
    languages: list[str]
    glosses: list[str] = []
    tier_tokens: list[str] = []
    gloss_tiers: list[str] = []
    """Those of the written tiers whose labels are the glosses."""
    vocabulary_checksum: str | None = None
    templates: dict[str, Template] | None = None
    """For each language, a pretrained decoder's special tokens around a sentence."""
    longest_input: int | None = None
    """The longest training input: its tokens, or its frames at the input's rate before any
    subsampling. None for a run that reads vectors, and in records that were written without it."""
    longest_output: int
    length_penalty: float = 1.0
    fusion: float = 0.0
    consensus: bool = False
    data: dict[str, Any]
    """The data sets, the selection and their digests."""
    counts: dict[str, dict[str, int]]
    """For each split, the samples used, and those left out or shortened, by cause; and any words
    or glosses that the vocabulary lacks."""


class SearchChoice(NamedTuple):
    length_penalty: float
    fusion: float
    consensus: bool


class Validation(BaseModel):
    """One validation during training, and one line of `history.jsonl`.

    Attributes:
        stage: The stage that was being trained.
        step: The updates of the weights so far in that stage.
        epoch: The passes over the training data so far in that stage.
        seconds: The time spent on the run so far, over all its stages and resumptions.
        learning_rate: The rate at that step.
        training_losses: Their means since the last validation.
        losses: On the validation split.
        scores: Of the searched output, by metric, from 0 to 100; for `sign2sem`, `spearman`.
        best: Whether it was the stage's best so far.
    """

    stage: StageName
    step: int
    epoch: float
    seconds: float
    learning_rate: float
    training_losses: dict[str, float]
    losses: dict[str, float]
    scores: dict[str, float]
    best: bool


class Run:
    """A folder that `train` wrote: its settings, its history and its weights.

    Args:
        path: The folder.

    Examples:
        >>> Run("signdata-demo/run").config.input.fps
        25.0
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.record = _read_record(self.path / RECORD_FILE)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def config(self) -> Config:
        """Every setting, with what the data decided filled in."""
        return self.record.config

    @property
    def search(self) -> SearchChoice:
        """What the end of training chose. Until then, what its validations search with."""
        record, given = self.record, self.config.search
        if record.finished:
            return SearchChoice(record.length_penalty, record.fusion, record.consensus)
        penalty, fusion = (1.0 if x is None else x for x in (given.length_penalty, given.fusion))
        return SearchChoice(penalty, fusion, consensus=False)

    @property
    def history(self) -> list[Validation]:
        """Every validation so far, in order."""
        file = self.path / HISTORY_FILE
        lines = file.read_bytes().splitlines() if file.exists() else []
        history = []
        for number, line in enumerate(lines, 1):
            try:
                history.append(Validation.model_validate_json(line))
            except ValidationError as error:
                raise _damaged(f"Line {number} of {file}", describe(error)) from error
        return history

    @property
    def best(self) -> dict[StageName, Validation]:
        """For each stage, the validation whose weights were kept."""
        return {entry.stage: entry for entry in self.history if entry.best}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """What spells the text that the run writes or reads."""
        if self.config.model.pretrained:
            return PretrainedVocabulary.load(
                self.path, self.record.languages, self.record.templates
            )
        return OwnVocabulary.load(self.path, self.record.vocabulary_checksum)

    @cached_property
    def target(self) -> Target | None:
        """What turns the run's output into tokens and back; None for `sign2sem`."""
        record, kind = self.record, self.config.target
        vocabulary = self.vocabulary if kind == "text" else None
        return make_target(
            self.config, vocabulary, record.glosses, record.tier_tokens, record.gloss_tiers
        )

    def training_texts(self) -> list[str] | None:
        """The training sentences; None for an exported model, or if they were deleted."""
        return self._listed(TEXTS_FILE)

    def training_glosses(self) -> list[list[str]] | None:
        """Those of each training sample, if the run writes glosses and is not an exported one."""
        return self._listed(GLOSSES_FILE)

    def _listed(self, name: str) -> list[Any] | None:
        file = self.path / name
        try:
            return list(json.loads(file.read_bytes())) if file.exists() else None
        except ValueError as error:
            raise _damaged(file, str(error)) from error

    def training_samples(self) -> TrainingSamples:
        """What tells the samples that it trained on, and those of the run it started from."""
        return self._samples(SAMPLES_FILE)

    def validation_samples(self) -> TrainingSamples:
        """The same for the samples by which the weights and the search were chosen."""
        return self._samples(VALIDATED_FILE)

    def _samples(self, name: str) -> TrainingSamples:
        if not (file := self.path / name).exists():
            return TrainingSamples()
        tensors = read_tensors(file, _COPY_AGAIN)[0]
        return TrainingSamples(**{name: tensor.numpy() for name, tensor in tensors.items()})

    def teacher(self, device: torch.device) -> Teacher:
        cache = self.config.sem.cache
        own = self.path / CACHE_FILE
        return Teacher(self.config.sem.teacher, cache if cache and cache.exists() else own, device)

    def weights(self) -> dict[str, torch.Tensor]:
        if not self.record.finished and not (self.path / WEIGHTS_FILE).exists():
            raise SigndataError(
                f"{self.path} has no weights yet. Repeat its `signdata train` command to go on."
            )
        return read_tensors(self.path / WEIGHTS_FILE, _COPY_AGAIN)[0]

    def weights_digest(self) -> str:
        return stored_digest(self.path / WEIGHTS_FILE, _COPY_AGAIN)

    def network(self) -> Network:
        weights = self.weights()
        with torch.random.fork_rng(devices=[]):
            network = Network(self.config, self.record.sizes, saved=self.path)
        try:
            network.restore(weights)
        except RuntimeError as error:
            raise SigndataError(
                f"{self.path / WEIGHTS_FILE} does not fit the network in {RECORD_FILE}: "
                f"{str(error).splitlines()[-1].strip():.200} {_COPY_AGAIN}"
            ) from error
        return network.eval().requires_grad_(False)

    def write_weights(self, network: Network) -> None:
        write_tensors(self.path / WEIGHTS_FILE, network.tensors())


def write_samples(file: Path, samples: TrainingSamples) -> None:
    tensors = {name: torch.from_numpy(array) for name, array in vars(samples).items() if len(array)}
    write_tensors(file, tensors)


def write_record(folder: Path, record: RunRecord) -> None:
    atomic.write_text(folder / RECORD_FILE, record.model_dump_json(indent=1) + "\n")


def _read_record(file: Path) -> RunRecord:
    if not file.is_file():
        raise SigndataError(
            f"{file.parent} is not a run: it has no {file.name}. Give the folder that "
            "`signdata train` wrote."
        )
    return read_versioned(file, RunRecord, FORMAT_VERSION, _damaged)


def _damaged(where: Path | str, cause: str) -> SigndataError:
    return SigndataError(f"{where} is damaged: {cause}. {_COPY_AGAIN}")

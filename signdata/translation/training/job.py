"""`train`: from data sets to a finished run, through all the stages of a system."""

from __future__ import annotations

import gc
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from signdata.devices import explaining_full_memory
from signdata.errors import SigndataError
from signdata.jobs import Workspace
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation import processes
from signdata.translation.config import Config, StageName
from signdata.translation.data.feed import CorpusOrder, Order, StreamOrder
from signdata.translation.hub import model_config
from signdata.translation.presets import configure
from signdata.translation.run import RECORD_FILE, Run, write_record
from signdata.translation.teacher import CACHE_FILE, Teacher
from signdata.translation.training.checkpoint import Checkpoint, Progress, copy_into
from signdata.translation.training.curves import Curves
from signdata.translation.training.loop import Session, StageTrainer
from signdata.translation.training.material import Material
from signdata.translation.training.optimiser import rate_for_width
from signdata.translation.training.preparation import first_network, prepare, teacher_sentences
from signdata.translation.training.validation import Validator

log = logging.getLogger(__name__)

CHECKPOINT_FILE = "checkpoint.safetensors"
_LESS_MEMORY = (
    "halve training.batch_size and double training.accumulate, which keeps each update's size. "
    "If even a batch of one is too much, choose a smaller model"
)

DataSet = str | Path | Corpus


def train(
    datasets: DataSet | Sequence[DataSet],
    out: str | os.PathLike[str],
    *,
    system: str | None = None,
    input: str | None = None,
    preset: str | None = None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    selection: Selection | None = None,
) -> Run:
    """Train on the train splits, choosing on the validation splits. Call it again to resume."""
    settings = configure(config, system=system, input=input, preset=preset)
    device = processes.join(settings.machine.device)
    folder = Path(out)
    with processes.first_one_speaks():
        many = [datasets] if isinstance(datasets, str | Path | Corpus) else datasets
        begun = Run(folder) if (folder / RECORD_FILE).exists() else None
        settings = _with_decoder_rates(_with_total_batches(settings), begun)
        material = Material(many, selection, settings, begun)
        if begun is None:
            material.check_held_out()  # A run under way cannot change its samples, and may finish.
        finished = begun is not None and _check_same_job(begun, material)
        with _claimed(folder, material, finished) as work:
            if not finished:
                # The caller's random numbers go on afterwards as if we had drawn none.
                with (
                    torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
                    processes.made_current(device),
                    explaining_full_memory(_LESS_MEMORY),
                ):
                    _train(folder, material, device, work)
    return Run(folder)


def _with_total_batches(config: Config) -> Config:
    def total(name: str) -> object:
        stage = getattr(config.training, name)
        factor = processes.count() if stage.batch_per_process else 1
        frames = stage.batch_frames and stage.batch_frames * factor
        sizes = {"batch_size": stage.batch_size * factor, "batch_frames": frames}
        return stage.model_copy(update={**sizes, "batch_per_process": False})

    stages: dict[str, object] = {name: total(name) for name in config.stages}
    return config.model_copy(update={"training": config.training.model_copy(update=stages)})


def _with_decoder_rates(config: Config, begun: Run | None) -> Config:
    """`auto` becomes what suits the decoder, or what the run was begun with."""

    def rate(name: str) -> object:
        if begun is not None:
            return getattr(begun.config.training, name).decoder_learning_rate
        if not config.model.pretrained:
            return None
        return rate_for_width(model_config(config.model.decoder).hidden_size)

    stages = {
        name: stage.model_copy(update={"decoder_learning_rate": rate(name)})
        for name, stage in config.training
        if stage.decoder_learning_rate == "auto"
    }
    return config.model_copy(update={"training": config.training.model_copy(update=stages)})


def _identity(config: Config, data: dict[str, Any]) -> dict[str, Any]:
    movable: Any = {"machine": True, "sem": {"cache"}, "text": {"pretrain"}}
    if not config.input.keypoints.common:  # as runs were begun before there was that setting
        movable["input"] = {"keypoints": {"common"}}
    movable["training"] = {  # likewise
        name: {"decoder_learning_rate"}
        for name, stage in config.training
        if stage.decoder_learning_rate is None
    }
    return {**config.model_dump(mode="json", exclude=movable), **data}


def _check_same_job(run: Run, material: Material) -> bool:
    """Whether the run is finished. An unfinished one is checked by its workspace."""
    if not run.record.finished:
        return False
    if _identity(run.config, run.record.data) != _identity(material.config, material.identity()):
        raise SigndataError(
            f"{run.path} is a finished run with other data or settings. Give a new folder; to "
            f"train on from its weights, set start_from to it."
        )
    log.info("%s is already trained.", run.path)
    return True


@contextmanager
def _claimed(folder: Path, material: Material, finished: bool) -> Iterator[Workspace | None]:
    """The first process locks the folder. It alone writes there."""
    processes.wait()  # until all have seen the folder as it was
    if processes.rank():
        yield None
    else:
        identity = _identity(material.config, material.identity())
        with Workspace(folder, identity, update=finished, across_releases=True) as work:
            try:
                yield work
            except SigndataError:
                # With nothing to resume, the corrected command should find the folder free.
                if not finished and not any(work.spool.iterdir()):
                    work.discard()
                raise
            work.finish()
    processes.wait()


def _train(folder: Path, material: Material, device: torch.device, work: Workspace | None) -> None:
    config = material.config
    if work is not None:
        teacher = _teacher(config, folder, device)
        if not (folder / RECORD_FILE).exists():
            prepare(folder, material, teacher)
        elif teacher is not None:
            teacher.learn(teacher_sentences(material), keep=True)
    path = processes.gathered(work and work.spool / CHECKPOINT_FILE)[0]
    assert isinstance(path, Path)
    if work is None:
        teacher = _teacher(config, folder, device)

    run = Run(folder)
    checkpoint = Checkpoint.read(path) if path.exists() else None
    network = first_network(run, material, teacher, fresh=checkpoint is None).to(device)
    progress = Progress()
    if checkpoint is not None:
        copy_into(network.tensors(), checkpoint.network)
        progress = checkpoint.progress
        log.info(
            "Resuming %s at step %s.", list(config.stages)[progress.stage], f"{progress.step:,}"
        )
    elif work is not None:
        network.save_shapes(folder)
    if processes.count() > 1:
        for tensor in network.tensors().values():
            distributed.broadcast(tensor.detach(), src=0)

    precision = config.machine.precision
    bfloat16 = processes.has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    size = sum(parameter.numel() for parameter in network.parameters())
    log.info("Training %s, %s parameters, on %s.", config.system, f"{size:,}", device)
    curves = Curves(folder) if work else None
    session = Session(run, config, network, teacher, device, bfloat16, path, curves)
    for name in list(config.stages)[progress.stage :]:
        if teacher is not None and name != "pretrain":
            teacher.release()
        order, validator = _stage_data(session, material, name)
        trainer = StageTrainer(session, name, order, validator, progress)
        if checkpoint is not None:
            trainer.resume(checkpoint)
            checkpoint = None
        trainer.train()
        progress = trainer.progress.next_stage()
        del trainer
        if device.type == "cuda":
            gc.collect()  # its buffers and graphs must go now, and not during a later recording
    _finish(session, validator, progress)


def _teacher(config: Config, folder: Path, device: torch.device) -> Teacher | None:
    cache = config.sem.cache or folder / CACHE_FILE
    return Teacher(config.sem.teacher, cache, device) if config.uses_teacher else None


def _stage_data(session: Session, material: Material, name: StageName) -> tuple[Order, Validator]:
    config, stage = session.config, session.config.stages[name]
    vocabulary = session.run.vocabulary if config.writes_text else None
    splits = material.text_splits if name in ("pretrain", "sem2text") else material.splits
    held_out = splits["validation"].examples(vocabulary, session.teacher)
    validator = Validator(
        session.run, session.network, held_out, stage.validation_samples, session.device
    )
    if name == "pretrain" and material.stream and vocabulary:
        return StreamOrder(material.stream, vocabulary, stage, config), validator
    spliced = material.spliced if name == "sem2text" else []
    examples = splits["train"].examples(vocabulary, session.teacher, spliced)
    return CorpusOrder(examples, stage, config.seed), validator


def _finish(session: Session, validator: Validator, progress: Progress) -> None:
    run, search = session.run, session.config.search
    penalty = search.length_penalty
    if penalty is None and session.config.writes_text and search.beams > 1:
        penalty = validator.best_length_penalty(search.beams)
        log.info("The best length penalty on validation is %g.", penalty)
    if session.curves is not None:
        run.write_weights(session.network)
        session.curves.update(progress.history)
        session.curves.plot(progress.history)
        outcome = {"finished": True, "length_penalty": 1.0 if penalty is None else penalty}
        write_record(run.path, run.record.model_copy(update=outcome))

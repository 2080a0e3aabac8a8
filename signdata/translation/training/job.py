"""`train`: from data sets to a finished run, through all the stages of a system."""

from __future__ import annotations

import gc
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from signdata.devices import explaining_full_memory
from signdata.errors import SigndataError
from signdata.jobs import Workspace
from signdata.jobs.workspace import first_difference
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation import processes
from signdata.translation.config import Config, StageName
from signdata.translation.data.split import SplitData
from signdata.translation.data.steps import CorpusOrder, Order, StreamOrder
from signdata.translation.presets import Changes, Layer, with_preset
from signdata.translation.run import RECORD_FILE, Run, RunRecord, write_record
from signdata.translation.targets import TextTarget
from signdata.translation.teacher import CACHE_FILE, Teacher
from signdata.translation.training.checkpoint import Checkpoint, StageState, copy_into
from signdata.translation.training.curves import Curves
from signdata.translation.training.loop import Session, StageTrainer
from signdata.translation.training.preparation import first_network, prepare
from signdata.translation.training.resolution import resolve
from signdata.translation.training.start_from import EarlierRun
from signdata.translation.training.training_data import TrainingData, open_corpora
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
    """Train a system on the train splits, and keep the weights that do best on validation.

    The same call resumes a run that was stopped, and returns a finished one as it is.

    Args:
        datasets: A converted data set, or several that are trained on together.
        out: The run's folder.
        system: Such as `sign2text` or `text2gloss`. The default is `sign2(sem+text)`.
        input: A feature stream, a track, `keypoints` or `glosses`. It may be left out where the
            data has only one kind of signs.
        preset: `small`, the default, or `paper`.
        config: Changes to the preset, as a TOML or JSON file or as a mapping.
        selection: Narrows the samples, or gives them other splits.

    Examples:
        >>> brief = {"training": {"steps": 2}, "search": {"beams": 1}}
        >>> run = train("signdata-demo/phoenix2014t", "brief", system="gloss2text", config=brief)
        >>> run.best["translation"].step
        2
    """
    folder, changes = Path(out), Changes.read(config)
    asked, preset_layer = with_preset(changes, system, input, preset, begun=None)
    device = processes.join(asked.machine.device)
    with processes.first_one_speaks():
        # Only the first process looks: over NFS, the others would remember the file as missing.
        exists = processes.gathered(not processes.rank() and (folder / RECORD_FILE).exists())[0]
        begun = Run(folder).record if exists else None
        if begun is not None:  # It goes on by the preset that it recorded.
            asked, preset_layer = with_preset(changes, system, input, preset, begun)
        many = [datasets] if isinstance(datasets, str | Path | Corpus) else datasets
        data = _open(many, selection, asked, begun)
        if begun is None:
            data.check_held_out()  # A run under way cannot change its samples, and may finish.
        else:
            _check_same_job(folder, begun, data)
        with _claimed(folder, data, begun) as work:
            if begun is not None and begun.finished:
                log.info("%s is already trained.", folder)
            else:
                # The caller's random numbers go on afterwards as if we had drawn none.
                with (
                    torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
                    processes.made_current(device),
                    explaining_full_memory(_LESS_MEMORY),
                ):
                    _train(folder, data, preset_layer, device, work)
    return Run(folder)


def _open(
    datasets: Sequence[DataSet], selection: Selection | None, asked: Config, begun: RunRecord | None
) -> TrainingData:
    corpora = open_corpora(datasets, selection, asked.input.name)
    earlier = EarlierRun.named_in(asked, begun)
    config = resolve(asked, corpora, processes.count(), begun.config if begun else None, earlier)
    if earlier is not None:
        earlier.check(config)
    return TrainingData.open(corpora, config, earlier, begun)


def _identity(config: Config, data: dict[str, Any]) -> dict[str, Any]:
    movable: Any = {"machine": True, "sem": {"cache"}, "text": {"pretrain"}}
    return {**config.model_dump(mode="json", exclude=movable), **data}


def _check_same_job(folder: Path, begun: RunRecord, data: TrainingData) -> None:
    """Settings that came after the run was begun have their defaults on both sides."""
    before, now = _identity(begun.config, begun.data), _identity(data.config, data.identity)
    if before == now:
        return
    difference = first_difference(before, now)
    if begun.finished:
        raise SigndataError(
            f"{folder} is a finished run with other data or settings ({difference}). Give a new "
            "folder; to train on from its weights, set start_from to it."
        )
    raise SigndataError(
        f"{folder} is an unfinished run that was started differently ({difference}). Repeat the "
        "earlier command to finish it, or give a new folder."
    )


@contextmanager
def _claimed(
    folder: Path, data: TrainingData, begun: RunRecord | None
) -> Iterator[Workspace | None]:
    """The first process locks the folder. It alone writes there."""
    processes.wait()  # until all have seen the folder as it was
    if processes.rank():
        yield None
    else:
        identity, finished = _identity(data.config, data.identity), bool(begun and begun.finished)
        with Workspace(folder, identity, update=finished, checked=begun is not None) as work:
            try:
                yield work
            except SigndataError:
                # With nothing to resume, the corrected command should find the folder free.
                if not finished and not any(work.spool.iterdir()):
                    work.discard()
                raise
            work.finish()
    processes.wait()


def _train(
    folder: Path, data: TrainingData, preset: Layer, device: torch.device, work: Workspace | None
) -> None:
    config = data.config
    if work is not None:
        teacher = _teacher(config, folder, device)
        if not (folder / RECORD_FILE).exists():
            prepare(folder, data, teacher, preset)
        elif teacher is not None:
            teacher.learn(data.teacher_sentences(), keep=True)
    path = processes.gathered(work and work.spool / CHECKPOINT_FILE)[0]
    assert isinstance(path, Path)
    if work is None:
        if config.sem.cache and config.sem.cache.parent.is_dir():
            any(config.sem.cache.parent.iterdir())  # NFS then forgets that the file was missing.
        teacher = _teacher(config, folder, device)

    run = Run(folder)
    checkpoint = Checkpoint.read(path) if path.exists() else None
    network = first_network(run, data, teacher, fresh=checkpoint is None).to(device)
    progress = StageState()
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
    inherits_words = data.earlier is not None and data.earlier.config.has_decoder
    session = Session(run, config, network, teacher, device, bfloat16, inherits_words, path, curves)
    for name in list(config.stages)[progress.stage :]:
        if teacher is not None and name != "pretrain":
            teacher.release()
        order, validator = _stage_data(session, data, name)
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


def _stage_data(session: Session, data: TrainingData, name: StageName) -> tuple[Order, Validator]:
    run, config, stage = session.run, session.config, session.config.stages[name]
    splits = data.text_splits if name in ("pretrain", "sem2text") else data.splits
    vocabulary = run.vocabulary if config.source == "text" else None
    examples_of = partial(
        SplitData.examples, target=run.target, vocabulary=vocabulary, teacher=session.teacher
    )
    held_out = splits["validation"]
    validator = Validator(
        run, session.network, held_out, examples_of(held_out), stage, session.device
    )
    if name == "pretrain" and data.stream and isinstance(run.target, TextTarget):
        return StreamOrder(data.stream, run.target, stage, config), validator
    examples = examples_of(splits["train"], spliced=data.spliced if name == "sem2text" else ())
    return CorpusOrder(examples, stage, config.seed), validator


def _finish(session: Session, validator: Validator, progress: StageState) -> None:
    run = session.run
    chosen = validator.best_search()
    if session.curves is not None:
        run.write_weights(session.network)
        session.curves.update(progress.history)
        session.curves.plot(progress.history)
        outcome = {"finished": True, **chosen._asdict()}
        write_record(run.path, run.record.model_copy(update=outcome))

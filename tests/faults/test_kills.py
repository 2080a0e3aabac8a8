"""SIGNDATA_KILLS sets how many kills at random moments are shared among the commands."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import signdata
from signdata.errors import SigndataError
from signdata.store.verifying import verify
from tests.faults.commands import differences, finished_files, rewritten, start

COMMANDS = ["niasl2021", "phoenix2014t", "how2sign", "filter", "features"]
SHARES = {"niasl2021": 1, "phoenix2014t": 1, "how2sign": 1, "filter": 2, "features": 2}
KILLS = int(os.environ.get("SIGNDATA_KILLS", "0"))


def assert_whole_or_refused(command):
    try:
        corpus = signdata.open(command.dataset)
        if command.out != command.dataset:
            corpus.features(command.out.name)
    except SigndataError as refusal:
        if (command.out / ".work").exists():
            assert "again" in str(refusal)
    else:
        assert not verify(command.dataset, 1).faults


def assert_resumes(cli, command):
    assert_whole_or_refused(command)
    finished = finished_files(command.out)
    outcome = cli(*command.arguments, "--workers", 1)
    assert outcome.status == 0, outcome.err
    assert differences(command.out, command.expected) == []
    assert rewritten(finished) == []
    assert not (command.out / ".work").exists()


def working_seconds(command, workers):
    with start([*command.arguments, "--workers", workers]) as process:
        began = time.monotonic()
        process.stdout.read(1)  # the closing table
        seconds = time.monotonic() - began
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert differences(command.out, command.expected) == []
    shutil.rmtree(command.out)
    return seconds


@pytest.mark.parametrize("name", COMMANDS if KILLS else ["how2sign", "filter", "features"])
def test_kills_at_random_moments_lose_and_duplicate_nothing(cli, command, name):
    command, chance = command(name), random.Random(name)
    wanted = max(1, -(-KILLS * SHARES[name] // sum(SHARES.values())))
    seconds = {workers: working_seconds(command, workers) for workers in (1, 2)[not KILLS :]}
    kills = 0
    while kills < wanted:
        for _ in range(min(chance.randint(1, 3), wanted - kills)):
            workers = chance.choice(list(seconds))
            with start([*command.arguments, "--workers", workers]) as process:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(chance.uniform(0, seconds[workers]))
                process.kill()
                errors = process.communicate()[1]  # returns once the workers too are gone
            assert process.returncode in (0, -signal.SIGKILL), errors
            assert_whole_or_refused(command)
            if not (command.out / ".work").exists():
                break  # too early or too late to count
            kills += 1
        assert_resumes(cli, command)
        shutil.rmtree(command.out)


class Snapshots:
    """Copies a folder before each change to its names: every state that a kill could leave."""

    def __init__(self):
        self.folder = None
        sys.addaudithook(self._hear)

    def _hear(self, event, arguments):
        if self.folder and event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir"):
            folder, self.folder = self.folder, None
            if folder.exists():
                self.taken.append(shutil.copytree(folder, self.store / str(len(self.taken))))
            self.folder = folder

    def during(self, work, folder, store):
        self.folder, self.store, self.taken = folder, store, []
        try:
            work()
        finally:
            self.folder = None
        return self.taken


@pytest.fixture(scope="module")
def snapshots():
    return Snapshots()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_resumes_from_any_step(cli, command, snapshots, tmp_path, name):
    command = command(name)
    states = snapshots.during(
        lambda: cli(*command.arguments, "--workers", 1), command.out, tmp_path / "states"
    )
    assert len(states) > 20
    for state in states if KILLS else random.Random(name).sample(states, 8):
        shutil.rmtree(command.out)
        state.rename(command.out)
        assert_resumes(cli, command)

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, nullcontext

import pytest

import signdata
from signdata import progress
from signdata.corpora import convert
from signdata.errors import SigndataError
from signdata.features import Runtime, extract_features
from signdata.jobs import Engine, Task, WorkerDiedError, Workspace
from signdata.store.file_names import file_stems
from tests.faults.commands import ROOT, differences
from tests.features.filmed import TINY
from tests.jobs import tasks

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start("dask_scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))
        self.workers = []

    def _start(self, program, *arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{program}", *ON_LOOPBACK, *arguments],
            cwd=ROOT,
            env=os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"},
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def two_workers(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", self._folder]
        while len(self.workers) < 2:
            self.workers.append(self._start("dask_worker", self.address, *options))
        self.client.wait_for_workers(2, timeout=120)
        return Engine(scheduler=self.address)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, model_cache):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("dask"), stack)


@contextmanager
def killing_midway(process, out):
    """Kill the process once some work has a receipt. Yields how much had one, at each step."""
    receipts = []

    def advance(amount):
        if count := len(list(out.glob(".work/receipts/*.jsonl"))):
            receipts.append(count)
            process.kill()
            process.wait()

    token = progress.display.set(lambda *step: nullcontext(advance))
    try:
        yield receipts
    finally:
        progress.display.reset(token)


def test_conversion_survives_a_killed_worker_and_equals_the_local_one(cluster, command, download):
    command, engine = command("niasl2021"), cluster.two_workers()
    with killing_midway(cluster.workers[0], command.out) as receipts:
        convert("niasl2021", download("niasl2021"), command.out, engine=engine)
    assert receipts[0] < receipts[-1]
    assert differences(command.out, command.expected) == []


def test_extraction_survives_a_killed_worker_and_equals_the_local_one(cluster, command):
    command, engine = command("features"), cluster.two_workers()
    with killing_midway(cluster.workers[0], command.out) as receipts:
        extract_features(command.dataset, TINY, "tiny", engine=engine, runtime=Runtime("cpu"))
    assert receipts[0] < receipts[-1]
    assert differences(command.out, command.expected) == []


@pytest.mark.parametrize("name", ["how2sign", "filter"])
def test_the_scheduler_option_gives_the_local_bytes(cli, cluster, command, name):
    command = command(name)
    cluster.two_workers()
    assert cli(*command.arguments, "--scheduler", cluster.address).status == 0
    assert differences(command.out, command.expected) == []


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
def test_clips_are_exported_on_a_cluster(cli, cluster, download, tmp_path):
    convert("how2sign", download("how2sign"), tmp_path / "set")
    address, out = cluster.two_workers().scheduler, tmp_path / "clips"
    assert cli("export", "clips", tmp_path / "set", "-o", out, "--scheduler", address).status == 0
    assert {path.stem for path in out.rglob("*.mp4")} == set(
        file_stems(signdata.open(tmp_path / "set").ids)
    )


def test_each_worker_loads_a_model_once_and_the_client_opens_no_port(cluster):
    import psutil

    results = cluster.two_workers().run(Task(str(n), tasks.use_model, ("m",)) for n in range(40))
    models = {next(results)}
    assert [c for c in psutil.Process().net_connections() if c.status == "LISTEN"] == []
    models.update(results)
    pids = sorted(int(model.split(":")[1]) for model in models)
    assert pids == sorted(worker.pid for worker in cluster.workers)


def test_a_task_that_kills_every_worker_is_named_with_its_file(cluster, tmp_path):
    task = Task("a", tasks.read_files, (["a.mp4", "poison.mp4"], signal.SIGKILL))
    with (
        pytest.raises(WorkerDiedError, match=r"poison\.mp4 .* more memory"),
        Workspace(tmp_path, "job") as work,
    ):
        list(work.run([task], cluster.two_workers()))


def test_a_lost_scheduler_gets_a_cure(tmp_path):
    with ExitStack() as stack:
        workerless = Cluster(tmp_path, stack)
        workerless.client.close()

        def plan():
            yield Task("a", tasks.pid_after)
            workerless.scheduler.kill()

        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(SigndataError, match=r"Lost the Dask scheduler .* Start the cluster"),
        ):
            list(Engine(scheduler=workerless.address).run(plan()))


def test_an_address_where_nothing_listens_gets_a_cure():
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        engine = Engine(scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(SigndataError, match="No Dask scheduler answers"):
            list(engine.run([Task("a", tasks.pid_after)]))

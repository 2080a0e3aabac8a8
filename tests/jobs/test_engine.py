import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from signdata.errors import SigndataError, UsageError
from signdata.jobs import Engine, Task, WorkerDiedError, Workspace
from tests.jobs import tasks

TWO = Engine(workers=2)
ROOT = Path(__file__).parents[2]


def test_results_come_in_plan_order():
    plan = [Task(str(n), tasks.echo, (n, 0.2 * (n == 0)), local=n == 3) for n in range(9)]
    plan.append(Task("large", tasks.echo, (0, 0, bytes(5_000_000))))
    assert list(TWO.run(plan)) == [*range(9), 5_000_000]


@pytest.mark.parametrize(("carried", "most"), [(0, 4), (200 << 20, 1)])
def test_planning_stays_only_a_little_ahead(tmp_path, carried, most):
    def slowly(number):
        time.sleep(0.01)
        (tmp_path / str(number)).touch()

    ahead = []

    def plan():
        for number in range(20):
            ahead.append(number + 1 - len(list(tmp_path.iterdir())))
            yield Task(str(number), slowly, (number,), carried=carried)

    list(TWO.run(plan()))
    assert max(ahead) == most


def test_a_tiny_plan_starts_no_worker_and_a_large_one_does():
    def pids(size):
        return set(Engine().run(Task(str(n), tasks.pid_after, size=size) for n in range(4)))

    assert pids(1000) == {os.getpid()}
    if Engine().processes > 1:
        assert os.getpid() not in pids(20 << 20)


def test_a_model_loads_once_in_each_worker():
    models = set(TWO.run(Task(str(n), tasks.use_model, ("b0",)) for n in range(12)))
    assert len(models) == len({model.split(":")[1] for model in models}) <= 2


def test_an_error_that_cannot_be_unpickled_keeps_its_message():
    with pytest.raises(SigndataError, match=r"a\.csv, line 3"):
        list(TWO.run([Task("bad", tasks.refuse)]))


def test_tasks_planned_before_a_failure_of_the_plan_still_finish():
    def plan():
        yield Task("slow", tasks.echo, (7, 0.1))
        raise SigndataError("truncated")

    results = TWO.run(plan())
    assert next(results) == 7
    with pytest.raises(SigndataError, match="truncated"):
        next(results)


def test_one_death_of_a_worker_costs_nothing(tmp_path):
    assert list(TWO.run([Task("a", tasks.die_once, (tmp_path / "died",))])) == ["survived"]


def test_a_file_that_crashes_its_worker_is_rejected_and_the_rest_kept(tmp_path):
    task = Task("a", tasks.read_files, (["a.mp4", "poison.mp4", "c.mp4"], signal.SIGSEGV))
    with Workspace(tmp_path, "job") as work:
        assert list(work.run([task], TWO)) == [["kept", "rejected", "kept"]]


def test_a_worker_killed_twice_stops_the_run_with_the_file_and_a_cure(tmp_path):
    task = Task("a", tasks.read_files, (["a.mp4", "poison.mp4"], signal.SIGKILL))
    with (
        pytest.raises(WorkerDiedError, match=r"poison\.mp4 .* lack of memory.* fewer --workers"),
        Workspace(tmp_path, "job") as work,
    ):
        list(work.run([task], TWO))


class Unloadable:
    def __reduce__(self):
        return int, ("no number",)


def test_a_worker_that_ends_by_itself_is_not_said_to_lack_memory():
    with pytest.raises(WorkerDiedError, match="exit status 1"):
        list(TWO.run([Task("a", tasks.echo, (Unloadable(),))]))


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from signdata.jobs import Engine, Task\n"
        "def double(n): return 2 * n\n"
        "print('started')\n"
        "print(list(Engine(workers=2).run(Task(str(n), double, (n,)) for n in range(3))))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.stdout + done.stderr == "started\n[0, 2, 4]\n"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_command(tmp_path, blow):
    code = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from signdata.jobs import Engine, Task; from tests.jobs.tasks import linger;"
        "list(Engine(workers=2).run(Task(str(n), linger, (sys.argv[1],)) for n in range(4)))"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], cwd=ROOT) as command:
        eventually(lambda: len(list(tmp_path.iterdir())) == 4)
        command.send_signal(blow)
        command.wait(120)
    eventually(lambda: not any(is_running(int(path.stem)) for path in tmp_path.iterdir()))


def test_zero_workers_is_a_usage_error():
    with pytest.raises(UsageError, match="at least 1"):
        Engine(workers=0)

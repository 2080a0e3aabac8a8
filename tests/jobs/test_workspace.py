import contextvars
import errno
import math
import shutil
from pathlib import Path

import pytest
from pydantic import BaseModel

from signdata import atomic
from signdata.errors import SigndataError
from signdata.jobs import Engine, Task, Workspace

HERE = Engine(workers=1)


class Written(BaseModel):
    name: str
    span: tuple[int, int]


def write(folder: Path, number: int) -> Written:
    atomic.write_text(folder / "part" / f"{number}.txt", f"number {number}")
    return Written(name=f"{number}.txt", span=(number, number + 1))


def plan(folder, count=3):
    return [Task(f"part/{n}", write, (folder, n)) for n in range(count)]


def run(folder, identity="job", count=3, **options):
    with Workspace(folder, identity, **options) as work:
        return list(work.run(plan(folder, count), HERE))


def inodes(folder):
    return {path.name: path.stat().st_ino for path in (folder / "part").iterdir()}


def test_a_resumed_run_gives_the_same_results_and_rewrites_nothing(tmp_path):
    first = run(tmp_path, count=2)
    before = inodes(tmp_path)
    again = run(tmp_path, count=3)
    assert again[:2] == first
    assert again[2] == Written(name="2.txt", span=(2, 3))
    assert before.items() <= inodes(tmp_path).items()


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("number X")])
def test_a_task_whose_file_is_missing_or_damaged_runs_again(tmp_path, harm):
    run(tmp_path)
    harm(tmp_path / "part" / "1.txt")
    with Workspace(tmp_path, "job") as work:
        assert [work.done(f"part/{n}") for n in range(3)] == [True, False, True]
        list(work.run(plan(tmp_path), HERE))
    assert (tmp_path / "part" / "1.txt").read_text() == "number 1"


@pytest.mark.parametrize("keep", [0, 20, -2])
def test_a_torn_receipt_counts_for_nothing(tmp_path, keep):
    expected = run(tmp_path)
    for receipt in (tmp_path / ".work" / "receipts").iterdir():
        receipt.write_bytes(receipt.read_bytes()[:keep])
    assert run(tmp_path) == expected


def odd_values() -> tuple[float, bytes, Path]:
    return math.inf, b"\xff", Path("/a")


def test_results_keep_their_types(tmp_path):
    with Workspace(tmp_path, "job") as work:
        assert list(work.run([Task("odd", odd_values)], HERE)) == [odd_values()]


def test_a_changed_identity_is_refused_and_named(tmp_path):
    run(tmp_path, {"options": {"video": "link"}})
    with pytest.raises(SigndataError, match='video was "link" and is now "copy"'):
        run(tmp_path, {"options": {"video": "copy"}})
    assert len(inodes(tmp_path)) == 3


def test_tasks_of_another_release_are_not_believed(tmp_path, monkeypatch):
    run(tmp_path, "job")
    monkeypatch.setattr("signdata.jobs.workspace.version", lambda name: "99.0")
    with pytest.raises(SigndataError, match=r'is now "99.0".*with that release'):
        run(tmp_path, "job")


@pytest.mark.parametrize("name", ["thesis.tex", ".work/notes.txt"])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SigndataError, match="already holds something else"):
        run(tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_update_adds_to_a_finished_folder_and_discard_spares_it(tmp_path):
    (tmp_path / "signdata.json").write_text("{}")
    with Workspace(tmp_path, "video", update=True) as work:
        work.discard()
    assert [path.name for path in tmp_path.iterdir()] == ["signdata.json"]


def test_a_second_writer_is_refused_and_harms_nothing(tmp_path):
    with Workspace(tmp_path, "job") as work:
        with pytest.raises(SigndataError, match="Another command is writing"):
            run(tmp_path)
        list(work.run(plan(tmp_path), HERE))
        work.finish()
    assert [path.name for path in tmp_path.iterdir()] == ["part"]


def test_a_job_that_fails_before_any_work_leaves_no_folder(tmp_path):
    with pytest.raises(SigndataError, match="wrong corpus"), Workspace(tmp_path / "a" / "b", 1):
        raise SigndataError("wrong corpus")
    assert [path.name for path in tmp_path.iterdir()] == []


def test_a_job_spares_the_files_that_a_job_inside_it_is_writing(tmp_path):
    stream = tmp_path / "features" / "b0"
    with Workspace(stream, "features"), atomic.replacing(stream / "shard") as temporary:
        temporary.write_text("rows")
        with Workspace(tmp_path, "video", update=True) as work:
            work.finish()
    assert (stream / "shard").read_text() == "rows"


def test_a_task_left_over_from_a_stopped_run_cannot_write_into_the_next(tmp_path):
    def straggle() -> None:
        shutil.rmtree(tmp_path)
        contextvars.Context().run(run, tmp_path, "another job")
        atomic.write_text(tmp_path / "part" / "0.txt", "stale")

    with pytest.raises(SigndataError, match="it was removed"), Workspace(tmp_path, "job") as work:
        list(work.run([Task("late", straggle)], HERE))
    assert (tmp_path / "part" / "0.txt").read_text() == "number 0"


def fill_the_disk() -> None:
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_gets_a_cure_and_keeps_what_was_finished(tmp_path):
    with (
        pytest.raises(SigndataError, match=r"no room .* Free some space"),
        Workspace(tmp_path, "job") as work,
    ):
        list(work.run([*plan(tmp_path), Task("full", fill_the_disk)], HERE))
    with Workspace(tmp_path, "job") as work:
        assert work.resumed
        assert work.done("part/2")


def test_two_tasks_cannot_share_a_key(tmp_path):
    with pytest.raises(ValueError, match="part/0"), Workspace(tmp_path, "job") as work:
        list(work.run(plan(tmp_path, 1) * 2, HERE))

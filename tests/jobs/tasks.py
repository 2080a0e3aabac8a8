"""Task functions, in a module that worker processes can import."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from signdata.errors import SigndataError
from signdata.jobs import FatalFileError, per_worker, working_on


def pid_after(seconds: float = 0) -> int:
    time.sleep(seconds)
    return os.getpid()


def echo(value: int, seconds: float = 0, cargo: bytes = b"") -> int:
    print("a library that chatters")
    time.sleep(seconds)
    return value + len(cargo)


class FussyError(SigndataError):
    def __init__(self, file, line):
        super().__init__(f"{file}, line {line}")


def refuse() -> None:
    raise FussyError("a.csv", 3)


def load_model(name):
    return f"{name}:{os.getpid()}:{time.monotonic_ns()}"


def use_model(name: str) -> str:
    return per_worker(load_model, name)


def die_once(marker: Path) -> str:
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def read_files(names: list[str], signal_number: int) -> list[str]:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    outcomes = []
    for name in names:
        try:
            working_on(name)
            if name.startswith("poison"):
                os.kill(os.getpid(), signal_number)
            outcomes.append("kept")
        except FatalFileError:
            outcomes.append("rejected")
    return outcomes


def linger(folder: str) -> None:
    program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    for pid in (program.pid, os.getpid()):
        Path(folder, f"{pid}.pid").touch()
    time.sleep(600)

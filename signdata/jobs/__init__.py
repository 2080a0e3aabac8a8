"""Long work as a deterministic plan of tasks that run anywhere and resume after a kill."""

from signdata.jobs.engine import Engine, available_cores
from signdata.jobs.task import (
    FatalFileError,
    Task,
    WorkerDiedError,
    explain_os_error,
    per_worker,
    working_on,
)
from signdata.jobs.workspace import Workspace

__all__ = [
    "Engine",
    "FatalFileError",
    "Task",
    "WorkerDiedError",
    "Workspace",
    "available_cores",
    "explain_os_error",
    "per_worker",
    "working_on",
]

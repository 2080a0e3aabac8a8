"""Workers of a Dask cluster that share this machine's file system."""

from __future__ import annotations

import logging
import pickle
import time
import uuid
from concurrent.futures import Future
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, TypeVar

import cloudpickle
import dask.config
import distributed

from signdata.errors import SigndataError, UsageError
from signdata.jobs.child import outcome_of, result_of
from signdata.jobs.task import RESUME, Attempt, worker_died
from signdata.startup import keep_freed_memory

R = TypeVar("R")

logger = logging.getLogger(__name__)

_RECOUNT_SECONDS = 2.0
_VERSION = version("signdata")


class ClusterPool:
    """A client only: it dials the scheduler, listens on no port and leaves the cluster running."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._threads = 0
        self._counted = -_RECOUNT_SECONDS
        self._running: set[distributed.Future[bytes]] = set()
        with ExitStack() as stack:
            # Archive bytes travel inside tasks on purpose: scattered data dies with its worker.
            threshold = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
            stack.enter_context(dask.config.set(threshold))
            self._client = _connect(address)
            stack.callback(self._client.close)
            self._cleanup = stack.pop_all()
        if not self._client.nthreads():
            logger.warning("The scheduler at %s has no workers yet. Waiting for some.", address)

    def capacity(self) -> int:
        """Counted again and again, because a batch queue hands over its workers one by one."""
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._require_scheduler()
            self._threads = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
        return max(self._threads, 1)

    def submit(self, attempt: Attempt[R]) -> Future[R]:
        self._require_scheduler()
        # As opaque bytes, so that Dask neither searches nor hashes the arguments.
        remote = self._client.submit(
            _perform, _VERSION, cloudpickle.dumps(attempt), key=f"signdata-{uuid.uuid4().hex}"
        )
        self._running.add(remote)
        local: Future[R] = Future()
        remote.add_done_callback(lambda _: self._settle(attempt, remote, local))
        return local

    def close(self) -> None:
        self._cleanup.close()  # the scheduler drops the tasks of a client that has left

    def _settle(
        self, attempt: Attempt[R], remote: distributed.Future[bytes], local: Future[R]
    ) -> None:
        try:
            local.set_result(result_of(self._outcome(attempt, remote)))
        except Exception as error:
            local.set_exception(error)
        finally:
            self._running.discard(remote)

    def _outcome(self, attempt: Attempt[Any], remote: distributed.Future[bytes]) -> bytes:
        try:
            return bytes(remote.result())
        except distributed.KilledWorker:
            raise worker_died(
                attempt.task.key,
                attempt.last_file(),
                "they crashed, ran out of memory or were pre-empted (see the workers' logs)",
                "Give each worker more memory, or leave out --scheduler to get past a bad file",
            ) from None
        except BaseException as error:  # cancellation is not an Exception in every Dask release
            if remote.status == "error":
                raise SigndataError(
                    f"The cluster could not run task {attempt.task.key}: {error!r}. Install "
                    f"signdata {_VERSION} for the scheduler and every worker, then {RESUME}"
                ) from None
            raise self._lost() from None

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> SigndataError:
        return SigndataError(
            f"Lost the Dask scheduler at {self._address}. Start the cluster again, then {RESUME}"
        )


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, set_as_default=False, direct_to_workers=False)
    except ValueError as error:
        raise UsageError(
            f"{address!r} is not a Dask scheduler's address ({error}). Give tcp://HOST:PORT."
        ) from None
    except OSError:
        raise SigndataError(
            f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler to "
            "work on this machine."
        ) from None


def _perform(expected: str, attempt: bytes) -> bytes:
    def checked() -> Any:
        if expected != _VERSION:
            raise SigndataError(
                f"A worker has signdata {_VERSION}, and this machine {expected}. "
                f"Install the same version everywhere, then {RESUME}"
            )
        keep_freed_memory()  # Dask has glibc hand every buffer back, which slows tasks by a half.
        return pickle.loads(attempt)()

    return outcome_of(checked)

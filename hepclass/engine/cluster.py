"""The executor that spreads tasks over Dask workers. They must see the same file system."""

import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any

from hepclass.config.cluster import ClusterSettings
from hepclass.engine.batch_jobs import BatchJobs, import_dask
from hepclass.engine.executor import Argument, Executor, Returned, in_order, serial_blas
from hepclass.engine.resources import start_pools_with
from hepclass.errors import HepclassError

_SECONDS_FOR_A_WORKER = 600
_SECONDS_BETWEEN_CHECKS = 1
_NO_SCHEDULER = "the Dask scheduler stopped, or cancelled the work."


def make_executor(
    threads: int, cluster: str | ClusterSettings | None, memory: int | None = None
) -> Executor:
    """Local threads, or Dask at a scheduler's address or on workers that are started for us."""
    return Executor(threads) if cluster is None else DaskExecutor(threads, cluster, memory)


class DaskExecutor(Executor):
    """Connects at the first task, so that a command with nothing to redo submits no jobs."""

    remote = True

    def __init__(self, threads: int, cluster: str | ClusterSettings, memory: int | None) -> None:
        super().__init__(threads)
        self._address = cluster if isinstance(cluster, str) else None
        self._jobs = None if isinstance(cluster, str) else BatchJobs(cluster)
        self._timeout = _SECONDS_FOR_A_WORKER if isinstance(cluster, str) else cluster.wait
        self._memory = memory
        self._open = ExitStack()
        self._no_workers_since: float | None = None

    def threads_each(self, n_tasks: int) -> int:
        """Our own batch jobs run one task on all cores. Other workers run one on each thread."""
        return self._jobs.cores if self._jobs else 1

    def task_memory(self) -> int | None:
        return min(self._jobs.memory, self._memory or self._jobs.memory) if self._jobs else None

    def map(
        self,
        function: Callable[[Argument], Returned],
        tasks: Iterable[Argument],
        *,
        width: int | None = None,
    ) -> Iterator[Returned]:
        pool = self._client.get_executor(pure=False)
        jobs, cores = (self._jobs.settings.jobs, self._jobs.cores) if self._jobs else (0, None)
        window = 2 * max(jobs, self._worker_threads(), 1)

        def submit(task: Argument) -> Any:
            # Sent as bytes, so that Dask cannot mistake part of a task for its own graph.
            future = pool.submit(_run, pickle.dumps((function, task)), cores)
            if jobs := self._jobs:
                future.add_done_callback(lambda _: jobs.note_progress())
            return future

        return in_order(submit, tasks, window, self._result)

    def close(self) -> None:
        self._open.close()

    def _result(self, future: Future[Any]) -> Any:
        """Wait for a result, but raise if no worker is left. Dask would wait for ever."""
        from distributed import KilledWorker

        while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
            self._require_workers()
        self._no_workers_since = None
        if future.cancelled():
            raise HepclassError(_NO_SCHEDULER)
        try:
            return future.result()
        except KilledWorker as error:
            raise HepclassError(
                f"{error.allowed_failures + 1} Dask workers died while they ran the same task. "
                "Most likely it needs more memory or a longer walltime than they have."
            ) from error

    def _require_workers(self) -> None:
        now = time.monotonic()
        self._no_workers_since = None if self._worker_threads() else self._no_workers_since or now
        waited = now - (self._no_workers_since or now)
        if self._jobs:
            self._jobs.replace_ended(waited)
        if waited > self._timeout:
            advice = (
                " The jobs are still queued, or they fail at their start. Raise `cluster.wait`, "
                "or set `log_directory` under `cluster.options` and read the logs."
            )
            raise HepclassError(
                f"no Dask worker arrived within {self._timeout:g} s.{advice if self._jobs else ''}"
            )

    def _worker_threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:  # The last if it has closed.
            raise HepclassError(_NO_SCHEDULER) from error

    @cached_property
    def _client(self) -> Any:
        connect = import_dask("distributed").Client
        # A client that loses its scheduler logs tracebacks. We print one message instead.
        log = logging.getLogger("distributed.client")
        self._open.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        jobs = self._jobs
        target = self._open.enter_context(closing(jobs)).start() if jobs else self._address
        try:
            return self._open.enter_context(connect(target, set_as_default=False))
        except (OSError, ValueError) as error:
            raise HepclassError(f"no Dask scheduler answers at {target}: {error}") from error


def _run(call: bytes, cores: int | None) -> Any:
    if cores:  # A worker that was started for us.
        from distributed import get_worker

        start_pools_with(cores)  # Dask asks OpenMP for one thread, which would cap XGBoost.
        # A worker that pauses at high memory use would never resume: it has no other task.
        get_worker().memory_manager.memory_pause_fraction = False
    function, task = pickle.loads(call)
    with serial_blas():
        return function(task)

"""Submitting the batch jobs of a `cluster` section with dask-jobqueue, and replacing ended ones."""

import time
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Any

from hepclass.config.cluster import ClusterSettings
from hepclass.engine.progress import Progress
from hepclass.errors import HepclassError, InputError

_CLUSTER_CLASSES = {
    "htcondor": "HTCondorCluster",
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "local": "LocalCluster",
}
# Give up when every job has ended this many times without finishing a task.
_ROUNDS = 3
# Dask cannot tell a queued job from one that died at its start. While there is no worker, a spare
# job is submitted after each of these times: in seconds, or as a share of `wait` if that is sooner.
_SPARE_JOBS = ((60, 0.25), (600, 0.5))
_MOST_SECONDS_TO_ANSWER = 300


class BatchJobs:
    """One command's jobs. Unset options come from the site's Dask settings, then from defaults."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self._cluster: Any = None
        self._ended = 0
        self._progress = Progress()

    @cached_property
    def cores(self) -> int:
        return int(self._resource("cores"))

    @cached_property
    def memory(self) -> int:
        size = self._resource("memory")
        try:
            return int(import_dask("dask.utils").parse_bytes(size))
        except ValueError as error:
            message = f"{size!r} is not a size; write it like 4GB."
            raise InputError(message, at=("cluster", "memory")) from error

    def start(self) -> Any:
        """Submit the jobs. Returns the cluster, for a client to connect to."""
        try:
            arguments = {"processes": 1, "job_cls": self._job_class(), **self.settings.options}
            scheduler = self._option("scheduler_options") or {}
            arguments["scheduler_options"] = {"dashboard_address": None} | scheduler
            # A job reserves all of its cores, and runs one task that uses them.
            worker = self._option("worker_extra_args") or []
            arguments["worker_extra_args"] = ["--nthreads", "1"] + worker  # noqa: RUF005
            memory = self._resource("memory")
            self._cluster = self._cluster_class(cores=self.cores, memory=memory, **arguments)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"dask-jobqueue reports: {error}", at=("cluster",)) from error
        self._cluster.scale(jobs=self.settings.jobs)
        return self._cluster

    def note_progress(self) -> None:
        self._ended = 0

    def replace_ended(self, seconds_without_workers: float) -> None:
        """Submit new jobs for those that ended, or raise if that cannot help. Call it regularly."""
        wanted, wait = self.settings.jobs, self.settings.wait
        if self._ended >= _ROUNDS * wanted:
            raise HepclassError(
                f"{self._ended} cluster jobs ended in a row, and none finished a task. Most likely "
                "a task takes longer than their walltime. Raise `walltime` under "
                "`cluster.options`, and run the command again: finished work is kept."
            )
        jobs = list(self._cluster.workers.values())
        refusals = [job.refusal for job in jobs if job.refusal]
        if len(refusals) == len(jobs) >= wanted:
            raise InputError(f"no job could be submitted: {refusals[0]}", at=("cluster",))
        if refusals:
            self._progress.warn(f"Some jobs could not be submitted: {refusals[0]}")
        spares = sum(seconds_without_workers > min(s, share * wait) for s, share in _SPARE_JOBS)
        if spares and len(jobs) >= wanted:
            self._progress.warn("No job has started yet. Adding a spare, in case they failed.")
            wanted += spares
        # The cluster drops a job soon after its worker is gone, and cancels jobs without one first.
        if len(jobs) < wanted or (len(jobs) > wanted and self._cluster.scheduler_info["workers"]):
            self._cluster.scale(jobs=wanted)

    def close(self) -> None:
        if self._cluster is not None:
            self._cluster.close()

    @cached_property
    def _cluster_class(self) -> Any:
        module = import_dask(f"dask_jobqueue.{self.settings.type}")
        return getattr(module, _CLUSTER_CLASSES[self.settings.type])

    def _resource(self, name: str) -> Any:
        own = getattr(self.settings, name)
        return own if name in self.settings.model_fields_set else self._site(name) or own

    def _option(self, name: str) -> Any:
        return self.settings.options.get(name, self._site(name))

    def _site(self, name: str) -> Any:
        section = (
            self.settings.options.get("config_name") or self._cluster_class.job_cls.config_name
        )
        return import_dask("dask.config").get(f"jobqueue.{section}.{name}", None)

    def _job_class(self) -> type:
        """A job class that records why submission failed. Dask would only log that, and wait."""
        jobs, status = self, import_dask("distributed.core").Status
        limit = min(self.settings.wait, _MOST_SECONDS_TO_ANSWER)

        class Job(self._cluster_class.job_cls):  # type: ignore[misc,name-defined]
            refusal: str | None = None

            async def start(self) -> None:
                for name in ("submit_command", "cancel_command"):  # Dask would wait for ever.
                    setattr(self, name, f"timeout -k 1 {limit:g} {getattr(self, name, '')}")
                began = time.monotonic()
                try:
                    await super().start()
                except Exception as error:  # Each batch system fails in its own way.
                    self.refusal = " ".join(str(error).split()) or type(error).__name__
                    if time.monotonic() - began >= limit:
                        self.refusal = f"the batch system did not answer within {limit:g} s."
                    self.status = status.running

            async def close(self) -> None:
                jobs._ended += self.name in jobs._cluster.worker_spec  # Not if we cancelled it.
                with suppress(OSError):  # The job has ended already.
                    await super().close()
                self.status = status.closed

        return Job


def import_dask(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError("Dask is not installed: install hepclass's extra 'dask'.") from error

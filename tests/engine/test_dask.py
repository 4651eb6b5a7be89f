"""A real scheduler and two workers, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support import SCRIPT, hepclass, invoke, results_in

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the cluster hangs")
        time.sleep(0.02)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    found = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(program, *options):
            command = [sys.executable, "-m", f"distributed.cli.{program}", *LOOPBACK, *options]
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=folder)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("dask_scheduler", "--port", "0", "--scheduler-file", found)
        wait_until(lambda: found.exists() and found.read_text().endswith("}"))
        address = json.loads(found.read_text())["address"]
        workers = [start("dask_worker", address, "--nthreads", "1", "--no-nanny") for _ in "ab"]
        yield SimpleNamespace(address=address, workers=workers)


def test_toys_search_and_apply_give_the_same_results(undisturbed, cluster, tmp_path):
    def work(call, out, *options):
        common = [undisturbed.config, "-o", out, "--no-plots", *options]
        call("run", *common, "--toys", 300, "--model", "fisher")
        call("cv", *common, "--model", "bdt", "--set", "models.bdt.search={max_depth: [1, 2]}")
        model, events = out / "models/fisher.hepclass", undisturbed.config.parent / "bkg.parquet"
        call("apply", model, events, "-o", out / "applied.parquet", *options)
        return results_in(out)

    on_dask = work(hepclass, tmp_path / "dask", "--scheduler", cluster.address)
    assert on_dask == work(invoke, tmp_path / "local")


def test_a_worker_killed_during_a_fold_changes_nothing(undisturbed, cluster, tmp_path):
    command = [SCRIPT, "run", undisturbed.config, "-o", tmp_path, "--no-plots", "--quiet"]
    command += ["--scheduler", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        # With two folds under way, each worker has one.
        wait_until(lambda: len(list(tmp_path.glob(".hepclass/staging/fold-*"))) == 2)
        cluster.workers[0].kill()
    assert job.returncode == 0
    assert results_in(tmp_path) == undisturbed.results


def test_workers_started_through_jobqueue(undisturbed, tmp_path):
    options = {
        "scheduler_options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        "worker_extra_args": LOOPBACK,
        "local_directory": str(tmp_path / "workers"),
    }
    section = json.dumps({"type": "local", "jobs": 1, "options": options})
    out = tmp_path / "out"
    hepclass("train", undisturbed.config, "-o", out, "--model=fisher", f"--set=cluster={section}")
    scores = "scores/fisher.parquet"
    assert results_in(out)[scores] == undisturbed.results[scores]

"""dask-jobqueue's Slurm cluster, with a stand-in `sbatch` that runs its jobs on loopback."""

import json
import os
import signal
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from hepclass.commands.train.work import train as train_models
from hepclass.config.cluster import ClusterSettings
from hepclass.engine.cluster import make_executor
from hepclass.errors import HepclassError, InputError
from tests.support import hepclass, opened

SBATCH = """\
import os, subprocess, sys
from pathlib import Path

folder, script = Path(__file__).parent, Path(sys.argv[1]).read_text()
allowed = folder / "allowed"
if allowed.exists() and len(list(folder.glob("*.job"))) >= int(allowed.read_text()):
    sys.exit("sbatch: error: Invalid account or account/partition combination")
if (folder / "dead").exists() and not list(folder.glob("*.job")):
    script = "exit 1"
quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
job = subprocess.Popen(["bash", "-c", script], start_new_session=True, cwd=folder, **quiet)
(folder / f"{job.pid}.job").write_text(script)
print("Submitted batch job", job.pid)
"""
SITE = {
    "scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    "worker-extra-args": ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
    "cores": 2,
}


@pytest.fixture
def farm(tmp_path, monkeypatch):
    """The stand-in's folder, which gets a file `PID.job` with each job's script."""
    import dask
    import dask_jobqueue  # noqa: F401  It adds its defaults to Dask's settings.

    folder = tmp_path / "farm"
    folder.mkdir()
    (folder / "sbatch").write_text(f"#!{sys.executable}\n{SBATCH}")
    (folder / "scancel").write_text('#!/bin/bash\nkill -KILL -- "-$1"\n')
    for program in folder.iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    site = {f"jobqueue.slurm.{name}": value for name, value in SITE.items()}
    (folder / "site.json").write_text(json.dumps({"jobqueue": {"slurm": SITE}}))
    monkeypatch.setenv("DASK_CONFIG", str(folder / "site.json"))
    with dask.config.set(site | {"distributed.deploy.lost-worker-timeout": "0s"}):
        yield folder


def slurm(**settings):
    return closing(make_executor(1, ClusterSettings(**{"type": "slurm", "jobs": 1} | settings)))


def end_the_job(how):
    os.killpg(os.getpgid(0), how)
    time.sleep(60)


def end_the_first_job(marker):
    with suppress(FileExistsError):
        Path(marker).touch(exist_ok=False)
        end_the_job(signal.SIGKILL)
    return os.environ["OMP_NUM_THREADS"]


def test_a_job_that_ends_is_replaced_and_the_site_is_heeded(farm):
    with slurm() as executor:
        assert list(executor.map(end_the_first_job, [farm / "marker"])) == ["2"]
    scripts = [path.read_text() for path in farm.glob("*.job")]
    assert len(scripts) == 2
    for words in ("tcp://127.0.0.1:", "--nthreads 1 --host 127.0.0.1", "--cpus-per-task=2"):
        assert words in scripts[0]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_task_longer_than_the_walltime_ends_the_command(farm, how):
    with slurm() as executor, pytest.raises(HepclassError, match="walltime"):
        list(executor.map(end_the_job, [how]))


@pytest.mark.slow
def test_a_refused_replacement_ends_the_command(farm):
    (farm / "allowed").write_text("1")
    with slurm() as executor, pytest.raises(InputError, match="Invalid account"):
        list(executor.map(end_the_job, [signal.SIGKILL]))


@pytest.mark.slow
def test_jobs_that_never_start(farm):
    with slurm(wait=1, options={"python": "false"}) as executor:
        results = executor.map(abs, [-1])
        with pytest.raises(HepclassError, match="no Dask worker arrived within 1 s"):
            list(results)


@pytest.mark.slow
def test_a_job_that_dies_at_its_start_is_replaced(farm):
    (farm / "dead").touch()
    with slurm(wait=60) as executor:
        assert list(executor.map(time.sleep, [1.5])) == [None]  # Cancelling must spare the worker.
    assert len(list(farm.glob("*.job"))) == 2


def test_a_submission_that_never_answers(farm):
    (farm / "sbatch").write_text("#!/bin/bash\nsleep 600\necho late\n")
    with slurm(wait=1) as executor, pytest.raises(InputError, match="did not answer within 1 s"):
        list(executor.map(abs, [-1]))


def test_a_refused_submission(farm, config):
    (farm / "allowed").write_text("0")
    done = hepclass("train", config, "--set=seed=2", "--set=cluster.type=slurm", "-q", expect=2)
    (line,) = done.stderr.splitlines()
    assert "Invalid account or account/partition combination" in line


def test_fits_are_planned_for_the_memory_of_a_job(farm, config):
    small = opened(config, "seed=2", "cluster={type: slurm, memory: 200MB}")
    with small as analysis, pytest.raises(InputError, match=r"0.20 GB are allowed"):
        train_models(analysis)
    assert not list(farm.glob("*.job"))

import os

import pytest

from hepclass.engine.resources import default_memory, default_threads, parse_memory
from hepclass.errors import InputError


@pytest.fixture
def system(tmp_path, monkeypatch):
    """A machine with 64 cores. The returned function writes its /proc and /sys files."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("environment", "threads"),
    [
        ({}, 64),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "128"}, 64),
        ({"OMP_NUM_THREADS": "", "SLURM_CPUS_PER_TASK": "8", "SLURM_CPUS_ON_NODE": "32"}, 8),
    ],
)
def test_allocations_in_the_environment(system, environment, threads):
    assert default_threads(environment, system({})) == threads


def test_htcondor_slot(system):
    root = system({"ad": "TotalCpus = 64\nCpus = 3\nTotalMemory = 99999\nMemory = 2000\n"})
    environment = {"_CONDOR_MACHINE_AD": str(root / "ad")}
    assert default_threads(environment, root) == 3
    assert default_memory(environment, root) == 2000 * 2**20


def test_a_parent_cgroup_limits_version_2(system):
    root = system(
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/cpu.max": "250000 100000\n",
            "sys/fs/cgroup/job/memory.max": "123456789\n",
            "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
            "sys/fs/cgroup/job/step/memory.max": "max\n",
        }
    )
    assert (default_threads({}, root), default_memory({}, root)) == (3, 123456789)


def test_cgroup_version_1(system):
    root = system(
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/job\n4:memory:/job\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "200000",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "5000000",
        }
    )
    assert (default_threads({}, root), default_memory({}, root)) == (2, 5000000)


@pytest.mark.parametrize("text", ["2000", "lots", "0GB", "-1GB"])
def test_a_size_needs_a_unit(text):
    with pytest.raises(InputError, match="not a size"):
        parse_memory(text)


def test_slurm_memory_for_each_cpu(system):
    job = {"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "3"}
    assert default_memory(job, system({})) == 300 * 2**20

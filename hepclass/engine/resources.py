"""How many threads and how much memory this process may use."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from hepclass.errors import InputError

_ALLOCATION_VARIABLES = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS")
_POOL_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "ARROW_IO_THREADS")
_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def default_threads(environment: Mapping[str, str] = os.environ, system: Path = Path("/")) -> int:
    """The smallest of the CPU affinity, the cgroup quota and the batch system's allocation."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    limits += [_count(environment.get(name, "").split(",")[0]) for name in _ALLOCATION_VARIABLES]
    limits.append(_condor_allocation(environment, "Cpus"))
    for group in _cgroups(system, "cpu"):
        quota, _, period = _read(group / "cpu.max").partition(" ")
        quota = quota or _read(group / "cpu.cfs_quota_us")
        period = period or _read(group / "cpu.cfs_period_us")
        if _count(quota) and _count(period):
            limits.append(math.ceil(_count(quota) / _count(period)))
    return min(limit for limit in limits if limit)


def default_memory(environment: Mapping[str, str] = os.environ, system: Path = Path("/")) -> int:
    """Bytes: the smallest of the machine's memory, the cgroup limit and the allocation."""
    cpus = _count(
        environment.get("SLURM_CPUS_ON_NODE") or environment.get("SLURM_CPUS_PER_TASK", "1")
    )
    limits = [
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        _count(environment.get("SLURM_MEM_PER_NODE", "")) * 2**20,
        _count(environment.get("SLURM_MEM_PER_CPU", "")) * cpus * 2**20,
        _condor_allocation(environment, "Memory") * 2**20,
    ]
    for group in _cgroups(system, "memory"):
        limits += [_count(_read(group / name)) for name in ("memory.max", "memory.limit_in_bytes")]
    return min(limit for limit in limits if limit)


def parse_memory(text: str) -> int:
    """Bytes in a size as batch systems write it.

    >>> parse_memory("2GB"), parse_memory("512 MiB"), parse_memory("1.5G")
    (2000000000, 536870912, 1500000000)
    """
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", text.lower())
    if not match or not float(match[1]):
        raise InputError(f"--memory {text!r} is not a size; write it like 2GB or 512MiB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1))


def start_pools_with(threads: int) -> None:
    """Size the thread pools of the libraries that are yet to be imported.

    BLAS gets one thread, because our tasks call it in parallel. Its rounding is then reproducible.
    """
    os.environ.update(dict.fromkeys(_POOL_VARIABLES, str(threads)))
    os.environ.update(dict.fromkeys(_BLAS_VARIABLES, "1"))


def _cgroups(system: Path, controller: str) -> Iterator[Path]:
    """This process's control groups and their parents, in version 2 and version 1."""
    for line in _read(system / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                yield system / "sys/fs/cgroup" / controllers / level.relative_to("/")


def _condor_allocation(environment: Mapping[str, str], attribute: str) -> int:
    machine_ad = environment.get("_CONDOR_MACHINE_AD")
    text = _read(Path(machine_ad)) if machine_ad else ""
    match = re.search(rf"^{attribute}\s*=\s*(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else 0


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _count(text: str) -> int:
    """A whole number, or 0 for anything that sets no limit ("max", "-1", "")."""
    return int(text) if text.strip().isdecimal() else 0

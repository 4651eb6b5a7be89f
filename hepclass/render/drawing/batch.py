"""Draws many figures in several processes, because matplotlib holds the GIL.

Each extra process runs this module, with the path of a JSON file that lists its jobs.
"""

import gc
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from hepclass.config.plots import PlotSettings
from hepclass.errors import HepclassError
from hepclass.render.figure import Figure, dump

# Starting a process costs about as much as drawing this many panels.
_PANELS_WORTH_A_PROCESS = 4


@dataclass(frozen=True)
class Job:
    figure: Figure
    stem: Path


@dataclass(frozen=True)
class _Share:
    settings: PlotSettings
    jobs: list[Job]


def draw_all(jobs: Sequence[Job], settings: PlotSettings, *, processes: int, scratch: Path) -> None:
    """Split the jobs between this process and new interpreters.

    Forking can hang after OpenMP has run, and multiprocessing would import the user's script again.
    """
    own, *others = (_Share(settings, share) for share in _shares(jobs, processes))
    with ExitStack() as stack:
        workers = []
        for number, share in enumerate(others):
            path = scratch / f"share{number}.json"
            path.write_bytes(dump(share))
            command = [sys.executable, "-P", "-m", __name__, str(path)]
            workers.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE)))
            stack.callback(workers[-1].kill)
        _draw(own)
        for worker in workers:
            _, stderr = worker.communicate()
            if worker.returncode:
                reason = stderr.decode(errors="replace").strip() or f"exit {worker.returncode}"
                raise HepclassError(f"A plot could not be drawn: {reason.splitlines()[-1]}")


def _shares(jobs: Sequence[Job], processes: int) -> list[list[Job]]:
    """Give each job, the largest first, to the share with the fewest panels so far."""

    def work(share: Sequence[Job]) -> int:
        return sum(len(job.figure.panels) for job in share)

    count = max(1, min(processes, len(jobs), work(jobs) // _PANELS_WORTH_A_PROCESS))
    shares: list[list[Job]] = [[] for _ in range(count)]
    for job in sorted(jobs, key=lambda job: -work([job])):
        min(shares, key=work).append(job)
    return shares


def _draw(share: _Share) -> None:
    from hepclass.render.drawing.render import save
    from hepclass.render.drawing.style import styled
    from hepclass.render.drawing.text import check_math

    with styled(share.settings):
        check_math(share.settings)
        for job in share.jobs:
            save(job.figure, share.settings, job.stem)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # At the default, garbage collection takes a tenth of the time.
    _draw(TypeAdapter(_Share).validate_json(Path(sys.argv[1]).read_bytes()))

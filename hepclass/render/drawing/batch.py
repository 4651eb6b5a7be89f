"""Draws many figures in several processes, because matplotlib holds the GIL.

Each extra process runs this module, with the path of a JSON file that lists its jobs.
"""

import gc
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from hepclass.config.plots import PlotSettings
from hepclass.errors import HepclassError
from hepclass.render.figure import Figure, dump

# Starting a process costs about as much as drawing this many panels.
_PANELS_WORTH_A_PROCESS = 4


class Job(NamedTuple):
    figure: Figure
    stem: Path


def draw_all(jobs: Sequence[Job], settings: PlotSettings, *, processes: int, scratch: Path) -> None:
    """Deal the jobs, the largest first, to this process and to new interpreters.

    Forking can hang after OpenMP has run, and multiprocessing would import the user's script again.
    """
    jobs = sorted(jobs, key=lambda job: -len(job.figure.panels))
    panels = sum(len(job.figure.panels) for job in jobs)
    count = max(1, min(processes, len(jobs), panels // _PANELS_WORTH_A_PROCESS))
    with ExitStack() as stack:
        workers = []
        for number in range(1, count):
            path = scratch / f"share{number}.json"
            path.write_bytes(dump((jobs[number::count], settings)))
            command = [sys.executable, "-P", "-m", __name__, str(path)]
            workers.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE)))
            stack.callback(workers[-1].kill)
        from hepclass.render.drawing.canvas import save_all

        save_all(jobs[::count], settings)
        for worker in workers:
            _, stderr = worker.communicate()
            if worker.returncode:
                reason = stderr.decode(errors="replace").strip() or f"exit {worker.returncode}"
                raise HepclassError(f"A plot could not be drawn: {reason.splitlines()[-1]}")


if __name__ == "__main__":
    gc.set_threshold(100_000)  # At the default, garbage collection takes a tenth of the time.
    from hepclass.render.drawing.canvas import save_all

    share = TypeAdapter(tuple[list[Job], PlotSettings])
    save_all(*share.validate_json(Path(sys.argv[1]).read_bytes()))

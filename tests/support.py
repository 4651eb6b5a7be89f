"""Running hepclass, as a command or through an analysis, and writing small analyses for it."""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from hashlib import sha256
from io import StringIO
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from hepclass.cli.app import main
from hepclass.commands.stages import open_analysis
from hepclass.commands.train.work import train
from hepclass.engine.progress import Progress

REPOSITORY = Path(__file__).parent.parent
SCRIPT = Path(sys.executable).with_name("hepclass")
THREE_WAY = {"train": 0.6, "validation": 0.2, "test": 0.2}


def hepclass(*arguments, expect=0, **options):
    """Run the console script and check its exit code."""
    command = [SCRIPT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return _checked(done, expect)


def invoke(*arguments, expect=0, cwd="."):
    """As `hepclass`, but in this process, which saves the seconds that the imports take."""
    command, out, err, code = ["hepclass", *map(str, arguments)], StringIO(), StringIO(), 0
    with (
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.dict(os.environ),
        mock.patch.object(sys, "argv", command),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return _checked(
        subprocess.CompletedProcess(command, code, out.getvalue(), err.getvalue()), expect
    )


def _checked(done, expect):
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr or "--debug" in done.args, done.stderr
    return done


def hepclass_json(*arguments, **options):
    """What the console script prints with `--json`."""
    return _strict_json(hepclass(*arguments, "--json", **options).stdout)


def invoke_json(*arguments, **options):
    return _strict_json(invoke(*arguments, "--json", **options).stdout)


def _strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def opened(config, *overrides, **options):
    """The analysis of a config, on one thread and without progress lines."""
    options = {"threads": 1, "progress": Progress(quiet=True)} | options
    return open_analysis(config, overrides=overrides, **options)


def run(stage, config, *overrides, **options):
    """The result of a stage, given by its name or as a function of the analysis."""
    with opened(config, *overrides, **options) as analysis:
        return analysis.summary(stage) if isinstance(stage, str) else stage(analysis)


def after_training(stage, config, *overrides, **options):
    """The summary of a stage that needs the models."""
    with opened(config, *overrides, **options) as analysis:
        train(analysis)
        return analysis.summary(stage)


def split(config, *overrides, **options):
    with opened(config, *overrides, **options) as analysis:
        return analysis.audit


def stored(config, sample=None):
    """The event store as pandas opens it."""
    frame = pq.read_table(config.parent / "out/split/events.parquet").to_pandas()
    return frame if sample is None else frame[frame["sample"] == sample]


def write_parquet(path, columns):
    pq.write_table(pa.table(columns), path)


def gaussian_columns(n, *, shift, seed):
    """Unit Gaussians x0, x1 and x2, with x0 shifted; a mass; ids; and weights around 1."""
    random = np.random.default_rng(seed)
    return {
        "event": np.arange(n) + seed * 10**10,
        "x0": random.normal(shift, 1, n),
        "x1": random.normal(0, 1, n),
        "x2": random.normal(0, 1, n),
        "mass": random.uniform(100, 150, n),
        "w": random.uniform(0.5, 1.5, n),
    }


def rewrite(folder, name, n, *, shift, seed, **changes):
    """Replace a toy file; each change is a function of its columns."""
    columns = gaussian_columns(n, shift=shift, seed=seed)
    write_parquet(folder / f"{name}.parquet", columns | {k: f(columns) for k, f in changes.items()})


def swap_features(path):
    """Other content, with the same size and time."""
    status = path.stat()
    path.write_bytes(
        path.read_bytes().replace(b"x0", b"y0").replace(b"x1", b"x0").replace(b"y0", b"x1")
    )
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def toy_analysis(folder, *, n=2000, shift=1.5, data=None, **sections):
    """Write {sig,bkg,obs}.parquet and a config with a Fisher model; return its path.

    `sections` replace the config's, and `data` adds to that section. Results go to `folder/out`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    write_parquet(folder / "sig.parquet", gaussian_columns(n, shift=shift, seed=1))
    write_parquet(folder / "bkg.parquet", gaussian_columns(n, shift=0, seed=2))
    write_parquet(folder / "obs.parquet", gaussian_columns(500, shift=0, seed=3))
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "bkg": {"role": "background", "files": "bkg.parquet", "yield": 500},
        "obs": {"role": "data", "files": "obs.parquet"},
    }
    config = {
        "output": "out",
        "data": {"weight": "w", "event_id": "event", "samples": samples} | (data or {}),
        "features": ["x0", "x1", "x2"],
        "spectators": ["mass"],
        "models": {"fisher": {"type": "fisher"}},
    }
    path = folder / "toy.yaml"
    path.write_text(yaml.safe_dump(config | sections, sort_keys=False))
    return path


def results_in(folder):
    """A digest of each file that users see in an output folder.

    The report's table of when and how it was written is left out: it differs between equal runs.
    """

    def content(path):
        if path.name != "report.html":
            return path.read_bytes()
        return re.sub(rb"<h3>This page</h3>.*?</table>", b"", path.read_bytes(), flags=re.DOTALL)

    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        str(path.relative_to(folder)): sha256(content(path)).hexdigest()
        for path in paths
        if ".hepclass" not in path.relative_to(folder).parts
    }

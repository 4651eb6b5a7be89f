"""Where the report came from."""

import shlex
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from hepclass.analysis.context import Analysis
from hepclass.arrays import group_by_key
from hepclass.engine.summary import Provenance
from hepclass.render.table import Cell, Item, Table
from hepclass.urls import public_text


def items(analysis: Analysis, stages: dict[str, Provenance]) -> list[Item]:
    """Tables of software, input files and fingerprints. Stages with equal versions share a row."""
    by_versions = group_by_key(
        (", ".join(map(" ".join, each.versions.items())), stage) for stage, each in stages.items()
    )
    inputs = {name: files for origin in stages.values() for name, files in origin.inputs.items()}
    files: list[list[Cell]] = [
        [sample, path, size, _time(changed)]
        for sample, stamps in inputs.items()
        for path, size, changed in stamps
    ]
    return [
        _command(analysis),
        Table(
            "Software",
            ["Stages", "Versions"],
            [[", ".join(names), versions] for versions, names in by_versions.items()],
        ),
        Table("Input files", ["Sample", "File", "Bytes", "Changed"], files, detail=len(files) > 20),
        Table(
            "Fingerprints",
            ["Stage", "Of its settings and inputs"],
            [[stage, origin.fingerprint] for stage, origin in stages.items()],
            detail=True,
        ),
    ]


def _command(analysis: Analysis) -> Table:
    """The arguments of a script that calls hepclass are its own, and are not shown."""
    program, command = Path(sys.argv[0] if sys.argv else ""), "A call from Python"
    if program.stem == "hepclass" or program.parts[-2:] == ("hepclass", "__main__.py"):
        command = shlex.join(["hepclass", *map(public_text, sys.argv[1:])])
    rows: list[list[Cell]] = [
        ["Written", _time(time.time_ns())],
        ["Command", command],
        ["Config", str(analysis.config_path.resolve())],
        ["Output folder", str(analysis.output.root.resolve())],
    ]
    return Table("This page", ["What", "Value"], rows)


def _time(changed: int | str | None) -> Cell:
    if not isinstance(changed, int):
        return changed
    return f"{datetime.fromtimestamp(changed / 1e9, UTC):%Y-%m-%d %H:%M:%S} UTC"

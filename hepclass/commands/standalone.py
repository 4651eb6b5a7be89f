"""What `fit` and `ftest` share when they read tables without a config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hepclass.config.plots import PlotSettings
from hepclass.data.formats.base import Reader
from hepclass.data.sources import Source
from hepclass.engine.fingerprints import Key
from hepclass.engine.output import OutputFolder, Staging
from hepclass.engine.stage import StageSummary
from hepclass.engine.workflow import with_provenance, write_summary
from hepclass.expressions.expression import Expression, parse, quote
from hepclass.files import digest
from hepclass.render.drawing.batch import Job, draw_all
from hepclass.render.figure import Figure
from hepclass.render.saved_tables import save_tables
from hepclass.render.table import Item


def column_or_expression(reader: Reader, text: str) -> Expression:
    """A column called `m(ll)` needs no quotes when it stands alone."""
    return parse(quote(text) if reader.column(text) else text)


def save_result(
    output: Path,
    command: str,
    summary: StageSummary,
    tables: Sequence[Item],
    figures: Sequence[Figure],
    settings: dict[str, Any],
    sources: Sequence[Source],
    unit: str | None = None,
) -> StageSummary:
    """Write the folder `output/command`. Returns the summary with its provenance."""
    inputs = {"table": [source.stamp() for source in sources]}
    content = [settings, inputs, summary.model_dump_json(), bool(figures)]
    key = Key(digest(content), settings, inputs)

    def write(staging: Staging) -> None:
        write_summary(staging, command, summary, key)
        save_tables(staging, command, tables)
        if jobs := [Job(f, staging.path(f"{command}/plots/{f.name}")) for f in figures]:
            draw_all(jobs, PlotSettings(), processes=1, scratch=staging.scratch)

    OutputFolder(output.absolute()).refresh(unit or command, key.fingerprint, write)
    return with_provenance(summary, key)

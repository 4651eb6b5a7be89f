"""What `fit` and `ftest` share when they read tables without a config."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from hepclass.config.plots import PlotSettings
from hepclass.data.formats.base import Reader
from hepclass.data.sources import Source
from hepclass.engine.fingerprints import Key
from hepclass.engine.output import OutputFolder, Staging
from hepclass.engine.stage import StageSummary
from hepclass.engine.workflow import provenance
from hepclass.expressions.expression import Expression, parse, quote
from hepclass.files import digest, to_json
from hepclass.render.drawing.batch import Job, draw_all
from hepclass.render.figure import Figure
from hepclass.render.saved_tables import save_tables
from hepclass.render.table import Item


def column_or_expression(reader: Reader, text: str) -> Expression:
    """A column called `m(ll)` needs no quotes when it stands alone."""
    return parse(quote(text) if reader.column(text) else text)


@dataclass(frozen=True)
class StandaloneResult(Generic[StageSummary]):
    summary: StageSummary
    tables: Sequence[Item]
    figures: Sequence[Figure]

    def save(
        self,
        output: Path,
        command: str,
        settings: dict[str, Any],
        sources: Sequence[Source],
        *,
        unit: str,
    ) -> StageSummary:
        """Write the folder `output/command`. Returns the summary with its provenance."""
        inputs = {"table": [source.stamp() for source in sources]}
        content = [settings, inputs, self.summary.model_dump_json(), bool(self.figures)]
        key = Key(digest(content), settings, inputs)
        summary = self.summary.model_copy(update={"provenance": provenance(key)})

        def write(staging: Staging) -> None:
            text = to_json(summary.model_dump(mode="json"))
            staging.write_text(f"{command}/summary.json", text + "\n")
            save_tables(staging, command, self.tables)
            if jobs := [Job(f, staging.path(f"{command}/plots/{f.name}")) for f in self.figures]:
                draw_all(jobs, PlotSettings(), processes=1, scratch=staging.scratch)

        OutputFolder(output.absolute()).refresh(unit, key.fingerprint, write)
        return summary

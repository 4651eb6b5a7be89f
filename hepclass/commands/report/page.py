"""Assembling report.html from the stages' tables and plots."""

from collections.abc import Mapping

import yaml

from hepclass.analysis.context import Analysis
from hepclass.commands.report import tables
from hepclass.commands.report.summary import ReportSummary
from hepclass.engine.output import Staging
from hepclass.engine.summary import Summary
from hepclass.render.page import Page, Picture, Section, render
from hepclass.render.saved_plots import figures_of
from hepclass.render.saved_tables import save_tables


def write_page(
    analysis: Analysis,
    staging: Staging,
    summary: ReportSummary,
    results: Mapping[str, Summary],
    *,
    settings: Mapping[str, object],
    plots: bool,
) -> None:
    def section(name: str) -> Section:
        stage = analysis.stage(name)
        pictures = _pictures(analysis, name, headline=False) if plots else []
        saved = analysis.output.files(name)
        stems = [file.removesuffix(".tex") for file in saved if file.endswith(".tex")]
        return Section(stage.title, stage.view(results[name]), pictures, stems)

    sections = [section(name) for name in sorted(results, key=lambda n: analysis.stage(n).position)]
    stages = reversed(list(results)) if plots else ()
    on_top = [picture for stage in stages for picture in _pictures(analysis, stage, headline=True)]
    origins = {name: each.provenance for name, each in results.items() if each.provenance}
    page = Page(
        title=analysis.config_path.stem,
        unblinded=summary.unblinded,
        result=Section("Result", tables.view(summary), on_top),
        warnings=[*summary.refusal_messages(), *summary.warnings],
        sections=sections,
        provenance=Section("Provenance", tables.provenance_view(origins)),
        settings=yaml.safe_dump(
            settings, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )
    staging.write_text(summary.page, render(page))
    save_tables(staging, "report", page.result.items)


def _pictures(analysis: Analysis, stage: str, *, headline: bool) -> list[Picture]:
    return [
        Picture.read(
            analysis.output.root,
            stem,
            caption=figure.caption,
            group="" if headline else figure.section,
            dpi=analysis.config.plots.dpi,
        )
        for stem, figure in figures_of(analysis.output, stage).items()
        if figure.headline == headline
    ]

"""Putting the stages' tables and plots in the order in which a reader wants them."""

from collections.abc import Mapping

import yaml

from hepclass.output import Staging
from hepclass.report.page import Page, Picture, Section, render
from hepclass.report.table import Item
from hepclass.report.views import cv, report, roc, significance, split, train, validate
from hepclass.results.report import ReportSummary
from hepclass.stages.analysis import Analysis
from hepclass.stages.plots import figures_of
from hepclass.stages.report.results import Results
from hepclass.stages.tables import save_tables


def write_page(
    analysis: Analysis,
    staging: Staging,
    summary: ReportSummary,
    results: Results,
    *,
    settings: Mapping[str, object],
    plots: bool,
) -> None:
    def section(title: str, stage: str, items: list[Item]) -> Section:
        pictures = _pictures(analysis, stage, headline=False) if plots else []
        saved = analysis.output.files(stage)
        stems = [name.removesuffix(".tex") for name in saved if name.endswith(".tex")]
        return Section(title, items, pictures, stems)

    sections = [
        section("Model comparison", "roc", roc.view(results.roc)),
        section("Audit", "split", split.view(results.split)),
        section("Significance", "significance", significance.view(results.significance)),
        section("Validation", "validate", validate.view(results.validate)),
        *([section("Cross-validation", "cv", cv.view(results.cv))] if results.cv else []),
        section("Training", "train", train.view(results.train)),
    ]
    stages = reversed(results.by_stage) if plots else ()
    on_top = [picture for stage in stages for picture in _pictures(analysis, stage, headline=True)]
    page = Page(
        title=analysis.config_path.stem,
        unblinded=summary.unblinded,
        result=Section("Result", report.view(summary), on_top),
        warnings=[*summary.refusal_messages(), *summary.warnings],
        sections=sections,
        provenance=Section("Provenance", report.provenance_view(results.provenance)),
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

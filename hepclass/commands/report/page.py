"""Assembling report.html: the result, whether to trust it, what limits it, and then the details."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import yaml

from hepclass.analysis.context import Analysis
from hepclass.commands.report import answer, limiting, provenance, tables, trust
from hepclass.commands.report.summary import ReportSummary
from hepclass.commands.significance.yield_tables import region_tables
from hepclass.commands.validate.checks.confusion import class_table
from hepclass.engine.output import Staging
from hepclass.render.page import Page, Picture, Section, render
from hepclass.render.process_rows import with_process_labels
from hepclass.render.saved_plots import figures_of
from hepclass.render.saved_tables import save_tables
from hepclass.render.table import Item

# Groups of pictures that leave their stage for the overview.
_SYSTEMATICS, _CLASSES = "Systematics", "Classes"


def write_page(
    analysis: Analysis,
    staging: Staging,
    summary: ReportSummary,
    results: Mapping[str, Any],
    *,
    settings: Mapping[str, object],
    plots: bool,
) -> None:
    significance, validation = results["significance"].best_first(), results["validate"]
    results = {**results, "significance": significance}
    pictures = {name: _pictures(analysis, name) if plots else [] for name in reversed([*results])}

    def taken(group: str | None) -> list[Picture]:
        return [each for own in pictures.values() for key, each in own if key == group]

    drawn = {each.stem for own in pictures.values() for _, each in own}
    doubts = trust.Doubts(summary, significance, validation, drawn)
    classes = class_table({name: each.confusion for name, each in validation.models.items()})
    overview = [
        Section("result", "Result", tables.results(summary), taken(None)),
        Section("trust", "Can it be trusted?", doubts.items()),
        Section(
            "limits", "What limits it", limiting.items(significance, results), taken(_SYSTEMATICS)
        ),
        Section("classes", _CLASSES, [classes] * bool(classes.rows), taken(_CLASSES)),
    ]
    details = []
    for name in sorted(results, key=lambda each: analysis.stage(each).position):
        stage = analysis.stage(name)
        rest = [each for key, each in pictures[name] if key not in (None, _SYSTEMATICS, _CLASSES)]
        details.append(Section(name, stage.title, stage.view(results[name]), rest, stage=name))
    origins = {name: each.provenance for name, each in results.items() if each.provenance}
    details.append(Section("provenance", "Provenance", provenance.items(analysis, origins)))
    style = partial(with_process_labels, settings=analysis.config.plots)
    overview, details = (
        [replace(each, items=[*map(style, each.items)]) for each in sections]
        for sections in (overview, details)
    )
    page = Page(
        title=analysis.config_path.stem,
        badge=_badge(analysis, summary),
        answer=answer.sentences(summary, significance, validation),
        numbers=answer.numbers(summary, significance),
        status=doubts.status(),
        overview=[each for each in overview if each.items or each.pictures],
        details=details,
        settings=yaml.safe_dump(
            settings, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )
    staging.write_text(summary.page, render(page))
    own: list[Item] = [item for section in overview for item in section.items]
    for label, best in list(significance.all_results().items())[:1]:
        own += map(style, region_tables(label, best) if best.counting else ())  # Not for a peak
    save_tables(staging, "report", own)


def _badge(analysis: Analysis, summary: ReportSummary) -> str:
    samples = analysis.config.data.samples.values()
    if summary.unblinded:
        return "Unblinded"
    if any(sample.role == "data" for sample in samples):
        return "Blind"
    return "Simulation only" if all(sample.simulated for sample in samples) else "Expected only"


def _pictures(analysis: Analysis, stage: str) -> list[tuple[str | None, Picture]]:
    """Each picture after its group, which is None for those that stand beside the result."""
    # The limits and the local p of a scan say more than the ROC curve of one point.
    figures = figures_of(analysis, analysis.config, stage)
    if stage == "roc" and analysis.config.data.points:
        figures = {stem: replace(each, headline=False) for stem, each in figures.items()}
    return [
        (
            None if figure.headline else figure.section,
            Picture.read(
                analysis.output.root,
                stem,
                caption=figure.caption,
                group="" if figure.headline or figure.section == _CLASSES else figure.section,
                dpi=analysis.config.plots.dpi,
            ),
        )
        for stem, figure in figures.items()
    ]

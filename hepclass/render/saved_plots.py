"""Stages save their figures as data. `draw` makes the files that are missing or out of date."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING

from hepclass.config.plots import PlotSettings, ProcessSettings
from hepclass.config.schema import Config
from hepclass.engine.fingerprints import non_default_settings
from hepclass.engine.output import Staging
from hepclass.engine.workflow import Workflow
from hepclass.files import digest
from hepclass.render.names import file_stems
from hepclass.render.palette import background_colors
from hepclass.render.saved_tables import save_tables
from hepclass.render.table import Item

if TYPE_CHECKING:
    from hepclass.render.figure import Figure

# Raise it when the same figures are drawn differently.
_REVISION = 6


def save_outputs(
    staging: Staging, stage: str, items: Iterable[Item], figures: Iterable["Figure"]
) -> None:
    """Write a stage's tables, and its figures as data."""
    from hepclass.render.figure import dump

    save_tables(staging, stage, items)
    drawable = [figure for figure in figures if figure.panels]
    staging.path(f"{stage}/figures.json").write_bytes(dump(drawable))


def draw(workflow: Workflow, config: Config, stages: Sequence[str]) -> dict[str, str]:
    """Bring these stages' plots up to date, and remove any others that show replaced results.

    Returns the fingerprint of each stage's plots.
    """
    output, settings = workflow.output, _settings(config)
    drawn = [unit.removeprefix(plots_unit("")) for unit in output.units(plots_unit("*"))]
    stored = {stage: _stored_figures(workflow, settings, stage) for stage in (*drawn, *stages)}
    content = {stage: sha256(figures).hexdigest()[:32] for stage, figures in stored.items()}
    for stage in drawn:
        drawn_from = output.fingerprint(plots_unit(stage)) or ""
        if output.files(plots_unit(stage)) and not drawn_from.startswith(content[stage]):
            output.refresh(plots_unit(stage), "removed", lambda _: None)
    # Sidebands or sWeighted data as a class are in nearly every plot.
    data = any(sample.from_data for sample in config.data.samples.values())
    look = digest([_REVISION, non_default_settings(settings), data])
    # Locks are taken in one order, so that two commands cannot wait for each other.
    wanted = {stage: content[stage] + look for stage in sorted(stages)}
    with ExitStack() as locks:
        outdated = {
            stage: locks.enter_context(output.staging(plots_unit(stage)))
            for stage, fingerprint in wanted.items()
            if not output.is_current(plots_unit(stage), fingerprint)
        }
        if outdated:
            _draw(workflow, settings, outdated, stored, data=data)
        for stage, staging in outdated.items():
            output.commit(plots_unit(stage), wanted[stage], staging)
    return wanted


def plots_unit(stage: str) -> str:
    """The name under which the output folder records a stage's plots."""
    return f"plots-{stage}"


def figures_of(workflow: Workflow, config: Config, stage: str) -> dict[str, "Figure"]:
    """A stage's figures, by the path of their files in the output folder, without suffix."""
    return _by_stem(stage, _stored_figures(workflow, config.plots, stage))


def _settings(config: Config) -> PlotSettings:
    """The plot settings, with `data.luminosity` for the label and a colour for each background."""
    plots, inverse_picobarns = config.plots, config.data.luminosity
    samples = config.data.samples.items()
    backgrounds = {each.group or name for name, each in samples if each.role == "background"}
    processes = dict(plots.processes)
    for name, color in background_colors(backgrounds).items():
        own = processes.get(name, ProcessSettings())
        processes[name] = own.model_copy(update={"color": own.color or color})
    luminosity = plots.luminosity or (inverse_picobarns and inverse_picobarns / 1000)
    return plots.model_copy(update={"luminosity": luminosity, "processes": processes})


def _stored_figures(workflow: Workflow, settings: PlotSettings, stage: str) -> bytes:
    """With any that `plots.results` asks for, which the stage makes from its stored summary."""
    output, name = workflow.output, f"{stage}/figures.json"
    if not (name in output.files(stage) and output.path(name).exists()):
        return b"[]"
    stored = output.path(name).read_bytes()
    if not (settings.results and (more := workflow.stage(stage).more_figures(workflow))):
        return stored
    from hepclass.render.figure import dump, load_figures

    figures = {each.name: each for each in load_figures(stored)}
    added = (each for each in more if each.name not in figures)
    return dump([*figures.values(), *added])


def _by_stem(stage: str, stored: bytes) -> dict[str, "Figure"]:
    from hepclass.render.figure import load_figures

    figures = load_figures(stored)
    stems = file_stems(figure.name for figure in figures)
    return {f"{stage}/plots/{stem}": figure for stem, figure in zip(stems, figures, strict=True)}


def _draw(
    workflow: Workflow,
    settings: PlotSettings,
    stagings: dict[str, Staging],
    stored: dict[str, bytes],
    *,
    data: bool,
) -> None:
    from hepclass.render.drawing.batch import Job, draw_all

    jobs = [
        Job(replace(figure, data=figure.data or data), staging.path(stem))
        for stage, staging in stagings.items()
        for stem, figure in _by_stem(stage, stored[stage]).items()
    ]
    if jobs:
        workflow.progress.note(f"Drawing {len(jobs)} plot{'s' * (len(jobs) > 1)}")
        scratch = next(iter(stagings.values())).scratch
        draw_all(jobs, settings, processes=workflow.executor.threads, scratch=scratch)

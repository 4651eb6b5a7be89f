"""The options that commands share, and the printing of their results."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, is_dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from hepclass.engine.progress import Progress
from hepclass.engine.resources import default_threads, parse_memory, start_pools_with
from hepclass.errors import InputError
from hepclass.files import naming_a_full_disk, to_json

if TYPE_CHECKING:
    from pydantic import BaseModel

    from hepclass.analysis.context import Analysis
    from hepclass.render.table import Item

Shown = TypeVar("Shown", bound="BaseModel")

ConfigArgument = Annotated[Path, typer.Argument(metavar="CONFIG", help="The analysis's YAML file.")]
TreeOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The tree to read, where a file has several.")
]
DebugOption = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
NoPlotsOption = Annotated[bool, typer.Option("--no-plots", help="Draw no plots.")]
ToysOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Check p with this many pseudo-experiments.")
]
ParameterOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="For a parametrised model: the signal to score for."),
]


def parameter_values(pairs: Sequence[str] | None) -> dict[str, float]:
    values: dict[str, float] = {}
    for pair in (each for listed in pairs or () for each in listed.split(",")):
        name, _, text = (part.strip() for part in pair.partition("="))
        try:
            value = float(text)
        except ValueError:
            raise InputError(f"--parameter {pair!r} is not of the form NAME=NUMBER.") from None
        if name in values:
            raise InputError(f"--parameter sets {name!r} twice. Give one point at a time.")
        values[name] = value
    return values


def output_option(metavar: str, text: str) -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=text)


@dataclass(frozen=True, kw_only=True)
class PrintOptions:
    """Options of every command."""

    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print no progress: only results and warnings.")
    ] = False
    debug: DebugOption = False

    @cached_property
    def progress(self) -> Progress:
        """One for the whole command, so that it gives each warning once."""
        return Progress(quiet=self.quiet)

    def show(self, result: Shown, view: Callable[[Shown], Iterable["Item"]]) -> None:
        """Print a result as JSON or through its view, and its warnings on stderr."""
        for warning in getattr(result, "warnings", ()):
            self.progress.warn(warning)
        with naming_a_full_disk("the standard output"):
            if self.json:
                print(to_json(result.model_dump(mode="json", by_alias=True)), flush=True)
                return
            from hepclass.render.terminal import show

            show(view(result))


@dataclass(frozen=True, kw_only=True)
class ThreadOptions(PrintOptions):
    """Options of the commands that compute."""

    threads: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="N",
            default_factory=default_threads,
            show_default=False,
            help="Threads to use in all. Default: what the machine or the batch job allows.",
        ),
    ]

    def __post_init__(self) -> None:
        start_pools_with(self.threads)


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(ThreadOptions):
    """Options of the commands that can run on Dask workers."""

    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work through Dask.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class StageOptions(ClusterOptions):
    """Options of the commands that take a config."""

    output: Annotated[Path | None, output_option("DIR", "The output folder.")] = None
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this model. May be repeated.")
    ] = None
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change a setting. May be repeated."),
    ] = None
    memory: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="A memory limit, like 2GB. Default: the job's limit."),
    ] = None
    no_plots: NoPlotsOption = False
    unblind: Annotated[
        bool, typer.Option("--unblind", help="Look at collision data in the signal regions.")
    ] = False

    def analysis(
        self, config: Path, *, settings: dict[str, object] | None = None
    ) -> AbstractContextManager["Analysis"]:
        """Open a config. `settings` are the config keys that options set, or None if unset."""
        from hepclass.commands.stages import open_analysis

        given = [f"{key}={value}" for key, value in (settings or {}).items() if value is not None]
        return open_analysis(
            config,
            output=self.output,
            models=self.model or (),
            overrides=[*(self.overrides or ()), *given],
            threads=self.threads,
            memory=None if self.memory is None else parse_memory(self.memory),
            scheduler=self.scheduler,
            unblind=self.unblind,
            progress=self.progress,
        )

    def run_stage(self, name: str, config: Path, settings: dict[str, object] | None = None) -> Any:
        """Bring a stage and its plots up to date, and print and return its summary."""
        with self.analysis(config, settings=settings) as analysis:
            summary = analysis.summary(name)
            self.show(summary, analysis.stage(name).view)
            self.draw(analysis, [name])
        return summary

    def draw(self, analysis: "Analysis", stages: Sequence[str]) -> None:
        from hepclass.render.saved_plots import draw

        # Even with --no-plots, the plots of replaced results must be removed.
        draw(analysis, analysis.config, [] if self.no_plots else stages)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command for Typer: a parameter that is a dataclass becomes an option for each field.

    The first parameter holds the options that commands share. The help shows those last.
    """

    @wraps(command)
    def call(**given: Any) -> None:
        _called(command, given)

    options = _options(command)
    shared = _options(next(iter(inspect.signature(command).parameters.values())).annotation)
    parameters = [*options[len(shared) :], *reversed(shared)]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def _options(function: Any) -> list[inspect.Parameter]:
    return [
        option.replace(kind=option.KEYWORD_ONLY)
        for each in inspect.signature(function).parameters.values()
        for option in (_options(each.annotation) if is_dataclass(each.annotation) else [each])
    ]


def _called(function: Any, given: dict[str, Any]) -> Any:
    arguments = {
        name: _called(each.annotation, given) if is_dataclass(each.annotation) else given[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**arguments)

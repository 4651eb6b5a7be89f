"""The commands that store a result, and opening an analysis for them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hepclass.analysis.context import Analysis
from hepclass.commands import COMMANDS
from hepclass.config.loader import load_config
from hepclass.engine.cluster import make_executor
from hepclass.engine.output import OutputFolder
from hepclass.engine.progress import Progress
from hepclass.engine.resources import default_memory, default_threads
from hepclass.engine.stage import Stage
from hepclass.errors import InputError, require_known


def stage_named(name: str) -> Stage[Any]:
    stage: Stage[Any] = import_module(f"hepclass.commands.{name}.stage").STAGE
    return stage


def reported_stages() -> list[Stage[Any]]:
    """The stages of `run` and the report, in the order in which they are computed."""
    names = (name for name in COMMANDS if find_spec(f"hepclass.commands.{name}.stage"))
    return [stage for stage in map(stage_named, names) if stage.title]


@contextmanager
def open_analysis(
    config_path: Path,
    *,
    output: Path | None = None,
    models: Sequence[str] = (),
    overrides: Sequence[str] = (),
    threads: int | None = None,
    memory: int | None = None,
    scheduler: str | None = None,
    unblind: bool = False,
    progress: Progress | None = None,
) -> Iterator[Analysis]:
    """Load and check a config. An error about one of its keys gets that key's file and line."""
    loaded = load_config(config_path, overrides)
    config = loaded.config
    for name in models:
        require_known(name, config.models, f"{config_path} has no model {name!r}.")
    executor = make_executor(threads or default_threads(), scheduler or config.cluster, memory)
    progress = progress or Progress()
    try:
        yield Analysis(
            config=config,
            config_path=config_path,
            output=OutputFolder(output.absolute() if output else loaded.output, progress),
            executor=executor,
            progress=progress,
            stage=stage_named,
            model_names=tuple(name for name in config.models if not models or name in models),
            memory=memory or default_memory(),
            unblind=unblind,
        )
    except InputError as error:
        if not error.at:
            raise
        raise loaded.document.located(error) from error
    finally:
        executor.close()

"""`hepclass init`."""

from pathlib import Path
from typing import Annotated, Any

from typer.core import TyperCommand

from hepclass.commands.init.request import InitRequest
from hepclass.commands.options import ThreadOptions, output_option

_DEFAULT_CONFIG = Path("analysis.yaml")
_TAKE_MANY = ("--signal", "--background", "--data")


class Command(TyperCommand):
    """Lets one option take all the files that a shell expands from `--background bkg*.root`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeated: list[str] = []
        option = None
        for word in args:
            if word.startswith("-"):
                option = next((name for name in _TAKE_MANY if word.partition("=")[0] == name), None)
            elif option and repeated[-1] != option:
                repeated.append(option)
            repeated.append(word)
        return super().parse_args(ctx, repeated)


def init(
    options: ThreadOptions,
    request: InitRequest,
    output: Annotated[Path, output_option("CONFIG", "The config to write.")] = _DEFAULT_CONFIG,
) -> None:
    """Write a commented config for your files, ready to run.

    \b
    Examples:
      hepclass init --signal ggh.root vbf.root --background zz*.root -o analysis.yaml
      hepclass init events.csv --label Label
    """
    from hepclass.commands.init import work
    from hepclass.commands.init.tables import view
    from hepclass.engine.executor import Executor

    options.show(work.init(request, output, Executor(options.threads)), view)

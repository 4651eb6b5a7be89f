"""`hepclass init`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from hepclass.commands.options import TreeOption, output_option
from hepclass.commands.text_options import TextOptions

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


def _files(what: str) -> Any:
    return typer.Option(metavar="FILE...", help=f"Files of {what}.")


def init(
    options: TextOptions,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="Files with both classes; needs --label."),
    ] = None,
    signal: Annotated[list[str] | None, _files("signal")] = None,
    background: Annotated[list[str] | None, _files("background")] = None,
    data: Annotated[list[str] | None, _files("collision data")] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that holds the class.")
    ] = None,
    signal_label: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Its value for signal.")
    ] = None,
    tree: TreeOption = None,
    weight: Annotated[
        str | None,
        typer.Option(metavar="EXPRESSION", help="The event weight. Default: found by its name."),
    ] = None,
    output: Annotated[Path, output_option("CONFIG", "The config to write.")] = _DEFAULT_CONFIG,
) -> None:
    """Write a commented config for your files, ready to run.

    \b
    Examples:
      hepclass init --signal ggh.root vbf.root --background zz*.root -o analysis.yaml
      hepclass init events.csv --label Label
    """
    from hepclass.commands.init import work
    from hepclass.commands.init.request import InitRequest
    from hepclass.commands.init.tables import view
    from hepclass.engine.executor import Executor

    request = InitRequest(
        signal=signal or (),
        background=background or (),
        data=data or (),
        mixed=files or (),
        label=label,
        signal_label=signal_label,
        tree=tree,
        weight=weight,
        layout=options.layout(),
    )
    options.show(work.init(request, output, Executor(options.threads)), view)

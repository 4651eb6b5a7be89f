"""`hepclass apply`."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hepclass.commands.options import (
    ClusterOptions,
    ParameterOption,
    TreeOption,
    output_option,
    parameter_values,
)
from hepclass.commands.text_options import TextOptions
from hepclass.errors import InputError

if TYPE_CHECKING:
    from hepclass.config.data import FriendSettings

_MODEL_SUFFIX = ".hepclass"


def apply(
    options: ClusterOptions,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL.hepclass... FILE...",
            help="Model files, then inputs: paths, globs, URLs, file.root:tree or lists of them.",
        ),
    ],
    output: Annotated[
        Path, output_option("OUT", "One .root or .parquet file, or a folder with a file per input.")
    ],
    tree: TreeOption = None,
    parameter: ParameterOption = None,
    friend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ALIAS=]FILES",
            help="Friend files, one for each input; or :TREE for a tree in the inputs themselves.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy input columns: a name, a glob, or a,b,c."),
    ] = None,
    log_ratio: Annotated[
        bool, typer.Option("--log-ratio", help="Add the estimated log likelihood ratio.")
    ] = False,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Read NEW in place of OLD. Folds stay nominal."),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="NAME", help="The score's column, once for each model."),
    ] = None,
    sample: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this sample's aliases and selection.")
    ] = None,
    no_selection: Annotated[
        bool, typer.Option("--no-selection", help="Leave the selection out, with its columns.")
    ] = False,
    file_format: Annotated[
        Literal["root", "parquet"] | None,
        typer.Option("--format", help="In a folder. Default: ROOT for ROOT input, else Parquet."),
    ] = None,
    output_tree: Annotated[
        str | None, typer.Option(metavar="T", help="The name of the TTree. Default: scores.")
    ] = None,
    *,
    text: TextOptions,
) -> None:
    """Score any files with trained models, one row for each entry.

    \b
    Examples:
      hepclass apply results/demo/models/bdt.hepclass events.root -o scores.root --keep run,event
      hepclass apply bdt.hepclass mlp.hepclass 'ntuples/*.root' -o friends/
      hepclass apply bdt.hepclass events.root -o up.parquet --rename Jet_pt=Jet_pt_up
      hepclass apply results/scan/models/auto.hepclass events.root -o 600.root --parameter mX=600
    """
    from hepclass.commands.apply import work
    from hepclass.commands.apply.tables import view
    from hepclass.engine.cluster import make_executor

    models, inputs = _models_and_inputs(files)
    request = work.ApplyRequest(
        models=models,
        inputs=inputs,
        output=output,
        tree=tree,
        layout=text.layout(),
        friends=[_friend(each) for each in friend or ()],
        keep=[each.strip() for listed in keep or () for each in listed.split(",")],
        rename=_replacements(rename or ()),
        names=name or (),
        parameters=parameter_values(parameter),
        sample=sample,
        log_ratio=log_ratio,
        selection=not no_selection,
        file_format=file_format,
        output_tree=output_tree,
    )
    with closing(make_executor(options.threads, options.scheduler)) as executor:
        options.show(work.apply(request, executor, options.progress), view)


def _models_and_inputs(files: list[str]) -> tuple[list[Path], list[str]]:
    """Models are recognised by their suffix. If none has it, the first file is the model."""
    models = [name for name in files if name.endswith(_MODEL_SUFFIX)] or files[:1]
    inputs = [name for name in files if name not in models]
    if not inputs:
        raise InputError("name at least one input file after the model.")
    return [Path(name) for name in models], inputs


def _friend(text: str) -> "FriendSettings":
    from hepclass.config.data import FriendSettings

    alias, _, place = text.partition("=")
    if not (place and alias.isidentifier()):
        alias, place = "", text
    if place.startswith(":"):
        return FriendSettings(tree=place[1:], alias=alias or None)
    return FriendSettings(files=[place], alias=alias or None)


def _replacements(pairs: Iterable[str]) -> dict[str, str]:
    replacements: dict[str, str] = {}
    for pair in pairs:
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new):
            raise InputError(f"--rename {pair!r} is not of the form OLD=NEW.")
        if replacements.setdefault(old, new) != new:
            raise InputError(f"--rename replaces {old!r} twice. Score one variation at a time.")
    return replacements

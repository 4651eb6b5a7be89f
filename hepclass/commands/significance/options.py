"""`hepclass significance`: the stage when given a config, and a calculator otherwise."""

from pathlib import Path
from typing import Annotated

import typer

from hepclass.commands.options import StageOptions, ToysOption
from hepclass.errors import InputError
from hepclass.files import to_json

OptionalConfig = Annotated[
    Path | None, typer.Argument(metavar="[CONFIG]", help="The analysis's YAML file.")
]


def _number(text: str) -> object:
    return typer.Option(metavar="X", help=f"Calculator: {text}.")


def significance(
    options: StageOptions,
    config: OptionalConfig = None,
    toys: ToysOption = None,
    inject: Annotated[
        float | None,
        typer.Option(
            metavar="MU", min=0, help="Also analyse pseudo-data with this signal strength."
        ),
    ] = None,
    signal: Annotated[float | None, _number("expected signal events")] = None,
    background: Annotated[float | None, _number("expected background events")] = None,
    background_error: Annotated[float | None, _number("the background's error, in events")] = None,
    observed: Annotated[float | None, _number("observed events")] = None,
    b_reg: Annotated[float | None, _number("the regulariser of AMS (default 10)")] = None,
    punzi_sigma: Annotated[float | None, _number("Punzi's target Z (default 3)")] = None,
    p: Annotated[float | None, _number("a one-sided p, to turn into Z")] = None,
    z: Annotated[float | None, _number("a Z, to turn into a one-sided p")] = None,
) -> None:
    """Cuts, yields, p, Z and limits for an analysis; or p and Z for a few numbers.

    \b
    Examples:
      hepclass significance analysis.yaml
      hepclass significance analysis.yaml --unblind --toys 100000
      hepclass significance analysis.yaml --inject 1
      hepclass significance --signal 8 --background 1 --background-error 0.2 --observed 9
      hepclass significance --p 2.87e-7
    """
    numbers = {
        "signal": signal,
        "background": background,
        "background_error": background_error,
        "observed": observed,
        "b_reg": b_reg,
        "punzi_sigma": punzi_sigma,
        "p": p,
        "z": z,
    }
    given = {name: value for name, value in numbers.items() if value is not None}
    if config is None:
        stage = (
            options.output,
            options.model,
            options.overrides,
            options.scheduler,
            options.memory,
        )
        if options.unblind or toys or inject is not None or any(stage):
            raise InputError(
                "--unblind, --toys, --inject, -o, --model, --set, --scheduler and --memory "
                "need a CONFIG."
            )
        _calculate(options, given)
        return
    if given:
        raise InputError(f"{_flags(given)} is for the calculator, which takes no CONFIG.")

    summary = options.run_stage(
        "significance", config, {"significance.toys": toys, "significance.inject": inject}
    )
    if summary.not_normalised:
        raise InputError(f"not normalised: {', '.join(summary.not_normalised)}.")
    summary.raise_for_missing_numbers()


def _flags(given: dict[str, float]) -> str:
    return " ".join(f"--{name.replace('_', '-')}" for name in given)


def _calculate(options: StageOptions, given: dict[str, float]) -> None:
    from hepclass.commands.significance.calculator import work as calculator
    from hepclass.commands.significance.calculator.tables import view
    from hepclass.render.terminal import show

    if given.keys() & {"p", "z"} and len(given) > 1:
        raise InputError(f"--p and --z each stand alone, but these were given: {_flags(given)}.")
    if given.keys() & {"b_reg", "punzi_sigma"} and "signal" not in given:
        raise InputError("--b-reg and --punzi-sigma need --signal.")
    if "p" in given:
        answer = calculator.from_p(given["p"])
    elif "z" in given:
        answer = calculator.from_z(given["z"])
    elif "background" in given:
        answer = calculator.from_counts(**given)
    else:
        raise InputError(
            "give a CONFIG; or --background with --signal or --observed; or --p; or --z."
        )
    if options.json:
        print(to_json(answer.answered()))
    else:
        show(view(answer))

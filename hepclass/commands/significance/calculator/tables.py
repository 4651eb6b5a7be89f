"""The calculator's answer as tables."""

import math

from hepclass.commands.significance.calculator.summary import Calculation
from hepclass.render.table import Cell, Item, Number, Table, Verdict


def view(answer: Calculation) -> list[Item]:
    items: list[Item] = []
    if answer.signal is not None:
        items.append(_expected(answer))
    if answer.observed is not None:
        items.append(_observed(answer))
    elif answer.p is not None:
        row = [_z(answer.z), _p(answer.log10_p), Number(answer.log10_p, ".7g")]
        items.append(Table("One-sided p and Z", ["Z", "p", "log10 p"], [row]))
    return items


def _z(z: float | None) -> Cell:
    return Number(z, ".6g")


def _p(log10_p: float | None) -> str:
    """p from its logarithm, also where a float cannot hold it.

    >>> _p(-332.7468031), _p(-1.0)
    ('1.79142e-333', '0.1')
    """
    if log10_p is None:
        return ""
    if log10_p > -300:
        return f"{10**log10_p:.6g}"
    exponent = math.floor(log10_p)
    return f"{10 ** (log10_p - exponent):.6g}e{exponent}"


def _background(answer: Calculation) -> str:
    error = f" ± {answer.background_error:g}" if answer.background_error else ""
    return f"B = {answer.background:g}{error}"


def _expected(answer: Calculation) -> Table:
    uncertain = answer.background_error is not None
    median = f"median count {answer.median_count}, p = {_p(answer.median_log10_p)}"
    lines = [
        ("median_z", "Exact median Z", median + (", without the error" if uncertain else "")),
        ("z_asimov", "Asimov Z", "with the background's error" if uncertain else ""),
        *([("z_asimov_stat", "Asimov Z without the error", "")] if uncertain else []),
        *([("z_bi", "Z_Bi", "exact, at S + B events, with the error")] if uncertain else []),
        ("q", "Q = 2(√(S+B) − √B)", ""),
        ("ams", "AMS", f"b_reg = {answer.b_reg:g}"),
        ("punzi", "Punzi", f"S/({answer.punzi_sigma:g}/2 + √B): for ranking cuts, not a Z"),
        ("s_over_sqrt_b", "S/√B", ""),
        ("s_over_sqrt_s_plus_b", "S/√(S+B)", ""),
    ]
    misleading = answer.misleading or {}
    rows = [
        [
            label,
            _z(getattr(answer, field)),
            Verdict(f"misleads: {misleading[field]}", "warn") if field in misleading else note,
        ]
        for field, label, note in lines
    ]
    title = f"Expected for S = {answer.signal:g}, {_background(answer)}"
    return Table(title, ["Measure", "Value", "Note"], rows)


def _observed(answer: Calculation) -> Table:
    exact = "Exact, with the error (Z_Bi)" if answer.background_error else "Exact Poisson"
    rows: list[list[Cell]] = [[exact, _z(answer.z), _p(answer.log10_p)]]
    if answer.background_error:
        rows.append(["Exact Poisson, without it", _z(answer.z_poisson), _z(answer.p_poisson)])
    rows.append(["Asymptotic", _z(answer.z_asymptotic), ""])
    title = f"Observed {answer.observed:g} over {_background(answer)}"
    return Table(title, ["Method", "Z", "One-sided p"], rows)

"""Each process's yield in the bins of the fit, before and after it."""

from collections.abc import Iterator, Mapping

import numpy as np

from hepclass.commands.significance.summary import (
    Distribution,
    FitResult,
    FittedTo,
    Hypothesis,
    RegionResult,
    RegionYields,
)
from hepclass.render.table import Cell, Measured, Number, Process, Table

_MOST_PROCESSES = 8
_SHARED = "After the fit, a bin's MC statistics are shared among its backgrounds by yield."
# The index of the sum of a region's bins.
_WHOLE = -1


def _background_in(yields: RegionYields | None, index: int) -> Measured | None:
    if yields is None:
        return None
    return Measured(_sum(yields.background, index), yields.background_error[index])


def _signal_in(yields: RegionYields, index: int) -> Measured:
    return Measured(_sum(yields.signal, index), yields.signal_error[index])


def _process_in(yields: RegionYields, name: str, index: int) -> Measured:
    values = yields.background.get(name) or yields.signal[name]
    return Measured(_sum({name: values}, index), yields.process_errors[name][index])


def _sum(processes: Mapping[str, list[float]], index: int) -> float:
    return sum(sum(values) if index == _WHOLE else values[index] for values in processes.values())


def _total(yields: RegionYields, index: int) -> Measured:
    """After a fit, the error is that of signal and background together."""
    total = _sum(yields.signal, index) + _sum(yields.background, index)
    return Measured(total, [*yields.error, yields.total_error][index])


def region_tables(label: str, result: Hypothesis) -> Iterator[Table]:
    """While blind, also what the fit to the control regions predicts."""
    if not result.regions:
        return
    regions = result.regions | (result.validation_regions or {})
    prefit = {name: region.prefit for name, region in regions.items()}
    counts = {name: region.data for name, region in regions.items()}
    yield _regions(f"{label}: yields before the fit", f"yields_prefit_{label}", prefit, counts)
    fits: dict[FittedTo, FitResult | None] = {"the data": result.observed_fit}
    if not result.observed_fit:
        fits = {"Asimov data": result.expected_fit, "the control regions": result.control_fit}
    for kind, fit in fits.items():
        if fit:
            yield _regions(
                f"{label}: yields after the fit to {kind}",
                f"yields_{'postfit' if fit is result.fit else 'control'}_{label}",
                fit.postfit | (fit.validation or {}),
                {} if kind == "Asimov data" else counts,
                fitted_to=kind,
                remark=result.unmeasured_remark(kind),
            )


def bin_tables(label: str, result: Hypothesis) -> Iterator[Table]:
    if not (prefit := {name: region.prefit for name, region in result.regions.items()}):
        return
    yield _bins(f"{label}: bins before the fit", f"bins_{label}", result, prefit, fitted=False)
    if fit := result.fit:
        title = f"{label}: bins after the fit to {'the' if result.observed_fit else 'Asimov'} data"
        yield _bins(title, f"postfit_{label}", result, fit.postfit, fitted=True)


def _regions(
    title: str,
    name: str,
    yields: Mapping[str, RegionYields],
    counts: Mapping[str, list[float] | None],
    *,
    fitted_to: FittedTo | None = None,
    remark: str = "",
) -> Table:
    """Processes against regions."""
    regions = list(yields.values())

    def by_process(role: str) -> list[list[Cell]]:
        own = [getattr(each, role) for each in regions]
        order = sorted(own[0], key=lambda key: -sum(sum(each[key]) for each in own))
        return [
            [Process(key), *(_process_in(each, key, _WHOLE) for each in regions)] for key in order
        ]

    rows = by_process("background")
    rows.append(["All backgrounds", *(_background_in(each, _WHOLE) for each in regions)])
    if fitted_to != "the control regions":  # That fit has no signal.
        rows += by_process("signal")
        if fitted_to:
            rows.append(["Signal and backgrounds", *(_total(each, _WHOLE) for each in regions)])
    caption = "Errors have MC statistics and systematics. "
    if fitted_to:
        caption += "The fit correlates the processes, so a sum can be known better than its parts."
        caption += f" {_SHARED}{remark}"
    else:
        caption += "A free normalisation has none before the fit."
    if any(data := [counts.get(key) for key in yields]):
        rows.append(["Data", *(Number(sum(each), ".10g") if each else "blind" for each in data)])
    return Table(title, ["Process", *yields], rows, caption, name=name, detail=True)


def _bins(
    title: str, name: str, result: Hypothesis, yields: Mapping[str, RegionYields], *, fitted: bool
) -> Table:
    with_data = any(region.data is not None for region in result.regions.values())
    with_data &= not fitted or result.observed_fit is not None
    processes = list(dict.fromkeys(name for each in yields.values() for name in each.background))
    rows = []
    for key, own in yields.items():
        region = result.regions[key]
        for index in range(len(own.error)):
            row: list[Cell] = [key, index + 1, region.observable]
            row += [Number(edge, ".6g") for edge in region.edges[index : index + 2]]
            row.append(_sum(own.signal, index))
            if fitted:
                row += [_sum(own.background, index), _total(own, index)]
            else:
                row += [_background_in(own, index), Number(region.effective_events[index], ".1f")]
            if with_data:
                row.append("blind" if region.data is None else Number(region.data[index], ".10g"))
            rows.append([*row, *(own.background[each][index] for each in processes)])
    columns = ["Region", "Bin", "Observable", "From", "To", "S", "B"]
    columns += ["S + B" if fitted else "Effective events", *["Data"] * with_data]
    columns += [f"B: {each}" for each in processes]
    return Table(title, columns, rows, "A missing edge is an open end.", name=name, detail=True)


def validation_tables(
    label: str, result: Hypothesis, regions: Mapping[str, RegionResult]
) -> Iterator[Table]:
    """Each region's sums, and then its bins."""
    kind, after = result.validation_prediction

    def compared(name: str, index: int) -> list[Cell]:
        region = regions[name]
        seen = _sum({name: region.data}, index) if region.data else None
        predicted = (_background_in(each, index) for each in (region.prefit, after.get(name)))
        return [*predicted, Number(seen, ".10g")]

    title, columns = f"{label}: validation regions", ["B before", "B after", "Data"]
    caption = f"They are not fitted. The prediction is from the fit to {kind}."
    caption += result.unmeasured_remark(kind)
    sums: list[list[Cell]] = [[name, *compared(name, _WHOLE)] for name in regions]
    yield Table(title, ["Region", *columns], sums, caption, name=f"validation_sums_{label}")
    bins: list[list[Cell]] = [
        [
            name,
            index + 1,
            *(Number(edge, ".6g") for edge in region.edges[index : index + 2]),
            *compared(name, index),
        ]
        for name, region in regions.items()
        for index in range(len(region.edges) - 1)
    ]
    columns = ["Region", "Bin", "From", "To", *columns]
    yield Table(f"{title}, by bin", columns, bins, caption, f"validation_{label}", detail=True)


def distribution_table(label: str, name: str, distribution: Distribution, remark: str) -> Table:
    with_signal = distribution.fitted_to != "the control regions"
    rows: list[list[Cell]] = [
        [
            key,
            *(Number(edge, ".6g") for edge in region.edges[index : index + 2]),
            _signal_in(region.prefit, index),
            _background_in(region.prefit, index),
            _signal_in(distribution.postfit[key], index) if with_signal else None,
            _background_in(distribution.postfit[key], index),
            Number(region.data[index] if region.data else None, ".10g"),
        ]
        for key, region in distribution.regions.items()
        for index in range(len(region.edges) - 1)
    ]
    return Table(
        f"{label}: {name}, before and after the fit to {distribution.fitted_to}",
        ["Region", "From", "To", "S before", "B before", "S after", "B after", "Data"],
        rows,
        "The outer bins include all events beyond them. The plots' CSV files have each process."
        + remark,
        name=f"distribution_{name}_{label}",
        detail=True,
    )


def best_bin(label: str, result: Hypothesis) -> Table | None:
    """The bin with the largest Asimov Z of its own, by process."""
    merits = {}
    for key, region in result.regions.items():
        for index in range(0 if region.control else len(region.prefit.error)):
            s, b = _sum(region.prefit.signal, index), _sum(region.prefit.background, index)
            if s > 0 and b > 0:
                merits[key, index] = (s + b) * np.log1p(s / b) - s
    if not merits:
        return None
    key, index = max(merits, key=merits.__getitem__)
    region, fit = result.regions[key], result.observed_fit
    stages = [region.prefit, *([fit.postfit[key]] if fit else [])]
    backgrounds = region.prefit.background
    order = sorted(backgrounds, key=lambda name: -backgrounds[name][index])
    shown, rest = order[:_MOST_PROCESSES], order[_MOST_PROCESSES:]
    rows: list[list[Cell]] = [
        [Process(name), *(_process_in(each, name, index) for each in stages)] for name in shown
    ]
    if rest:
        sums = (sum(each.background[name][index] for name in rest) for each in stages)
        rows.append([f"{len(rest)} others", *sums])
    rows.append(["All backgrounds", *(_background_in(each, index) for each in stages)])
    rows.append(["Signal", *(_signal_in(each, index) for each in stages)])
    after = stages[1:]
    if after and region.data is not None:
        rows.append(["Signal and backgrounds", None, _total(after[0], index)])
        rows.append(["Data", *[Number(region.data[index], ".10g")] * 2])
    return Table(
        f"{label}: events in the most sensitive bin",
        ["Process", "Before the fit", *["After the fit"] * len(after)],
        rows,
        f"Bin {index + 1} of {len(region.edges) - 1} in {key}. All bins are under Significance."
        + f" {_SHARED}" * len(after),
        name="best_bin",
    )

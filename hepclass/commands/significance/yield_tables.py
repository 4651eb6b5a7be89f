"""Each process's yield in the bins of the fit, before and after it."""

from collections.abc import Iterator, Mapping

import numpy as np

from hepclass.commands.significance.summary import (
    Distribution,
    Hypothesis,
    RegionResult,
    RegionYields,
)
from hepclass.render.table import Cell, Measured, Number, Table

_MOST_PROCESSES = 8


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


def bin_tables(label: str, result: Hypothesis) -> Iterator[Table]:
    if not result.regions:
        return
    regions = result.regions | (result.validation_regions or {})
    prefit = {name: region.prefit for name, region in regions.items()}
    counts = {name: region.data for name, region in regions.items()}
    yield _regions(f"{label}: yields before the fit", f"yields_prefit_{label}", prefit, counts)
    if fit := result.fit:
        after = f"after the fit to {'the' if result.observed_fit else 'Asimov'} data"
        yield _regions(
            f"{label}: yields {after}",
            f"yields_postfit_{label}",
            fit.postfit | (fit.validation or {}),
            counts if result.observed_fit else {},
            fitted=True,
        )
    prefit = {name: prefit[name] for name in result.regions}
    yield _bins(f"{label}: bins before the fit", f"bins_{label}", result, prefit, fitted=False)
    if fit:
        yield _bins(f"{label}: bins {after}", f"postfit_{label}", result, fit.postfit, fitted=True)


def _regions(
    title: str,
    name: str,
    yields: Mapping[str, RegionYields],
    counts: Mapping[str, list[float] | None],
    *,
    fitted: bool = False,
) -> Table:
    """Processes against regions."""
    regions = list(yields.values())

    def by_process(role: str) -> list[list[Cell]]:
        own = [getattr(each, role) for each in regions]
        order = sorted(own[0], key=lambda key: -sum(sum(each[key]) for each in own))
        return [[key, *(_process_in(each, key, _WHOLE) for each in regions)] for key in order]

    rows = by_process("background")
    rows.append(["All backgrounds", *(_background_in(each, _WHOLE) for each in regions)])
    rows += by_process("signal")
    caption = "Errors have MC statistics and systematics. "
    if fitted:
        rows.append(["Signal and backgrounds", *(_total(each, _WHOLE) for each in regions)])
        caption += "The fit correlates the processes, so a sum can be known better than its parts."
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


def distribution_table(label: str, name: str, distribution: Distribution) -> Table:
    rows: list[list[Cell]] = [
        [
            key,
            *(Number(edge, ".6g") for edge in region.edges[index : index + 2]),
            *(
                cell(yields, index)
                for yields in (region.prefit, distribution.postfit[key])
                for cell in (_signal_in, _background_in)
            ),
            Number(region.data[index] if region.data else None, ".10g"),
        ]
        for key, region in distribution.regions.items()
        for index in range(len(region.edges) - 1)
    ]
    return Table(
        f"{label}: {name}, before and after the fit to {distribution.fitted_to}",
        ["Region", "From", "To", "S before", "B before", "S after", "B after", "Data"],
        rows,
        "The outer bins include all events beyond them. The plots' CSV files have each process.",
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
        [name, *(_process_in(each, name, index) for each in stages)] for name in shown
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
        f"Bin {index + 1} of {len(region.edges) - 1} in {key}. All bins are under Significance.",
        name="best_bin",
    )

"""Each process's yield in the bins of the fit, before and after it."""

from collections.abc import Iterator, Mapping

import numpy as np

from hepclass.commands.significance.summary import Hypothesis, RegionYields
from hepclass.render.table import Cell, Measured, Number, Table

_MOST_PROCESSES = 8


def background_in(yields: RegionYields | None, index: int) -> Measured | None:
    if yields is None:
        return None
    return Measured(_sum(yields.background, index), yields.error[index])


def _sum(processes: Mapping[str, list[float]], index: int) -> float:
    return sum(values[index] for values in processes.values())


def _total(yields: RegionYields, index: int) -> Measured:
    """After a fit, the error is that of signal and background together."""
    total = _sum(yields.signal, index) + _sum(yields.background, index)
    return Measured(total, yields.error[index])


def bin_tables(label: str, result: Hypothesis) -> Iterator[Table]:
    if not result.regions:
        return
    prefit = {name: region.prefit for name, region in result.regions.items()}
    yield _regions(f"{label}: yields before the fit", f"yields_prefit_{label}", result, prefit)
    if fit := result.observed_fit:
        title = f"{label}: yields after the fit"
        yield _regions(title, f"yields_postfit_{label}", result, fit.postfit, fitted=True)
    yield _bins(f"{label}: bins before the fit", f"bins_{label}", result, prefit, fitted=False)
    if fit := result.observed_fit or result.expected_fit:
        title = f"{label}: bins after the fit to {'the' if result.observed_fit else 'Asimov'} data"
        yield _bins(title, f"postfit_{label}", result, fit.postfit, fitted=True)


def _regions(
    title: str,
    name: str,
    result: Hypothesis,
    yields: Mapping[str, RegionYields],
    *,
    fitted: bool = False,
) -> Table:
    """Processes against regions. The total has the error; before the fit it is without signal."""
    regions = list(yields.values())

    def by_process(role: str) -> list[list[Cell]]:
        sums = [{key: sum(bins) for key, bins in getattr(each, role).items()} for each in regions]
        order = sorted(sums[0], key=lambda key: -sum(each[key] for each in sums))
        return [[key, *(each[key] for each in sums)] for key in order]

    total: list[Cell] = ["Signal and backgrounds" if fitted else "All backgrounds"]
    for each in regions:
        parts = [*each.background.values(), *(each.signal.values() if fitted else ())]
        total.append(Measured(sum(map(sum, parts)), each.total_error))
    signals = by_process("signal")
    rows = by_process("background") + ([*signals, total] if fitted else [total, *signals])
    data = [result.regions[key].data for key in yields]
    if any(data):
        rows.append(["Data", *(Number(sum(each), ".10g") if each else "blind" for each in data)])
    caption = "The error has MC statistics and systematics, with their correlations."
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
                row += [background_in(own, index), Number(region.effective_events[index], ".1f")]
            if with_data:
                row.append("blind" if region.data is None else Number(region.data[index], ".10g"))
            rows.append([*row, *(own.background[each][index] for each in processes)])
    columns = ["Region", "Bin", "Observable", "From", "To", "S", "B"]
    columns += ["S + B" if fitted else "Effective events", *["Data"] * with_data]
    columns += [f"B: {each}" for each in processes]
    return Table(title, columns, rows, "A missing edge is an open end.", name=name, detail=True)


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
    groups = [(name, [name]) for name in shown] + [(f"{len(rest)} others", rest)] * bool(rest)
    rows: list[list[Cell]] = [
        [title, *(sum(each.background[name][index] for name in names) for each in stages)]
        for title, names in groups
    ]
    after = stages[1:]
    rows += [
        [
            "All backgrounds",
            background_in(region.prefit, index),
            *(_sum(each.background, index) for each in after),
        ],
        ["Signal", *(_sum(each.signal, index) for each in stages)],
    ]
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

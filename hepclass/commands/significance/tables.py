"""The significance as tables: the results and their assumptions first, then the details."""

import math
from dataclasses import replace

from hepclass.arrays import group_by_key
from hepclass.commands.significance.detail_tables import details
from hepclass.commands.significance.discriminant.tables import discriminant_items
from hepclass.commands.significance.peak.tables import BAND_TITLES
from hepclass.commands.significance.peak.tables import view as peak_view
from hepclass.commands.significance.scan.tables import scan_items
from hepclass.commands.significance.summary import (
    Count,
    Hypothesis,
    SignificanceResult,
    SignificanceSummary,
)
from hepclass.commands.significance.toy_verdict import toy_verdict
from hepclass.render import cells
from hepclass.render.lists import listed
from hepclass.render.table import Cell, Interval, Item, Measured, Note, Number, Table, Verdict

Labelled = list[tuple[str, Hypothesis]]
_MOST_NAMES = 10
_FAILED = Verdict("failed", "fail")


def view(summary: SignificanceSummary) -> list[Item]:
    if any(each.peak for each in summary.models.values()):
        injections = _injections(list(summary.models.items()))
        return [*peak_view(summary), *_dropped_rows(summary), *injections]
    results = list(summary.hypotheses())
    if not results:
        return [Note("There is no significance: see the warnings.")]
    notes = [Note("\n".join(texts)) for texts in [summary.all_assumptions()] if texts]
    if not any(each.scan for each in summary.models.values()):
        return [_binned(results, summary.unblinded), *notes, *_further(summary, results)]
    if not any(result.counting for _, result in results):  # A scanned peak
        return [*scan_items(summary), *notes]
    further = (_binned(results, summary.unblinded), *_further(summary, results))
    asked = ("injection", "toys")
    folded = (replace(t, detail=t.name not in asked) for t in further if isinstance(t, Table))
    return [*scan_items(summary), *notes, *folded]


def _further(summary: SignificanceSummary, results: Labelled) -> list[Item]:
    items: list[Item] = []
    for label, result in results:
        items += discriminant_items(label, result)
        if result.pruned:
            text = f"{label}: the fit leaves out {listed(result.pruned, _MOST_NAMES)}, which cannot"
            text += " change Z or a limit by 0.5%. `pruned` in the summary lists them."
            items.append(Note(text))
    if len(results) > _MOST_NAMES:
        notes = [[each.text] for each in items if isinstance(each, Note)]
        items = [replace(each, detail=True) for each in items if isinstance(each, Table)]
        title = f"Pruned and constrained systematics ({len(notes)})"
        items += [Table(title, ["Remark"], notes, detail=True)] * bool(notes)
    items += [_counting(results), _yields(results), *_dropped_rows(summary)]
    if summary.unblinded:
        items.append(_observed(results))
    items += [_limits(results), *_errors(results), *_injections(results), _reach(results)]
    if any(result.toys for _, result in results):
        items.append(_toys(results))
        items += [toy_verdict(label, result) for label, result in results if result.toys]
    if summary.varied_columns:
        items.append(_varied_columns(summary.varied_columns))
    sums = [(name, each) for name, each in summary.models.items() if each.signals and not each.scan]
    return items + [table for each in (*sums, *results) for table in details(*each)]


def _varied_columns(columns: dict[str, list[str]]) -> Table:
    """Systematics that vary the same columns share a row, so that the odd one stands out."""
    names = group_by_key((", ".join(own), name) for name, own in columns.items())
    return Table(
        "What each suffix varies",
        ["Systematics", "Columns"],
        [[listed(each, _MOST_NAMES), own] for own, each in names.items()],
        caption="Other columns stay nominal, even if the files computed them from these.",
        name="varied_columns",
    )


def _z_cells(quoted: SignificanceResult) -> list[Cell]:
    if quoted.failure:
        return [None, None, _FAILED, None]
    error = math.hypot(quoted.expected_z_error, quoted.toy_error or 0.0)
    return [
        Measured(quoted.expected_z, error),
        Number(quoted.expected_p, ".2g"),
        quoted.method,
        Number(quoted.asymptotic_z, ".2f"),
    ]


def _binned(results: Labelled, unblinded: bool) -> Table:
    differs = any(each.discriminant and each.discriminant.systematics for _, each in results)
    rows = [
        [
            label,
            *_z_cells(result),
            *[Number((result.score_only or result).expected_z, ".2f")] * differs,
            sum(len(region.edges) - 1 for region in result.regions.values()),
            *([Number(result.observed_z, ".2f"), Number(result.observed_p, ".2g")] * unblinded),
        ]
        for label, result in results
    ]
    columns = [
        "Model",
        "Expected Z",
        "p",
        "Method",
        "Asymptotic Z",
        *["Z, score only"] * differs,
        "Bins",
    ]
    return Table(
        "Significance of the binned fit",
        columns + ["Observed Z", "Observed p"] * unblinded,
        rows,
        caption="The median for the nominal signal, with its error from the finite simulation."
        + " No data of the signal regions enter." * (not unblinded),
        name="significance",
    )


def _counting(results: Labelled) -> Table:
    rows = []
    for label, result in results:
        count = result.count
        cut = Number(count.cut, ".5g") if cells.known(count.cut) else "none"
        rows.append(
            [
                label,
                cut,
                Measured(count.signal, count.signal_error),
                Measured(count.background, math.hypot(count.background_error, count.hidden_error)),
                *_z_cells(count),
                Number(count.no_classifier.expected_z, ".2f"),
            ]
        )
    fixed = [result.count.fixed_cut for _, result in results]
    how = "Each cut was chosen on other events than it is applied to; their median is shown."
    return Table(
        "Counting",
        ["Model", "Score ≥", "S", "B", "Expected Z", "p", "Method", "Asymptotic Z", "Z, no cut"],
        rows,
        caption="The cut is the config's." if all(fixed) else how,
        name="counting",
    )


def _yields(results: Labelled) -> Table:
    """One row per process after the cut; the report has them per sample."""
    rows: list[list[Cell]] = []
    groups = dict.fromkeys(
        each.group for _, result in results for each in result.count.yields.values()
    )
    for label, result in results:
        rows.append([label])
        for group in groups:
            members = [each for each in result.count.yields.values() if each.group == group]
            error = math.hypot(*(each.error for each in members))
            rows[-1].append(Measured(sum(m.value for m in members), error) if members else None)
    return Table(
        "Yields after the cut", ["Model", *groups], rows, name="yields", detail=len(groups) > 7
    )


def _dropped_rows(summary: SignificanceSummary) -> list[Table]:
    dropped = {name: own.dropped_rows for name, own in summary.models.items() if own.dropped_rows}
    samples = dict.fromkeys(sample for each in dropped.values() for sample in each)
    rows: list[list[Cell]] = [
        [sample, *(each.get(sample, 0) for each in dropped.values())] for sample in samples
    ]
    caption = "One row of each event counts."
    table = Table("Rows dropped", ["Sample", *dropped], rows, caption, name="dropped_rows")
    return [table] if rows else []


def _observed(results: Labelled) -> Table:
    def row(label: str, count: Count) -> list[Cell]:
        return [
            label,
            Number(count.observed_events, ".10g"),
            Measured(
                count.background,
                math.hypot(count.background_error, count.hidden_error, count.background_systematic),
            ),
            Number(count.observed_z, ".2f"),
            Number(count.observed_p, ".2g"),
            Number(count.observed_asymptotic_z, ".2f"),
            Number(count.observed_poisson_p, ".2g"),
        ]

    rows = [row(label, result.count) for label, result in results]
    rows += [row(f"{label}, no cut", result.count.no_classifier) for label, result in results]
    columns = ["Model", "Events", "B", "Z", "p", "Asymptotic Z", "p before uncertainties"]
    return Table("Observed counts", columns, rows, name="observed")


def _limits(results: Labelled) -> Table:
    unblinded = any(result.observed_z is not None for _, result in results)
    rows: list[list[Cell]] = []
    for label, result in results:
        fit = result.observed_fit if unblinded else result.expected_fit
        limit = result.limit
        mu = None
        if fit and fit.mu is not None and fit.mu_interval:
            mu = Interval(fit.mu, *fit.mu_interval)
        goodness = Number(fit.goodness.p if fit and fit.goodness else None, ".2g")
        method = limit.method if limit and not limit.failure else _FAILED
        bands: list[Cell] = [*limit.bands] if limit else [None] * 5
        seen: list[Cell] = [limit.limit if limit else None, goodness]
        rows.append([label, mu, method, *bands, *seen * unblinded])
        if limit and limit.method != "asymptotic":
            seen = [limit.asymptotic_limit, None]
            rows.append([label, None, "(asymptotic)", *limit.asymptotic_bands, *seen * unblinded])
    columns = ["Model", "Best-fit μ" if unblinded else "Expected μ", "Method", *BAND_TITLES]
    columns += ["Observed limit", "Goodness of fit"] * unblinded
    caption = "The bands are the limits on μ expected without a signal."
    caption += " They assume the backgrounds as fitted to the data." * unblinded
    if len(rows) > len(results):
        caption += " Rows marked (asymptotic) are for comparison: they are less accurate."
    return Table("Signal strength and 95% CLs limits", columns, rows, caption, name="limits")


def _errors(results: Labelled) -> list[Table]:
    found = {label: each.fit.mu_error for label, each in results if each.fit}
    errors = {label: error for label, error in found.items() if error and error.groups}
    groups = dict.fromkeys(group for each in errors.values() for group in each.groups)
    parts: dict[str, list[float | None]] = {
        "Total": [each.total for each in errors.values()],
        "Statistical": [each.statistical for each in errors.values()],
        "Systematic": [each.systematic for each in errors.values()],
        **{
            f"of which {name}": [each.groups.get(name) for each in errors.values()]
            for name in groups
        },
    }
    rows: list[list[Cell]] = [
        [name, *(Number(e, ".3f") for e in own)] for name, own in parts.items()
    ]
    caption = "A group's part is what fixing it takes off the total, in quadrature."
    table = Table("The error on μ", ["Source", *errors], rows, caption, name="mu_error")
    return [table] if errors else []


def _injections(results: Labelled) -> list[Table]:
    rows: list[list[Cell]] = []
    for label, result in results:
        if (test := result.injection) and test.fit.mu is not None and test.fit.mu_interval:
            rows.append(
                [
                    label,
                    test.mu,
                    Measured(test.mean_mu, test.spread / test.experiments**0.5),
                    *(Number(each, ".3f") for each in (test.median_mu, test.spread)),
                    Number(test.coverage, ".0%"),
                    Interval(test.fit.mu, *test.fit.mu_interval),
                    Number(test.z, ".2f"),
                    test.limit.limit if test.limit else None,
                ]
            )
    columns = [
        "Model",
        "Injected μ",
        "Mean μ",
        "Median",
        "Spread",
        "Covered",
        "One set: μ",
        "Z",
        "Limit",
    ]
    caption = "Pseudo-data, not collision data. The interval of μ should cover 68% of the time."
    return [Table("Injected signal", columns, rows, caption, name="injection")] if rows else []


def _reach(results: Labelled) -> Table:
    rows: list[list[Cell]] = []
    for label, result in results:
        counting = result.count
        for reach in counting.reach:
            chance = None
            if power := counting.power:
                chance = power.power[power.strengths.index(1)][power.thresholds.index(reach.z)]
            verdict = ""
            if not cells.known(reach.factor_with_more_simulation):
                verdict = f"systematics forbid it: Z stays below {counting.z_ceiling:.2f}"
            elif not cells.known(reach.factor):
                verdict = "the count needs more simulated events"
            elif cells.known(reach.luminosity):
                verdict = f"{reach.luminosity / 1000:.3g} fb⁻¹"
            factors = (reach.factor, reach.factor_with_more_simulation)
            rows.append(
                [
                    label,
                    f"{reach.z:g}σ",
                    Number(chance, ".1%"),
                    *(Number(f, ".3g") for f in factors),
                    verdict,
                ]
            )
    return Table(
        "Reach of the counting experiment",
        ["Model", "Target", "Power now", "Luminosity ×", "× with more simulation", "Note"],
        rows,
        caption="Luminosities are asymptotic, for the same cut and relative uncertainties.",
        name="reach",
    )


def _toys(results: Labelled) -> Table:
    rows = []
    for label, result in results:
        if not (toys := result.toys):
            continue
        found: list[Cell] = [Measured(toys.p, toys.p_error), Number(toys.z, ".2f")]
        if not toys.passing:
            found = [f"< {toys.p_upper_bound:.2g}", f"> {toys.z_lower_bound:.2f}"]
        rates = [Number(toys.tail_rates[sigma], ".3%") for sigma in ("2", "3")]
        flat = (Number(p, ".2g") for p in (toys.flatness_p, toys.asymptotic_flatness_p))
        quoted = result.observed_p if toys.against == "observed" else result.expected_p
        rows.append([label, toys.n, toys.against, Number(quoted, ".2g"), *found, *flat, *rates])
    columns = ["Model", "Toys", "Against", "Quoted p", "p", "Z"]
    return Table(
        "Background-only toys",
        [*columns, "Flatness p", "of asymptotic", "Over 2σ", "Over 3σ"],
        rows,
        caption="Bounds are at 95% confidence. An asymptotic Z should pass 2σ in 2.275% of toys, "
        "and 3σ in 0.135%.",
        name="toys",
    )

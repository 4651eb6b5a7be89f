"""The tables of `hepclass validate`: all verdicts, and then each check's own tables."""

from hepclass.commands.validate.check import CheckResult, check_named
from hepclass.commands.validate.checks import CHECKS
from hepclass.commands.validate.summary import ALL_MODELS, ValidateSummary
from hepclass.render.table import Cell, Item, Note, Table, Verdict


def view(summary: ValidateSummary) -> list[Item]:
    found = verdicts(summary)
    rows = [_row(*each) for each in found]
    tables = [Table("Checks", ["Model", "Check", "Result", "Verdict"], rows, name="checks")]
    tables += _points(summary)
    for check in map(check_named, CHECKS):
        owners = summary.models if check.per_model else {ALL_MODELS: summary}
        tables += check.tables({name: getattr(each, check.key) for name, each in owners.items()})
    items: list[Item] = [table for table in tables if table.rows]
    if summary.events > summary.max_events:
        items.append(
            Note(
                f"Of {summary.events:,} events, each check used a seeded subsample, whose size "
                f"follows validation.max_events ({summary.max_events:,})."
            )
        )
    statuses = [result.status for *_, result in found]
    passed, warned, failed = (statuses.count(status) for status in ("pass", "warn", "fail"))
    words = f"Checks: {passed} passed, {warned} warned, {failed} failed."
    return [*items, Note(words, "fail" if failed else "warn" if warned else "pass")]


def _points(summary: ValidateSummary) -> list[Table]:
    results = {
        f"{name}, {point}": own.checks
        for name, model in summary.models.items()
        for point, own in model.signals.items()
    }
    done = (name for own in results.values() for name in own if own[name].status != "skipped")
    names = list(dict.fromkeys(done))
    rows = [[label, *(_row("", "", own[n])[2] for n in names)] for label, own in results.items()]
    caption = f"The other checks, the numbers below and the plots are for {summary.point}."
    return [Table("Checks at each point", ["Model", *names], rows, caption, name="points")]


def verdicts(summary: ValidateSummary) -> list[tuple[str, str, CheckResult]]:
    """The model, the check and the result of each row."""
    checks, models = {name: check_named(name) for name in CHECKS}, summary.models
    rows = [
        (model, name, result)
        for model, each in models.items()
        for name, result in each.checks.items()
        if result.status != "skipped" or checks[name].always_listed
    ]
    rows += [
        (ALL_MODELS, name, getattr(summary, check.key).check)
        for name, check in checks.items()
        if check.has_verdict and not check.per_model
    ]
    # A check that only some models skip does not apply to their type, and needs no row.
    return rows + [
        (ALL_MODELS, name, result)
        for name, result in next(iter(models.values())).checks.items()
        if result.status == "skipped"
        and not checks[name].always_listed
        and all(each.checks[name] == result for each in models.values())
    ]


def _row(model: str, name: str, result: CheckResult) -> list[Cell]:
    level = "info" if result.status == "skipped" else result.status
    return [model, name, Verdict(result.status, level), result.verdict]

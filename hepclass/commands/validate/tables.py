"""The tables of `hepclass validate`."""

from collections.abc import Mapping

from hepclass.commands.validate.summary import Check, Inputs, ModelValidation, ValidateSummary
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table, Verdict

Models = Mapping[str, ModelValidation]
_SHORT_LIST = 20
_LEADING = 4


def view(summary: ValidateSummary) -> list[Item]:
    models = summary.models
    tables = [
        _checks(summary),
        _overtraining(models),
        _folds(models),
        _features(summary),
        _correlated(summary.inputs),
        _most_important(models),
        *(_importance(name, model) for name, model in models.items()),
        _sculpting(models),
        _control_yields(models),
        _control_shapes(models),
        *(_confusion(name, model) for name, model in models.items()),
    ]
    items: list[Item] = [table for table in tables if table.rows]
    if summary.events > summary.max_events:
        items.append(
            Note(
                f"Of {summary.events:,} events, each check used a seeded subsample, whose size "
                f"follows validation.max_events ({summary.max_events:,})."
            )
        )
    return [*items, _conclusion(summary)]


def _conclusion(summary: ValidateSummary) -> Note:
    checks = [check for model in summary.models.values() for check in model.checks.values()]
    statuses = [check.status for check in (*checks, summary.inputs.check)]
    passed, warned, failed = (statuses.count(status) for status in ("pass", "warn", "fail"))
    words = f"Checks: {passed} passed, {warned} warned, {failed} failed."
    return Note(words, "fail" if failed else "warn" if warned else "pass")


def _checks(summary: ValidateSummary) -> Table:
    def row(subject: str, name: str, check: Check) -> list[Cell]:
        level = "info" if check.status == "skipped" else check.status
        return [subject, name, Verdict(check.status, level), check.verdict]

    rows = [
        row(name, kind, check)
        for name, model in summary.models.items()
        for kind, check in model.checks.items()
        if check.status != "skipped" or kind == "overtraining"
    ]
    rows.append(row("(all)", "inputs", summary.inputs.check))
    # A check that only some models skip does not apply to their type, and needs no line.
    rows += [
        row("(all)", kind, check)
        for kind, check in next(iter(summary.models.values())).checks.items()
        if check.status == "skipped"
        and kind != "overtraining"
        and all(model.checks[kind] == check for model in summary.models.values())
    ]
    return Table("Checks", ["Model", "Check", "Result", "Verdict"], rows, name="checks")


def _overtraining(models: Models) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            Number(result.train_auc, ".4f"),
            Number(result.test_auc, ".4f"),
            Measured(result.gap, result.gap_error),
            Number(result.ks_p_signal, ".2g"),
            Number(result.ks_p_background, ".2g"),
        ]
        for name, model in models.items()
        if (result := model.overtraining)
    ]
    return Table(
        "Training against test events",
        ["Model", "Train AUC", "Test AUC", "Gap", "KS p, signal", "KS p, bkg."],
        rows,
        "AUCs are means over the k folds, and each p is min(1, k·min p). A gap biases no result: "
        "all are measured on test events.",
        name="overtraining",
    )


def _folds(models: Models) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            fold.fold,
            Measured(fold.train_auc, fold.train_auc_error),
            Measured(fold.test_auc, fold.test_auc_error),
            Number(fold.ks_p_signal, ".2g"),
            Number(fold.ks_p_background, ".2g"),
        ]
        for name, model in models.items()
        for fold in (model.overtraining.folds if model.overtraining else ())
    ]
    columns = ["Model", "Fold", "Train AUC", "Test AUC", "KS p, signal", "KS p, bkg."]
    return Table("Each fold's model", columns, rows, name="folds", detail=True)


def _features(summary: ValidateSummary) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            Number(feature.separation, ".3f"),
            Number(feature.auc, ".3f"),
            Number(feature.missing_signal, ".1%"),
            Number(feature.missing_background, ".1%"),
        ]
        for name, feature in summary.inputs.features.items()
    ]
    return Table(
        "Inputs",
        ["Feature", "Separation", "AUC alone", "Missing, signal", "Missing, bkg."],
        rows,
        "Separation is 0 for equal shapes and 1 for disjoint ones.",
        name="inputs",
        detail=len(rows) > _SHORT_LIST,
    )


def _correlated(inputs: Inputs) -> Table:
    pairs = inputs.most_correlated
    rows: list[list[Cell]] = [
        [*pair.features, *(Number(value, "+.3f") for value in pair.correlation.values())]
        for pair in pairs
    ]
    columns = ["Feature", "With", *(pairs[0].correlation if pairs else ())]
    return Table("The most correlated inputs", columns, rows, detail=True)


def _most_important(models: Models) -> Table:
    rows: list[list[Cell]] = [
        [name, ", ".join(f"{feature} ({each.auc_drop:z.3f})" for feature, each in leading)]
        for name, model in models.items()
        if (leading := list(model.importance.items())[:_LEADING])
    ]
    columns = ["Model", "Features (AUC lost by shuffling each)"]
    return Table("What each model relies on most", columns, rows)


def _importance(name: str, model: ModelValidation) -> Table:
    has_gain = any(each.gain is not None for each in model.importance.values())
    columns = ["Feature", "AUC lost by shuffling", *(["Share of gain"] if has_gain else [])]
    rows: list[list[Cell]] = [
        [feature, Measured(each.auc_drop, each.auc_drop_error), Number(each.gain, ".1%")]
        for feature, each in model.importance.items()
    ]
    rows = [row[: len(columns)] for row in rows]
    return Table(f"Importance: {name}", columns, rows, name=f"importance_{name}", detail=True)


def _sculpting(models: Models) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            spectator,
            Number(each.dependence, ".3f"),
            Number(each.floor, ".3f"),
            Number(each.p, ".2g"),
        ]
        for name, model in models.items()
        for spectator, each in model.sculpting.items()
    ]
    return Table(
        "Sculpting",
        ["Model", "Spectator", "Dependence", "Floor", "p (flat)"],
        rows,
        "The dependence of the background efficiency on a spectator runs from 0 (flat) to 1. "
        "The floor is what statistical noise alone gives.",
        name="sculpting",
        detail=True,
    )


def _control_yields(models: Models) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            category,
            Number(region.observed, ".0f"),
            Measured(region.expected, region.expected_error),
        ]
        for name, model in models.items()
        for category, region in model.control.items()
    ]
    columns = ["Model", "Category", "Data", "Background"]
    return Table("Control categories", columns, rows, name="control_yields", detail=True)


def _control_shapes(models: Models) -> Table:
    rows: list[list[Cell]] = [
        [name, category, variable, Number(shape.size, ".1%"), Number(shape.p, ".2g")]
        for name, model in models.items()
        for category, region in model.control.items()
        for variable, shape in [("(score)", region.score), *region.inputs.items()]
        if shape
    ]
    return Table(
        "Shapes of data and simulation",
        ["Model", "Category", "Variable", "RMS difference", "p"],
        rows,
        "The difference is what exceeds the statistical errors. Systematics are not included.",
        name="control_shapes",
        detail=True,
    )


def _confusion(name: str, model: ModelValidation) -> Table:
    matrix = model.confusion
    rows: list[list[Cell]] = [
        [true, *map(Measured, fractions, errors)]
        for true, fractions, errors in zip(
            matrix.classes, matrix.fraction, matrix.error, strict=True
        )
    ]
    multiclass = len(matrix.classes) > 2
    rule = "Events go to the class with the largest score, for equal priors."
    if not multiclass:
        cut = "" if matrix.threshold is None else f" ≥ {matrix.threshold:.4g}"
        rule = f"Events with a score{cut} are taken for signal."
    return Table(
        f"Confusion matrix: {name}",
        ["True class", *(f"As {each}" for each in matrix.classes)],
        rows,
        rule,
        name=f"confusion_{name}",
        detail=not multiclass,
    )

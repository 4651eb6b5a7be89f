"""Everything that speaks against the result, in one place, the best model's first."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from hepclass.commands.report.summary import ReportSummary
from hepclass.commands.significance.discriminant.tables import discriminant_items
from hepclass.commands.significance.summary import SignificanceSummary
from hepclass.commands.significance.toy_verdict import toy_verdict
from hepclass.commands.validate.check import CheckResult
from hepclass.commands.validate.summary import ALL_MODELS, ValidateSummary
from hepclass.commands.validate.tables import verdicts
from hepclass.render.lists import listed
from hepclass.render.table import Cell, Item, Level, Note, Table, Verdict

_MOST_NOTES = 6
# A goodness of fit below this is more than a warning.
_MISFIT_P = 1e-3
_ADVICE = (
    "Do not quote Z or a limit until it does. Look at the pulls and the plots after the fit for a "
    "missing background, or a systematic that is missing or too small."
)
_PLOT_OF_CHECK = {"data": "control"}


@dataclass(frozen=True)
class Doubts:
    summary: ReportSummary
    significance: SignificanceSummary
    validation: ValidateSummary
    pictures: Collection[str]

    def status(self) -> Verdict:
        """One line for the first screen."""
        checks, best = self._checks(of_best=True), self.summary.ranking[0]
        failed, doubtful = (
            [name for _, name, result in checks if result.status == status]
            for status in ("fail", "warn")
        )
        warnings, missing, misfit = len(self._warnings()), self._missing(), self._misfit()
        parts = [
            *["A significance or a limit is missing."] * bool(missing),
            *[f"The fit does not describe {misfit}."] * bool(misfit),
            *[f"{best} fails: {listed(failed)}."] * bool(failed),
            *[f"Checks that need a look: {listed(doubtful)}."] * bool(doubtful),
            *[f"{warnings} warning{'s' * (warnings > 1)} to read."] * bool(warnings),
            *["The toys disagree with p."] * any(each.level == "warn" for each in self._toys()),
        ]
        level: Level = "fail" if failed or missing or misfit else "warn" if parts else "pass"
        words = " ".join(parts) or f"{best} passes its checks, and there is no warning."
        return Verdict(words, level, link="trust")

    def items(self) -> list[Item]:
        best = self.summary.ranking[0]
        own, others = self._checks(of_best=True), self._checks(of_best=False)
        items: list[Item] = [Note(text, "fail") for text in self._missing()]
        if misfit := self._misfit():
            items.append(Note(f"The fit does not describe {misfit}. {_ADVICE}", "fail"))
        if own:
            items.append(self._table(f"Checks of {best} that need a look", own, of_best=True))
        elif not items:
            items.append(Note(f"No check of {best} warns or fails.", "pass"))
        if others:
            title = "Checks of the other models that need a look"
            items.append(self._table(title, others, of_best=False))
        items += _first_few("warnings", [Note(text, "warn") for text in self._warnings()])
        items += _first_few("toy checks", self._toys())
        constraints = discriminant_items(best, self.significance.models[best])
        items += [each for each in constraints if isinstance(each, Note)]
        assumed = [Note(text) for text in self.summary.assumptions]
        if len(assumed) > _MOST_NOTES:
            return [*items, _folded(f"What the numbers assume ({len(assumed)})", assumed)]
        return items + [Note("\n".join(self.summary.assumptions))] * bool(assumed)

    def _missing(self) -> list[str]:
        failed = self.summary.failed_fits
        fits = [f"A fit failed for {'; '.join(failed)}: see the warnings."] * bool(failed)
        return [*self.summary.refusal_messages(), *fits]

    def _misfit(self) -> str:
        """Which data the best model's fit contradicts, if any."""
        best = self.significance.models[self.summary.ranking[0]]
        for what, fit in (("data", best.observed_fit), ("control regions", best.control_fit)):
            if fit and fit.goodness and fit.goodness.p < _MISFIT_P:
                return f"the {what} (p = {fit.goodness.p:.1g})"
        return ""

    def _warnings(self) -> list[str]:
        """Without failed checks, which are in the tables. A failed fit gives its reason once."""
        shown = tuple(result.verdict for _, _, result in self._checks(of_best=True))
        by_reason: dict[object, str] = {}
        for text in (each for each in self.summary.warnings if not each.endswith(shown)):
            failure = re.fullmatch(r"(.*?): No expected Z for .*?: (.*)", text)
            by_reason.setdefault(failure.groups() if failure else text, text)
        return list(by_reason.values())

    def _toys(self) -> list[Note]:
        found = [toy_verdict(*each) for each in self.significance.hypotheses() if each[1].toys]
        return sorted(found, key=lambda note: note.level != "warn")

    def _checks(self, *, of_best: bool) -> list[tuple[str, str, CheckResult]]:
        found = [
            (model, name, result)
            for model, name, result in verdicts(self.validation)
            if result.status in ("warn", "fail")
            and (model in (self.summary.ranking[0], ALL_MODELS)) == of_best
        ]
        return sorted(found, key=lambda each: each[2].status != "fail")

    def _table(
        self, title: str, checks: list[tuple[str, str, CheckResult]], *, of_best: bool
    ) -> Table:
        rows: list[list[Cell]] = []
        for model, name, result in checks:
            plot = f"validate/plots/{_PLOT_OF_CHECK.get(name, name)}"
            link = plot if plot in self.pictures else "validate"
            level: Level = "fail" if result.status == "fail" else "warn"
            rows.append(
                [Verdict(name, level, link), *[model] * (not of_best), level, result.verdict]
            )
        columns = ["Check", *["Model"] * (not of_best), "Result", "What was found, and what to do"]
        return Table(title, columns, rows, detail=not of_best and len(rows) > _MOST_NOTES)


def _first_few(what: str, notes: list[Note]) -> list[Item]:
    rest = notes[_MOST_NOTES:]
    return [*notes[:_MOST_NOTES], *[_folded(f"More {what} ({len(rest)})", rest)] * bool(rest)]


def _folded(title: str, notes: list[Note]) -> Table:
    return Table(title, [""], [[note.text] for note in notes], detail=True)

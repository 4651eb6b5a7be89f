"""What a check declares, and what it returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any, Generic, Literal, TypeVar

from hepclass.engine.summary import Result
from hepclass.render import lists
from hepclass.render.figure import Figure
from hepclass.render.table import Table

Value = TypeVar("Value")


class CheckResult(Result):
    """A check's status, and the sentence that explains it."""

    status: Literal["pass", "warn", "fail", "skipped"]
    verdict: str


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """What a check found for one model."""

    check: CheckResult | None
    value: Value
    """Its numbers, for the summary and the tables."""
    plot_data: Any = ()
    """What its `figures` need, usually panels. It is not stored in the summary."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of further files in `validate/`, by name."""


@dataclass(frozen=True, kw_only=True)
class Check(Generic[Value]):
    """The declaration of a check. `tables` and `figures` get its findings by model."""

    key: str
    """The name of its numbers in `summary.json`."""
    result_type: Any
    """The type of those numbers."""
    measure: Callable[[Any], Outcome[Value]]
    """From a model's `Study`, or from the `Simulation` if the check is not `per_model`."""
    tables: Callable[[Mapping[str, Value]], Iterable[Table]] = lambda _: ()
    figures: Callable[[Mapping[str, Any]], Iterable[Figure]] = lambda _: ()
    """From each `plot_data`. Figures of one name are joined, and long ones are split into pages."""
    per_model: bool = True
    """If not, it runs once, and its result type has the verdict in a field `check`."""
    has_verdict: bool = True
    always_listed: bool = False
    """Whether the table of verdicts has a row for each model that skips it."""


def check_named(name: str) -> Check[Any]:
    check: Check[Any] = import_module(f"hepclass.commands.validate.checks.{name}").CHECK
    return check


def passed(verdict: str) -> CheckResult:
    return CheckResult(status="pass", verdict=verdict)


def warned(verdict: str) -> CheckResult:
    return CheckResult(status="warn", verdict=verdict)


def failed(verdict: str) -> CheckResult:
    """It is reported as a warning unless the check is in `validation.required`."""
    return CheckResult(status="fail", verdict=verdict)


def skipped(verdict: str) -> CheckResult:
    return CheckResult(status="skipped", verdict=verdict)


# Names for a sentence.
listed = partial(lists.listed, most=3)


def p_text(p: float) -> str:
    """A p-value for a sentence. These tests are approximate, so very small values are not shown.

    >>> p_text(0.0312), p_text(1e-40)
    ('p = 0.031', 'p < 1e-06')
    """
    return "p < 1e-06" if p < 1e-6 else f"p = {p:.2g}"

"""The content of `validate/summary.json`."""

from typing import Any

from pydantic import ConfigDict, TypeAdapter

from hepclass.commands.validate.check import CheckResult, check_named
from hepclass.commands.validate.checks import CHECKS
from hepclass.engine.summary import Result, Summary

ALL_MODELS = "(all)"


class CheckValues(Result):
    """Also has the numbers of each check, as an attribute named by the check's `key`.

    They get their type when they are read, so that the verdicts load without the checks' imports.
    """

    model_config = ConfigDict(extra="allow")

    def __getattr__(self, key: str) -> Any:
        if key not in (stored := self.model_extra or {}):
            raise AttributeError(key)
        check = next(check for check in map(check_named, CHECKS) if check.key == key)
        return TypeAdapter(check.result_type).validate_python(stored[key])


class PointValidation(CheckValues):
    """What does not apply to a model, or cannot be measured, is null."""

    overtrained: bool | None
    ks_p_signal: float | None
    ks_p_background: float | None
    checks: dict[str, CheckResult]


class ModelValidation(PointValidation):
    """In a scan the numbers are for one point, but each check has its worst verdict of any."""

    signals: dict[str, PointValidation] = {}
    """By point, the checks that look at the score."""


class ValidateSummary(Summary, CheckValues):
    passed: bool
    """Whether no check failed."""
    events: int
    max_events: int
    """With more `events` than this, the checks used seeded subsamples."""
    models: dict[str, ModelValidation]
    point: str | None = None
    """In a scan, the point that gets all checks and the plots."""

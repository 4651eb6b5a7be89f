"""The `validation:` section: options of `hepclass roc` and `hepclass validate`."""

from itertools import chain
from typing import Annotated, Any

from pydantic import Field, field_validator

from hepclass.config.base import BinEdges, Fraction, OneOrMore, Settings, invalid_setting

ROC_OPTIONS = ("background_efficiencies", "signal_efficiencies", "roc_points", "efficiency")


class Tolerances(Settings):
    """How large an effect must be to matter. With enough events any effect is significant."""

    overtraining: float = Field(default=0.1, ge=0)
    """Relative rise of 1 − AUC from training to test events."""
    loss: float = Field(default=0.05, ge=0)
    """Relative rise of the validation loss above its minimum."""
    folds: float = Field(default=0.02, ge=0)
    """Spread of the folds' AUCs beyond their statistical errors."""
    calibration: float = Field(default=0.05, ge=0)
    """RMS difference between the score and the signal fraction at that score."""
    closure: float = Field(default=0.3, ge=0)
    """RMS logarithm of the measured likelihood ratio over score/(1 − score)."""
    sculpting: float = Field(default=0.05, ge=0)
    """Dependence of the background efficiency on a spectator, from 0 (flat) to 1."""
    data: float = Field(default=0.1, ge=0)
    """RMS relative difference between the shapes of data and simulation."""


class EfficiencySettings(Settings):
    """Each process's efficiency against other variables, which `roc` gives."""

    against: OneOrMore[OneOrMore[str]] = []
    """Spectators or features. A pair, as in `[mass, [m12, m23]]`, gives a map. Default: all
    spectators, with plots for the best model only."""
    bins: dict[str, Annotated[int, Field(ge=1, le=1000)] | BinEdges] = {}
    """For each variable, a number of equal bins or their edges. Default: 12, and 8 in a map."""
    cuts: OneOrMore[float] = []
    """Your own cuts on the score. They are plotted in place of `signal_efficiencies`."""

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(chain(*self.against, self.bins)))

    @field_validator("against")
    @classmethod
    def _one_or_two(cls, given: list[list[str]]) -> Any:
        for at, names in enumerate(given):
            if not 1 <= len(set(names)) == len(names) <= 2:
                raise invalid_setting("give one variable, or two different ones for a map", at)
        return given


class ValidationSettings(Settings):
    """Working points, and what the checks accept."""

    background_efficiencies: OneOrMore[Fraction] = Field(default=[0.3, 0.1, 0.01, 0.001])
    """Working points at which `roc` gives the signal efficiency."""
    signal_efficiencies: OneOrMore[Fraction] = Field(default=[0.9, 0.7, 0.5, 0.3])
    """Working points at which `roc` gives the background rejection."""
    roc_points: int = Field(default=500, ge=10)
    """The most rows in a ROC table."""
    efficiency: EfficiencySettings = EfficiencySettings()
    """The efficiency of the working points against spectators."""
    alpha: Fraction = 0.01
    """The p-value below which a check calls an effect significant."""
    tolerance: Tolerances = Tolerances()
    """For each check, the size below which a significant effect is harmless."""
    required: OneOrMore[str] = Field(
        default=["overtraining", "folds", "sculpting", "flatness", "data"]
    )
    """The checks that fail on a problem. `loss`, `calibration`, `closure` and `inputs` only warn
    unless they are listed."""
    flat: OneOrMore[str] = Field(default=[])
    """Spectators that no model may sculpt. A model's `decorrelate` variable always counts."""
    sculpting_efficiencies: OneOrMore[Fraction] = Field(default=[0.5, 0.1, 0.01], min_length=1)
    """The background efficiencies at which sculpting is measured."""
    plotted_variables: int | None = Field(default=None, ge=0, le=500)
    """How many variables each kind of plot shows. Default: up to 9. Tables show all."""
    max_events: int = Field(default=100_000, ge=1000)
    """Costly diagnostics use a seeded subsample of about this many events."""

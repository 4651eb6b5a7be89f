"""The options of `fit`, checked before any file is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hepclass.config.peak import BackgroundChoice, ShapeName, background_choice
from hepclass.errors import InputError
from hepclass.stats.peaks.search import require_inside

# The scan for a peak needs a bin for each of its widths.
_MOST_WIDTHS = 2000


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    observable: str
    limits: tuple[float, float]
    signal: ShapeName = "gaussian"
    background: str = "exponential"
    mean: float | None = None
    width: float | None = None
    selection: Sequence[str] = ()
    weight: str | None = None

    def __post_init__(self) -> None:
        low, high = self.limits
        if not -math.inf < low < high < math.inf:
            raise InputError("--range takes two finite numbers, the lower first.")
        if self.choice.family == "power_law" and low <= 0:
            raise InputError("a power law needs a --range above 0.")
        if self.width is not None and not 4 < (high - low) / max(self.width, 1e-300) < _MOST_WIDTHS:
            raise InputError(
                f"--width {self.width:g} does not suit the range, which must be from 4 to "
                f"{_MOST_WIDTHS} times as wide. Are both in the same unit?"
            )
        if self.mean is not None:
            require_inside(self.mean, self.width or (high - low) / _MOST_WIDTHS, self.limits)

    @property
    def choice(self) -> BackgroundChoice:
        try:
            return background_choice(self.background)
        except ValueError as error:
            raise InputError(f"--background: {error}.") from error

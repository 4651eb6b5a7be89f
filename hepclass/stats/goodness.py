"""The saturated-model test: the deviance at the minimum follows a χ² for large counts."""

import math
from typing import Self

from hepclass.engine.summary import NullableFloat, Result


class Goodness(Result):
    deviance: float
    degrees_of_freedom: int
    p: NullableFloat
    """Null without a degree of freedom."""

    @classmethod
    def of(cls, deviance: float, freedom: int) -> Self:
        from scipy.special import chdtrc  # Reading a summary does not need SciPy.

        p = chdtrc(freedom, deviance) if freedom > 0 else math.nan
        return cls(deviance=deviance, degrees_of_freedom=freedom, p=p)

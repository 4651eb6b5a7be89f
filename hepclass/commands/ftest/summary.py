"""What `ftest` reports."""

from hepclass.engine.summary import Result, Summary


class OrderFit(Result):
    """One order's fit. The highest has nothing to be tested against; an infinite F is null too."""

    order: int
    chi2: float
    ndf: int
    chi2_p: float
    f: float | None
    p: float | None
    """Of the F-test against the next order."""
    p_highest: float | None
    """Of the F-test against the highest order."""
    coefficients: list[float]
    """Of 1, x, x², …"""
    errors: list[float]
    covariance: list[list[float]]


class FTestSummary(Summary):
    subject: str
    order: int
    alpha: float
    look_ahead_alpha: float
    points: int
    fits: list[OrderFit]
    notes: list[str]

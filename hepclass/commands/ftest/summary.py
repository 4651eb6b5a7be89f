"""The content of `ftest/summary.json`."""

from hepclass.engine.summary import Result, Summary


class OrderFit(Result):
    """One order's fit. F and p are null for the highest order, and F also if it is infinite."""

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

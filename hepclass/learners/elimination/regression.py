"""A logistic regression that finds its own terms: products of two columns, and windows in one.

All rows get a margin. The first ones are the events of `part`, and only they are fitted.
"""

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints, ratio
from hepclass.learners.losses import probabilities, residuals
from hepclass.learners.task import Part

STEPS = 64
_QUANTILE_EVENTS = 10_000
_NEWTON_STEPS = 3
_MOST_TERMS = 32
_MOST_WAVE_COLUMNS = 100  # Their search costs four times as much as that of plain products.
_WINDOW_Z = 4.5  # A window that is chosen among so many does harm if it is less significant.
_WHITENING_FLOOR = 0.02  # The tiny difference of two near-copies stays small.


def quantile_steps(x: Floats32, size: int) -> Floats32:
    """Each value's place, from 0 to `STEPS` − 1, among the first `size` rows."""
    cuts = np.quantile(
        x[: size : -(-size // _QUANTILE_EVENTS)], np.arange(1, STEPS) / STEPS, axis=0
    )
    return np.array(list(map(np.searchsorted, cuts.T, x.T)), np.float32).reshape(-1, len(x)).T


def regression(
    x: Floats32, steps: Floats32, part: Part, *, linear: bool
) -> tuple[Floats32, Floats]:
    """The margins, and each column's gain. `steps` are the `quantile_steps` of `x`."""
    size, width = len(part), x.shape[1]
    basis, faint = np.column_stack([np.ones(len(x), np.float32), x]), np.zeros(len(x), np.float32)
    # Each term has up to two columns, and −1 for none.
    owners = np.column_stack([np.arange(-1, width), np.full(width + 1, -1)])
    coefficients, gains = _logistic(basis[:size], faint[:size], part, np.zeros(0, np.float32))
    gain = np.zeros(width)
    waves = [_waves] if width <= _MOST_WAVE_COLUMNS else []
    for search in () if linear else (_products, _windows, *waves, _windows):
        own, terms = search(x, steps, _pull(basis[:size] @ coefficients + faint[:size], part))
        if len(own):
            owners, basis = np.vstack([owners, own]), np.hstack([basis, terms])
            coefficients, gains = _logistic(basis[:size], faint[:size], part, coefficients)
        if search is _products:  # Before the windows, which would follow the noise in its place.
            faint, gain = _faint_products(x, basis[:size] @ coefficients, part)
    return basis @ coefficients + faint, gain + np.bincount(owners.ravel() + 1, gains.repeat(2))[1:]


def _pull(margins: Floats32, part: Part) -> Floats32:
    """How much each event's loss falls as its margin rises."""
    return -residuals(margins[:, None], part)[:, 0] * part.weight


def _curvature(margins: Floats32, part: Part) -> Floats32:
    chance = probabilities(margins[:, None])[:, 0]
    return np.asarray(np.abs(part.weight) * chance * (1 - chance), np.float32)


def _logistic(
    basis: Floats32, offset: Floats32, part: Part, start: Floats32
) -> tuple[Floats32, Floats]:
    """Newton's method with a small ridge. Returns the coefficients, and each one's gain."""
    coefficients = np.pad(start, (0, basis.shape[1] - len(start))).astype(np.float64)
    for _ in range(_NEWTON_STEPS):
        margins = offset + basis @ coefficients.astype(np.float32)
        scaled = basis * np.sqrt(_curvature(margins, part))[:, None]
        curvature = (scaled.T @ scaled).astype(np.float64)
        ridge = 1 + 1e-4 * curvature.diagonal()
        fall = _pull(margins, part) @ basis - ridge * coefficients
        coefficients += np.linalg.solve(curvature + np.diag(ridge), fall)
    return coefficients.astype(np.float32), coefficients**2 * curvature.diagonal()


def _products(x: Floats32, _: Floats32, pull: Floats32) -> tuple[Ints, Floats32]:
    """The products, squares included, whose correlation with the residuals is most significant."""
    seen = x[: len(pull)]
    pulls = seen * pull[:, None]
    significance = np.triu(np.abs(ratio(pulls.T @ seen, np.sqrt((pulls**2).T @ seen**2))))
    best = np.argsort(-significance, axis=None, kind="stable")[:_MOST_TERMS]
    # About the largest that so many products would reach by chance.
    best = best[significance.flat[best] > np.sqrt(2 * np.log(significance.size + 1))]
    first, second = np.unravel_index(best, significance.shape)
    return np.column_stack([first, second]), x[:, first] * x[:, second]


def _waves(x: Floats32, steps: Floats32, pull: Floats32) -> tuple[Ints, Floats32]:
    """The same for a sine and a cosine of each column's quantile, as in a difference of angles."""
    angle = (steps + 0.5) * np.float32(2 * np.pi / STEPS)
    pairs, terms = _products(np.hstack([np.sin(angle), np.cos(angle)]), steps, pull)
    return pairs % x.shape[1], terms


def _windows(_: Floats32, steps: Floats32, pull: Floats32) -> tuple[Ints, Floats32]:
    """The best window of each column, where it is significant."""
    seen = steps[: len(pull)].T.astype(np.intp, order="C") + 1
    low, high = np.triu_indices(STEPS + 1, 1)
    sums, squares = (
        np.array([np.bincount(own, values, STEPS + 1) for own in seen]).cumsum(axis=1)
        for values in (pull.astype(np.float64), pull.astype(np.float64) ** 2)
    )
    share = ratio(squares[:, high] - squares[:, low], squares[:, -1:])
    excess = sums[:, high] - sums[:, low] - share * sums[:, -1:]
    chi_squared = ratio(excess**2, (share * (1 - share)).round(9) * squares[:, -1:])
    columns = np.argsort(-chi_squared.max(axis=1), kind="stable")[:_MOST_TERMS]
    columns = columns[chi_squared[columns].max(axis=1) > _WINDOW_Z**2]
    best, own = chi_squared[columns].argmax(axis=1), steps[:, columns]
    owners = np.column_stack([columns, np.full(len(columns), -1)])
    return owners, ((own >= low[best]) & (own < high[best])).astype(np.float32)


def _faint_products(x: Floats32, margins: Floats32, part: Part) -> tuple[Floats32, Floats]:
    """What all other products add to the margins, and each column's gain.

    A feature can matter through many products, none of which stands out. Products of uncorrelated
    columns can be fitted one by one. Each is shrunk by how far its like exceed their noise.
    """
    pull, curvature = _pull(margins, part), _curvature(margins, part)
    size, share = len(part), curvature / curvature.sum()
    x = x - share @ x[:size]
    variances, axes = np.linalg.eigh((x[:size].T * share) @ x[:size])
    x = x @ ((axes / np.sqrt(variances.clip(0) + _WHITENING_FLOOR)) @ axes.T)
    seen, squares = x[:size], x[:size] ** 2
    mean = (seen.T * share) @ seen
    variance = (squares.T * share) @ squares - mean**2
    score = (seen.T * pull) @ seen - mean * pull.sum()
    chi_squared = ratio(score**2, variance * (pull @ pull))
    kept = _shrinkage(chi_squared)
    step = (kept * ratio(score, variance * curvature.sum())).astype(np.float32)
    step = (step + np.diag(step.diagonal())) / np.float32(2)
    change = np.einsum("ij,ij->i", x @ step, x) - np.vdot(step, mean)
    # Products that overlap would overshoot together.
    length = np.clip(ratio(pull @ change[:size], curvature @ change[:size] ** 2), 0, 1)
    return float(length) * change, (kept * chi_squared).sum(axis=1)


def _shrinkage(chi_squared: Floats) -> Floats:
    """The share of each product's estimate that is real, by James and Stein's rule.

    Squares are pooled with each other, and products with those that share a column.
    """
    excess, noise = chi_squared - 1, np.sqrt(2 / len(chi_squared))
    of_squares = max(excess.diagonal().mean() - noise, 0)
    np.fill_diagonal(excess, 0)
    by_column = (excess.mean(axis=1) - noise).clip(0)
    real = ratio(np.outer(by_column, by_column), by_column.mean())
    np.fill_diagonal(real, of_squares)
    return np.asarray(real / (1 + real))

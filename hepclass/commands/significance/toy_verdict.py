"""Whether background-only toys confirm the quoted p, in words."""

import math

from hepclass.commands.significance.summary import Hypothesis
from hepclass.render import cells
from hepclass.render.table import Note

_FEWEST_PASSING = 10
_MOST_TOYS = 1e7
_CHANCE = 0.005
# Many toys resolve differences in Z that change no conclusion.
_SAME_Z = 0.1


def toy_verdict(label: str, result: Hypothesis) -> Note:
    from scipy.stats import binom

    toys = result.toys
    assert toys is not None
    seen = toys.against == "observed"
    p, z = (
        (result.observed_p, result.observed_z) if seen else (result.expected_p, result.expected_z)
    )
    if not (cells.known(p) and cells.known(z)):
        return Note(f"{label}: there is no p for the toys to test.")
    if z <= 0:
        return Note(f"{label}: there is no excess for the toys to test.")
    quoted, due = f"the {toys.against} p = {p:.2g}", toys.n * p
    counts = f"{toys.passing:,} of {toys.n:,} toys pass, and that p predicts {due:.3g}"
    chance = min(binom.cdf(toys.passing, toys.n, p), binom.sf(toys.passing - 1, toys.n, p))
    own_error = (result.observed_toy_error if seen else result.toy_error) or 0.0
    found = toys.z if toys.passing else toys.z_lower_bound
    if chance < _CHANCE and abs(found - z) > max(_SAME_Z, 3 * own_error):
        side = "high" if toys.passing > due else "low"
        return Note(
            f"{label}: the toys do not confirm {quoted}: {counts}. By the toys, Z = {z:.2f} is "
            f"too {side}.",
            "warn",
        )
    if due >= _FEWEST_PASSING:
        within = f"to about {1 / math.sqrt(due):.0%}" if due < 1e4 else "closely"
        how = f"within {_SAME_Z} in Z" if chance < _CHANCE and not own_error else within
        return Note(f"{label}: the toys confirm {quoted} {how}: {counts}.", "pass")
    advice = "No practical number of toys can."
    if p * _MOST_TOYS >= 2 * _FEWEST_PASSING:
        advice = f"That takes `significance --toys {float(f'{2 * _FEWEST_PASSING / p:.1g}'):.0f}`."
    return Note(f"{label}: too few toys to test {quoted} (Z = {z:.2f}): {counts}. {advice}")

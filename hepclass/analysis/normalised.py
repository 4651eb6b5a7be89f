"""Whether weights are expected numbers of events, without which a Z or a limit means nothing."""

import re

from hepclass.config.data import DataSettings
from hepclass.expressions.expression import parse

# Weights that hold no cross-section or luminosity: the generator's, and corrections to it.
_GENERATOR = (
    r"gen(erator)?_?(event|evt)?_?(weight|wgt)|mc_?(event|evt)?_?(weight|wgt)|weight_?(gen|mc)\b"
    r"|lheweight|xwgtup"
)
_CORRECTION = r"\bpu|pu_?(weight|wgt)|pile_?up|sf\b|\bsf|scale_?factor|prefir|btag|jvt|trig"
_BARE = re.compile(f"{_GENERATOR}|{_CORRECTION}", re.IGNORECASE)
_NORMALISING = re.compile(r"xs|cross|lumi|norm|total|final|scaled", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.\[])(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def never_normalised(data: DataSettings) -> list[str]:
    """The simulated samples without a factor, whose weight is absent or the generator's alone."""
    return [
        name
        for name, own in data.samples.items()
        if own.simulated
        and not (own.scale or own.total_yield or own.cross_section)
        and all(_is_bare(text, data.define | own.define) for text in data.weight_factors(name))
    ]


def normalisation_message(samples: list[str]) -> str:
    return (
        f"No Z and no limit: nothing says how many events are expected of {', '.join(samples)}. "
        "Give each of them a `cross_section`, a `yield` or a `scale`. If the weights already are "
        "expected numbers of events, write `scale: 1`."
    )


def _is_bare(text: str, define: dict[str, str]) -> bool:
    """
    >>> [_is_bare(text, {}) for text in ("genWeight * puWeight", "genWeight * 0.02", "Weight")]
    [True, False, False]
    """
    if any(float(match[0]) not in (0, 1) for match in _NUMBER.finditer(text)):
        return False
    return all(
        _is_bare(define[name], {other: each for other, each in define.items() if other != name})
        if name in define
        else _BARE.search(name) and not _NORMALISING.search(name)
        for name in parse(text).columns
    )

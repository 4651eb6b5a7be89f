"""The colours of plots."""

from collections.abc import Iterable
from itertools import cycle

# Petroff's ten colours (arXiv:2107.02270), distinct under the common forms of colour blindness.
PALETTE = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#94a4a2"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
ROLES = {
    "background": PALETTE[0],
    "signal": PALETTE[2],
    "data": "black",
    "neutral": "#717581",
    "one_sigma": "#607641",
    "two_sigma": "#f5bb54",
}


def background_colors(names: Iterable[str]) -> dict[str, str]:
    """By name, and never the signal's. When the palette runs out, it comes again in other shades.

    >>> len(set(background_colors(map(str, range(36))).values()))
    36
    """
    shades = [
        "#" + bytes(round(c + share * (to - c)) for c in bytes.fromhex(color[1:])).hex()
        for share, to in ((0, 0), (0.55, 255), (0.4, 0), (0.8, 255))
        for color in PALETTE
        if color != ROLES["signal"]
    ]
    return dict(zip(sorted(names), cycle(shades)))

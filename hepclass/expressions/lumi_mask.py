"""Whether a luminosity block is certified, from the lists of a golden JSON."""

import json
from functools import lru_cache

import numpy as np

from hepclass.arrays import Ints
from hepclass.expressions.nodes import ExpressionError
from hepclass.expressions.values import Value

# A run and a block are packed into one integer. CMS writes 0xFFFFFFF for "to the end of the run".
LARGEST_RUN, LARGEST_BLOCK = 2**31 - 1, 2**32 - 2


def certified(content: str, run: Value, block: Value) -> Value:
    """`content` lists [run, first block, last block]. Both ends are included.

    >>> runs, blocks = Value(np.array([5, 5, 5, 6])), Value(np.array([1, 2, 4, 2]))
    >>> certified("[[5, 2, 4]]", runs, blocks).data
    array([False,  True,  True, False])
    """
    starts, ends = _ranges(content)
    runs, blocks = _whole(run, "run", LARGEST_RUN), _whole(block, "luminosity block", LARGEST_BLOCK)
    packed = runs << 32 | blocks
    return Value(np.asarray(packed <= ends[np.searchsorted(starts, packed, side="right")]))


@lru_cache(maxsize=16)
def _ranges(content: str) -> tuple[Ints, Ints]:
    """The sorted starts, and the furthest end among the first 0, 1, 2, … ranges."""
    run, first, last = np.array(sorted(json.loads(content)), np.int64).T
    return run << 32 | first, np.maximum.accumulate(np.append(-1, run << 32 | last))


def _whole(value: Value, what: str, largest: int) -> Ints:
    numbers = value.doubles()
    valid = (numbers >= 0) & (numbers <= largest) & (numbers == np.floor(numbers))
    if not valid.all():
        raise ExpressionError(f"an event has {numbers[~valid][0]:g} as the number of its {what}")
    return numbers.astype(np.int64)

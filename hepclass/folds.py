"""Identity to fold. Stored models and exported headers depend on every bit of this hash."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.config.base import Settings
from hepclass.config.split import SplitSettings

PART_NAMES = ("train", "validation", "test")
GOLDEN = 0x9E3779B97F4A7C15
MIX_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
VALIDATION_SALT = 0xD1B54A32D192ED03
FLOAT32_NAN_BITS = 0x7FC00000
# Up to here an integer hashes like the equal float, since formats disagree on which a column is.
LARGEST_FLOAT32_INTEGER = 2**24


def mix(words: Hashes) -> Hashes:
    """SplitMix64's step and finaliser.

    >>> hex(mix(np.zeros(1, np.uint64))[0])
    '0xe220a8397b1dcdaf'
    """
    words = words + np.uint64(GOLDEN)
    for shift, multiplier in zip((30, 27), MIX_MULTIPLIERS, strict=True):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(multiplier)
    words ^= words >> np.uint64(31)
    return words


def identity(columns: Iterable[Any]) -> Hashes:
    """One hash per event: h = mix(h ^ word) over the columns, from h = 0."""
    first, *others = columns
    hashes = mix(_words(first))
    for column in others:
        hashes ^= _words(column)
        hashes = mix(hashes)
    return hashes


def _words(column: Any) -> Hashes:
    if members := getattr(column, "fields", None):  # A vector, or a list of them.
        parts = (column[member] for member in members)
        return identity(part if part.ndim > 1 else np.asarray(part) for part in parts)
    if not isinstance(column, np.ndarray) or column.ndim > 1:
        return _jagged_words(column)
    if column.dtype.kind in "OUST":
        texts, index = np.unique(column.astype(str), return_inverse=True)
        digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
        return np.frombuffer(digests, "<u8")[index]
    if column.dtype.kind in "iu":
        integers = column.astype(np.int64)
        small = (integers >= -LARGEST_FLOAT32_INTEGER) & (integers <= LARGEST_FLOAT32_INTEGER)
        return np.where(small, _float_words(integers), mix(integers.view(np.uint64)))
    return _float_words(column)


def _float_words(column: Any) -> Hashes:
    with np.errstate(over="ignore", invalid="ignore"):
        values = column.astype(np.float32, copy=False) + np.float32(0)  # −0 becomes +0
    words: Hashes = values.view(np.uint32).astype(np.uint64)
    words[np.isnan(values)] = FLOAT32_NAN_BITS
    return words


def _jagged_words(column: Any) -> Hashes:
    """The sum over an event's objects of mix(mix(position) ^ word)."""
    import awkward as ak

    counts = ak.to_numpy(ak.fill_none(ak.num(column), 0))
    content = ak.flatten(column)
    if content.ndim == 1:
        content = ak.to_numpy(content)
        if np.ma.is_masked(content):
            content = content.astype(np.float64).filled(np.nan)
        content = np.asarray(content)
    ends = np.cumsum(counts)
    positions = np.arange(len(content)) - np.repeat(ends - counts, counts)
    totals = np.zeros(len(content) + 1, np.uint64)
    np.cumsum(mix(mix(positions.astype(np.uint64)) ^ _words(content)), out=totals[1:])
    return np.asarray(totals[ends] - totals[ends - counts])


class Parts(NamedTuple):
    """Which events one model trains, stops and is tested on."""

    train: Bools
    validation: Bools
    test: Bools


class FoldRule(Settings):
    """Which model may score which event.

    With k folds, model i is tested on fold i. In a three-way split there is one model,
    and an event's fold is its index in `PART_NAMES`.
    """

    n_folds: int = Field(default=5, ge=2)
    fractions: tuple[float, float, float] | None = None
    validation_share: float = 0.15
    expression: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)

    @classmethod
    def of(cls, split: SplitSettings) -> Self:
        return cls(
            n_folds=split.n_folds,
            fractions=split.fractions,
            validation_share=split.validation or 0.15,
            expression=split.expression,
            seed=split.seed,
        )

    @property
    def three_way(self) -> bool:
        return self.fractions is not None

    @property
    def n_models(self) -> int:
        return 1 if self.three_way else self.n_folds

    def fold_of(self, hashes: Hashes) -> Ints:
        """The fold of each identity, where no `expression` gives it."""
        position = uniform(hashes, self.seed)
        if self.fractions is None:
            return (position * self.n_folds).astype(np.int16)
        train, validation, _ = self.fractions
        return (position >= train).astype(np.int16) + (position >= train + validation)

    def validation_of(self, hashes: Hashes, fold: Ints) -> Bools:
        """Whether an event serves for validation in the models that are not tested on it."""
        if self.three_way:
            return np.asarray(fold == PART_NAMES.index("validation"))
        return uniform(hashes, self.seed ^ VALIDATION_SALT) < self.validation_share

    def model_of(self, fold: Ints) -> Ints:
        return np.zeros_like(fold) if self.three_way else fold

    def tested(self, fold: Ints) -> Bools:
        """Whether an event is in the test part of some model."""
        return np.asarray((fold == PART_NAMES.index("test")) | (not self.three_way))

    def parts(self, model: int, fold: Ints, validation: Bools) -> Parts:
        test = self.tested(fold) & (self.model_of(fold) == model)
        return Parts(~test & ~validation, ~test & validation, test)


def uniform(hashes: Hashes, salt: int) -> Floats:
    """A number in [0, 1) for each hash. Different salts give independent numbers."""
    return np.asarray((mix(hashes ^ np.uint64(salt)) >> np.uint64(11)) * 2.0**-53)

"""What every command needs to know about the samples that `split` selected."""

import json
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import PlainSerializer

from hepclass.analysis.peak_regions import PeakRegions
from hepclass.config.data import Role
from hepclass.engine.summary import NullableFloat, Result, Summary
from hepclass.errors import InputError, KeyPath
from hepclass.recipe import Recipe

# A recipe writes an infinite sentinel as text, where a summary would turn it into null.
_StoredRecipe = Annotated[
    Recipe, PlainSerializer(lambda recipe: json.loads(recipe.model_dump_json()), when_used="json")
]


class CutStep(Result):
    """What is left after a cut. The sum is null while events without a valid weight remain."""

    cut: str
    events: int
    sum_weights: NullableFloat


class SampleSummary(Result):
    """A sample after selection. Weights are normalised: `scale` is already in them."""

    role: Role
    group: str
    files: int
    entries: int
    events: int
    sum_weights: float
    sum_weights_error: float
    """√Σw²."""
    effective_events: float
    """(Σw)²/Σw²."""
    negative_fraction: float
    largest_weight: float
    """The weight of greatest magnitude, with its sign."""
    normalisation: Literal["none", "scale", "yield", "cross_section"]
    scale: float
    trainable_events: int
    fold_events: list[int]
    fold_sum_weights: list[float]
    cut_flow: list[CutStep]
    duplicates_dropped: int
    differing_duplicates: int
    """The dropped rows whose features, spectators or weight differ from the row that was kept."""
    repeated_ids: int
    """Rows that have the id of an earlier row; without `event_id`, its features' columns."""
    repeated_rows: int
    """Those of them that also have its features."""
    missing: dict[str, int] | None
    """Events without a value, for each feature. Not given for collision data."""
    constant_features: dict[str, float] = {}
    """Of a signal: the features that have one value in all its events."""
    sweights_in: list[str] = []
    """Of a `from_data` sample: the variables whose peak its weights subtract or project out."""


class SelectedSamples(Summary):
    """The part of `split`'s summary that other commands use."""

    samples: dict[str, SampleSummary]
    blind_samples: list[str] = []
    """Collision data, which are left out of `samples`."""
    holding_blind_rows: list[str] = []
    """`from_data` samples that only an unblinded command may use."""
    peak: PeakRegions | None = None
    recipe: _StoredRecipe
    """The common expressions, with globs expanded."""
    recipes: dict[str, _StoredRecipe]
    """The same with each sample's own aliases and cuts."""

    def filled(self, contents: Mapping[str, str]) -> Self:
        """With the contents of the corrections and the luminosity mask, which are not stored."""
        recipes = {name: recipe.filled(contents) for name, recipe in self.recipes.items()}
        return self.model_copy(update={"recipe": self.recipe.filled(contents), "recipes": recipes})

    def scale(self, sample: str) -> float:
        """The factor that normalises a sample's weights."""
        return self.samples[sample].scale if sample in self.samples else 1.0

    def refuse_blind_rows(self) -> None:
        for name in self.holding_blind_rows:
            raise InputError(
                f"the `from_data` sample {name!r} holds rows that are blind: a `role: data` sample "
                "selects them outside the control categories. Cut them in this sample's "
                "`selection` (`train_selection` is not enough), or declare its region as a "
                "category with `control: true`. If you may look at them, add --unblind.",
                at=("data", "samples", name),
            )

    def sweighted(self, variable: str, role: Role | None = None) -> list[str]:
        """The samples whose weights are not valid in bins of a variable."""
        return [
            name
            for name, sample in self.samples.items()
            if variable in sample.sweights_in and role in (None, sample.role)
        ]

    def refuse_sweight_variable(
        self, variable: str, use: str, at: KeyPath, role: Role | None = None
    ) -> None:
        for name in self.sweighted(variable, role):
            raise InputError(
                f"{variable!r} cannot {use}: the weights of {name!r} are sWeights made from it, "
                "and those are not valid in bins of it. Leave it out here, or use sidebands or "
                "simulation in place of the sWeights.",
                at=at,
            )

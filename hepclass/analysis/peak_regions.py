"""The window and the sidebands of a `peak` analysis, as `split` settled them."""

from typing import TYPE_CHECKING, Literal

from hepclass.config.model_base import CommonSettings
from hepclass.config.schema import Config
from hepclass.engine.summary import Result
from hepclass.errors import InputError

if TYPE_CHECKING:
    from hepclass.arrays import Bools, Floats

_REASONS = {
    "alone": "follows {}",
    "together": "gives {} when it is combined with other features",
    "constant": "has one value in all the sidebands of {}, and others in the signal",
}


class PeakRegions(Result):
    """Each interval includes its lower end, and not its upper one."""

    observable: str
    range: tuple[float, float]
    window: tuple[float, float]
    tail_ends: tuple[float, float]
    """Between these, a large signal or a simulated background could show in the sidebands."""
    left_out: dict[str, Literal["alone", "together", "constant"]] = {}
    """The features that no model may use, and how they depend on the observable."""
    cores: list[tuple[float, float]] = []
    """Of a scan: the mean and the width at each simulated point. The window is the whole range."""

    def in_range(self, values: "Floats") -> "Bools":
        return (values >= self.range[0]) & (values < self.range[1])

    def in_window(self, values: "Floats") -> "Bools":
        return (values >= self.window[0]) & (values < self.window[1])

    def in_sidebands(self, values: "Floats") -> "Bools":
        return self.in_range(values) & ~self.in_window(values)

    def beyond_tails(self, values: "Floats", sides: str) -> "Bools":
        """`sides` is the setting `train_sidebands`."""
        lower = (values < self.tail_ends[0]) & (sides != "upper")
        return self.in_range(values) & (lower | (values >= self.tail_ends[1]) & (sides != "lower"))

    def usable(self, features: list[str], model: str, settings: CommonSettings) -> list[str]:
        """Those of a model's features that it may use."""
        for key, names in (
            ("per_bin", settings.per_bin or ()),
            ("decorrelate", settings.spectators),
        ):
            for name in {self.observable, *self.left_out}.intersection(names):
                raise InputError(
                    f"with {name!r}, this would make the score depend on {self.observable} in the "
                    "window, where no event can check it. Remove it: `peak` already keeps the "
                    "background smooth.",
                    at=("models", model, key),
                )
        if kept := [name for name in features if name not in self.left_out]:
            return kept
        raise InputError(
            f"every feature of this model depends on {self.observable}, so a cut on its score "
            "could shape the background into a peak. Add features that do not. A momentum often "
            f"stops following the mass when it is divided by it: `pt / {self.observable}`.",
            at=("models", model),
        )

    def warnings(self) -> list[str]:
        reasons = (
            f"{n!r} {_REASONS[how].format(self.observable)}" for n, how in self.left_out.items()
        )
        text = (
            f"{'; '.join(reasons)}. No model uses {'them' if len(self.left_out) > 1 else 'it'}, "
            "since a cut could then shape the background into a peak."
        )
        return [text] if self.left_out else []


def shaping_variables(config: Config) -> list[str]:
    """Those of `per_bin` and `decorrelate`. Like features, they can bring in the mass."""
    trained = (each for each in config.models.values() if isinstance(each, CommonSettings))
    return sorted({name for each in trained for name in (*each.spectators, *(each.per_bin or ()))})

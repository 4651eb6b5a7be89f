"""What limits a peak's result: the parts of its error, the ranking and the likelihood scan."""

import numpy as np

from hepclass.commands.significance.peak.results import PeakTests, without_signal_norms
from hepclass.commands.significance.summary import (
    Correlations,
    FitResult,
    ModelSignificance,
    MuError,
)
from hepclass.stats.peaks import uncertainties
from hepclass.stats.peaks.envelope import Envelope

_FUNCTION = "the choice of the background function"


def with_ranking(tests: PeakTests, result: ModelSignificance) -> ModelSignificance:
    """For the fit that is shown: to the data once unblinded, and else to Asimov data."""
    field = "observed_fit" if tests.observed else "expected_fit"
    envelope = tests.observed or tests.expected or tests.background_only
    if not (known := tests.experiment.signal_is_known):
        envelope = without_signal_norms(envelope)
    fit: FitResult = getattr(result, field)
    model, spread = envelope.best.model, envelope.covariance
    unit = 1.0 if known else float(model.signal.sum())
    moves = (unit * uncertainties.impacts(envelope)).tolist()
    impacts = {each.name: own for each, own in zip(model.nuisances, moves, strict=True)}
    names = sorted(fit.parameters, key=lambda name: -np.nan_to_num(np.abs(impacts[name])).max())
    places = [0, *(1 + list(impacts).index(name) for name in names)]
    scan = uncertainties.likelihood_scan(envelope)
    ranked = fit.model_copy(
        update={
            "in_events": None if known else True,
            "parameters": {
                name: fit.parameters[name].model_copy(
                    update=dict(zip(("impact_up", "impact_down"), impacts[name], strict=True))
                )
                for name in names
            },
            "mu_error": _error(envelope, unit),
            "likelihood_scan": [(unit * mu, rise) for mu, rise in scan],
            "correlations": Correlations.of(["μ" if known else "Yield", *names], spread, places),
            "window": _window(tests, envelope),
        }
    )
    return result.model_copy(update={field: ranked})


def _error(envelope: Envelope, unit: float) -> MuError:
    spread, nuisances = envelope.covariance, envelope.best.model.nuisances
    places = {each.name: at for at, each in enumerate(nuisances, 1) if not each.free}
    parts = {name: spread[0, at] ** 2 / spread[at, at] for name, at in places.items()}
    if choice := uncertainties.function_choice(envelope) ** 2:
        parts[_FUNCTION] = choice
    total = spread[0, 0] + choice
    statistical = uncertainties.variance_without(spread, [*places.values()])
    return MuError(
        total=unit * total**0.5,
        statistical=unit * statistical**0.5,
        systematic=unit * max(total - statistical, 0) ** 0.5,
        groups={name: unit * each**0.5 for name, each in parts.items()},
    )


def _window(tests: PeakTests, envelope: Envelope) -> dict[str, dict[str, tuple[float, float]]]:
    experiment = tests.experiment
    events, errors = uncertainties.events_in(envelope, ~experiment.visible(experiment.edges))
    processes = ["Signal", *experiment.reader.samples("background"), "Smooth background"]
    return {
        category: {name: (events[k, c], errors[k, c]) for k, name in enumerate(processes)}
        for c, category in enumerate(tests.names)
    }

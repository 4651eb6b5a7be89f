"""The checks that remain once no feature follows the mass. Each refuses a Z that could be false."""

from dataclasses import replace

import numpy as np

from hepclass.commands.significance.peak.experiment import PeakExperiment
from hepclass.commands.significance.refusals import RefusalError
from hepclass.config.peak import BackgroundChoice
from hepclass.stats.goodness import Goodness
from hepclass.stats.peaks.cuts import category_of
from hepclass.stats.peaks.envelope import Envelope
from hepclass.stats.peaks.mass_dependence import enhancement_near_window
from hepclass.stats.peaks.sideband_fit import fit_sidebands

CONTRADICTED = 1e-5
_DEEP_DIP = 4.0


def refuse_sculpting(experiment: PeakExperiment) -> None:
    """For a score from elsewhere, or a model that found more than the test of its features did."""
    regions, rows = experiment.reader.regions, experiment.sidebands
    rows = rows.take(regions.beyond_tails(rows.mass, experiment.settings.train_sidebands))
    if factor := enhancement_near_window(rows.score, rows.mass, sum(regions.window) / 2):
        raise RefusalError(
            f"its score follows {regions.observable}: sideband events pass a cut {factor:.1f} "
            "times as often next to the window as further out. The background inside may then look "
            f"like a peak. Leave out the features from which {regions.observable} can be computed. "
            "If a large signal reaches into the sidebands, widen `peak.window`."
        )


def refuse_poor_sidebands(goodness: Goodness) -> None:
    if goodness.p < CONTRADICTED:
        raise RefusalError(
            f"no background function describes the sidebands (p = {goodness.p:.1g}), so the "
            "background under the peak is unknown. Narrow `peak.range` to where the spectrum is "
            "smooth, add a background sample for the structure in it, or use `background: auto`."
        )


def refuse_moved_events(experiment: PeakExperiment, signal_yield: float) -> None:
    """A score that favours the window only inside it leaves a dip among the rejected events."""
    data, whole = experiment.data, experiment.likelihood
    rows = data.take(category_of(data.score, data.fold, experiment.cuts) < 0)
    if not len(rows.mass):
        return
    edges = experiment.edges_for(rows)
    model = replace(
        whole.category(0),
        edges=edges,
        shapes=[experiment.peak.shape],
        signal=np.ones(1),
        templates=np.zeros((0, 1, len(edges) - 1)),
        nuisances=[],
    )
    counts = np.histogram(rows.mass, edges)[0][None] * 1.0
    models = fit_sidebands(model, counts, experiment.visible(edges), BackgroundChoice()).models
    dip = Envelope(models, model.dataset(counts))
    if dip.best.mu < -signal_yield / 2 and dip.null.deviance - dip.best.deviance > _DEEP_DIP**2:
        name = experiment.reader.regions.observable
        raise RefusalError(
            f"the events that fail the cut lack {-dip.best.mu:.0f} events where the others have a "
            f"peak of {signal_yield:.0f}. So the score moves background into the peak. Leave out "
            f"the features that are computed with {name} or with the signal's mass."
        )

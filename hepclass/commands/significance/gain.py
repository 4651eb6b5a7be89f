"""What the discriminant gained over the score, and its model file."""

from pathlib import Path

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.keys import model_file
from hepclass.analysis.models.trained import load_model
from hepclass.analysis.scan import PointAnalysis
from hepclass.commands.significance import summary as results
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.discriminant.learning import Learning
from hepclass.predictors.model_file import load_probes, save_model
from hepclass.stats.breakdown import Breakdown, error_breakdown
from hepclass.stats.fitting import Fit
from hepclass.stats.smoothed_model import UNKNOWN

# A nuisance is constrained if the fit takes its error below this.
_CONSTRAINED = 0.8


def discriminant_result(
    learning: Learning, new: Breakdown, on_score: Breakdown | None, file: str
) -> results.DiscriminantResult:
    """`on_score` is None if there is no other fit to compare with."""
    old = on_score or new
    names = sorted(
        (name for name in new.parts | old.parts if not name.startswith(UNKNOWN)),
        key=lambda name: new.parts.get(name, 0) ** 2 - old.parts.get(name, 0) ** 2,
    )
    gains = {
        name: results.Gain(
            optimised=name in learning.optimised,
            score_only=old.parts.get(name, 0.0),
            error=new.parts.get(name, 0.0),
            score_only_constraint=old.constraints.get(name, 1.0),
            constraint=new.constraints.get(name, 1.0),
        )
        for name in names
    }
    return results.DiscriminantResult(
        kind="layer" if learning.layer else "score",
        reason=learning.reason or None,
        file=file,
        mu_error=new.total,
        score_only_mu_error=old.total,
        systematics=gains if on_score else {},
        constrained={
            name: error for name, error in new.constraints.items() if error < _CONSTRAINED
        },
    )


def asimov_errors(fit: BinnedFit) -> Breakdown:
    model, data, theta = fit.model, fit.model.asimov(1.0), fit.model.nominal_parameters(1.0)
    return error_breakdown(model, data, Fit(theta, model.evaluate(theta[None], data)), {})


def save_discriminant(analysis: Analysis, name: str, learning: Learning, path: Path) -> None:
    """Without a layer it is the model itself, so that scripts can always apply this file."""
    trained = analysis.output.path(model_file(name))
    if learning.layer:
        save_model(learning.layer.model, path, *load_probes(trained))
    elif isinstance(analysis, PointAnalysis):
        save_model(load_model(analysis, name), path, *load_probes(trained))
    else:
        path.write_bytes(trained.read_bytes())

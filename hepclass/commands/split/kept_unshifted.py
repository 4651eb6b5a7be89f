"""The features that get no offset, since a kept model was trained without one."""

from collections.abc import Iterator
from dataclasses import replace

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.analysis.samples import SelectedSamples
from hepclass.errors import InputError
from hepclass.predictors.model_file import load_model
from hepclass.recipe import Recipe


def kept_unshifted(analysis: Analysis, recipe: Recipe) -> Iterator[str]:
    """Release 0.1.0 knew no offsets, and an upgrade must not cost its users their models."""
    planned = replace(analysis)
    split = SelectedSamples.model_construct(samples={}, recipe=recipe)  # type: ignore[call-arg]
    vars(planned).update(input_state=analysis.input_state, split=split)
    for name in analysis.config.models:
        try:
            current = (
                keys.unmarked_training_key(planned, name).fingerprint,
                keys.released_training_fingerprint(planned, name),
            )
            if analysis.output.fingerprint(keys.fold_unit(name, 0)) in current:
                trained = load_model(analysis.output.path(keys.model_file(name))).recipe
                yield from trained.features.keys() - trained.offsets.keys()
        except InputError:  # It has no model file, or settings that `train` will refuse.
            continue

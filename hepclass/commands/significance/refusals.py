"""Analyses whose Z would mean nothing. They get no number, and a message with the cure."""

from collections.abc import Mapping

import numpy as np

from hepclass.analysis.collected import Collected
from hepclass.analysis.collector import Collector
from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.models.keys import model_features
from hepclass.config.models import ColumnSettings
from hepclass.config.systematics import Variation
from hepclass.errors import InputError
from hepclass.stats.candidates import distinct

# An "event" with more rows than this, on average, is a run or a file.
MOST_CANDIDATES = 100
# Ids agree by chance about this often, which does little harm.
FEW_REPEATS = 0.02
# Varied files that change a yield by more are likely to have been generated with another size.
_PLAUSIBLE_CHANGE = 0.3


class RefusalError(InputError):
    """No significance can be given for one model, or for any. All else is still written."""


def refuse_parameter_features(analysis: Analysis, plan: FitPlan, model: str) -> None:
    """A mass given as a feature by hand leaves the background at masses that are not tested."""
    hypotheses = [samples for name, samples in plan.signals().items() if name is not None]
    hypotheses += [point.samples for point in analysis.config.data.points]
    audited = analysis.split.samples
    for feature in model_features(analysis, model):
        value = {n: s.constant_features.get(feature) for n, s in audited.items() if s.events}
        values = [{value[name] for name in samples if name in value} for samples in hypotheses]
        seen = {value for each in values for value in each}
        constant = None not in seen and all(len(each) <= 1 for each in values)
        if constant and len(seen) > 1 and feature not in plan.settings.event_properties:
            raise RefusalError(
                f"the feature {feature!r} has one value in each signal, and differs between them. "
                "If it is a parameter of the hypothesis, such as a mass, most of the background "
                "is scored at other values than the one under test, and Z is too high. Leave it "
                "out of `features`, and give each signal its value under `parameters`, as in "
                "`parameters: {mX: 600}`. If collision events have it too, as with a channel or an "
                f"era, write `event_properties: [{feature}]` under `significance`."
            )


def refuse_doubtful_ids(collector: Collector, model: str) -> None:
    """Ids that lump many events together, or candidates that the folds know nothing of."""
    event, rows = collector.candidates.event, collector.nominal.rows
    if event is None or collector.plan.settings.candidates == "all":
        return
    config, undeclared = collector.analysis.config, collector.identities.undeclared
    for name in collector.samples:
        own = event[inside := collector.rows_of(name)]
        events, columns = distinct(own), ", ".join(undeclared.get(name, config.data.event_id))
        if len(own) > MOST_CANDIDATES * events:
            raise RefusalError(
                f"in {name!r}, over {MOST_CANDIDATES} rows on average have the same {columns}, so "
                "that does not identify an event. Set `data.event_id` to columns that do. If every "
                "row is an event of its own, write `candidates: all` under `significance`."
            )
        ids = distinct(rows.identity[inside])
        has_candidates = len(event) > (1 + FEW_REPEATS) * (int(event.max()) + 1)
        guessed = name in undeclared and not collector.samples[name].simulated
        if guessed and has_candidates and events > (1 + FEW_REPEATS) * ids:
            raise RefusalError(
                f"rows of {name!r} that lie apart have the same {columns}, and it is not clear "
                "whether they are one event. Set `data.event_id` to columns that identify an event."
            )
        parts = distinct(own * (int(rows.fold.max()) + 1) + rows.fold[inside])
        trained = not isinstance(config.models[model], ColumnSettings)
        matters = trained or collector.analysis.split.recipe.rule.three_way
        if matters and name in undeclared and parts > (1 + FEW_REPEATS) * events:
            raise RefusalError(
                f"events of {name!r} have several rows, and without `data.event_id` these fall "
                "into different folds. A model is then tested on events that it has seen. Write "
                f"`event_id: [{columns}]` under `data`."
            )


def refuse_overdispersed_data(collector: Collector) -> None:
    """Data that fluctuate more than a Poisson count does would make false excesses."""
    analysis = collector.analysis
    for name in analysis.split.blind_samples:
        weight = collector.nominal.rows.weight[collector.rows_of(name)]
        if weight @ weight > (1 + FEW_REPEATS) * weight.sum():
            raise RefusalError(
                f"the weights of {name!r} make it fluctuate more than a count of events does. "
                "Remove its `weight`, and put the inverse, such as 1/prescale, on the simulation."
            )
        if analysis.unblind and not collector.identities.known(name):
            shares = {
                n: s.repeated_rows / max(s.events, 1) for n, s in analysis.audit.samples.items()
            }
            by_chance = max(shares[other] for other in collector.plan.samples)
            repeated = analysis.audit.samples[name].repeated_rows
            if shares[name] > FEW_REPEATS + 5 * by_chance and repeated > 2:
                raise RefusalError(
                    f"{repeated:,} rows of {name!r} are copies of other rows, and would count "
                    "twice. Set `data.event_id` to columns that identify an event."
                )


def refuse_files_of_another_size(
    collector: Collector, variations: Mapping[str, Variation], varied: Collected
) -> None:
    """The data would rule out such a change of the yield at once, and the shape along with it."""
    for name in (name for name, each in variations.items() if each.files and not each.weight):
        before = collector.nominal.rows.weight[collector.rows_of(name)]
        after = varied.rows.weight[varied.rows.sample == list(collector.samples).index(name)]
        change, error = after.sum() - before.sum(), np.sqrt(before @ before + after @ after)
        if before.sum() > 0 and abs(change) > max(_PLAUSIBLE_CHANGE * before.sum(), 3 * error):
            raise InputError(
                f"these files change the yield of {name!r} by {change / before.sum():+.0%}, since "
                "they keep the nominal factor. If they were generated with another number of "
                "events, give this variation a `weight`: the nominal number over theirs. If the "
                "change is real, write `weight: 1`."
            )

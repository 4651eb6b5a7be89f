"""What in a split's summary an analyst should look at before training."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from hepclass.analysis.samples import SampleSummary
from hepclass.commands.split.summary import SplitSummary
from hepclass.expressions.missing import declaration
from hepclass.render.lists import listed

_MOST_NAMES = 8
# A fold is unbalanced when it is off by both this many standard deviations and this share.
_FOLD_SIGMAS, _FOLD_SHARE = 5, 0.05
_USUALLY_CERTIFIED = 0.75


def warnings_about(
    summary: SplitSummary,
    missing_keys: Mapping[str, str],
    sentinel_columns: Collection[str],
    subtracted: Collection[str],
) -> Iterator[str]:
    """`missing_keys` and `sentinel_columns` are as in `Recipes` and `Selected`."""
    yield from _about_features(summary)
    yield from _about_sentinels(summary, missing_keys)
    if sentinel_columns:
        yield (
            "The values that `missing` lists for every column also occur in "
            f"{_listed(sorted(sentinel_columns))}. They change the selected events or the weights: "
            "a cut on a missing value fails. To confirm or avoid that, list them by column."
        )
    for name, sample in summary.samples.items():
        if name not in subtracted:
            yield from _about_sample(name, sample, has_ids=bool(summary.recipe.event_id))
    what = "id and features" if summary.recipe.event_id else "features"
    for shared in summary.shared_events[:_MOST_NAMES]:
        one, other = shared.samples
        yield (
            f"{shared.events:,} events with the same {what} are in both {one!r} and {other!r}. "
            "Check that their files and selections do not overlap."
        )
    if more := len(summary.shared_events[_MOST_NAMES:]):
        yield f"{more:,} more pairs of samples share events: see split/summary.json."
    yield from _about_folds(summary)


def about_lumi_mask(certified: Mapping[str, float]) -> Iterator[str]:
    for name, share in certified.items():
        if share < _USUALLY_CERTIFIED:
            yield (
                f"`lumi_mask` removes {1 - share:.0%} of the entries of {name!r}. Check that its "
                "files cover all the runs of this sample, and that the luminosity is theirs."
            )


def about_merged(names: Collection[str]) -> Iterator[str]:
    if names:
        yield (
            f"Rounding to float32 merges values of {_listed(sorted(names))}. The models in this "
            "output folder were trained that way, and are kept. To keep the values apart, train "
            "into a new folder with -o."
        )


def about_two_crowds(middles: Mapping[str, float], summary: SplitSummary) -> Iterator[str]:
    """Each half gets an offset of its own."""
    for name in sorted(each for each in middles if not summary.features[each].gives_label_away):
        arguments = f"({summary.recipe.features[name]}, {middles[name]!r})"
        halves = {f"{name}_low": f"min{arguments}", f"{name}_high": f"max{arguments}"}
        yield (
            f"The values of the feature {name!r} crowd in more than one place, and rounding to "
            "float32 merges them. To keep them apart, replace it under `features` by "
            f"`{json.dumps(halves, ensure_ascii=False)}`."
        )


def _listed(names: Sequence[str]) -> str:
    return listed(map(repr, names), _MOST_NAMES)


def _about_features(summary: SplitSummary) -> Iterator[str]:
    features = summary.features.items()
    for name in [name for name, feature in features if feature.gives_label_away][:_MOST_NAMES]:
        yield (
            f"The feature {name!r} gives the label away: on its own it separates signal from "
            "background completely. Remove it, unless it does so in collision data too."
        )
    if constant := [name for name, feature in features if feature.constant]:
        yield f"Constant or always missing, and so of no use as a feature: {_listed(constant)}."


def _about_sentinels(summary: SplitSummary, missing_keys: Mapping[str, str]) -> Iterator[str]:
    """One warning with one line to paste, since a second line would replace the first."""
    names: dict[float, list[str]] = {}
    more: dict[str, list[float]] = {}
    for name, feature in summary.features.items():
        if (value := feature.likely_sentinel) is not None:
            names.setdefault(value, []).append(name)
            more.setdefault(missing_keys[name], []).extend(feature.sentinels)
    if names:
        found = (
            f"{value:.9g} looks like a sentinel in {_listed(each)}" for value, each in names.items()
        )
        yield (
            f"The value {', and '.join(found)}. If it stands for a missing value, declare "
            f"`{declaration(summary.recipe.missing, more)}` under `data`."
        )


def _about_sample(name: str, sample: SampleSummary, *, has_ids: bool) -> Iterator[str]:
    if not sample.events:
        yield f"No event of the sample {name!r} passes the selection."
    elif sample.sum_weights <= 0:
        yield f"The weights of the sample {name!r} sum to {sample.sum_weights:.4g}."
    if sample.differing_duplicates:
        yield (
            f"`deduplicate` dropped {sample.duplicates_dropped:,} rows of {name!r}, and "
            f"{sample.differing_duplicates:,} of them differ from the row that was kept. "
            "Check that `event_id` identifies one event."
        )
    advice = "set `deduplicate: true`" if has_ids else "set `event_id` and `deduplicate: true`"
    if sample.repeated_rows:
        yield (
            f"{sample.repeated_rows:,} rows of {name!r} repeat an earlier row's "
            f"{'id and features' if has_ids else 'features'}. If they are copies, {advice}."
        )
    elif sample.repeated_ids and has_ids and sample.role == "data":
        yield (
            f"{sample.repeated_ids:,} rows of {name!r} repeat an earlier row's id. "
            f"If its files overlap, {advice}."
        )


def _about_folds(summary: SplitSummary) -> Iterator[str]:
    rule = summary.recipe.rule
    shares = rule.fractions or [1 / rule.n_folds] * rule.n_folds
    cause = (
        "`split.expression`" if rule.expression else "`event_id`, which must vary between events"
    )
    samples = summary.samples
    uneven = [name for name, sample in samples.items() if _uneven(sample.fold_events, shares)]
    if uneven:
        yield (
            f"The folds are unbalanced in {_listed(uneven)}: those of {uneven[0]!r} hold "
            f"{', '.join(map(str, samples[uneven[0]].fold_events))} events. Check {cause}."
        )
    for role in ("signal", "background"):
        weights = [sample.fold_sum_weights for sample in samples.values() if sample.role == role]
        totals = map(sum, zip(*weights, strict=True))
        if empty := [str(fold) for fold, total in enumerate(totals) if total <= 0]:
            yield f"The folds are unbalanced: no positive {role} yield in fold {', '.join(empty)}."


def _uneven(counts: Sequence[int], shares: Sequence[float]) -> bool:
    """Whether binomial fluctuations cannot explain the counts.

    >>> _uneven([520, 480], [0.5, 0.5]), _uneven([600, 400], [0.5, 0.5])
    (False, True)
    """
    for count, share in zip(counts, shares, strict=True):
        expected = sum(counts) * share
        spread = math.sqrt(expected * (1 - share))
        if abs(count - expected) > max(_FOLD_SIGMAS * spread + 1, _FOLD_SHARE * expected):
            return True
    return False

"""`split`: read, select and weigh the events, assign them to folds, store and audit them."""

import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import IO

from hepclass.analysis.blinding import BlindRowFinder
from hepclass.analysis.context import DIGESTS, UNBLINDED_AUDIT, Analysis
from hepclass.analysis.models.owner import require_own
from hepclass.analysis.normalised import never_normalised
from hepclass.analysis.peak_regions import PeakRegions
from hepclass.commands.split.audit import Audit
from hepclass.commands.split.audit_warnings import about_merged, about_two_crowds
from hepclass.commands.split.later_calls import check_later_calls
from hepclass.commands.split.normalisation_checks import normalisation_warnings
from hepclass.commands.split.summary import SplitSummary
from hepclass.commands.split.tables import view
from hepclass.data.events import SampleInfo
from hepclass.data.labels import LabelCheck
from hepclass.data.normalisation import known_scale, yield_scale
from hepclass.data.offsets import CrowdedError, watch_rounding
from hepclass.data.recipes import Recipes, make_recipes
from hepclass.data.selected import Selected
from hepclass.data.selection import Selector, selected_chunks
from hepclass.data.sources import Source, sample_sources, table_names
from hepclass.data.store import RowGroup, StoreWriter
from hepclass.engine.output import Staging
from hepclass.recipe import Recipe
from hepclass.render.saved_tables import save_tables

_SPOOL_BYTES = 16 * 2**20


def compute(analysis: Analysis, staging: Staging) -> SplitSummary:
    data = analysis.config.data
    sources = {name: sample_sources(data, name) for name in data.samples}
    recipes = make_recipes(analysis.config, sources, analysis.definitions)
    check_later_calls(analysis.config, analysis.definitions)
    peak = None
    if analysis.config.peak:
        from hepclass.commands.split.peak import settle_peak

        recipes, peak = settle_peak(analysis, analysis.config.peak, recipes, sources)
    merged: set[str] = set()
    while True:  # A crowded feature shows in a sample's first events, so little is read twice.
        try:
            return _store(analysis, staging, sources, recipes, merged, peak)
        except CrowdedError as crowded:
            from hepclass.commands.split.kept_unshifted import kept_unshifted

            merged |= crowded.offsets.keys() & kept_unshifted(analysis, recipes.common)
            recipes = recipes.shifted({k: v for k, v in crowded.offsets.items() if k not in merged})


def _store(
    analysis: Analysis,
    staging: Staging,
    sources: Mapping[str, Sequence[Source]],
    recipes: Recipes,
    merged: set[str],
    peak: PeakRegions | None,
) -> SplitSummary:
    """`merged` are the features that would need an offset, but must do without."""
    data = analysis.config.data
    raw = never_normalised(data, analysis.definitions)
    infos = [
        SampleInfo(name, own.role, own.group or name, own.class_name, name not in raw)
        for name, own in data.samples.items()
    ]
    path, common = staging.path("split/events.parquet"), recipes.common
    middles: dict[str, float] = {}
    store = StoreWriter(path, infos, common)
    with closing(store), tempfile.TemporaryFile(dir=staging.scratch) as hashes:
        audit = Audit(data, recipes, hashes)
        finder = BlindRowFinder(analysis.config, recipes.by_sample)
        for name in data.samples:
            chunks = _read(analysis, name, recipes.by_sample[name], sources[name], finder)
            chunks = watch_rounding(
                chunks, common.features.keys() - merged, common.offsets, middles
            )
            groups = store.row_groups(audit.watch(name, chunks))
            scale = known_scale(data, name, sources[name], analysis.executor)
            with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(staging.scratch)) as spool:
                if scale is None:  # A yield's factor is known only once every event has been seen.
                    groups = _read_ahead(groups, spool)
                    tally = audit.tallies[name]
                    scale = yield_scale(data, name, tally.events, tally.sum_weights)
                store.write(groups, sample=name, files=table_names(sources[name]), scale=scale)
            audit.close(name, scale=scale, files=len(sources[name]))
        summary, whole = audit.summaries(holding_blind_rows=finder.holders(), peak=peak)
    about_yields = normalisation_warnings(analysis, summary.samples, sources)
    for each in (summary, whole):
        each.warnings[:0] = about_yields
        each.warnings.extend([*about_merged(merged), *about_two_crowds(middles, each)])
    if not analysis.unblind:
        summary.refuse_blind_rows()
    if summary.blind_samples:
        staging.write_text(UNBLINDED_AUDIT, whole.model_dump_json())
    staging.write_text(DIGESTS, json.dumps(store.digests))
    _require_own_models(analysis, summary, store.digests)
    save_tables(staging, "split", view(summary))
    return summary


def _require_own_models(analysis: Analysis, summary: SplitSummary, digests: object) -> None:
    """A new split may not take the place of the one that another config's models were made from."""
    after = replace(analysis)
    vars(after).update(input_state=analysis.input_state, split=summary, digests=digests)
    for name in analysis.model_names:
        require_own(after, name)


def _read(
    analysis: Analysis, name: str, recipe: Recipe, sources: Sequence[Source], finder: BlindRowFinder
) -> Iterator[Selected]:
    data = analysis.config.data
    own = data.samples[name]
    trained_on = own.train and own.role != "data"
    selector = Selector(
        recipe,
        weights=data.weight_factors(name),
        train_selection=data.train_selection + own.train_selection if trained_on else None,
        digests=True,
        labels=LabelCheck.of(data, name, analysis.definitions),
    )
    chunks = selected_chunks(
        data, name, sources, finder.extended(name, selector), analysis.executor
    )
    files = "1 file" if len(sources) == 1 else f"{len(sources):,} files"
    return analysis.progress.track(finder.watch(name, sources, chunks), f"Reading {name} ({files})")


def _read_ahead(groups: Iterable[RowGroup], spool: IO[bytes]) -> Iterator[RowGroup]:
    """Run through `groups` now, and give them again from a file that only this process can see."""
    count = 0
    for rows in groups:
        pickle.dump(rows, spool, protocol=5)
        count += 1
    spool.seek(0)
    return (pickle.load(spool) for _ in range(count))

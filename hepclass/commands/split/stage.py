"""What `split` depends on."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.peak_regions import shaping_variables
from hepclass.commands.split.summary import SplitSummary
from hepclass.config.peak import FIT_SETTINGS
from hepclass.engine.fingerprints import non_default_settings
from hepclass.engine.stage import Stage


def _depends_on(analysis: Analysis) -> object:
    config = analysis.config
    data = non_default_settings(config.data, without=("dir", "balance"))
    # The categories say which rows are blind, and so may not be in a `from_data` sample.
    controlled = config.data.reuses_collision_data and config.significance.categories_if_controlled
    variables = [config.features, config.stored_spectators()]
    peak: list[object]
    peak = [non_default_settings(config.peak, without=FIT_SETTINGS)] if config.peak else []
    if config.peak and (shaping := shaping_variables(config)):
        peak.append(shaping)
    checksums = sorted(analysis.definitions.contents)
    return [data, variables, config.split, analysis.inputs, controlled or {}, *checksums, *peak]


STAGE = Stage(
    name="split",
    revision=8,
    summary=SplitSummary,
    depends_on=_depends_on,
    input_files="main",
    title="Audit",
    position=2,
    for_report=lambda analysis: analysis.audit,
)

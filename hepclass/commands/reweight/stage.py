"""What `reweight` depends on. It is computed from `planned(analysis)`, and reads the inputs."""

from dataclasses import replace

from hepclass.analysis.context import Analysis
from hepclass.commands.reweight.plan import Reweighting, planned, uses_own_friends
from hepclass.commands.reweight.summary import ReweightSummary
from hepclass.engine.fingerprints import non_default_settings
from hepclass.engine.stage import Stage
from hepclass.errors import InputError


def _depends_on(analysis: Reweighting) -> object:
    config = analysis.config
    return [
        non_default_settings(config.data, without=("dir", "balance")),
        [config.features, config.spectators, config.split.seed, config.seed, config.reweight],
        config.significance.categories_if_controlled,
        analysis.inputs,
        sorted(analysis.definitions.contents),
        analysis.unblind and analysis.may_hold_blind_rows,
    ]


def _for_report(analysis: Analysis) -> ReweightSummary | None:
    """`run` never reweights, since its inputs may be the weights. It reports a current result."""
    if not analysis.output.files(STAGE.name):
        return None
    try:
        own = planned(analysis)
        current = own.stored(STAGE) or replace(own, unblind=False).stored(STAGE)
    except InputError:
        current = None
    if current is None and uses_own_friends(analysis):
        analysis.progress.warn(
            "the weights from `hepclass reweight` were made with other settings or inputs. "
            "Run it again to bring them up to date."
        )
    return current


STAGE: Stage[ReweightSummary] = Stage(
    name="reweight",
    revision=1,
    summary=ReweightSummary,
    depends_on=_depends_on,
    input_files="main",
    sections=("seed", "reweight"),
    title="Reweighting",
    position=5,
    for_report=_for_report,
)

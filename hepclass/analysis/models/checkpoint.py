"""A fitted fold, which survives a killed job."""

from dataclasses import dataclass

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.analysis.models.summary import FoldSummary
from hepclass.config.models import ColumnSettings
from hepclass.engine.output import STATE, OutputFolder
from hepclass.predictors.model_file import load_scorer
from hepclass.predictors.scorer import FoldScorer


@dataclass(frozen=True)
class Checkpoint:
    """Where a fitted fold is kept."""

    output: OutputFolder
    model: str
    fold: int
    fingerprint: str
    marks: tuple[str, ...]

    @property
    def unit(self) -> str:
        return keys.fold_unit(self.model, self.fold)

    def file(self, suffix: str) -> str:
        return f"{STATE}/folds/{self.unit}.{suffix}"

    def is_current(self) -> bool:
        return self.output.is_current(self.unit, self.fingerprint, self.marks)

    def summary(self) -> FoldSummary:
        return FoldSummary.model_validate_json(self.output.path(self.file("json")).read_bytes())

    def scorer(self) -> FoldScorer:
        scorer = load_scorer(self.output.path(self.file("scorer")))
        self.output.require_unchanged(self.unit, self.fingerprint)
        return scorer


def checkpoints_of(analysis: Analysis, name: str) -> list[Checkpoint]:
    if isinstance(analysis.config.models[name], ColumnSettings):
        return []
    key = keys.training_key(analysis, name)
    folds = range(analysis.split.recipe.rule.n_models)
    return [
        Checkpoint(analysis.output, name, fold, key.fingerprint, (*key.marks,)) for fold in folds
    ]

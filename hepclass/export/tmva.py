"""Tree ensembles as the weight XML of TMVA's BDT method."""

from collections.abc import Iterator

import numpy as np

from hepclass import __version__
from hepclass.export.ensembles import Ensemble, ensemble
from hepclass.export.names import identifiers
from hepclass.export.subject import ExportContent, ExportedModel, UnsupportedError
from hepclass.predictors.trees import Tree


def documents(subject: ExportedModel) -> list[ExportContent]:
    ensembles = [ensemble(subject, scorer, nan=False) for scorer in subject.model.folds]
    if subject.model.classes and ensembles[0].votes:
        raise UnsupportedError("it has no vote among several classes. Use another --format.")
    return [
        ExportContent("\n".join(_lines(subject, each)).encode(), each.formula or "(1 + output) / 2")
        for each in ensembles
    ]


def require_stand_in(subject: ExportedModel) -> None:
    """TMVA::Reader answers NaN with −999, so the caller must agree on a number to pass instead."""
    if subject.incomplete and (subject.missing_as is None or not len(subject.finite_sentinels[0])):
        names = list(subject.recipe.features)
        raise UnsupportedError(
            "TMVA has no missing values, and training events lack "
            f"{', '.join(names[index] for index in subject.incomplete)}. With --missing-as=-999, "
            "or another number that no real value equals, the trees take that number as missing."
        )


def _lines(subject: ExportedModel, trees: Ensemble) -> Iterator[str]:
    """Only identifiers and numbers go into the XML, so nothing needs escaping."""
    classes = identifiers(subject.model.classes) or ["Signal", "Background"]
    analysis = "Multiclass" if subject.model.classes else "Classification"
    ordered = [tree for _, tree in trees.in_rounds()]
    # A vote is the mean over the trees. Gradient boosting gives tanh(sum), or softmax for classes.
    factor = len(ordered) if trees.votes else 1 if subject.model.classes else 0.5
    yield f"""<?xml version="1.0"?>
<MethodSetup Method="BDT::{subject.name}">
<GeneralInfo>
<Info name="TMVA Release" value="4.2.1 [262657]"/>
<Info name="Creator" value="hepclass {__version__}"/>
<Info name="AnalysisType" value="{analysis}"/>
</GeneralInfo>
<Options>
<Option name="NTrees" modified="Yes">{len(ordered)}</Option>
<Option name="BoostType" modified="Yes">{"Bagging" if trees.votes else "Grad"}</Option>
<Option name="UseYesNoLeaf" modified="Yes">False</Option>
</Options>
<Variables NVar="{len(subject.inputs)}">"""
    for index, name in enumerate(subject.inputs):
        labels = " ".join(f'{key}="{name}"' for key in ("Expression", "Label", "Title", "Internal"))
        yield f'<Variable VarIndex="{index}" {labels} Unit="" Type="F" Min="0" Max="0"/>'
    yield f'</Variables>\n<Spectators NSpec="0"/>\n<Classes NClass="{len(classes)}">'
    yield from (f'<Class Name="{name}" Index="{index}"/>' for index, name in enumerate(classes))
    yield '</Classes>\n<Transformations NTransformations="0"/>\n<MVAPdfs/>'
    yield f'<Weights NTrees="{len(ordered)}" AnalysisType="1">'  # Trees whose leaves hold `res`.
    for index, tree in enumerate(ordered):
        yield f'<BinaryTree type="DecisionTree" boostWeight="1" itree="{index}">'
        yield from _nodes(tree, factor)
        yield "</BinaryTree>"
    yield "</Weights>\n</MethodSetup>\n"


def _nodes(tree: Tree, factor: float) -> Iterator[str]:
    """With cType 1 an event goes right if x ≥ Cut, in float32, as it does here."""
    responses = np.where(tree.left < 0, factor * tree.value, 0).astype(np.float32)
    pending: list[tuple[int, str, int] | None] = [(0, "s", 0)]
    while pending:
        if (visit := pending.pop()) is None:
            yield "</Node>"
            continue
        node, side, depth = visit
        is_leaf = tree.left[node] < 0
        yield (
            f'<Node pos="{side}" depth="{depth}" NCoef="0" IVar="{tree.feature[node]}" '
            f'Cut="{tree.threshold[node]!s}" cType="1" res="{responses[node]!s}" rms="0" '
            f'purity="0.5" nType="{-99 if is_leaf else 0}"{"/" if is_leaf else ""}>'
        )
        if not is_leaf:
            pending += [None, (tree.right[node], "r", depth + 1), (tree.left[node], "l", depth + 1)]

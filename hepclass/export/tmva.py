"""Tree ensembles as the weight XML of TMVA's BDT method."""

from collections.abc import Iterator

import numpy as np

from hepclass import __version__
from hepclass.export.ensembles import Ensemble, ensemble
from hepclass.export.exported_model import ExportContent, ExportedModel, UnsupportedError
from hepclass.export.names import identifiers
from hepclass.predictors.trees import Tree


def contents(exported: ExportedModel) -> list[ExportContent]:
    ensembles = [ensemble(exported, scorer, nan=False) for scorer in exported.model.folds]
    if exported.model.classes and ensembles[0].votes:
        raise UnsupportedError("TMVA has no vote among several classes. Use another --format.")
    _require_missing_as(exported)
    return [
        ExportContent(
            "\n".join(_lines(exported, each)).encode(), each.formula or "(1 + output) / 2"
        )
        for each in ensembles
    ]


def _require_missing_as(exported: ExportedModel) -> None:
    """TMVA::Reader returns −999 for a NaN input, so the caller must choose a number."""
    has_number = exported.missing_as is not None and len(exported.finite_sentinels[0]) > 0
    if exported.sometimes_missing and not has_number:
        names = list(exported.recipe.features)
        lacking = ", ".join(names[index] for index in exported.sometimes_missing)
        raise UnsupportedError(
            f"TMVA has no missing values, and training events lack {lacking}. With "
            "--missing-as=-999, or another number that no real value equals, the trees treat that "
            "number as missing."
        )


def _lines(exported: ExportedModel, trees: Ensemble) -> Iterator[str]:
    """Only identifiers and numbers go into the XML, so nothing needs escaping."""
    classes = identifiers(exported.model.classes) or ["Signal", "Background"]
    analysis = "Multiclass" if exported.model.classes else "Classification"
    ordered = [tree for _, tree in trees.in_rounds()]
    # A vote is the mean over the trees. Gradient boosting gives tanh(sum), or softmax for classes.
    factor = len(ordered) if trees.votes else 1 if exported.model.classes else 0.5
    yield f"""<?xml version="1.0"?>
<MethodSetup Method="BDT::{exported.name}">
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
<Variables NVar="{len(exported.inputs)}">"""
    for index, name in enumerate(exported.inputs):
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

"""The table of export formats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec

from hepclass.errors import InputError
from hepclass.export import tmva, xgboost_json
from hepclass.export.cpp import header
from hepclass.export.exported_model import ExportContent, ExportedModel


@dataclass(frozen=True, kw_only=True)
class Format:
    contents: Callable[[ExportedModel], list[ExportContent]]
    """One file for the whole model, or one for each fold."""
    suffixes: tuple[str, ...]
    usage: str
    holds_fold_rule: bool = False
    trees_only: bool = False
    takes_nan: bool = True


def _onnx_contents(exported: ExportedModel) -> list[ExportContent]:
    if find_spec("onnx") is None:
        raise InputError("--format onnx needs the onnx package: pip install 'hepclass[onnx]'")
    from hepclass.export.onnx_model import contents

    return contents(exported)


FORMATS: Mapping[str, Format] = {
    "cpp": Format(
        contents=header.contents,
        suffixes=(".h", ".hh", ".hpp", ".hxx"),
        usage="Include the header. The call below also works as a string in RDataFrame::Define.",
        holds_fold_rule=True,
    ),
    "onnx": Format(
        contents=_onnx_contents,
        suffixes=(".onnx",),
        usage=(
            "The input `features` is float32, events by features. Any `spectator` is float64, "
            "and has a column for each if there are several."
        ),
    ),
    "tmva": Format(
        contents=tmva.contents,
        suffixes=(".xml",),
        usage=(
            "Add the features to TMVA::Reader by these names, in this order. Below, output is "
            "what EvaluateMVA returns, or EvaluateMulticlass for a model with several classes."
        ),
        trees_only=True,
        takes_nan=False,
    ),
    "xgboost": Format(
        contents=xgboost_json.contents,
        suffixes=(".json",),
        usage="Below, output is what Booster.predict returns for the features in this order.",
        trees_only=True,
    ),
}

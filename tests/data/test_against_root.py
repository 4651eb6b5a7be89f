"""What is read from the files of `files/make_traits.C` is what ROOT itself computes from them."""

import numpy as np
import pytest

from hepclass.expressions.vectors import METHODS
from tests.data.tables import ROOT_MADE, computed, reader, split_samples
from tests.root_macros import formula_values, run_macro

pytestmark = pytest.mark.root


def disagreements(folder, file, formulas, *, rtol, atol=0, tree="t"):
    """The formulas that ROOT accepts, and those of them to which it gives other values."""
    table = reader(ROOT_MADE / file, tree=tree)
    theirs = formula_values(folder, formulas, ROOT_MADE / file, tree)
    accepted = {text: values for text, values in theirs.items() if len(values)}
    return list(accepted), [
        text
        for text, values in accepted.items()
        if not np.allclose(computed(table, text), values, rtol, atol, equal_nan=True)
    ]


def test_packed_numbers(tmp_path):
    items = {"one": "", "two": "[1]", "list": "[1]", "rows": "[1][1]"}
    formulas = [
        *(f"{k}{n}_{shape}{at}" for k in "df" for n in range(6) for shape, at in items.items()),
        *["track.turn", "track.wide", "track.half", "track.pair[1]", "tracks.pair[1][1]"],
        *["Sum$(tracks.turn)", "Sum$(tracks.half)", "arrays.a[1]", "arrays.b[0]", "@tracks.size()"],
    ]
    assert disagreements(tmp_path, "packed.root", formulas, rtol=1e-13) == (formulas, [])


@pytest.mark.parametrize(
    "name",
    [
        "tlv",
        "tv3_",
        "tv2_",
        "ptm",
        "pte",
        "xym",
        "xyt",
        "xyz",
        "rho",
        "cyl",
        "polar",
        "xy",
        "circle",
    ],
)
def test_every_method_of_every_vector(tmp_path, name):
    formulas = [f"{name}{level}.{method}()" for level in (0, 99) for method in METHODS]
    # ROOT computes a vector of floats in float.
    rtol, atol = (1e-4, 1e-5) if name == "xyt" else (1e-9, 1e-9)
    accepted, different = disagreements(tmp_path, "vectors.root", formulas, rtol=rtol, atol=atol)
    assert len(accepted) >= 12
    assert different == []


def test_lists_of_vectors(tmp_path):
    formulas = [
        text.format(name)
        for name in ("tlvs0", "tlvs99", "ptms0", "ptms1", "ptms99", "clones99")
        for text in ("Sum$({}.Pt())", "{}[1].Eta()", "Length$({}.M())")
    ] + ["@tlvs0.size()", "@ptms99.size()", "tlvs0[0].fE", "tlv0.fP.fX", "tlv1.fP.Mag()"]
    assert disagreements(tmp_path, "vectors.root", formulas, rtol=1e-12) == (formulas, [])


def test_a_branch_hides_an_alias_and_a_tree_in_memory(tmp_path):
    assert disagreements(tmp_path, "trees.root", ["x"], rtol=0, tree="linked") == (["x"], [])
    formulas = ["x", "Sum$(list)"]
    assert disagreements(tmp_path, "trees.root", formulas, rtol=0, tree="memory") == (formulas, [])


@pytest.mark.parametrize("tree", ["weighted", "linked"])
def test_the_yield_is_that_of_draw(tmp_path, tree):
    """`linked` had an entry list when it was written, and the friend has a tree weight."""
    body = f"""
    TFile file("{ROOT_MADE}/trees.root");
    auto tree = file.Get<TTree>("{tree}");
    tree->AddFriend("ordered");
    TH1D yield("yield", "", 1, -1, 9);
    tree->Draw("x >> yield", "y + 1", "goff");
    out << yield.Integral() << std::endl;
    """
    sample = {"files": f"{ROOT_MADE}/trees.root:{tree}", "friends": "ordered", "weight": "y + 1"}
    assert split_samples(tmp_path, sample).samples["S"].sum_weights == run_macro(tmp_path, body)


def test_rntuple_fields(tmp_path):
    names = ["half", "truncated", "quantized", "late", "charge"]
    body = f"""
    auto ntuple = ROOT::RNTupleReader::Open("t", "{ROOT_MADE}/rntuple_traits.root");
    for (auto i : *ntuple) {{
      for (auto name : {{"half", "truncated", "quantized", "late"}})
        out << ntuple->GetView<float>(name)(i) << " ";
      out << int(static_cast<signed char>(ntuple->GetView<char>("charge")(i))) << std::endl;
    }}
    """
    columns = reader(ROOT_MADE / "rntuple_traits.root").read(names)
    theirs = run_macro(tmp_path, body, "ROOT/RNTupleReader.hxx")
    np.testing.assert_allclose(np.column_stack([columns[name] for name in names]), theirs, 1e-6)

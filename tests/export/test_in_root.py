"""Exports and the output of `apply`, in real ROOT."""

import awkward as ak
import numpy as np
import pytest
import uproot

from hepclass.commands.export.work import export
from hepclass.folds import FoldRule
from tests.export.runtimes import RECIPE, TOLERANCE, TREE_KINDS, applied, saved
from tests.root_macros import run_macro
from tests.support import hepclass

pytestmark = pytest.mark.root


@pytest.mark.parametrize("kind", [kind for kind in TREE_KINDS if kind != "class_forest"])
def test_tmva_reader_gives_the_scores_of_apply(tmp_path, kind):
    path = saved(tmp_path, kind, recipe=RECIPE.model_copy(update={"missing": [-999]}))
    summary = export(path, "tmva", tmp_path, missing_as=-999)
    events = applied(path, summary, missing=[-999])
    with uproot.recreate(tmp_path / "events.root") as file:
        file.mktree("t", {name: events[name].to_numpy() for name in ["run", "event", *"abcd"]})
    evaluate = "EvaluateMulticlass" if kind == "mixture" else "EvaluateMVA"
    cases = "".join(
        f'case {file.fold}: {{ auto output = reader.{evaluate}("{file.name}"); '
        f"out << {file.score} << std::endl; break; }}\n"
        for file in summary.files
    )
    booking = "".join(f'reader.BookMVA("{file.name}", "{file.path}");' for file in summary.files)
    body = f"""
    TFile file("events.root");
    auto tree = file.Get<TTree>("t");
    TMVA::Reader reader("Silent");
    float x[4];
    Long64_t run, event;
    tree->SetBranchAddress("run", &run);
    tree->SetBranchAddress("event", &event);
    for (int i = 0; i < 4; ++i) {{
      reader.AddVariable(TString("abcd"[i]), &x[i]);
      tree->SetBranchAddress(TString("abcd"[i]), &x[i]);
    }}
    {booking}
    for (Long64_t entry = 0; tree->GetEntry(entry); ++entry)
      switch (hepclass_{kind}_tmva::fold(run, event)) {{ {cases} }}
    """
    found = run_macro(tmp_path, body, summary.fold_header)
    np.testing.assert_allclose(found, events.score, **TOLERANCE)


@pytest.mark.parametrize("rule", [RECIPE.rule, FoldRule(n_folds=3, expression="abs(b + 1) % 3")])
def test_rdataframe_calls_the_header_and_takes_applys_output_as_a_friend(tmp_path, rule):
    # Without an event id, the folds come from the raw columns, of which one is jagged.
    features = {"a": "a", "b": "b", "c": "c", "second": "pt[1]"}
    recipe = RECIPE.model_copy(update={"features": features, "event_id": [], "rule": rule})
    path, rng = saved(tmp_path, "blend", recipe=recipe), np.random.default_rng(0)
    counts = rng.integers(4, size=500)
    columns = {
        "a": rng.normal(size=500),
        "b": rng.choice([-999, -1, 0, 2], 500).astype(np.int32),
        "c": rng.normal(size=500).astype(np.float32),
        "pt": ak.unflatten(rng.normal(size=counts.sum()).astype(np.float32), counts),
    }
    with uproot.recreate(tmp_path / "events.root") as file:
        file.mktree("t", columns)
    hepclass("apply", path, tmp_path / "events.root", "-o", tmp_path / "scores.root")
    (header,) = export(path, "cpp", tmp_path).files
    body = f"""
    TFile file("events.root");
    auto tree = file.Get<TTree>("t");
    tree->AddFriend("scores", "scores.root");
    ROOT::RDataFrame(*tree)
        .Define("second", "pt.at(1, NAN)")
        .Define("own", "{header.score}")
        .Foreach([&](double own, double applied) {{ out << own << " " << applied << std::endl; }},
                 {{"own", "scores.blend"}});
    out << tree->GetEntries("blend > 0.5 && fold == 1") << " " << tree->GetEntries() << std::endl;
    """
    *pairs, (passing, entries) = run_macro(tmp_path, body, header.path)
    with uproot.open(tmp_path / "scores.root") as file:
        score, fold = file["scores"].arrays(["blend", "fold"], library="np", how=tuple)
    np.testing.assert_allclose(pairs, np.column_stack([score, score]), **TOLERANCE)
    assert (passing, entries) == (np.count_nonzero((score > 0.5) & (fold == 1)), 500)

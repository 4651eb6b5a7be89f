"""What a reader looks for in the report, on analyses of several kinds."""

import io
import json
import re

import numpy as np
import pandas as pd
import pyhf
import pytest
from sklearn.metrics import roc_auc_score

from hepclass.commands.report.work import report
from hepclass.commands.significance.plots import figures
from hepclass.commands.significance.region_plots import region_figure
from hepclass.commands.significance.summary import Hypothesis, ToyCheck
from hepclass.commands.significance.toy_verdict import toy_verdict
from hepclass.errors import InputError
from hepclass.render import page as pages
from hepclass.render.figure import Stack
from hepclass.render.figure_numbers import figure_csv
from hepclass.render.saved_plots import figures_of
from hepclass.render.table import Table, Verdict
from tests.support import (
    after_training,
    gaussian_columns,
    rewrite,
    run,
    toy_analysis,
    write_parquet,
)


def written(config, *overrides, **options):
    summary = run(lambda analysis: report(analysis, plots=False), config, *overrides, **options)
    return summary, (config.parent / "out/report.html").read_text(encoding="utf-8")


def table(config, path):
    return pd.read_csv(config.parent / f"out/{path}.csv", index_col=0)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """The weaker model is first in the config."""
    config = toy_analysis(
        tmp_path_factory.mktemp("search"),
        models={"weak": {"type": "fisher", "features": ["x2"]}, "strong": {"type": "fisher"}},
        significance={"systematics": {"xsec": {"samples": ["bkg"], "norm": 0.1}}},
    )
    return config, after_training("significance", config, unblind=True)


def test_the_best_model_is_named_and_comes_first(search):
    config, significance = search
    summary, page = written(config, unblind=True)
    assert significance.models["strong"].expected_z > significance.models["weak"].expected_z
    assert (
        summary.ranking == list(table(config, "report/tables/result").index) == ["strong", "weak"]
    )
    assert "The most sensitive of the 2 models is strong" in page
    assert "Post-fit expected limit" in page
    assert str(config) in page
    assert [each.name for each in figures(significance) if each.headline] == ["postfit_strong"]
    assert not re.search(
        "'[+-]", (config.parent / "out/significance/tables/limits.csv").read_text()
    )


def test_the_error_of_a_region_has_the_correlations_of_its_bins(search):
    config, _ = search
    weights = pd.read_parquet(config.parent / "bkg.parquet")["w"]
    simulation = 500 * np.sqrt((weights**2).sum()) / weights.sum()
    before = table(config, "significance/tables/yields_prefit_strong").loc["All backgrounds"]
    assert list(before) == pytest.approx([500, np.hypot(simulation, 50)], rel=0.06)
    after = table(config, "significance/tables/yields_postfit_strong")
    # The data measure the total better than the simulation does.
    assert after.loc["Signal and backgrounds"].iloc[1] == pytest.approx(500**0.5, rel=0.12)
    assert after.loc["Data"].iloc[0] == 500


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_error_of_each_process_is_that_of_pyhf(tmp_path):
    """There the γ are parameters like all others, and the covariance is a numerical Hessian's."""
    write_parquet(tmp_path / "top.parquet", gaussian_columns(400, shift=0.7, seed=9))
    top = {"role": "background", "files": "top.parquet", "yield": 100}
    systematics = {
        "xsec": {"samples": ["top"], "norm": 0.3},
        "tilt": {"samples": ["bkg"], "up": {"weight": "1 + 0.05 * x0"}},
    }
    config = toy_analysis(tmp_path, significance={"systematics": systematics, "smoothing": "none"})
    overrides = f"data.samples.top={json.dumps(top)}", "significance.bins=[0, 0.2, 0.5, 0.8, 1]"
    result = after_training("significance", config, *overrides).models["fisher"]
    workspace = pyhf.Workspace(json.loads((tmp_path / "out" / result.workspace).read_text()))
    model = workspace.model()
    best, step = np.array(model.config.suggested_init()), 1e-3
    steps = step * np.eye(len(best))

    def slopes(function, at):
        return np.array([function(at + each) - function(at - each) for each in steps]) / (2 * step)

    def gradient(at):
        return slopes(lambda x: -model.logpdf(x, workspace.data(model))[0], at)

    covariance = np.linalg.inv(slopes(gradient, best))
    sums = slopes(lambda x: model.main_model.expected_data(x, True).sum(axis=1), best)
    errors = dict(
        zip(model.config.samples, np.diag(sums.T @ covariance @ sums) ** 0.5, strict=True)
    )
    found = table(config, "significance/tables/yields_postfit_fisher").iloc[:, 1]
    del errors["simulated events"]  # The constraint of the γ
    assert dict(found[list(errors)]) == pytest.approx(errors, rel=0.01)
    weights = pd.read_parquet(tmp_path / "top.parquet")["w"]
    simulation = 100 * np.sqrt((weights**2).sum()) / weights.sum()
    before = table(config, "significance/tables/yields_prefit_fisher").loc["top"]
    assert list(before) == pytest.approx([100, np.hypot(simulation, 30)], rel=0.04)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_likelihood_scan_and_the_correlations_are_those_of_pyhf(search):
    config, significance = search
    result = significance.models["strong"]
    workspace = pyhf.Workspace(json.loads((config.parent / "out" / result.workspace).read_text()))
    model, fit = workspace.model(), result.observed_fit
    data = workspace.data(model)
    best = pyhf.infer.mle.fit(data, model, return_fitted_val=True)[1]
    assert len(fit.likelihood_scan) >= 4
    for mu, rise in fit.likelihood_scan:
        held = pyhf.infer.mle.fixed_poi_fit(mu, data, model, return_fitted_val=True)[1]
        assert rise == pytest.approx(held - best, abs=0.02)
    # In a Gaussian likelihood, a parameter's impact is its correlation times the error on μ.
    asimov = result.expected_fit
    impact = (asimov.parameters["xsec"].impact_up - asimov.parameters["xsec"].impact_down) / 2
    assert asimov.correlations.names == ["μ", "xsec"]
    assert asimov.correlations.matrix[0][1] == pytest.approx(
        impact / asimov.mu_error.total, rel=0.1
    )


def test_another_model_gets_its_ranking_without_a_new_fit(search):
    config, significance = search
    ranking = next(each for each in figures(significance) if each.name == "pulls_and_impacts")
    assert "`plots.results` draws it for the 1 other result." in ranking.caption

    def names(analysis):
        assert analysis.stored(analysis.stage("significance"))
        return {
            each.name for each in figures_of(analysis, analysis.config, "significance").values()
        }

    usual, more = (run(names, config, *own, unblind=True) for own in ([], ["plots.results=w*"]))
    assert more - usual == {"prefit_weak", "pulls_and_impacts_weak", "likelihood_scan_weak"}
    with pytest.raises(InputError, match="Did you mean 'weak'"):
        run("split", config, "plots.results=week")


def test_mc_statistics_is_ranked_with_the_systematics(search):
    ranking = next(each for each in figures(search[1]) if each.name == "pulls_and_impacts")
    assert set(ranking.panels[0].layers[0].names) == {"xsec", "MC statistics, all bins"}


def test_bins_of_a_mass_are_drawn_to_scale(search):
    result = search[1].models["strong"]
    ((name, region),) = result.regions.items()
    inner = 5000.0 + 10 * np.arange(1, len(region.edges) - 1) ** 2
    update = {"observable": "mass", "edges": [np.nan, *inner, np.nan], "span": (5000, 1e6)}
    result = result.model_copy(update={"regions": {name: region.model_copy(update=update)}})
    figure = region_figure("a", "strong", result.regions)
    stack = next(each for each in figure.panels[0].layers if isinstance(each, Stack))
    assert list(stack.edges[1:-1]) == list(inner)
    assert stack.edges[-1] < 2 * inner[-1]
    assert "equally wide" not in figure.caption
    assert figure.panels[0].y.title == "Events / 10"
    widths = np.diff([5000, *inner, 1e6])
    assert stack.values[0] * widths / 10 == pytest.approx(region.prefit.background["bkg"])


def test_the_numbers_of_a_plot_have_the_true_edges(search):
    regions = search[1].models["strong"].regions
    [region] = regions.values()
    numbers = pd.read_csv(io.StringIO(figure_csv(region_figure("a", "strong", regions))))
    for series, column, values in (
        ("bkg", "values", region.prefit.background["bkg"]),
        ("Data", "y", region.data),
    ):
        own = numbers[numbers["series"] == series]
        assert own["to"].tolist()[:-1] == pytest.approx(region.edges[1:-1])
        assert own[column].tolist() == pytest.approx(values)


@pytest.fixture
def controlled(tmp_path):
    """The data have 500 events, and `rare` has none in the control region."""
    samples = {
        "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
        "bkg": {"role": "background", "files": "bkg.parquet", "yield": 490},
        "rare": {"role": "background", "files": "rare.parquet", "yield": 10},
        "obs": {"role": "data", "files": "obs.parquet"},
    }
    samples["rare"]["selection"] = "mass > 120"
    categories = {
        "side": {"selection": "mass < 120", "control": True},
        "near": {"selection": "mass < 130 && mass >= 120", "validation": True},
        "search": {"selection": "mass >= 130"},
    }
    settings = {"categories": categories, "method": "asymptotic", "distributions": {"x0": 3}}
    config = toy_analysis(tmp_path, data={"samples": samples}, significance=settings)
    write_parquet(tmp_path / "rare.parquet", gaussian_columns(2000, shift=-1, seed=4))
    after_training("split", config)
    return config


def test_tables_of_yields_get_labels_and_order_without_a_new_fit(controlled):
    written(controlled)
    fitted = (controlled.parent / "out/significance/summary.json").stat().st_mtime_ns
    labels = r"plots.processes={bkg: 'Z+jets & <more>', rare: '$t\bar{t}$ 5%'}"
    _, page = written(controlled, labels, "plots.order=[rare]")
    assert (controlled.parent / "out/significance/summary.json").stat().st_mtime_ns == fitted
    name = "report/tables/yields_control_fisher"
    yields = table(controlled, name)
    assert list(yields.index) == ["rare", "Z+jets & <more>", "All backgrounds", "Data"]
    assert list(yields.columns[::2]) == ["side", "near"]
    assert r"$t\bar{t}$ 5\% &" in (controlled.parent / f"out/{name}.tex").read_text()
    assert "Z+jets &amp; &lt;more&gt;" in page


def test_a_blind_prediction_names_what_the_control_regions_do_not_measure(controlled):
    _, page = written(controlled, "significance.systematics.k={samples: rare, norm: free}")
    assert "No control region measures k" in page
    assert table(controlled, "significance/tables/distribution_x0_fisher")["S after"].isna().all()


def test_a_bad_fit_is_on_the_first_screen(controlled):
    assert "does not describe" not in written(controlled)[1]
    after_training("split", controlled, more := "data.samples.bkg.yield=900")
    first_screen = written(controlled, more)[1].partition('id="trust"')[0]
    assert "The fit does not describe the control regions" in first_screen


def test_a_deficit_has_impacts_and_correlations(controlled):
    rewrite(controlled.parent, "obs", 500, shift=0, seed=3, x0=lambda c: c["x0"].clip(None, 0.5))
    after_training("split", controlled, norm := "significance.systematics.k={norm: 0.1}")
    assert "at its bound of 0" in written(controlled, norm, unblind=True)[1]
    summary = json.loads((controlled.parent / "out/significance/summary.json").read_text())
    fit = summary["models"]["fisher"]["observed_fit"]
    assert fit["parameters"]["k"]["impact_up"] < 0
    assert np.diag(fit["correlations"]["matrix"]) == pytest.approx([1, 1])


def test_classes_and_signals_have_their_own_auc_and_no_data_is_not_blind(tmp_path):
    shifts = {"sig": 1.5, "far": 3.0, "bkg": 0.0, "other": -1.5}
    for seed, name in enumerate(("far", "other"), 7):
        write_parquet(
            tmp_path / f"{name}.parquet", gaussian_columns(2000, shift=shifts[name], seed=seed)
        )
    samples = {
        name: {"role": "signal" if shift > 0 else "background", "files": f"{name}.parquet"}
        | {"yield": 20 if shift > 0 else 500, "class": "signal" if shift > 0 else name}
        for name, shift in shifts.items()
    }
    config = toy_analysis(
        tmp_path,
        data={"samples": samples},
        models={"bdt": {"type": "xgboost", "n_estimators": 30}},
        significance={"signals": "each"},
    )
    after_training("significance", config)
    _, page = written(config)
    assert ">Simulation only<" in page
    assert "It tells 3 classes apart" in page
    assert 'href="#classes"' in page
    areas = table(config, "report/tables/result")["AUC"]
    assert areas["bdt, far"] > areas["bdt, sig"] + 0.02
    # The lowest class is told best by minus the sum along the direction of the shift.
    events = {name: pd.read_parquet(tmp_path / f"{name}.parquet") for name in shifts}
    direction = (events["far"].mean() - events["other"].mean())[["x0", "x1", "x2"]]
    share = {"sig": 0.5, "far": 0.5, "bkg": 1, "other": 1}
    ideal = roc_auc_score(
        np.repeat([name == "other" for name in events], 2000),
        np.concatenate([-each[direction.index] @ direction for each in events.values()]),
        sample_weight=np.repeat([share[name] for name in events], 2000),
    )
    by_class = table(config, "report/tables/auc_by_class")["bdt"]
    assert by_class["other"] == pytest.approx(ideal, abs=0.02)


@pytest.mark.parametrize(
    ("n", "passing", "toy_z", "level", "words"),
    [
        (2000, 3, 2.97, "info", "too few toys to test the expected p = 0.0014"),
        (100_000, 140, 2.99, "pass", "the toys confirm"),
        (100_000, 600, 2.51, "warn", "Z = 3.00 is too high"),
        (2000, 20, 2.33, "warn", "Z = 3.00 is too high"),
        (100_000, 0, np.nan, "warn", "Z = 3.00 is too low"),
    ],
)
def test_the_toys_get_a_verdict(n, passing, toy_z, level, words):
    toys = ToyCheck.model_construct(
        n=n, passing=passing, against="expected", z=toy_z, z_lower_bound=4.0
    )
    note = toy_verdict(
        "a", Hypothesis.model_construct(expected_z=3.0, expected_p=0.00135, toys=toys)
    )
    assert note.level == level
    assert words in note.text


def test_a_huge_analysis_gives_a_small_page_that_names_what_it_leaves_out():
    rows = [[f"systematic_{index}", 0.123, 0.456, 0.789, 1.0] for index in range(300)]
    tables = [Table(f"T{at}", list("abcde"), rows, name=f"t{at}", detail=True) for at in range(200)]
    section = pages.Section("fit", "Fit", tables, stage="fit")
    page = pages.render(pages.Page("a", "Blind", "", [], Verdict("", "pass"), [section], [], ""))
    assert len(page) < 5e6
    assert all(f">T{at}<" in page or f"fit/tables/t{at}.csv" in page for at in range(200))


def test_a_failed_fit_gives_its_reason_first_and_once(tmp_path):
    free = {"systematics": {"k": {"samples": ["bkg"], "norm": "free"}}, "bins": [0, 1]}
    config = toy_analysis(tmp_path, significance=free)
    after_training("significance", config)
    answer, rest = written(config)[1].split('class="numbers"')
    reason = "<code>k</code> can take the signal"
    assert reason in answer
    assert rest.split('id="roc"')[0].count(reason) == 1


def test_a_table_of_many_results_is_upright_and_folded():
    wide = Table("Errors", ["Source", *(f"m{at}" for at in range(50))], [["Total", *range(50)]])
    section = pages.Section("fit", "Fit", [wide])
    page = pages.render(pages.Page("a", "Blind", "", [], Verdict("", "pass"), [section], [], ""))
    assert "<summary>Errors</summary>" in page
    assert '<tr><td>m49</td><td class="number">49</td></tr>' in page


def test_many_folded_tables_are_grouped_by_their_result():
    tables = [
        Table(f"m, X{point}: part {part} (Z: 3)", ["a"], [[1]], detail=True)
        for part in range(3)
        for point in range(6)
    ]
    groups = pages.Section("fit", "Fit", [Table("m, X0: first", ["a"], []), *tables]).grouped()
    assert {name: len(each) for name, each in groups.items()} == {"": 1} | {
        f"m, X{point}": 3 for point in range(6)
    }


def test_a_misspelt_process_is_refused(search):
    with pytest.raises(InputError, match="Did you mean 'bkg'"):
        run("split", search[0], "plots.order=[bkgs]")

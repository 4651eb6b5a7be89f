"""The significance stage, against yields counted by hand from the input files."""

import numpy as np
import pandas as pd
import pyhf
import pytest
from scipy import stats

from benchmarks.fitting import pyhf_z
from hepclass.errors import InputError
from hepclass.stats.merit import asimov_z
from tests.significance_toys import CountedToy, modifier, table

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

REGIONS = {
    "cr": {"selection": "x1 < 0.5", "control": True},
    "sr": {"selection": "x1 > 0"},
}
SHIFT = {"up": {"columns": {"x0": "x0_up"}}, "down": {"columns": {"x0": "x0_down"}}}


@pytest.fixture(autouse=True)
def quick_limits(monkeypatch):
    """Toys only for limits below three events: the switch has its own tests."""
    monkeypatch.setattr("hepclass.stats.limits.LOW_LIMIT_COUNT", 0.0)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return CountedToy(tmp_path_factory.mktemp("toy"), fisher=True)


def test_a_fixed_cut_gives_the_yields_and_z_of_the_formula(toy):
    count = toy.result(cut=1.5, unblind=True).counting
    s, b = toy.count("sig", "x0 >= 1.5"), sum(toy.count(name, "x0 >= 1.5") for name in "ab")
    error = np.sqrt(sum(toy.count(name, "x0 >= 1.5", power=2) for name in "ab"))
    n = toy.count("obs", "x0 >= 1.5")
    assert (count.cut, count.fold_cuts) == (1.5, [1.5] * 5)
    assert (count.signal, count.background, count.background_error) == pytest.approx((s, b, error))
    assert count.yields["b"].value == pytest.approx(toy.count("b", "x0 >= 1.5"))
    assert count.expected_z == pytest.approx(asimov_z(s, b, error), rel=1e-6)
    assert count.observed_events == n
    assert count.observed_z == pytest.approx(max(asimov_z(n - b, b, error), 0), abs=1e-4)
    assert count.observed_poisson_p == pytest.approx(stats.poisson.sf(n - 1, b))
    assert count.no_classifier.background == pytest.approx(sum(toy.count(n, "w > 0") for n in "ab"))


def test_a_thin_signal_gets_few_bins_and_its_bias_taken_off(tmp_path, toy):
    summary = CountedToy(tmp_path, tables={"sig": table(30, 1.5, 1)}).summary(method="asymptotic")
    assert len(summary.models["raw"].regions["signal_region"].effective_events) <= 4
    thin = summary.models["raw"]
    assert thin.expected_z == pytest.approx(thin.asymptotic_z * (1 - thin.signal_noise_bias))
    assert any("few simulated events" in text for text in thin.assumptions)
    assert toy.result().signal_noise_bias is None


def test_without_background_the_limit_is_three_events(tmp_path):
    rare = {name: {"role": "background", "scale": 1e-9} for name in "ab"}
    toy = CountedToy(tmp_path, samples=rare)
    limit, signal = toy.result(bins=[-1, 1, 9]).expected_limit, toy.count("sig", "w > 0")
    assert limit.method == "toys"
    assert np.array([limit.limit, *limit.bands]) * signal == pytest.approx(2.996, abs=1e-3)
    # Without a background, q̃ = 2μS reaches 1.96² at 1.92 events.
    assert limit.asymptotic_limit * signal == pytest.approx(1.92, abs=0.01)
    assert all(text in toy.files()["limits.csv"] for text in ("toys", "(asymptotic)"))
    forced = toy.result(bins=[-1, 1, 9], method="asymptotic").expected_limit
    assert (forced.method, forced.bands) == ("asymptotic", limit.asymptotic_bands)


def test_varied_files_of_another_size_are_refused_until_weighted(toy):
    toy.write("quarter", toy.tables["a"][:1000])

    def warnings(**variation):
        other = {"samples": "a", "up": {"files": "quarter.parquet", **variation}}
        return toy.summary(systematics={"other": other}, method="asymptotic").warnings

    with pytest.raises(InputError, match="change the yield of 'a' by -75%"):
        warnings()
    assert not warnings(weight="4")


def test_chosen_cuts_meet_simulation_and_data_by_fold(toy):
    count = toy.result(unblind=True).counting
    events = pd.read_parquet(toy.folder / "out/split/events.parquet")
    passing = events[events["score:raw"] >= np.array(count.fold_cuts)[events.fold]]
    yields = passing.groupby("sample", observed=True).weight.sum()
    assert len(set(count.fold_cuts)) > 1
    assert count.cut == np.median(count.fold_cuts)
    assert (count.signal, count.observed_events) == pytest.approx((yields["sig"], yields["obs"]))
    assert count.background == pytest.approx(yields["a"] + yields["b"])


def test_rereading_the_inputs_and_null_variations_change_nothing(toy):
    plain = toy.result("fisher", unblind=True)
    null = {
        "weight": {"up": {"weight": "w / w"}, "down": {"weight": 1}},
        "column": {"up": {"columns": {"x0": "same"}}},
        "file": {"samples": "a", "down": {"files": "a.parquet"}},
    }
    everything = {"all": {"selection": "score >= 0"}}
    summary = toy.summary(models=["fisher"], unblind=True, systematics=null, categories=everything)
    varied = summary.models["fisher"]
    assert varied.counting.fold_cuts == plain.counting.fold_cuts
    assert (varied.expected_z, varied.observed_z) == pytest.approx(
        (plain.expected_z, plain.observed_z), abs=1e-6
    )
    assert sum("changes nothing" in warning for warning in summary.warnings) == 3


def test_variations_redo_selection_and_categories(toy):
    toy.write("b_up", toy.tables["b"].assign(x0=toy.tables["b"].x0_up).iloc[::-1])
    systematics = {
        "shift": SHIFT,
        "tilt": {"samples": "a", "up": {"weight": "x0 > 1 ? 1.2 : 1"}},
        "other": {"up": {"files": {"b": "b_up.parquet"}}},
    }
    categories = {"sr": {"selection": "x0 < 2"}}
    result = toy.result(
        systematics=systematics, categories=categories, bins=[-9, 1, 9], smoothing="none"
    )
    workspace = toy.workspace(result)

    def bins(name, x0):
        return np.array([toy.count(name, cut, x0=x0) for cut in (f"{x0} < 1", f"1 <= {x0} < 2")])

    for name in ("sig", "a", "b"):
        assert modifier(workspace, name, "shift")["hi_data"] == pytest.approx(bins(name, "x0_up"))
        assert modifier(workspace, name, "shift")["lo_data"] == pytest.approx(bins(name, "x0_down"))
    assert modifier(workspace, "a", "tilt")["hi_data"] == pytest.approx(bins("a", "x0") * [1, 1.2])
    assert modifier(workspace, "a", "tilt")["lo_data"] == pytest.approx(bins("a", "x0") * [1, 0.8])
    assert modifier(workspace, "b", "other")["hi_data"] == pytest.approx(bins("b", "x0_up"))
    assert modifier(workspace, "b", "tilt") is modifier(workspace, "a", "other") is None


@pytest.mark.parametrize("unblind", [False, True])
def test_pyhf_reads_the_workspace_and_agrees(toy, unblind):
    systematics = {
        "shift": SHIFT,
        "ka": {"samples": "a", "norm": "free"},
        "kb": {"samples": "b", "norm": 0.2},
    }
    result = toy.result(
        unblind=unblind, categories=REGIONS, systematics=systematics, bins=[-1, 0, 1, 2, 9]
    )
    workspace = pyhf.Workspace(toy.workspace(result))
    pdf = workspace.model()
    z = result.observed_z if unblind else result.expected_z
    assert pyhf_z(pdf, workspace.data(pdf)) == pytest.approx(z, abs=1e-3)
    if not unblind:
        assert workspace.data(pdf) == pytest.approx(pdf.expected_data(pdf.config.suggested_init()))


def test_cabinetry_reads_the_workspace(toy):
    import cabinetry

    result = toy.result(categories=REGIONS, systematics={"shift": SHIFT}, bins=[-1, 1, 9])
    workspace = cabinetry.workspace.load(toy.folder / "out" / result.workspace)
    model, data = cabinetry.model_utils.model_and_data(workspace)
    fitted = cabinetry.fit.fit(model, data)
    low, high = result.expected_fit.mu_interval
    assert fitted.uncertainty[fitted.labels.index("mu")] == pytest.approx(
        (high - low) / 2, rel=0.03
    )


def test_an_event_in_two_categories_counts_once_and_stays_blind(toy):
    summary = toy.summary(categories=REGIONS | {"wide": {"selection": "x1 > -1 && x2 > 0"}})
    regions = summary.models["raw"].regions
    wide = "x1 > -1 and x2 > 0"
    queries = {"sr": "x1 > 0", "wide": f"x1 <= 0 and {wide}", "cr": f"x1 <= 0 and not ({wide})"}
    for name, query in queries.items():
        assert sum(regions[name].prefit.background["a"]) == pytest.approx(toy.count("a", query))
    assert regions["cr"].data == [toy.count("obs", queries["cr"])]
    assert regions["sr"].data is regions["wide"].data is None
    assert any("overlap" in warning for warning in summary.warnings)


def test_control_regions_alone_leave_the_rest_as_signal_region(tmp_path):
    toy = CountedToy(tmp_path)
    result = toy.result(categories={"low": {"selection": "score < 0", "control": True}})
    assert result.regions["low"].data == [toy.count("obs", "x0 < 0")]
    assert result.counting.no_classifier.signal == pytest.approx(toy.count("sig", "x0 >= 0"))


def test_an_observable_is_fitted_within_slices_of_score(toy):
    result = toy.result(observable="mass", bins=[110, 120, 130, 140], score_categories=[1.0])
    low, high = result.regions.values()
    assert high.prefit.background["a"][1] == pytest.approx(
        toy.count("a", "x0 >= 1 and 120 <= mass < 130")
    )
    assert sum(low.prefit.signal["sig"]) == pytest.approx(toy.count("sig", "x0 < 1"))
    automatic = toy.result(observable="mass", method="asymptotic")
    assert len(automatic.regions) == 3
    assert automatic.expected_z > 1.5 * toy.result().expected_z


def test_a_three_way_split_cuts_on_validation_and_scales_the_test_part(tmp_path):
    toy = CountedToy(tmp_path, split={"train": 0.4, "validation": 0.3, "test": 0.3}, fisher=True)
    count = toy.result(unblind=True).counting
    events = pd.read_parquet(tmp_path / "out/split/events.parquet").rename(
        columns={"score:raw": "s"}
    )
    a = events[events["sample"] == "a"]
    test = a[a.fold == 2]
    share = test.weight[test.s >= count.cut].sum() / test.weight.sum()
    assert count.yields["a"].value == pytest.approx(share * a.weight.sum())
    assert count.cut in set(events.s[(events.fold == 1) & (events["sample"] == "sig")])
    assert count.observed_events == toy.count("obs", f"x0 >= {count.cut}")
    null = {"w": {"up": {"weight": 1}}, "c": {"up": {"columns": {"x0": "same"}}}}
    reread = toy.result("fisher", systematics=null, categories={"all": {"selection": 1}})
    plain = toy.result("fisher")
    assert (reread.expected_z, reread.counting.cut) == pytest.approx(
        (plain.expected_z, plain.counting.cut)
    )


def test_each_signal_groups_and_samples_from_data(tmp_path):
    samples = {
        "far": {"role": "signal", "scale": 0.01},
        "a": {"role": "background", "scale": 0.1, "group": "sm"},
        "b": {"role": "background", "scale": 0.05, "group": "sm"},
        "fakes": {"role": "background", "scale": 0.1, "from_data": True},
    }
    tables = {"far": table(1000, 2, 5), "fakes": table(500, 0, 6).drop(columns=["w", "x0_up"])}
    toy = CountedToy(tmp_path, tables=tables, samples=samples)
    systematics = {
        "lumi": {"norm": 0.02},
        "tilt": {"up": {"weight": "w"}},
        "rate": {"samples": "fakes", "norm": {"up": 0.5, "down": -0.3}},
        "only_b": {"samples": "b*", "norm": 0.1},
    }
    result = toy.result(signals="each", systematics=systematics, cut=1.0)
    for name in ("sig", "far"):
        assert result.signals[name].counting.signal == pytest.approx(toy.count(name, "x0 >= 1"))
        assert result.signals[name].expected_z < result.expected_z
    workspace = toy.workspace(result.signals["far"])
    assert modifier(workspace, "fakes", "lumi") is modifier(workspace, "fakes", "tilt") is None
    assert modifier(workspace, "fakes", "rate") == {"hi": 1.5, "lo": 0.7}
    assert (modifier(workspace, "a", "only_b"), modifier(workspace, "b", "only_b")["hi"]) == (
        None,
        1.1,
    )
    assert list(result.regions["signal_region"].prefit.background) == ["sm", "fakes"]
    assert any("are summed" in text for text in toy.summary().assumptions)


def test_an_empty_background_counts_as_uncertainty(tmp_path):
    samples = {"b": {"role": "background", "scale": 3.0}}
    summary = CountedToy(
        tmp_path, tables={"b": table(60, 0, 4).query("x0 < 1")}, samples=samples
    ).summary()
    result = summary.models["raw"]
    missing = result.missing_backgrounds["b"]
    assert missing.typical_weight == pytest.approx(3, rel=0.15)
    region = result.regions["signal_region"]
    assert region.prefit.background["b"][-1] == 0 < region.hidden_error[-1]
    assert any("the tail of b" in text for text in result.assumptions)
    assert any("No systematics" in text for text in summary.assumptions)


def test_tied_scores_of_any_range(tmp_path):
    def coarse(frame):
        return frame.assign(tag=1e6 * (frame.x0 > 1) - 7)

    toy = CountedToy(tmp_path)
    for name, frame in toy.tables.items():
        toy.write(name, coarse(frame))
    toy.config["models"]["raw"]["score"] = "tag"
    result = toy.result()
    assert result.counting.fold_cuts == [1e6 - 7] * 5
    assert result.counting.signal == pytest.approx(toy.count("sig", "x0 > 1"))
    assert sum(result.regions["signal_region"].prefit.signal["sig"]) == pytest.approx(
        toy.count("sig", "w > 0")
    )


def test_no_background_gives_no_number(toy):
    summary = toy.summary(cut=50, bins=[4.5, 9], unblind=True)
    result = summary.models["raw"]
    assert np.isnan([result.expected_z, result.counting.expected_z]).all()
    assert "no positive background" in result.failure
    assert result.failure in " ".join(summary.warnings)
    assert result.workspace is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"systematics": {"x": {"samples": "sigg", "norm": 0.1}}}, "Did you mean 'sig'"),
        ({"systematics": {"x": {"samples": "obs", "norm": 0.1}}}, "matches no simulated sample"),
        ({"systematics": {"x": {"norm": 10}}}, "write 10% as 0.10"),
        ({"systematics": {"x": {"norm": "free"}}}, "needs `samples`"),
        ({"systematics": {"x": {"up": {"files": "a.parquet"}}}}, "cannot stand for"),
        ({"systematics": {"x": {"up": {"columns": {"x0": "x0_upp"}}}}}, "x0_up'"),
        ({"categories": {"sr": {"selection": "xx1 > 0"}}}, r"(?s)toy\.yaml.*Did you mean 'x1'"),
        ({"observable": "mas"}, "Did you mean 'mass'"),
        ({"cut": {"rwa": 1}}, "Did you mean 'raw'"),
        ({"systematics": {"x": {"norm": {"up": 1.1, "down": 0.9}}}}, "{up: 0.1, down: -0.1}"),
        ({"event_properties": "x11"}, "Did you mean 'x1'"),
        ({"bins": [1, 0]}, "increasing"),
        ({"b_reg": 3}, "no effect"),
    ],
)
def test_bad_settings_are_named(toy, settings, message):
    with pytest.raises(InputError, match=message):
        toy.summary(**settings)

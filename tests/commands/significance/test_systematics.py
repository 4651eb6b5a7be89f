"""What a paper declares, against templates filled by hand from the files."""

import json

import awkward as ak
import numpy as np
import pyhf
import pytest
import uproot
import yaml

from benchmarks.fitting import pyhf_z
from hepclass.commands.significance.stage import STAGE
from hepclass.commands.significance.yield_tables import validation_tables
from hepclass.errors import InputError
from tests.data.tables import write_tree
from tests.significance_toys import COLUMN, modifier, result_of, seeded, simple, summary_of
from tests.support import after_training, gaussian_columns, invoke, invoke_json, run

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

EDGES = [-1, 0, 1, 2, 9]
SCALES = {"sig": 0.02, "top_17": 0.2, "top_18": 0.1, "dy": 0.3}
CATEGORIES = {
    "one": {"selection": "Sum$(Jet_pt > 30) <= 1"},
    "two": {"selection": "Sum$(Jet_pt > 30) == 2"},
    "many": {"selection": "Sum$(Jet_pt > 30) > 2"},
}


def events(seed, n=3000):
    random = np.random.default_rng(seed)
    table = gaussian_columns(n, shift=1.5 * (seed == 1), seed=seed)
    counts = random.integers(0, 6, n)
    pt = ak.unflatten(random.exponential(50, counts.sum()), counts)
    slopes = random.normal(0, 0.04, (2, 6))
    scale = 1 + slopes[0] + slopes[1] * table["x0"][:, None]
    table |= {
        "Jet_pt": pt,
        "Scale": ak.from_regular(ak.Array(scale)),
        "sf": 1 + 0.1 * table["x1"] ** 2,
    }
    table["tau"] = np.where(random.random(n) < 0.3, -999, random.exponential(40, n))
    for ending, sign in (("_jesUp", 1), ("_jesDown", -1)):
        table |= {f"Jet_pt{ending}": pt * (1 + 0.1 * sign), f"x0{ending}": table["x0"] + 0.1 * sign}
    return table


class Search:
    def __init__(self, folder):
        self.folder = folder
        self.tables = {name: events(seed) for seed, name in enumerate([*SCALES, "data"], start=1)}
        self.tables["data"] = {name: values[:1700] for name, values in self.tables["data"].items()}
        for name, table in self.tables.items():
            own = {key: values for key, values in table.items() if key != "sf"}
            with uproot.recreate(folder / f"{name}.root") as file:
                write_tree(file, "Events", own, basket=700)
                write_tree(file, "Factors", {"sf": table["sf"]})
                write_tree(file, "FactorsUp", {"sf": 1.2 * table["sf"]})
                write_tree(file, "Shifted", own | {"x0": table["x0_jesUp"]})
                write_tree(file, "Reversed", {key: values[::-1] for key, values in own.items()})

    def config(self, **settings):
        samples = {
            name: {"role": "signal" if name == "sig" else "background", "scale": scale}
            | ({"group": "top"} if name.startswith("top") else {})
            for name, scale in SCALES.items()
        } | {"data": {"role": "data"}}
        data = {"tree": "Events", "friends": "Factors", "weight": "w * sf", "event_id": "event"}
        config = {
            "output": "out",
            "data": data
            | {
                "selection": "x0 > -1",
                "missing": [-999],
                "samples": {name: {"files": f"{name}.root"} | s for name, s in samples.items()},
            },
            "features": ["x0", "x1"],
            "models": {"m": {"type": "column", "score": "x0"}},
            "significance": {"method": "asymptotic", "smoothing": "none", "pruning": "none"}
            | {"bins": EDGES, "categories": CATEGORIES}
            | settings,
        }
        (self.folder / "toy.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return self.folder / "toy.yaml"

    def result(self, unblind=False, **settings):
        result = after_training("significance", self.config(**settings), unblind=unblind).models[
            "m"
        ]
        self.workspace = json.loads((self.folder / "out" / result.workspace).read_text())
        return result

    def filled(self, process, factor=lambda _: 1, **columns):
        """(categories, bins)"""
        total = np.zeros((3, len(EDGES) - 1))
        for name in (name for name in SCALES if name.startswith(process)):
            table = self.tables[name] | {k: make(self.tables[name]) for k, make in columns.items()}
            category = np.clip(ak.to_numpy(ak.sum(table["Jet_pt"] > 30, axis=1)) - 1, 0, 2)
            weight = SCALES[name] * table["w"] * table["sf"] * np.asarray(factor(table))
            total += np.histogram2d(category, table["x0"], [range(4), EDGES], weights=weight)[0]
        return total

    def templates(self, process, systematic):
        """(up and down, categories, bins); nominal where the workspace has no modifier."""
        nominal = self.filled(process)
        found = [modifier(self.workspace, process, systematic, 2 * at) for at in range(3)]
        sides = ("hi_data", "lo_data")
        return np.array(
            [[f[s] if f else n for f, n in zip(found, nominal, strict=True)] for s in sides]
        )


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    return Search(tmp_path_factory.mktemp("search"))


def test_suffixes_expressions_trees_and_friends(search):
    search.result(
        systematics={
            "jes": {"suffix": {"up": "_jesUp", "down": "_jesDown"}},
            "jer": {"up": {"columns": {"Jet_pt": "Jet_pt * 1.1", "x0": "x0 + 0.1"}}},
            "tree": {"up": {"tree": "Shifted"}},
            "friend": {"up": {"friends": "FactorsUp"}},
            "weighted": {"up": {"columns": {"w": "w * 2"}, "weight": "x0 > 1 ? 0.25 : 0.5"}},
        }
    )
    for process in ("sig", "top", "dy"):
        up, down = (
            search.filled(process, **{c: lambda t, c=c, e=e: t[c + e] for c in ("x0", "Jet_pt")})
            for e in ("_jesUp", "_jesDown")
        )
        assert search.templates(process, "jes") == pytest.approx(np.array([up, down]))
        assert search.templates(process, "jer")[0] == pytest.approx(up)
        shifted = search.filled(process, x0=lambda t: t["x0_jesUp"])
        assert search.templates(process, "tree")[0] == pytest.approx(shifted)
        nominal = search.filled(process)
        assert search.templates(process, "friend")[0] == pytest.approx(1.2 * nominal)
        assert search.templates(process, "weighted")[0] == pytest.approx(nominal * [1, 1, 0.5, 0.5])


def test_a_twin_may_replace_the_ending_of_a_nominal_column(tmp_path):
    toy = simple(scale=0.1)
    for name, table in toy.tables.items():
        x = table["x"]
        toy.tables[name] = {"x_NOSYS": x, "x_JES__1up": x + 0.1, "y": x, "y_JES__1up": x}
    toy.features, toy.model = ("x_NOSYS", "y"), COLUMN | {"score": "x_NOSYS"}
    jes = {"suffix": {"up": "_JES__1up"}}
    summary = summary_of(toy, tmp_path, bins=EDGES, systematics={"jes": jes})
    up, nominal = (np.histogram(toy.tables["b"][c], EDGES)[0] for c in ("x_JES__1up", "x_NOSYS"))
    assert summary.models["m"].variations["jes"].up.raw == pytest.approx(0.1 * (up - nominal))
    assert summary.varied_columns == {"jes": ["x_NOSYS", "y"]}
    assert "x_NOSYS, y" in (tmp_path / "out/significance/tables/varied_columns.csv").read_text()


def test_a_list_of_weights_may_stand_in_an_expression(search):
    search.result(systematics={"pdf": {"weights": "Scale[1:3] / Scale[0]", "combine": "hessian"}})
    nominal = search.filled("dy")
    one, other = (
        search.filled("dy", lambda t, k=k: t["Scale"][:, k] / t["Scale"][:, 0]) for k in (1, 2)
    )
    expected = nominal + np.hypot(one - nominal, other - nominal)
    assert search.templates("dy", "pdf")[0] == pytest.approx(expected)


def test_a_scaled_column_keeps_its_missing_values(search):
    categories = {"none": {"selection": "tau == -999"}, "some": {"selection": "tau > 20"}}
    tes = {"up": {"columns": {"tau": "tau * 1.2"}}}
    raw = search.result(categories=categories, systematics={"tes": tes}).variations["tes"].up.raw
    assert not any(raw[:4])
    assert all(each > 0 for each in raw[4:7])


@pytest.mark.parametrize("shape_only", [False, True])
def test_lists_of_weights_are_combined_in_each_bin(search, shape_only):
    lists = {"envelope": "Scale[0,1, 3:5]", "rms": "Scale", "hessian": ["Scale[1:]", "Scale[0]"]}
    search.result(
        systematics={
            how: {"weights": weights, "combine": how, "shape_only": shape_only}
            for how, weights in lists.items()
        }
    )
    for process in ("sig", "top", "dy"):
        nominal = search.filled(process)
        members = np.array(
            [search.filled(process, lambda t, k=k: t["Scale"][:, k]) for k in range(6)]
        )
        if shape_only:
            members *= nominal.sum() / members.sum(axis=(1, 2), keepdims=True)
        some, squares = np.array([nominal, *members[[0, 1, 3, 4]]]), (members - nominal) ** 2
        expected = {
            "envelope": [some.max(axis=0), some.min(axis=0)],
            "rms": [nominal + sign * squares.mean(axis=0) ** 0.5 for sign in (1, -1)],
            "hessian": [nominal + sign * squares.sum(axis=0) ** 0.5 for sign in (1, -1)],
        }
        for how, sides in expected.items():
            assert search.templates(process, how) == pytest.approx(np.array(sides))


@pytest.mark.parametrize(
    "systematic",
    [
        {"up": {"weight": "1 + 0.1 * x1**2"}, "shape_only": True},
        {"up": {"tree": "Shifted"}, "shape_only": True},
        {"weights": "Scale", "combine": "envelope"},
        {"weights": "Scale", "combine": "hessian", "shape_only": True},
    ],
)
def test_a_group_varies_as_a_whole_though_another_systematic_divides_it(search, systematic):
    whole = {"tested": systematic | {"samples": "top"}}
    divided = whole | {"year": {"samples": "top_17", "norm": 0.01}}
    one, other = (search.result(systematics=each).variations["tested"] for each in (whole, divided))
    assert other.up.raw == pytest.approx(one.up.raw)
    assert other.down.raw == pytest.approx(one.down.raw)


@pytest.mark.parametrize(
    ("tail", "least"), [("1 + 0.01 * exp(min(2 * x - 2, 4))", 0.9), ("1.04", 0.999)]
)
def test_the_bulk_does_not_measure_the_tail_of_a_hessian_set(tmp_path, tail, least):
    toy, members = simple(scale=0.5), ["1.05", tail]
    toy.samples["s"]["yield"] = 100
    separate = {f"e{at}": {"samples": "b", "up": {"weight": w}} for at, w in enumerate(members)}
    combined = {"pdf": {"samples": "b", "weights": members, "combine": "hessian"}}
    true, quoted = (
        result_of(toy, tmp_path, systematics=s).expected_z for s in (separate, combined)
    )
    assert least < quoted / true < 1.01


def test_a_set_of_weights_may_share_a_member_with_another_systematic(search):
    both = {
        "one": {"samples": "dy", "up": {"weight": "Scale[5]"}},
        "pdf": {"weights": "Scale", "combine": "hessian"},
    }
    first, last = (
        search.result(systematics=dict(order), smoothing="auto").expected_z
        for order in (both.items(), reversed(both.items()))
    )
    assert first == pytest.approx(last, rel=1e-5)


def test_pruning_keeps_what_limits_a_precise_signal(tmp_path):
    toy = simple(scale=0.3)
    toy.samples["s"]["yield"] = 1500
    systematics = {"lumi": {"norm": 0.025}, "b_norm": {"samples": "b", "norm": "free"}}
    assert not result_of(toy, tmp_path, systematics=systematics).pruned


def test_a_mirrored_variation_means_the_same_in_a_validation_region(tmp_path):
    toy, random = simple(scale=3), seeded(1)
    toy.tables["data"] = {"x": random.normal(0, 1, 26_400)}
    toy.samples["data"] = {"role": "data"}
    for table in toy.tables.values():
        table["c"] = np.linspace(0, 1, len(table["x"]))
    categories = {
        "sr": {"selection": "c < 0.3"},
        "cr": {"selection": "c < 0.7", "control": True},
        "vr": {"selection": "c >= 0.7", "validation": True},
    }
    sides = {
        "up": {"weight": "1.09 + 0.01 * (c > 0.7)"},
        "down": {"weight": "1.1 - 0.01 * (c > 0.7)"},
    }
    result = result_of(toy, tmp_path, categories=categories, systematics={"jer": sides})
    predicted = result.control_fit.validation["vr"].background["b"]
    assert predicted == pytest.approx(result.validation_regions["vr"].data, rel=0.05)


def test_categories_shape_only_and_splitting(search):
    tilt = {"up": {"weight": "1 + 0.1 * x0"}}
    result = search.result(
        systematics={
            "local": tilt | {"categories": ["t*", "many"], "shape_only": True},
            "jes": {"suffix": {"up": "_jesUp"}, "split": "category", "samples": "dy"},
            "isr": tilt | {"split": "process", "samples": ["top", "dy"]},
        }
    )
    assert set(result.expected_fit.parameters) == {
        *("local", "jes_one", "jes_two", "jes_many", "isr_top", "isr_dy")
    }
    nominal, tilted = search.filled("dy"), search.filled("dy", lambda t: 1 + 0.1 * t["x0"])
    local = np.vstack([nominal[0], tilted[1:] * nominal[1:].sum() / tilted[1:].sum()])
    assert search.templates("dy", "local")[0] == pytest.approx(local)
    assert search.templates("dy", "isr_dy")[0] == pytest.approx(tilted)
    assert search.templates("dy", "isr_top")[0] == pytest.approx(nominal)
    up = search.filled("dy", x0=lambda t: t["x0_jesUp"], Jet_pt=lambda t: t["Jet_pt_jesUp"])
    assert search.templates("dy", "jes_two")[0] == pytest.approx(
        np.array([nominal[0], up[1], nominal[2]])
    )


def test_norms_by_sample_and_by_category_are_what_pyhf_fits(search):
    result = search.result(
        unblind=True,
        systematics={
            "luminosity": {"norm": {"*_17": 0.01, "*_18": {"up": 0.03, "down": -0.02}}},
            "jets": {"samples": "dy", "norm": 0.2, "categories": "many"},
            "free": {"samples": "dy", "norm": "free", "categories": ["one", "two"]},
            "jes": {"suffix": {"up": "_jesUp", "down": "_jesDown"}},
        },
    )
    assert modifier(search.workspace, "top_17", "luminosity") == pytest.approx(
        {"hi": 1.01, "lo": 0.99}
    )
    assert modifier(search.workspace, "top_18", "luminosity") == pytest.approx(
        {"hi": 1.03, "lo": 0.98}
    )
    workspace = pyhf.Workspace(search.workspace)
    pdf = workspace.model()

    def change(name, value):
        parameters = np.array(pdf.config.suggested_init())
        before = pdf.expected_actualdata(parameters)
        parameters[pdf.config.par_slice(name)] = value
        after = pdf.expected_actualdata(parameters) - before
        return np.array([after[pdf.config.channel_slices[each]] for each in CATEGORIES])

    assert change("jets", 1) == pytest.approx(search.filled("dy") * [[0], [0], [0.2]])
    assert change("free", 2) == pytest.approx(search.filled("dy") * [[1], [1], [0]])
    assert pyhf_z(pdf, workspace.data(pdf)) == pytest.approx(result.observed_z, abs=5e-3)
    assert list(result.regions["one"].prefit.background) == ["top", "dy"]


def test_a_validation_region_is_predicted_but_not_fitted(search):
    systematics = {"k": {"samples": "dy", "norm": "free"}, "jes": {"suffix": {"up": "_jesUp"}}}
    fitted = {"one": CATEGORIES["one"], "two": CATEGORIES["two"] | {"control": True}}
    without = search.result(categories=fitted, systematics=systematics)
    shown = {
        "many": CATEGORIES["many"] | {"validation": True, "bins": EDGES, "observable": "score"}
    }
    result = search.result(categories=fitted | shown, systematics=systematics)
    assert result.expected_z == pytest.approx(without.expected_z, rel=1e-9)
    assert result.control_fit.parameters == without.control_fit.parameters
    assert [channel["name"] for channel in search.workspace["channels"]][::2] == ["one", "two"]
    region, table = result.validation_regions["many"], search.tables["data"]
    many = ak.to_numpy(ak.sum(table["Jet_pt"] > 30, axis=1)) > 2
    assert region.data == np.histogram(table["x0"][many], EDGES)[0].tolist()
    assert result.regions["one"].data is None
    k, predicted = result.control_fit.parameters["k"], result.control_fit.validation["many"]
    assert predicted.background["dy"] == pytest.approx(k.value * search.filled("dy")[2], rel=1e-3)
    assert (np.array(predicted.error) > 0).all()
    sums, bins = validation_tables("m", result, result.validation_regions)
    [[name, _, after, seen]] = sums.rows
    assert (name, seen.value, len(bins.rows)) == ("many", sum(region.data), len(EDGES) - 1)
    assert after.value == pytest.approx(np.sum(list(predicted.background.values())))


def test_what_acts_only_in_a_validation_region_changes_no_result(search):
    categories = CATEGORIES | {
        "many": CATEGORIES["many"] | {"validation": True},
        "nobody": {"selection": "x0 > 99", "validation": True},
    }
    jes = {"jes": {"suffix": {"up": "_jesUp"}, "split": "category"}}
    free = {"k": {"samples": "dy", "norm": "free", "categories": "many"}}
    settings = {"categories": categories, "smoothing": "auto"}
    without = search.result(systematics=jes, **settings)
    summary = after_training("significance", search.config(systematics=jes | free, **settings))
    result = summary.models["m"]
    assert result.expected_z == pytest.approx(without.expected_z)
    assert result.counting.expected_z == pytest.approx(without.counting.expected_z)
    assert summary.warnings == [
        "m: nobody has no positive background, and is not shown.",
        "m: The free factor k scales nothing that is fitted, and stays at 1.",
    ]


def test_pruning_is_reported_and_changes_next_to_nothing(search):
    sizes = np.geomspace(1e-6, 3e-2, 14)
    systematics = {
        f"s{at}": {"up": {"weight": f"1 + {size:.3g} * x0"}} for at, size in enumerate(sizes)
    }
    whole = search.result(unblind=True, systematics=systematics)
    result = search.result(unblind=True, systematics=systematics, pruning="auto")
    assert 5 < len(result.pruned) < 13
    assert result.pruned == list(systematics)[: len(result.pruned)]
    assert not set(result.pruned) & set(result.expected_fit.parameters)
    for value in (
        lambda r: r.expected_z,
        lambda r: r.expected_limit.limit,
        lambda r: r.observed_limit.limit,
    ):
        assert value(result) == pytest.approx(value(whole), rel=2e-3)


def test_the_parts_of_the_error_are_those_of_a_count(search):
    systematics = {
        "a": {"samples": "dy", "norm": 0.02, "group": "theory"},
        "b": {"samples": "top", "norm": 0.01, "group": "theory"},
        "c": {"samples": "top", "norm": 0.03},
    }
    result = search.result(categories={}, bins=[-1, 9], systematics=systematics)
    s, top, dy = (search.filled(name).sum() for name in ("sig", "top", "dy"))
    error, mc = result.expected_fit.mu_error, result.counting.no_classifier.background_error
    assert error.statistical == pytest.approx(np.sqrt(s + top + dy) / s)
    groups = {
        "theory": np.hypot(0.02 * dy, 0.01 * top),
        "other systematics": 0.03 * top,
        "MC statistics": mc,
    }
    assert error.groups == pytest.approx(
        {name: each / s for name, each in groups.items()}, rel=1e-3
    )
    assert error.total == pytest.approx(np.hypot(error.statistical, error.systematic))


def test_an_injected_signal_comes_back_and_the_data_stay_blind(search):
    config = search.config(systematics={"jes": {"suffix": {"up": "_jesUp", "down": "_jesDown"}}})
    invoke("train", config)
    summary = invoke_json("significance", config, "--inject", 3, "--no-plots")
    result = summary["models"]["m"]
    test = result["injection"]
    assert test["asimov_mu"] == pytest.approx(3, abs=1e-3)
    assert test["mean_mu"] == pytest.approx(3, abs=4 * test["spread"] / 1000**0.5)
    assert test["coverage"] == pytest.approx(0.683, abs=0.05)
    assert test["fit"]["mu"] == pytest.approx(3, abs=4 * test["spread"])
    assert not summary["unblinded"]
    assert "observed_z" not in result
    assert "Injected signal" in invoke("significance", config, "--inject", 3, "--no-plots").stdout
    assert run(STAGE.for_report, config).models["m"].injection.mu == 3


def test_only_a_changed_systematic_is_filled_again(search):
    systematics = {"jes": {"suffix": {"up": "_jesUp"}}, "tree": {"up": {"tree": "Shifted"}}}
    kept = search.folder / "out/.hepclass/variations"

    def run(weight):
        result = search.result(systematics=systematics | {"w": {"up": {"weight": weight}}})
        return result.model_dump(), {path: path.stat().st_mtime_ns for path in kept.iterdir()}

    _, first = run("sf")
    result, second = run("1 / sf")
    assert len(first) == len(second) == 3
    assert len(first.items() & second.items()) == 2
    for path in second:
        path.write_bytes(path.read_bytes()[:200] + bytes(64) + path.read_bytes()[264:])
    assert json.dumps(run("1 / sf")[0]) == json.dumps(result)


@pytest.mark.parametrize(
    ("systematic", "message"),
    [
        ({"suffix": {"up": "_jesup"}}, "no column .* twin .* Did you mean '_jesUp'"),
        ({"weights": "Scales[0,1]", "combine": "rms"}, "'sig' lacks these weights.*'Scale'"),
        ({"weights": "Scale[0,8]", "combine": "rms"}, "its Scale has 6 item"),
        ({"weights": "Scale[0,0]", "combine": "rms"}, "listed twice"),
        ({"weights": "Scale[:2] * Scale[2:]", "combine": "rms"}, "two lists of indices"),
        ({"weights": "Scale[0,1]"}, "need each other"),
        ({"up": {"columns": {"x0": "x00 * 2"}}}, "no column 'x00'. Did you mean 'x0'"),
        ({"up": {"columns": {"x0": "Jet_pt * 2"}}}, "one value per event, but"),
        ({"up": {"tree": "Reversed"}}, "nominal friends do not fit it"),
        ({"norm": 0.1, "categories": "tw0"}, "Did you mean 'two'"),
        ({"norm": {"top": 0.1, "*_17": 0.2}}, "'top_17' matches both"),
        ({"norm": {"tpo": 0.1}}, "matches no simulated sample"),
        ({"norm": {"up": 0.1}}, "both `up` and `down`"),
        ({"norm": {"dy": 10}}, "write 10% as 0.10"),
        ({"norm": 0.1, "shape_only": True}, "needs a variation"),
    ],
)
def test_mistakes_are_named(search, systematic, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        search.result(systematics={"x": systematic})


def test_an_alias_cannot_be_replaced(search):
    config = search.config(systematics={"x": {"up": {"columns": {"ht": "1.1 * ht"}}}})
    with pytest.raises(InputError, match="'ht' is computed by the config"):
        after_training("significance", config, "data.define.ht=Sum$(Jet_pt)")

"""The recipe of docs/fakes.md, on pseudo-data whose truth is known."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import norm

from hepclass.commands.reweight.plan import planned
from hepclass.config.loader import load_config
from hepclass.errors import InputError
from tests.significance_toys import modifier
from tests.support import REPOSITORY, after_training, invoke, results_in, run, write_parquet

EDGES = [-9, 0, 1, 2, 9]
# The events that pass or fail the isolation, and the mean of x.
TRUTH = {"signal": (600, 2.5), "top": (20_000, 0.7), "fake": (30_000, 0.0)}
# With these, the page's scales give those numbers.
SIMULATED, PROMPT_EFFICIENCY = 40_000, 0.7
FACTORS = (0.3, 0.15)
SHOWN = ("split", "significance")


def fake_factor(table):
    return np.where(table["pt"] < 40, *FACTORS)


def events(process, n, random):
    table = {"x": random.normal(TRUTH[process][1], 1, n), "pt": random.uniform(20, 60, n)}
    factor = fake_factor(table)
    passes = random.random(n) < (factor / (1 + factor) if process == "fake" else PROMPT_EFFICIENCY)
    return table | {
        "iso": random.uniform(0, 0.1, n) + 0.2 * ~passes,
        "event": random.integers(2**60, size=n),
    }


class Search:
    """The page's own samples and systematics, with the column x as the score."""

    def __init__(self, folder):
        self.folder, random = folder, np.random.default_rng(5)
        self.tables = {name: events(name, SIMULATED, random) for name in ("signal", "top")}
        for table in self.tables.values():
            table |= {"prompt": np.ones(SIMULATED, bool), "x_up": table["x"] + 0.1}
        self.tables["top_other"] = events("top", SIMULATED, random) | {"prompt": table["prompt"]}
        parts = [events(name, random.poisson(n), random) for name, (n, _) in TRUTH.items()]
        self.tables["data"] = {key: np.concatenate([p[key] for p in parts]) for key in parts[0]}
        for name, table in self.tables.items():
            write_parquet(folder / f"{name}.parquet", table)

    def config(self, systematics=None, **fakes):
        page = (REPOSITORY / "docs/fakes.md").read_text()
        config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
        samples = config["data"]["samples"]
        for name, own in samples.items():
            own["files"] = f"{'data' if name == 'fakes' else name}.parquet"
        samples["fakes"] |= fakes
        config["data"]["event_id"] = "event"
        config["significance"] |= {"bins": EDGES, "smoothing": "none", "pruning": "none"}
        config["significance"]["systematics"] |= systematics or {}
        config |= {"output": "out", "features": "x"}
        config["models"] = {"m": {"type": "column", "score": "x"}}
        (self.folder / "toy.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return self.folder / "toy.yaml"

    def result(self, systematics=None, unblind=False, **fakes):
        summary = after_training("significance", self.config(systematics, **fakes), unblind=unblind)
        result = summary.models["m"]
        self.workspace = json.loads((self.folder / "out" / result.workspace).read_text())
        return result

    def transferred(self, name, factor=lambda _: 1, x="x"):
        """The events that fail the isolation, times the fake factor."""
        table, process = self.tables[name], name.removesuffix("_other")
        scale = TRUTH[process][0] / SIMULATED if process in TRUTH else 1
        weight = scale * fake_factor(table) * (table["iso"] > 0.15) * factor(table)
        return np.histogram(table[x], EDGES, weights=weight)[0]


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    return Search(tmp_path_factory.mktemp("fakes"))


def test_the_estimate_closes_only_with_the_subtraction(search):
    passing = np.mean([factor / (1 + factor) for factor in FACTORS])
    true = TRUTH["fake"][0] * passing * np.diff(norm.cdf(EDGES))
    data, top, signal = map(search.transferred, ("data", "top", "signal"))
    error = np.sqrt(max(FACTORS) * data)
    result = search.result(unblind=True)
    prefit = result.regions["signal_region"].prefit
    assert list(prefit.background) == ["top", "fakes"]
    assert prefit.background["fakes"] == pytest.approx(data - top)
    passed = TRUTH["signal"][0] * PROMPT_EFFICIENCY * np.diff(norm.cdf(EDGES, TRUTH["signal"][1]))
    assert prefit.signal["signal"] + signal == pytest.approx(passed, rel=0.03, abs=1)
    assert (np.abs(prefit.background["fakes"] - signal - true) < 3 * error).all()
    assert abs(result.observed_fit.mu - 1) < 2 * result.observed_fit.mu_error.total
    assert result.observed_fit.goodness.p > 0.01
    unsubtracted = search.result(subtract=[]).regions["signal_region"].prefit.background["fakes"]
    assert (unsubtracted - true > 6 * error).all()


def test_a_feature_can_be_plotted_with_the_fakes(search):
    asked = f"significance.distributions={{x: {EDGES}}}"
    result = after_training("significance", search.config(), asked).models["m"]
    plotted = result.distributions["x"].regions["signal_region"].prefit.background["fakes"]
    assert plotted == pytest.approx(search.transferred("data") - search.transferred("top"))


def test_the_subtraction_follows_its_simulation_and_the_fake_factor(search):
    top = {"samples": "top"}
    result = search.result(
        {
            "jes": {"suffix": {"up": "_up"}},
            "scale": {"weights": ["1.1", "0.8"], "combine": "envelope", "split": "process"},
            "pdf": top | {"weights": ["1.03", "0.96"], "combine": "hessian"},
            "generator": {"up": {"files": {"top": "top_other.parquet"}}},
            "both": {"norm": {"top": 0.1, "fakes": 0.2}},
        }
    )
    assert {"scale_top", "scale_signal"} == {n for n in result.variations if "scale" in n}

    def taken_off(systematic, side="hi_data"):
        return -np.array(modifier(search.workspace, "top_in_fakes", systematic)[side])

    nominal = search.transferred("top")
    assert taken_off("jes") == pytest.approx(search.transferred("top", x="x_up"))
    assert taken_off("scale_top") == pytest.approx(1.1 * nominal)
    assert taken_off("scale_top", "lo_data") == pytest.approx(0.8 * nominal)
    assert taken_off("pdf") == pytest.approx(1.05 * nominal)
    assert taken_off("generator") == pytest.approx(search.transferred("top_other"))
    tilted = [search.transferred(name, lambda t: t["pt"] / 40) for name in ("top", "data")]
    assert taken_off("fake_slope") == pytest.approx(tilted[0])
    assert modifier(search.workspace, "fakes", "fake_slope")["hi_data"] == pytest.approx(tilted[1])
    for systematic, of_top, of_data in (
        ("top_xsec", 1.06, None),
        ("fake_rate", 1.2, 1.2),
        ("both", 1.32, 1.2),
    ):
        assert modifier(search.workspace, "top_in_fakes", systematic)["hi"] == pytest.approx(of_top)
        assert (modifier(search.workspace, "fakes", systematic) or {}).get("hi") == of_data
    assert modifier(search.workspace, "fakes", "jes") is None


def test_a_split_systematic_scales_the_subtraction_once_for_each_parent(search):
    search.result({"n": {"norm": {"top": 0.1, "fakes": 0.2}, "split": "process"}})
    for name, factor in (("n_top", 1.1), ("n_fakes", 1.2)):
        assert modifier(search.workspace, "top_in_fakes", name)["hi"] == pytest.approx(factor)


def test_a_variation_may_not_bring_blind_rows_into_the_fakes(search):
    def boundary(factor):
        return {"boundary": {"samples": "fakes", "up": {"columns": {"iso": f"iso * {factor}"}}}}

    assert search.result(boundary(0.8)).expected_z > 0
    with pytest.raises(InputError, match=r"boundary.*blind rows.*'fakes'"):
        search.result(boundary(4))


def test_a_subtraction_may_vary_into_a_bin_that_it_had_left_empty(search):
    last = search.tables["top"]["x"][search.tables["top"]["iso"] > 0.15].max()
    config = search.config({"shift": {"samples": "top", "up": {"columns": {"x": "x + 0.5"}}}})
    result = after_training(
        "significance", config, f"significance.bins=[-9, {last + 1e-3}, 9]"
    ).models["m"]
    workspace = json.loads((search.folder / "out" / result.workspace).read_text())
    assert modifier(workspace, "top_in_fakes", "shift")["hi_data"][1] < 0


def test_apply_selects_with_the_cut_that_is_inverted(search):
    invoke("train", search.config())
    model, scores = search.folder / "out/models/m.hepclass", search.folder / "scores.parquet"
    invoke("apply", model, search.folder / "data.parquet", "-o", scores)
    assert np.array_equal(pd.read_parquet(scores)["selected"], search.tables["data"]["iso"] < 0.15)


def test_reweighting_takes_the_subtraction_for_a_part_of_the_fakes(search):
    control = "significance.categories={low: {selection: 'x < 0', control: true}}"
    plan = run(planned, search.config(), control)
    assert (plan.simulation, plan.subtracted) == (["top"], ["fakes", "top_in_fakes"])


def test_no_blind_output_depends_on_the_data_that_pass(tmp_path):
    search, outputs = Search(tmp_path), []
    data = search.tables["data"]
    fewer = (data["iso"] > 0.15) | (data["x"] < 1)
    for table in (data, {name: values[fewer] for name, values in data.items()}):
        write_parquet(tmp_path / "data.parquet", table)
        done = [invoke(stage, search.config()) for stage in ("split", "train")]
        done.append(invoke("significance", search.config(), "--no-plots"))
        files = results_in(tmp_path / "out")
        summaries = [json.loads((tmp_path / f"out/{s}/summary.json").read_text()) for s in SHOWN]
        outputs.append(
            (
                [(each.stdout, each.stderr) for each in done],
                {name: each for name, each in files.items() if re.search("tables|worksp", name)},
                [{k: v for k, v in each.items() if k != "provenance"} for each in summaries],
            )
        )
    assert outputs[0][1:] == outputs[1][1:]
    assert [out for out, _ in outputs[0][0]] == [out for out, _ in outputs[1][0]]
    assert not any("warning" in err for _, err in outputs[0][0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("fakes.invert=isolate", "not an item of `data.selection`. Did you mean 'isolated'"),
        ("fakes.invert=null", "`subtract` needs `invert`"),
        ("fakes.from_data=false", "`invert` needs `from_data: true`"),
        ("fakes.subtract=topp", "no simulated sample or group. Did you mean 'top'"),
        ("fakes.subtract=data", "no simulated sample"),
        ("fakes.yield=5", "takes no `yield`"),
        ("top={role: background, files: top.parquet, yield: 5}", "the `yield` of 'top'"),
        ("top_in_fakes={role: background, files: top.parquet}", "Rename that sample"),
    ],
)
def test_mistakes_are_named(search, change, message):
    with pytest.raises(InputError, match=f"data.samples.fakes.*{message}"):
        load_config(search.config(), [f"data.samples.{change}"])

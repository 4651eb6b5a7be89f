"""Weights, norms and units that a user mistook, and their right twins, which pass in silence."""

import awkward as ak
import numpy as np
import pytest
import uproot
import yaml

from benchmarks.analyses import FISHER
from benchmarks.peaks import PEAK, peak_toy
from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from tests.data.tables import write_tree
from tests.support import after_training, gaussian_columns, invoke, split

N, LUMINOSITY = 3000, 59_800
CROSS_SECTIONS = {"sig": 0.0005, "bkg": 0.02}
REGIONS = {"sr": {"selection": "x1 > 0"}, "cr": {"selection": "x1 <= 0", "control": True}}


def write(folder, *, size=1.0, negative=0.1, count=True, weight="genWeight * pu", **significance):
    """Generator weights are ±`size`. Half of the generated events are in the files if `count`."""
    for seed, name in enumerate([*CROSS_SECTIONS, "data"], start=1):
        random, n = np.random.default_rng(10 + seed), 1200 if name == "data" else N
        table = gaussian_columns(n, shift=1.5 * (name == "sig"), seed=seed)
        generated = size * np.where(random.random(n) < negative, -1, 1)
        pu, ps = table["w"], 1 + 0.03 * table["x0"]
        table |= {"genWeight": generated, "pu": pu, "puUp": pu**1.1, "ps": ps}
        table |= {"evt": generated * pu, "evtUp": generated * pu * ps}
        runs = {"genEventSumw": np.array([(1 + count) * generated.sum()])}
        with uproot.recreate(folder / f"{name}.root") as file:
            for tree in ("Events", "Copy"):
                write_tree(file, tree, table)
            write_tree(file, "Runs", runs | ({"genEventCount": np.array([2 * n])} if count else {}))
    samples = {
        name: {"role": role, "files": f"{name}.root", "cross_section": CROSS_SECTIONS[name]}
        for name, role in (("sig", "signal"), ("bkg", "background"))
    }
    config = {
        "output": "out",
        "data": {"tree": "Events", "event_id": "event", "weight": weight, "luminosity": LUMINOSITY}
        | {"sum_of_weights": {"tree": "Runs", "branch": "genEventSumw"}}
        | {"samples": samples | {"data": {"role": "data", "files": "data.root"}}},
        "features": ["x0", "x2"],
        "models": {"m": {"type": "column", "score": "x0"}},
        "significance": {"method": "asymptotic", "discriminant": "score"} | significance,
    }
    (folder / "toy.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "toy.yaml"


def warnings_of(folder, systematic, **options):
    config = write(folder, systematics={"a": systematic}, **options)
    return after_training("significance", config).warnings


def up(weight, **more):
    return {"up": {"weight": weight} | more}


@pytest.mark.parametrize(
    ("systematic", "options", "words"),
    [
        (up("genWeight * ps"), {}, "negative just where"),
        (up("evtUp") | {"shape_only": True}, {}, "negative just where"),
        (up("evtUp", tree="Copy"), {}, "negative just where"),
        (up("genWeight * ps"), {"size": 225, "negative": 0}, "by about 235"),
        (up("genWeight * puUp / pu"), {"size": 225, "negative": 0}, "by about 22"),
        (up("evtUp"), {"size": 1e-3, "negative": 0}, "by about 0.00"),
        ({"weights": ["ps", "evtUp"], "combine": "envelope"}, {"size": 225}, "'evtUp'"),
        (up("genWeight", files="bkg.root") | {"samples": "bkg"}, {"size": 225}, "by about 225"),
    ],
)
def test_a_whole_weight_is_refused_as_a_factor(tmp_path, systematic, options, words):
    with pytest.raises(InputError, match=f"systematics.a.*{words}.*divide by it"):
        warnings_of(tmp_path, systematic, **options)


def test_a_factor_that_follows_the_weight_warns_also_from_the_cache(tmp_path):
    config = write(tmp_path, negative=0, systematics={"a": up("evtUp"), "b": up("ps")})
    for more in ([], ["significance.systematics.c={norm: 0.1}"]):
        (warning,) = after_training("significance", config, *more).warnings
        assert "systematic a may be wrong: in 'sig', the factor 'evtUp' rises and falls" in warning


def test_a_scale_factor_that_was_not_divided_warns(tmp_path):
    config = write(tmp_path, weight="genWeight * pu * exp(x2)", systematics={"a": up("puUp")})
    warnings = after_training("significance", config).warnings
    assert "'puUp' is not divided by the nominal weight's pu." in warnings[0]


def test_factors_that_can_be_meant_pass(tmp_path):
    factors = ["puUp / pu", "evtUp / evt", "ps", "1 / pu", "4", "x0 < 2", "x0 > 3.3 ? 30 : 1"]
    systematics = {f"s{at}": up(text) for at, text in enumerate(factors)}
    systematics["little"] = up("x0 < 9 ? 0.01 : 1") | {"samples": "sig"}
    systematics["shape"] = up("50 * ps") | {"shape_only": True}
    systematics["wide"] = {"samples": "sig", "norm": {"up": 0.98, "down": -0.98}}
    config = write(tmp_path, size=225, systematics=systematics)
    warnings = after_training("significance", config).warnings
    (doubt,) = (each for each in warnings if "may be wrong" in each)
    assert "systematic little" in doubt


def test_a_peak_refuses_a_whole_weight_too(tmp_path):
    toy = peak_toy(np.random.default_rng(0), model=FISHER, background=2000)
    config = toy.write(tmp_path, peak=PEAK)
    with pytest.raises(InputError, match=r"multiplies the weights by about 5.28e\+03"):
        after_training("significance", config, "significance.systematics.a={up: {weight: mass}}")


@pytest.mark.parametrize(
    ("norm", "words"),
    [
        (0.98, "`norm: 0.98` is ±98%. For a factor, as in Combine's lnN, write {up: -0.02, "),
        ({"sig": 0.02, "bkg": 0.97}, "±97%"),
        ({"up": 1.03, "down": 1.01}, "write {up: 0.03, down: 0.01}"),
    ],
)
def test_a_norm_that_reads_like_a_factor_warns(tmp_path, norm, words):
    assert words in warnings_of(tmp_path, {"norm": norm})[0]


@pytest.mark.parametrize(
    ("weight", "size", "branch", "words"),
    [
        ("pu", 225, "genEventSumw", "lacks them. That multiplies its yield by 0.005"),
        ("pu", 1, "genEventSumw", "lacks them. That multiplies its yield by 1.2"),
        ("sign(genWeight) * pu", 225, "genEventSumw", "only their sign.*by 0.00444"),
        ("(genWeight > 0 ? 1 : -1) * pu", 1e-3, "genEventSumw", r"only their sign.*by 1e\+03"),
        ("genWeight * pu", 225, "genEventCount", "only counts events.*`branch: genEventSumw`"),
    ],
)
def test_a_weight_must_match_its_recorded_sum(tmp_path, weight, size, branch, words):
    with pytest.raises(InputError, match=words):
        split(write(tmp_path, size=size, weight=weight), f"data.sum_of_weights.branch={branch}")


@pytest.mark.parametrize(
    ("weight", "size", "branch"),
    [
        ("genWeight * pu", 225, "genEventSumw"),
        ("evt", 225, "genEventSumw"),
        ("225 * sign(genWeight) * pu", 225, "genEventSumw"),
        ("sign(genWeight) * pu", 1, "genEventSumw"),
        ("pu", 225, "genEventCount"),
    ],
)
def test_matching_weights_give_the_cross_section(tmp_path, weight, size, branch):
    config = write(tmp_path, size=size, weight=weight)
    audit = split(config, f"data.sum_of_weights.branch={branch}")
    assert not audit.warnings
    assert audit.samples["bkg"].sum_weights == pytest.approx(0.02 * LUMINOSITY / 2, rel=0.03)


def test_without_a_count_of_events_a_mismatch_warns(tmp_path):
    (warning,) = split(write(tmp_path, size=225, count=False, weight="pu")).warnings
    assert warning.startswith("The yield of sig, bkg may be wrong")
    config = write(tmp_path, size=225, count=False)
    (warning,) = split(config, f"data.samples.bkg.sum_of_weights={N}").warnings
    assert "times the events of cross_section × luminosity" in warning


def test_run_names_a_luminosity_in_the_wrong_unit_and_no_blind_count(tmp_path):
    config = write(tmp_path, count=False, categories=REGIONS)
    assert not after_training("significance", config).warnings
    said = invoke("run", config, "--no-plots", "--set", "data.luminosity=59.8").stderr
    visible = np.count_nonzero(gaussian_columns(1200, shift=0, seed=3)["x1"] <= 0)
    assert "write `luminosity: 59800`" in said
    assert f"cr has {visible} events for 0." in said
    assert "fb⁻¹, not pb⁻¹" in said
    assert f" {1200 - visible} " not in said
    assert "1,200" not in said


@pytest.mark.parametrize("norm", ["free", 0.1])
def test_an_empty_signal_region_is_named(tmp_path, norm):
    categories = REGIONS | {"sr": {"selection": "x1 > 99"}}
    config = write(
        tmp_path, categories=categories, systematics={"a": {"samples": "bkg", "norm": norm}}
    )
    summary = after_training("significance", config)
    assert "no signal region (sr) has background events" in summary.models["m"].failure
    assert not any("free" in each for each in summary.warnings)


@pytest.mark.parametrize("key", ["data.tree", "data.samples.bkg.tree", "data.friends"])
def test_a_wrong_tree_is_blamed_on_its_own_key(tmp_path, key):
    with pytest.raises(InputError, match=f"{key}: .* has no tree 'Event'"):
        split(write(tmp_path), f"{key}=Event", "features=['x0 + x2']")


def test_hints_fit_the_command(tmp_path):
    write(tmp_path)
    files = ["--signal", "sig.root", "--background", "bkg.root"]
    assert "Choose one with --tree" in invoke("init", *files, cwd=tmp_path, expect=2).stderr
    with pytest.raises(InputError, match=r"put Prod\$\(...\) around each scale factor"):
        parse("sf").values({"sf": ak.Array([[1.0, 0.9]])}, 1)

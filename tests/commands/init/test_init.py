import numpy as np
import pytest

from hepclass.commands.text_options import TextOptions
from hepclass.errors import InputError
from tests.commands.init.configs import initialised
from tests.data.tables import write_text
from tests.servers import Ranges, serving
from tests.support import gaussian_columns, invoke, invoke_json, split, write_parquet

N = 600
ODD_NAME = "p_T: 'lead' # [GeV]"


def ntuple(seed, shift):
    columns = gaussian_columns(N, shift=shift, seed=seed)
    x = columns["x1"]
    return columns | {
        "puWeight": columns["w"],
        "generator": np.full(N, shift),
        "year": np.full(N, 2018),
        "counter": np.arange(N),
        "gen_pt": x,
        "x1_up": x,
        "process": ["a"] * N,
        "iso": np.where(x > 1, -999, x),
        "ratio": np.where(x > 2, np.inf, x),
        "jet_pt": [[value] * (value > 0) for value in x.tolist()],
        ODD_NAME: x,
    }


def test_the_config_runs_as_it_is_and_says_what_it_left_out(tmp_path):
    for seed, name in enumerate(("sig", "zz", "tt"), 1):
        write_parquet(tmp_path / f"{name}.parquet", ntuple(seed, float(name == "sig")))
    files = ["--signal", "sig.parquet", "--background", "zz.parquet", "tt.parquet"]
    summary = invoke_json("init", *files, "-o", "configs/a.yaml", cwd=tmp_path)
    assert (summary["weight"], summary["event_id"]) == ("w", ["event"])
    assert summary["left_out"] == {
        "event": "an id",
        "counter": "an id",
        "w": "a weight",
        "puWeight": "a weight",
        "generator": "gives the label away",
        "year": "constant",
        "gen_pt": "known only in simulation",
        "x1_up": "a systematic variation",
        "process": "not a number",
    }
    config = tmp_path / "configs/a.yaml"
    assert "# Left out (gives the label away): generator" in config.read_text()
    result = split(config, output=tmp_path / "out")
    assert list(result.samples) == ["signal", "zz", "tt"]
    assert list(result.features) == [
        "x0",
        "x1",
        "x2",
        "mass",
        "iso",
        "ratio",
        "jet_pt[0]",
        ODD_NAME,
    ]
    assert result.warnings == []
    assert "exists already" in invoke("init", *files, "-o", config, expect=2).stderr


@pytest.mark.parametrize(
    ("labels", "given", "signal", "doubtful"),
    [
        ([0, 1], None, 1, False),
        ([True, False], None, 0, False),
        ([-1.0, 1.0], None, 1, False),
        (["b", "s"], None, 1, False),
        (["it's", "top"], None, 0, True),
        (["zz", "top"], "top", 1, False),
        ([0, 1], "0", 0, False),
    ],
)
def test_a_label_column(tmp_path, labels, given, signal, doubtful):
    counts = [200, 400]
    columns = gaussian_columns(N, shift=0, seed=1) | {"the class": np.repeat(labels, counts)}
    write_text(tmp_path / "mixed.csv", columns, ":")
    summary, result = initialised(
        tmp_path,
        mixed=[str(tmp_path / "mixed.csv")],
        label="the class",
        signal_label=given,
        text=TextOptions(delimiter=":"),
    )
    assert [each.events for each in result.samples.values()] == [counts[signal], counts[1 - signal]]
    assert "the class" not in result.features
    assert bool(summary.warnings) == doubtful


def test_a_stray_spelling_or_an_empty_label_is_no_background(tmp_path):
    labels = ["signal"] * 200 + ["Signal", "", ""] + ["background"] * 397
    write_text(tmp_path / "a.csv", gaussian_columns(N, shift=0, seed=1) | {"y": np.array(labels)})
    summary, result = initialised(tmp_path, mixed=[str(tmp_path / "a.csv")], label="y")
    assert [each.events for each in result.samples.values()] == [201, 397]
    assert "'signal', 'Signal' in 'y' were all used as signal" in summary.warnings[0]
    assert "2 rows have no value" in summary.warnings[1]


def test_an_empty_number_is_no_label_and_a_measurement_no_id(tmp_path):
    columns = gaussian_columns(N, shift=0, seed=1) | {"y": np.r_[np.nan, np.arange(1, N) % 2]}
    write_parquet(tmp_path / "a.parquet", columns | {"ls": columns["x1"] ** 2})
    summary, result = initialised(tmp_path, mixed=[str(tmp_path / "a.parquet")], label="y")
    assert [each.events for each in result.samples.values()] == [300, 299]
    assert (summary.event_id, "ls" in summary.features) == (["event"], True)


def test_a_token_is_taken_from_the_environment(tmp_path, monkeypatch):
    for seed, name in enumerate("sbc"):
        write_parquet(tmp_path / f"{name}.parquet", gaussian_columns(N, shift=0, seed=seed))
    config = tmp_path / "a.yaml"
    with serving(tmp_path, Ranges) as site:
        s, b, c = (f"{site.url}/{n}.parquet?authz=SECRET{n == 's':d}" for n in "sbc")
        done = invoke("init", "--signal", s, "--background", b, c, "-o", config)
        assert "SECRET" not in done.stdout + done.stderr + config.read_text()
        assert "set HEPCLASS_AUTHZ, HEPCLASS_AUTHZ_2 in the environment" in done.stderr
        with pytest.raises(InputError, match=r"\$\{HEPCLASS_AUTHZ\} is not set"):
            split(config, output=tmp_path / "out")
        monkeypatch.setenv("HEPCLASS_AUTHZ", "new1")
        monkeypatch.setenv("HEPCLASS_AUTHZ_2", "new0")
        assert list(split(config, output=tmp_path / "out").samples) == ["signal", "b", "c"]
        assert {"/s.parquet?authz=new1", "/c.parquet?authz=new0"} <= set(site.requests)


def test_sentinels_are_declared_by_column(tmp_path):
    for seed, name in enumerate("sb"):
        columns = gaussian_columns(N, shift=0, seed=seed)
        x, charge = columns["x1"], np.sign(columns["x2"])
        columns |= {"btag": np.where(x > 1, -1, 2 + x % 1), "charge": charge}
        columns |= {"big": np.where(x > 2, 1.7e308, x), "cosine": 1 - 1e-11 * (x % 1)}
        write_parquet(tmp_path / f"{name}.parquet", columns)
    files = {"signal": [str(tmp_path / "s.parquet")], "background": [str(tmp_path / "b.parquet")]}
    summary, result = initialised(tmp_path, **files)
    assert (summary.missing, result.warnings) == ({"btag": [-1]}, [])
    missing = result.samples["background"].missing
    expected = {"btag": (x > 1).sum(), "big": (x > 2).sum(), "charge": 0, "cosine": 0}
    assert {name: missing[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"signal": ["a.parquet"]}, "give either"),
        ({"signal": ["a.parquet"], "background": ["a.parquet"]}, "listed twice"),
        ({"mixed": ["a.parquet"], "label": "Year"}, "Did you mean 'year'"),
        ({"mixed": ["a.parquet"], "label": "year"}, "fewer than two values"),
        ({"mixed": ["a.parquet"], "label": "x0"}, "too many values"),
    ],
)
def test_refusals(tmp_path, monkeypatch, request_, message):
    monkeypatch.chdir(tmp_path)
    write_parquet(tmp_path / "a.parquet", ntuple(1, 0))
    with pytest.raises(InputError, match=message):
        initialised(tmp_path, **request_)
    assert not (tmp_path / "a.yaml").exists()


def test_cms_h4l(shared, tmp_path):
    folder = shared / "data/cms_h4l"
    files = {"signal": "SM*", "background": "ZZ*", "data": "Run*"}
    summary, result = initialised(tmp_path, **{k: [str(folder / v)] for k, v in files.items()})
    assert summary.left_out.keys() == {"run", "Weight"}
    assert summary.event_id == []
    assert result.samples["signal"].sum_weights == pytest.approx(2.92, abs=0.005)
    assert "52 rows of 'data' repeat" in result.warnings[0]

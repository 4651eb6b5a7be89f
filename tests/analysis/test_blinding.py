"""Add, remove or change blind rows, and nothing that a blind command writes may change."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from hepclass.cli.app import app
from hepclass.errors import InputError

WINDOW = "abs(mass - 125) < 5"
SIDEBANDS = {"role": "background", "files": "obs.parquet", "from_data": True, "scale": 0.25}
COMMANDS = [
    ["split"],
    ["train"],
    ["validate"],
    ["roc"],
    ["cv", "--set", "cv.folds=2"],
    ["ftest", "--spectator", "mass", "--range", "100", "119"],
    ["significance", "--toys", "20"],
    ["report"],
    ["run"],
]
# Each layout's changes to the config, and the rows that it keeps blind, by a pandas query.
LAYOUTS = {
    "control region": (
        {
            "samples": {"obs": {"deduplicate": True}},
            "categories": {"cr": {"selection": "y < 0", "control": True}},
            "candidates": "best",
        },
        "y >= 0",
    ),
    "sidebands": (
        {
            "samples": {
                "sig": {"selection": WINDOW},
                "bkg": SIDEBANDS | {"selection": f"!({WINDOW})"},
                "obs": {"selection": WINDOW},
            }
        },
        "abs(mass - 125) < 5",
    ),
    "control region in the score of two models": (
        {"categories": {"cr": {"selection": "score < 0.3", "control": True}}},
        "x >= 0.3 or y >= 0.3",
    ),
}


def rows(n, seed, *, signal=False):
    """A third of the events have two rows."""
    random = np.random.default_rng(seed)
    columns = {name: random.normal(signal, 1, n) for name in "xy"}
    mass = random.normal(125, 2, n) if signal else random.uniform(100, 150, n)
    return pd.DataFrame({"event": np.arange(n) * 3 // 4, "mass": mass, **columns})


def write(folder, data, *, samples=None, models=None, **significance):
    folder.mkdir(exist_ok=True)
    tables = {"sig": rows(1500, 1, signal=True), "bkg": rows(2500, 2), "obs": data}
    for name, frame in tables.items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    usual = {
        "sig": {"role": "signal", "scale": 0.02},
        "bkg": {"role": "background", "scale": 1},
        "obs": {"role": "data"},
    }
    own = {k: {"files": f"{k}.parquet"} | s | (samples or {}).get(k, {}) for k, s in usual.items()}
    config = {
        "output": "out",
        "data": {"event_id": "event", "selection": "x > -3", "samples": own},
        "features": ["x", "y"],
        "spectators": ["mass"],
        "models": models or {name: {"type": "column", "score": name} for name in "xy"},
        "significance": {"method": "asymptotic"} | significance,
    }
    (folder / "toy.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "toy.yaml"


def command(config, name, *options):
    arguments = [name, str(config), "--no-plots", "--threads", "1", *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def without_fingerprints(path):
    if path.suffix == ".parquet":  # An entry is a row's address in the file that was changed.
        return pd.read_parquet(path).drop(columns="entry").to_csv()
    if path.suffix == ".hepclass":
        return None
    text = path.read_text()
    if path.name == "summary.json":
        return json.loads(text) | {"provenance": None}
    return text.partition('id="provenance"')[0] if path.suffix == ".html" else text


def everything_shown(config):
    """What each command prints, and every file. Plots are drawn from `figures.json` alone."""
    done = [command(config, *each) for each in COMMANDS]
    assert [each.exit_code for each in done] == [0] * len(COMMANDS)
    out = config.parent / "out"
    paths = (path for path in sorted(out.rglob("*.*")) if ".hepclass" not in path.parts)
    files = {
        str(path.relative_to(out)): without_fingerprints(path)
        for path in paths
        if path.name != "events.parquet"
    }
    shutil.rmtree(out)
    return [each.output for each in done], files


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_blind_output_depends_on_a_blind_row(tmp_path, layout):
    settings, blind = LAYOUTS[layout]
    if layout != "control region in the score of two models":
        settings = settings | {"models": {"fisher": {"type": "fisher"}}}
    data, random = rows(2500, 3), np.random.default_rng(4)
    before = everything_shown(write(tmp_path, data, **settings))
    assert "significance/tables/significance.csv" in before[1]

    # Half of the blind rows go. New ones come, with the ids of visible rows and ahead of them.
    kept = data[~data.eval(blind) | (random.random(len(data)) < 0.5)]
    added = rows(2000, 5, signal=True).query(blind)
    changed = pd.concat([added, kept]).sort_values("event", kind="stable")
    config = write(tmp_path, changed, **settings)
    after = everything_shown(config)
    assert after[0] == before[0]
    assert after[1] == before[1]

    seen = json.loads(command(config, "run", "--unblind", "--json").stdout)
    assert seen["unblinded"]
    assert seen["refusals"] or max(each["observed_z"] for each in seen["models"].values()) > 5


@pytest.mark.parametrize("copied", [False, True])
def test_a_sample_from_data_may_not_hold_blind_rows(tmp_path, copied):
    data = rows(2500, 3)
    data.to_parquet(tmp_path / "copy.parquet")
    background = SIDEBANDS | {"train_selection": f"!({WINDOW})"}
    background |= {"files": "copy.parquet"} if copied else {}
    config = write(tmp_path, data, samples={"bkg": background, "obs": {"selection": WINDOW}})
    with pytest.raises(InputError, match=r"'bkg' holds rows that are blind.*--unblind"):
        command(config, "split")
    assert not (tmp_path / "out/split").exists()

    assert command(config, "train", "--unblind").exit_code == 0
    with pytest.raises(InputError, match="holds rows that are blind"):
        command(config, "roc")


def test_sidebands_that_the_data_also_select_are_usable_as_a_control_region(tmp_path):
    samples = {"bkg": SIDEBANDS | {"selection": f"!({WINDOW})"}}
    categories = {
        "sr": {"selection": f"{WINDOW} && score > 0.5"},
        "cr": {"selection": f"!({WINDOW})", "control": True},
    }
    with pytest.raises(InputError, match="holds rows that are blind"):
        command(write(tmp_path, rows(2500, 3), samples=samples), "split")
    config = write(tmp_path, rows(2500, 3), samples=samples, categories=categories)
    assert command(config, "split").exit_code == 0


def test_an_unblinded_report_goes_with_the_unblinded_significance(tmp_path):
    config = write(tmp_path, rows(2500, 3))
    command(config, "run", "--unblind")
    assert "Observed Z" in (tmp_path / "out/report.html").read_text()
    command(config, "significance")
    shown = [path for path in (tmp_path / "out").rglob("*.*") if ".hepclass" not in path.parts]
    assert not [path for path in shown if b"bserved" in path.read_bytes()]


def test_a_model_that_decides_what_is_blind_must_be_trained(tmp_path):
    settings, _ = LAYOUTS["control region in the score of two models"]
    config = write(tmp_path, rows(2500, 3), **settings)
    command(config, "train", "--model", "x")
    with pytest.raises(InputError, match=r"'y'.*decides which events are blind"):
        command(config, "significance", "--model", "x")

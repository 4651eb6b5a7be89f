"""Everything follows from the list of checks."""

import json
import re
import sys

import pandas as pd
import pytest

from hepclass.commands.validate import checks
from hepclass.commands.validate.check import check_named
from tests.support import REPOSITORY, invoke, invoke_json, toy_analysis


@pytest.fixture
def add_the_manuals_check(tmp_path, monkeypatch):
    manual = (REPOSITORY / "docs/architecture.md").read_text()
    (code,) = re.findall(r"# commands/validate/checks/ties.py\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "ties.py").write_text(code)
    monkeypatch.setattr(checks, "__path__", [*checks.__path__, str(tmp_path)])
    before = list(checks.CHECKS)
    yield lambda: checks.CHECKS.append("ties")
    checks.CHECKS[:] = before
    sys.modules.pop(f"{checks.__name__}.ties", None)


def test_a_new_check_joins_the_summary_tables_plots_and_report(tmp_path, add_the_manuals_check):
    models = {"fisher": {"type": "fisher"}, "coarse": {"type": "column", "score": "x0 > 1"}}
    config = toy_analysis(tmp_path, n=400, models=models, significance={"method": "asymptotic"})
    invoke("run", config, "--no-plots")
    add_the_manuals_check()
    assert invoke_json("run", config, "--no-plots")["models"]["coarse"]["doubtful_checks"] == [
        "ties"
    ]

    out = tmp_path / "out"
    share = pd.read_parquet(out / "scores/coarse.parquet").score.value_counts(normalize=True).max()
    stored = json.loads((out / "validate/summary.json").read_text())["models"]
    assert stored["coarse"]["tied_share"] == pytest.approx(share)
    assert [stored[name]["checks"]["ties"]["status"] for name in models] == ["pass", "warn"]
    assert pd.read_csv(out / "validate/tables/ties.csv").Share[1] == pytest.approx(share)
    assert "ties" in set(pd.read_csv(out / "validate/tables/checks.csv").Check)
    figure = json.loads((out / "validate/figures.json").read_text())[-1]
    assert (figure["name"], len(figure["panels"])) == ("ties", 2)
    assert "Tied scores" in (out / "report.html").read_text()

    strict = ("--strict", "--no-plots", "--set", "validation.required=ties")
    assert "coarse: The most common score" in invoke("validate", config, *strict, expect=3).stderr


@pytest.mark.parametrize(("name", "hint"), [("sculpt", "'sculpting'"), ("confusion", "'closure'")])
def test_required_takes_only_checks_with_a_verdict(tmp_path, name, hint):
    config = toy_analysis(tmp_path, n=100, validation={"required": [name]})
    invoke("train", config)
    line = config.read_text().splitlines().index("  required:") + 1
    refusal = invoke("validate", config, expect=2).stderr
    assert f"{config}:{line}: " in refusal
    assert hint in refusal


def test_each_check_has_its_own_key_in_the_summary():
    assert len({check_named(name).key for name in checks.CHECKS}) == len(checks.CHECKS)

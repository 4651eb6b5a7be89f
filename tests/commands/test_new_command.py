"""The manual's example of a new command works with one more name in the list."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from tests.support import REPOSITORY, toy_analysis

PROGRAM = """\
import sys
import hepclass.commands
hepclass.commands.__path__.append("commands")
hepclass.commands.COMMANDS += ("passing",)
from hepclass.cli.app import app
app(["run", "toy.yaml", "--no-plots", "--threads", "1"], standalone_mode=False)
app(["passing", "toy.yaml"])
"""


def test_a_new_command_joins_the_command_line_run_and_the_report(tmp_path):
    toy_analysis(tmp_path, n=400, significance={"method": "asymptotic"})
    manual = (REPOSITORY / "docs/architecture.md").read_text()
    (tmp_path / "commands/passing").mkdir(parents=True)
    for name, code in re.findall(r"```python\n# (commands/passing/\S+)\n(.*?)```", manual, re.S):
        (tmp_path / name).write_text(code)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert "Passing signal" in printed
    assert "Passing signal" in (tmp_path / "out/report.html").read_text()
    scores = pd.read_parquet(tmp_path / "out/scores/fisher.parquet")
    expected = scores.query("sample == 'sig' and score > 0.5").weight.sum()
    stored = json.loads((tmp_path / "out/passing/summary.json").read_text())
    assert stored["signal"] == {"fisher": pytest.approx(expected)}

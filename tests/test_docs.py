"""The manual's commands run, its configs are valid, and its references are current."""

import json
import os
import re
import shlex
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from docs import make_config_reference
from hepclass.config.loader import load_config
from tests.support import REPOSITORY, SCRIPT, invoke, toy_analysis

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{SCRIPT.parent}{os.pathsep}{os.environ['PATH']}"}
QUICK_PAGES = {"README.md", "tutorial.md"}
COMMANDS = """demo init inspect run split train validate cv roc explain significance report apply
    export fit ftest"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    text = "".join(blocks(page, "console")).replace("\\\n", "")
    return re.findall(r"^\$ (hepclass .*)", text, re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name in QUICK_PAGES else pytest.mark.slow)
        for page in PAGES
        if commands(page)
    ],
)
def test_commands_run(demo, tmp_path, page):
    folder = shutil.copytree(demo, tmp_path / "demo")
    for command in commands(page):
        if page.name in QUICK_PAGES:  # Their commands need no shell.
            invoke(*shlex.split(command)[1:], cwd=folder)
            continue
        done = subprocess.run(
            command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, check=False
        )
        assert done.returncode == 0, f"{command}\n{done.stderr.decode()}"


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(json.loads(invoke("schema").stdout))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "yaml")], ids=lambda p: p.name)
def test_configs_are_valid(schema, tmp_path, page):
    base = tmp_path / "base.yaml"
    base.write_text(
        "features: x\ndata:\n  event_id: event\n"
        "  samples: {s: {role: signal, files: s}, b: {role: background, files: b}}"
    )
    for block in blocks(page, "yaml"):
        # The base's signal has no parameters, so a scan stands alone.
        start = "" if "parameters: {" in block else "extends: base.yaml\n"
        (tmp_path / "shown.yaml").write_text(start + block)
        assert load_config(tmp_path / "shown.yaml").config.features
        schema.validate(yaml.safe_load(block))


def test_the_schema_takes_the_shipped_configs_and_no_misspelling(schema):
    for path in (REPOSITORY / "configs").glob("*.yaml"):
        schema.validate(yaml.safe_load(path.read_text()))
    assert not schema.is_valid({"data": {"selektion": "x"}})


def test_the_config_reference_is_current():
    assert make_config_reference.PAGE.read_text() == make_config_reference.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_an_example(command):
    assert f"    hepclass {command} " in invoke(command, "--help").stdout


def test_the_parallel_makefile(tmp_path):
    config = toy_analysis(tmp_path, n=500, split={"folds": 2}, plots={"pdf": False, "dpi": 50})
    command = ["make", "-j2", "-f", REPOSITORY / "docs/examples/Makefile", f"CONFIG={config}"]
    subprocess.run([*command, "MODELS=fisher", "FOLDS=0 1"], env=ENVIRONMENT, check=True)
    assert "fisher" in (tmp_path / "out/report.html").read_text()

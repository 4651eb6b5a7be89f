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
from tests.manual import blocks, missing_lines, transcript
from tests.support import REPOSITORY, SCRIPT, invoke, toy_analysis

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{SCRIPT.parent}{os.pathsep}{os.environ['PATH']}"}
COMMANDS = """demo init inspect run split train validate cv roc explain significance report apply
    export fit ftest"""


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if transcript(p)], ids=lambda page: page.name)
def test_commands_run_in_a_shell(demo, tmp_path, page):
    folder = with_examples(shutil.copytree(demo, tmp_path / "demo"))
    for command, _ in transcript(page):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, check=False
        )
        assert done.returncode == 0, f"{command}\n{done.stderr.decode()}"


@pytest.mark.parametrize("name", ["search", "peak", "scan"])
def test_a_tutorial_shows_what_its_commands_print(request, tmp_path, name):
    if name == "search":
        shutil.copytree(request.getfixturevalue("demo"), tmp_path, dirs_exist_ok=True)
    steps = transcript(REPOSITORY / f"docs/tutorial-{name}.md")
    assert len(steps) >= 3
    folder = with_examples(tmp_path)
    for command, excerpt in steps:
        arguments = shlex.split(command)[1:]
        quick = ["--no-plots"] * (arguments[0] in ("demo", "run", "significance"))
        done = invoke(*arguments, *quick, cwd=folder)
        printed = done.stderr + done.stdout
        assert not missing_lines(excerpt, printed), f"{command} printed:\n{printed}"


def test_an_outdated_excerpt_is_noticed():
    printed = "Result\nModel   AUC     Z  p\n-----  ----  ----  -\nbdt    0.95  5.21  0\nZ is 3.1."
    assert not missing_lines("Result\nModel  Z\nbdt  5.0\nZ is 3.0", printed)
    for columns, row in [("Z", "bdt  7.0"), ("Z", "net  5.21"), ("AUC", "bdt  0.98")]:
        assert missing_lines(f"Result\nModel  {columns}\n{row}", printed) == [row]
    assert missing_lines("Z is 5.0", printed) == ["Z is 5.0"]


def with_examples(folder):
    """Adds what the scan's tutorial takes from a clone."""
    for part in ("configs", "sample_data/scan"):
        shutil.copytree(REPOSITORY / part, folder / part)
    return folder


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(json.loads(invoke("schema").stdout))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "yaml")], ids=lambda p: p.name)
def test_configs_are_valid(schema, tmp_path, page):
    base = tmp_path / "base.yaml"
    base.write_text(
        "features: x\ndata:\n  event_id: event\n"
        "  samples: {s: {role: signal, files: s}, top: {role: background, files: t},\n"
        "            drell_yan: {role: background, files: d}}"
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


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_pages_that_the_code_names_exist():
    for folder in ("hepclass", "configs", "benchmarks", "tests"):
        for path in (REPOSITORY / folder).rglob("*.*"):
            if path.suffix in (".py", ".yaml", ".html"):
                for name in re.findall(r"docs/[\w-]+\.md", path.read_text()):
                    assert (REPOSITORY / name).exists(), f"{path} names {name}"


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_an_example(command):
    assert f"    hepclass {command} " in invoke(command, "--help").stdout


def test_the_parallel_makefile(tmp_path):
    config = toy_analysis(tmp_path, n=500, split={"folds": 2}, plots={"pdf": False, "dpi": 50})
    command = ["make", "-j2", "-f", REPOSITORY / "docs/examples/Makefile", f"CONFIG={config}"]
    subprocess.run([*command, "MODELS=fisher", "FOLDS=0 1"], env=ENVIRONMENT, check=True)
    assert "fisher" in (tmp_path / "out/report.html").read_text()

"""New code reaches what old code left behind."""

import os
import resource
import subprocess
import sys
from dataclasses import replace
from importlib import import_module

import pytest

from hepclass.commands.train.work import train as train_models
from tests.support import opened, toy_analysis

KERNEL = """\
from hepclass.jit import kernel
from package.helper import step

@kernel
def twice(x):
    return step(step(x))
"""
HELPER = """\
from hepclass.jit import kernel
from package.constant import STEP

@kernel
def step(x):
    return x + STEP
"""


@pytest.fixture
def trained(tmp_path):
    config = toy_analysis(tmp_path, n=300)
    with opened(config) as analysis:
        train_models(analysis)
    return config


@pytest.mark.parametrize("stage", ["split", "roc"])
def test_a_new_revision_redoes_the_result_and_keeps_the_model(trained, monkeypatch, stage):
    with opened(trained) as analysis:
        before = analysis.summary("roc")
    declared = import_module(f"hepclass.commands.{stage}.stage")
    monkeypatch.setattr(declared, "STAGE", replace(declared.STAGE, revision=1000))
    with opened(trained) as analysis:
        after = analysis.summary("roc")
    assert after.provenance.fingerprint != before.provenance.fingerprint
    assert after.models["fisher"].auc == before.models["fisher"].auc


def test_a_summary_in_another_form_is_redone(trained):
    with opened(trained) as analysis:
        key = analysis.key(analysis.stage("roc"))
        analysis.refresh("roc", key, lambda out: out.write_text("roc/summary.json", "{}"))
        assert analysis.stored(analysis.stage("roc")) is None
        assert analysis.summary("roc").models["fisher"].auc > 0.7


def test_the_kernel_cache_is_never_stale_and_never_in_the_way(tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "main.py").write_text(KERNEL)
    (package / "helper.py").write_text(HELPER)

    def result_and_cache_hits(step, **options):
        (package / "constant.py").write_text(f"STEP = {step}")
        code = "from package.main import twice; print(twice(0), len(twice.stats.cache_hits))"
        command = [sys.executable, "-B", "-c", code]
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, **options).split()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert result_and_cache_hits(1) == ["2", "0"]
    assert result_and_cache_hits(1) == ["2", "1"]
    assert result_and_cache_hits(2, preexec_fn=fill_the_disk) == ["4", "0"]
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(b"")
    assert result_and_cache_hits(1) == ["2", "0"]

"""Whatever the streams are connected to, a command prints what it can and no traceback."""

import os
import subprocess

import pytest

import hepclass as package
from tests.support import SCRIPT, hepclass, invoke, toy_analysis

CALCULATOR = ["significance", "--signal", "10", "--background", "100", "--background-error", "5"]


def test_an_encoding_without_greek_letters():
    plain = hepclass(*CALCULATOR).stdout
    narrow = hepclass(*CALCULATOR, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert not plain.isascii()
    assert narrow == plain.encode("ascii", "backslashreplace").decode()


def test_a_closed_stdout():
    assert hepclass(*CALCULATOR, preexec_fn=lambda: os.close(1)).stderr == ""


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_reader_that_has_gone(options):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [SCRIPT, *CALCULATOR, *options]
        assert (
            subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False).stderr == b""
        )


def test_whichever_command_reads_the_files_gives_the_warnings_once(tmp_path, capsys):
    config = toy_analysis(tmp_path, n=300, features=["x0", "event"])
    warning = "warning: The feature 'event' gives the label away"
    assert invoke("train", config).stderr.count(warning) == 1
    assert invoke("split", config, "-o", tmp_path / "split").stderr.count(warning) == 1
    package.run(config, output=tmp_path / "python", plots=False, threads=1)
    assert capsys.readouterr().err.count(warning) == 1

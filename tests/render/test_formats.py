import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hepclass.render import cells, terminal
from hepclass.render.formats import to_csv, to_latex, to_markdown
from hepclass.render.names import file_stems
from hepclass.render.table import Interval, Measured, Note, Number, Table, Verdict

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
words = st.text(st.sampled_from("ab=+-@|\\`*_[]<>&$#%{}~^\"',!() \n\t\x1b"), max_size=12)

YIELDS = Table(
    "Yields",
    ["Sample", "Yield", "μ", "Share"],
    [
        ["Z_jets & t#", Measured(95.237, 1.26), Interval(1.02, 0.7, 1.43), Number(0.125, ".1%")],
        ["[rare]", Measured(-2.9e-7, 1.1e-7), None, Number(None)],
    ],
)


def test_csv_keeps_every_digit_and_leaves_negative_numbers_alone():
    assert to_csv(YIELDS).splitlines() == [
        "Sample,Yield,Yield error,μ,μ low,μ high,Share",
        "Z_jets & t#,95.237,1.26,1.02,0.7,1.43,0.125",
        "[rare],-2.9e-07,1.1e-07,,,,",
    ]


def test_latex():
    assert to_latex(YIELDS).splitlines()[3:7] == [
        r"  Sample & Yield & $\mu$ & Share \\",
        r"  \hline",
        r"  Z\_jets \& t\# & $95.2 \pm 1.3$ & ${1.02}^{+0.41}_{-0.32}$ & $12.5\%$ \\",
        r"  {[}rare{]} & $-2.9 \times 10^{-7} \pm 1.1 \times 10^{-7}$ & -- & -- \\",
    ]


def test_latex_runs_no_command_of_a_name():
    name = "x\n\\input{secret}^^5c"
    text = to_latex(Table(name, [name], [[name]], name))
    assert text.count(r"x \textbackslash{}input\{secret\}\textasciicircum{}") == 4
    assert "\\input" not in text


@quick
@given(words)
def test_no_name_becomes_a_formula(name):
    table = Table("", [name, "n"], [[name, 1], [Verdict(name, "info"), 2]])
    rows = list(csv.reader(io.StringIO(to_csv(table))))
    assert [len(row) for row in rows] == [2, 2, 2]
    for field, _ in rows:
        assert not field.lstrip().startswith(("=", "+", "-", "@"))
        assert field.endswith(cells.one_line(name))


@quick
@given(words)
def test_a_markdown_reader_gets_each_name_back(name):
    text = to_markdown(Table("T", ["Name", "n"], [[f"a{name}b", 1]]))
    inline = [each for each in MarkdownIt("js-default").parse(text) if each.type == "inline"]
    assert [child.type for child in inline[-2].children] == ["text"]
    assert inline[-2].children[0].content == cells.one_line(f"a{name}b")


@quick
@given(st.floats(-1e12, 1e12), st.floats(1e-6, 10), st.integers(-12, 12))
def test_rounding_keeps_a_value_within_a_twentieth_of_its_error(value, relative, power):
    value = (value or 1.0) * 10.0**power
    error = abs(value) * relative
    if error > 1e-290:
        shown, shown_error = map(float, cells.text(Measured(value, error)).split(" ± "))
        assert shown == pytest.approx(value, abs=error / 19)
        assert shown_error == pytest.approx(error, rel=0.051, abs=0)


@quick
@given(st.lists(st.text(max_size=8), max_size=6))
def test_file_stems_are_distinct_and_stay_in_their_folder(names):
    stems = file_stems(names)
    assert len({stem.lower() for stem in stems}) == len(names)
    assert all(stem[0].isalnum() and stem.isascii() and "/" not in stem for stem in stems)


@pytest.mark.parametrize("on_terminal", [False, True])
def test_names_are_not_markup_on_stdout(capsys, monkeypatch, on_terminal):
    monkeypatch.setattr("sys.stdout.isatty", lambda: on_terminal)
    name = "[red]x[/b] :smile:"
    hidden = Table("Only in the report", ["a"], [[1]], detail=True)
    terminal.show([Table(name, [name], [[name + "\x1b[2J"]], name), Note(name), hidden])
    printed = capsys.readouterr().out
    assert printed.count(name) == 5
    assert "\x1b[2J" not in printed
    assert "Only" not in printed


def test_a_log_never_wraps_or_shortens(capsys):
    terminal.show([Table("Wide", ["Cut"], [["x" * 500]])])
    assert "x" * 500 in capsys.readouterr().out.splitlines()

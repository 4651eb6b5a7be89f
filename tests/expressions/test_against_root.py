"""Whatever is accepted has its value in TTreeFormula, apart from the documented differences."""

import re
from itertools import product

import awkward as ak
import numpy as np
import pytest
import uproot

from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from tests.root_macros import formula_values

pytestmark = pytest.mark.root

COLUMNS = {
    "a": np.array([23.0, 47, 14, 5, 1, 30]),
    "b": np.array([5, 4, 3, 5, 1, 7], np.int32),
    "c": np.array([3, 3, 2, 1, 1, 4], np.float32),
    "d": np.array([2, 1, 2, 1, 1, 3], np.uint32),
    "x": np.array([0.25, -0.5, 0.75, -0.125, 0.5, 0.9]),
    "pt": ak.Array([[50.0, 20, 35], [], [10], [31, 40], [], [5, 6]]),
}
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "^",
    "**",
    "<<",
    ">>",
    "<",
    ">=",
    "==",
    "!=",
    "&",
    "|",
    "&&",
    "||",
]
# Division by zero, `%-` (which ROOT cannot parse), and the bits of what may be a negative number.
KNOWN_DIFFERENCES = re.compile(r"[%/]!|%-|^(?=.*-).*(<<|>>|(?<!\|)\|(?!\|))")


def in_root(folder, formulas):
    with uproot.recreate(folder / "events.root") as file:
        file.mktree("t", COLUMNS)
    return formula_values(folder, formulas, "events.root", "t")


def disagreements(folder, formulas):
    """Infinite and missing results are left out: ROOT replaces them."""
    ours = {text: parse(text).values(COLUMNS, 6) for text in formulas}
    return [
        text
        for text, theirs in in_root(folder, formulas).items()
        if len(theirs) != 6
        or not np.allclose(
            ours[text],
            np.where(np.isfinite(ours[text]), theirs, ours[text]),
            rtol=1e-12,
            atol=0,
            equal_nan=True,
        )
    ]


def is_accepted(text):
    try:
        return np.isfinite(parse(text).values(COLUMNS, 6)).all()
    except InputError:
        return False


def test_operators_group_as_in_root(tmp_path):
    pairs = [f"{sign}a{p}b{q}c" for sign, p, q in product(["", "-", "!"], OPERATORS, OPERATORS)]
    inner = [f"a{p}{sign}b{q}c" for sign, p, q in product("-!", OPERATORS, OPERATORS)]
    choices = [f"a{p}b?c{q}d:b{p}c" for p, q in product(OPERATORS, OPERATORS)]
    triples = [f"a{p}b{q}c{r}d" for p, q, r in product(OPERATORS, repeat=3)]
    formulas = [text for text in pairs + inner + choices + triples if is_accepted(text)]
    formulas = [text for text in formulas if not KNOWN_DIFFERENCES.search(text)]
    assert len(formulas) > 2000
    assert disagreements(tmp_path, formulas) == []


def test_functions_have_the_values_of_roots(tmp_path):
    plain = "abs exp sin cos tan asin acos atan sinh cosh tanh asinh atanh sq sign int floor ceil"
    tmath = "Abs Exp Sin ASin ATan SinH TanH ATanH Erf Erfc Floor Ceil Sq Freq Gaus Finite IsNaN"
    positive = "sqrt log log10 acosh TMath::Log2 TMath::Sqrt TMath::Gamma TMath::LnGamma"
    two = "atan2 pow min max fmod TMath::Power TMath::Hypot TMath::Sign TMath::Min TMath::Prob"
    constants = "Pi TwoPi PiOver2 PiOver4 E Sqrt2 Ln10 DegToRad RadToDeg"
    formulas = [
        *(f"{name}(x)" for name in plain.split()),
        *(f"TMath::{name}(x)" for name in tmath.split()),
        *(f"{name}(a)" for name in positive.split()),
        *(f"{name}(a,c+0.)" for name in two.split()),
        *(f"TMath::{name}()" for name in constants.split()),
        *(
            f"{name}$({argument})"
            for name in ["Sum", "Max", "Min"]
            for argument in ["pt", "-pt", "pt>30", "pt*x", "a"]
        ),
        *["round(a/2)", "TMath::Nint(a/2)", "TMath::Gaus(a,20,9,1)", "TMath::Range(5.,25.,a)"],
        *["TMath::NormQuantile(abs(x))", "TVector2::Phi_mpi_pi(a)", "sign(0)", "2*pi", "(x*9)%2"],
        *["TMath::Prob(-a,2)", "TMath::Prob(a,0)", "TMath::Prob(0,c)", "(float)b/2", "(double)d-b"],
        *["MaxIf$(pt,pt<36)", "MinIf$(pt,pt>30)", "Length$(pt)", "Length$(a)", "Length$(pt[1])"],
        *["Alt$(pt[1],a)", "Alt$(2*pt[2],-1)", "pt[d]", "Sum$(pt[])", "Sum$(pt>pt[1])", "d-b"],
    ]
    assert disagreements(tmp_path, formulas) == []


def test_the_documented_differences_are_real(tmp_path):
    rows = [
        ("a/0", 0, np.inf),
        ("log(0*a)", 0, -np.inf),
        ("log(-a)", 0, np.nan),
        ("sqrt(-a-2)", 5, np.nan),
        ("acos(a)", 0, np.nan),
        ("a>1||pt[7]>0", np.nan, 1),
        ("a>1?a:pt[7]", np.nan, 23),
        ("(int)x", 0.25, 0),
        ("-a>>1", -11, -12),
        ("Sum$(pt*pt[7])", 0, np.nan),
    ]
    theirs = in_root(tmp_path, [text for text, _, _ in rows])
    found = [(text, theirs[text][0], parse(text).values(COLUMNS, 6)[0]) for text, _, _ in rows]
    np.testing.assert_equal(found, rows)

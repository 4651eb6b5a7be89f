"""Worked examples of each part of the language."""

import math
import pickle
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest

from hepclass.errors import InputError
from hepclass.expressions.expression import parse, quote

NAN, INF = math.nan, math.inf
BIG = 2**53 + 1
COLUMNS = {
    "x": np.array([1.5, -999, NAN], np.float32),
    "n": np.array([3, 0, 1], np.uint32),
    "flag": np.array([True, False, True]),
    "id": np.array([BIG, BIG + 1, 2**64 - 1], np.uint64),
    "process": np.array(["ttbar", None, "ZZ"], object),
    "mass (GeV)": np.array([1.0, 2, 3]),
    "el.pt": np.array([4.0, 5, 6]),
    "order": np.array([1, 2, 3]),
    "Jet_pt": ak.Array([[50.0, 20, 35], [], [10]]),
    "Jet_eta": ak.Array([[0.1, 1.0, -2.0], [], [0.5]]),
    "Jet_phi": ak.Array([[3.1, 0.0, 1.0], [], [0.0]]),
    "Jet_good": ak.Array([[False, True, True], [], [False]]),
    "Muon_eta": ak.Array([[0.1, 2.0], [1.0], []]),
    "Muon_phi": ak.Array([[-3.1, 0.0], [1.0], []]),
    "Muon_jet": ak.Array([[2, -1], [0], []]),
    "tracks": ak.Array([[[1, 2], [], [3]], [], [[4, 5]]]),
    "padded": np.array([[9, 8, -999], [-999, -999, -999], [7, -999, -999]]),
    "triggers": ak.Array([["mu", "el"], [], ["el"]]),
    "nulls": ak.Array([[1, None], None, [3]]),
}


def values(text, **options):
    return parse(text, **options).values(COLUMNS, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2", [2, 2, 2]),
        ("(float)n/2 + static_cast<double>(n) + Float_t(n)", [7.5, 0, 2.5]),
        ("(unsigned long int)(n / 2)^2", [1, 0, 0]),
        ("(bool)n + (int)-1.5 + 2 * (double)!flag", [0, 1, 0]),
        ("@tracks.size() + 10 * tracks[0].size() + 100 * Length$(tracks)", [323, 0, 221]),
        ("TMath::Prob(-1, 2) + TMath::Prob(1, 0) + TMath::Prob(0, n)", [1, 0, 1]),
        ("TMath::Prob(x, 0)", [0, 0, NAN]),
        ("-n^2 + 2**-1", [-8.5, 0.5, -0.5]),
        ("n - 2", [1, -2, -1]),
        ("n / 2", [1.5, 0, 0.5]),
        ("1 / n", [1 / 3, INF, 1]),
        ("(0 - n) % 2 + 10 * (7.9 % 2)", [9, 10, 9]),
        ("5 % n", [2, NAN, 0]),
        ("flag + flag", [2, 0, 2]),
        ("(n & 0x2) | (1 << 3)", [10, 8, 8]),
        ("(n >> 1) & 0b1", [1, 0, 0]),
        ("~flag | (n > 2)", [1, 1, 0]),
        ("n & ~1", [2, 0, 0]),
        ("n > 2 ? 1 : n > 0 ? 2 : 3", [1, 3, 2]),
        ("not n == 0 and order < 3 or false", [1, 0, 0]),
        ("010 + 1.f + .5 + 1e-1", [11.6] * 3),
        ("`mass (GeV)` * el.pt", [4, 10, 18]),
        ("process == 'ttbar'", [1, NAN, 0]),
        ('process != "ttbar"', [0, NAN, 1]),
        ("strstr(process, 'tt')", [1, NAN, 0]),
        ("Sum$(triggers == 'el') + (triggers[0] == 'mu')", [2, NAN, 1]),
        ("TMath::ATan2(1, 1) / pi + std::abs(-1)", [1.25] * 3),
        ("max(n, 2, order)", [3, 2, 3]),
        ("round(2.5) + TMath::Nint(2.5) + round(-0.5) + int(-1.7)", [3] * 3),
        # Missing values
        ("x^0", [1, 1, NAN]),
        ("max(x, 0)", [1.5, 0, NAN]),
        ("sqrt(x) > 0", [1, NAN, NAN]),
        ("!(x > 0)", [0, 1, NAN]),
        ("true || x > 0", [1, 1, 1]),
        ("x > 0 && false", [0, 0, 0]),
        ("x > 0 ? 1 : 2", [1, 2, NAN]),
        ("n > 1 ? Jet_pt[1] : -1", [20, -1, -1]),
        ("is_missing(x)", [0, 0, 1]),
        # Objects
        ("Jet_pt[0]", [50, NAN, 10]),
        ("Jet_pt[n - 1]", [35, NAN, 10]),
        ("Alt$(Jet_pt[1], order)", [20, 2, 3]),
        ("Jet_eta[Jet_pt < 40][0]", [1, NAN, 0.5]),
        ("Jet_pt[Jet_good][1]", [35, NAN, NAN]),
        ("Sum$(Jet_pt[(Jet_pt > 15) * (Jet_eta > 0)])", [70, 0, 0]),
        ("Jet_pt[Muon_jet][0]", [35, NAN, NAN]),
        ("Jet_pt[Muon_jet[1]]", [NAN, NAN, NAN]),
        ("Sum$(Jet_pt[] * order)", [105, 0, 30]),
        ("Sum$(Jet_eta < Muon_eta[1])", [3, 0, 0]),
        ("Sum$(Jet_eta * Muon_eta[1])", [-1.8, 0, NAN]),
        ("Max$(-Jet_pt)", [-20, 0, -10]),
        ("MinIf$(Jet_pt, Jet_good)", [20, 0, 0]),
        ("MaxIf$(Jet_pt, n > 1)", [50, 0, 0]),
        ("@Jet_pt.size() + Jet_pt.size()", [6, 0, 2]),
        ("tracks[0][1]", [2, NAN, 5]),
        ("Sum$(tracks * Jet_pt)", [255, 0, 90]),
        ("Length$(tracks[Jet_good][1])", [1, 0, 0]),
        ("padded[1]", [8, -999, -999]),
        ("Sum$(nulls) + Length$(nulls) / 10", [1.2, 0, 3.1]),
        # Kinematics
        ("delta_phi(Jet_phi[0], Muon_phi[0])", [6.2 - math.tau, NAN, NAN]),
        ("delta_r(Jet_eta[1], Jet_phi[1], 4, 4 - 2 * pi)", [math.hypot(3, 4 - math.tau), NAN, NAN]),
        ("min_delta_r(Jet_eta[1], Jet_phi[1], Muon_eta, Muon_phi)", [1, NAN, NAN]),
        ("Min$(min_delta_r(Jet_eta, Jet_phi, Muon_eta, Muon_phi))", [math.tau - 6.2, 0, INF]),
        ("Sum$(min_delta_r(Jet_eta, Jet_phi, Muon_eta[1], Muon_phi[1]) > 2)", [2, 0, 1]),
        (
            "Jet_eta[Jet_pt>5 && min_delta_r(Jet_eta, Jet_phi, Muon_eta, Muon_phi)>0.4][0]",
            [1, NAN, 0.5],
        ),
        ("invariant_mass(4, 0, 0, 3, 4, 0, pi, 3)", [10] * 3),
        ("invariant_mass(Jet_pt, Jet_eta, Jet_phi, 2) * (n < 3)", [0, NAN, 2]),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(values(text), expected, rtol=1e-12)
    assert len(parse(text).values({name: column[:0] for name, column in COLUMNS.items()}, 0)) == 0


def test_mass_of_a_collection_is_that_of_its_objects():
    each = ", ".join(f"Jet_pt[{i}], Jet_eta[{i}], Jet_phi[{i}], 0" for i in range(3))
    objects = list(zip(*(COLUMNS[f"Jet_{name}"][0] for name in ["pt", "eta", "phi"]), strict=True))
    squared = sum(
        a[0] * b[0] * (math.cosh(a[1] - b[1]) - math.cos(a[2] - b[2]))
        for a in objects
        for b in objects
    )
    for arguments in [each, "Jet_pt, Jet_eta, Jet_phi, 0"]:
        assert values(f"invariant_mass({arguments})")[0] == pytest.approx(math.sqrt(squared))


def test_a_cut_that_ends_up_missing_fails():
    for text, expected in [("x < 0", [0, 1, 0]), ("!(x < 0)", [1, 0, 0]), ("x", [1, 1, 0])]:
        mask = parse(text).mask(COLUMNS, 3)
        assert mask.dtype == bool
        assert mask.tolist() == expected


def test_arithmetic_and_comparisons_are_in_double():
    column = {"f": np.array([0.1], np.float32)}
    assert parse("f > 0.1").mask(column, 1)[0]
    assert parse("f * f").values(column, 1)[0] == float(np.float32(0.1)) ** 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + 1", [2.5, NAN, NAN]),
        ("x < 0", [0, NAN, NAN]),
        ("x == -999", [0, 1, 1]),
        ("-999.0 != x", [1, 0, 0]),
        ("Alt$(Jet_pt[0], -999)", [50, NAN, 10]),
        ("Sum$(padded)", [17, NAN, 7]),
        ("Min$(padded)", [8, NAN, 7]),
        ("Sum$(padded != -999)", [2, 0, 1]),
    ],
)
def test_sentinels(text, expected):
    np.testing.assert_equal(values(text, missing=[-999]), expected)


def test_sentinels_match_as_the_column_stores_them():
    column = {"f": np.array([-99.9, INF, 1], np.float32)}
    feature = parse("f", missing=[-99.9, INF]).feature(column, 3)
    assert feature.dtype == np.float32
    np.testing.assert_equal(feature, [NAN, NAN, 1])
    assert column["f"][1] == INF


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id", [BIG, BIG + 1, 2**64 - 1]),
        ("id % 2", [1, 0, 1]),
        ("id & 1", [1, 0, 1]),
        ("id - 1", [BIG - 1, BIG, 2**64 - 2]),
        ("abs(id) >> 1", [BIG // 2, BIG // 2 + 1, 2**63 - 1]),
        (f"id == {BIG}", [1, 0, 0]),
        ("id > -1", [1, 1, 1]),
        ("n * 1e16 + order", [3 * 10**16 + 1, 2, 10**16 + 3]),
        ("flag ? id : 0", [BIG, 0, 2**64 - 1]),
        ("process", ["ttbar", None, "ZZ"]),
    ],
)
def test_ids_stay_exact(text, expected):
    assert parse(text).exact(COLUMNS, 3).tolist() == expected


def test_ids_are_never_rounded_in_silence():
    np.testing.assert_allclose(values("id * id"), COLUMNS["id"].astype(float) ** 2)
    for text, cause in [("id + 1", "64 bits"), ("(id / 3) % 2", r"2\^53"), ("Muon_jet[0]", "lack")]:
        with pytest.raises(InputError, match=cause):
            parse(text).exact(COLUMNS, 3)
    with pytest.raises(InputError, match=r"float32 above 2\^24"):
        parse("event % 2").values({"event": np.array([2**24 + 3], np.float32)}, 1)
    assert parse("n", missing=[0]).exact(COLUMNS, 3).tolist() == [3, 0, 1]


def test_aliases_may_be_jagged_use_each_other_and_shadow_a_column():
    define = {"good": "Jet_pt > cut", "cut": "1 + 2 * 7", "Jet_pt": "Jet_pt * 2", "unused": "(("}
    expression = parse("Sum$(good) * cut", define=define)
    assert expression.columns == {"Jet_pt"}
    assert pickle.loads(pickle.dumps(expression)).values(COLUMNS, 3).tolist() == [45, 0, 15]


def test_sliced_and_filtered_awkward_arrays():
    jets = COLUMNS["Jet_pt"]
    assert parse("Sum$(j)").values({"j": jets[1:]}, 2).tolist() == [0, 10]
    assert parse("j[0]").values({"j": jets[[2, 0]]}, 2).tolist() == [10, 50]
    assert parse("Sum$(j)").values({"j": jets[:1]}, 1).tolist() == [105]


@pytest.mark.parametrize(
    "name", ["a b", "a`b", "and", "true", "pi", "1st", "Δφ", "x[0]", "Sum$", "or.x", "note"]
)
def test_any_column_can_be_quoted(name):
    for text in [quote(name), f"1 * {quote(name)}"]:
        assert parse(text).values({name: np.array([7])}, 1) == 7


def test_bare_names_and_flat_columns_load_neither_lark_nor_awkward():
    script = (
        "import sys, numpy as np; from hepclass.expressions.expression import parse\n"
        "parse('met').feature({'met': np.ones(1)}, 1); assert 'lark' not in sys.modules\n"
        "parse('met > 1').mask({'met': np.ones(1)}, 1); assert 'awkward' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("n==2 & flag", "n == 2 && flag"),
        ("n>1 | x<2", "n > 1 || x < 2"),
        ("n & 4 == 4", "(n & 4) == 4"),
        ("(x > 0) & order", "Join cuts with &&"),
        ("1<n<3", "1 < n && n < 3"),
        ("!n > 2", "!(n > 2)"),
        ("n = 2", "Compare with =="),
        ("n^2^3", "(a^b)^c or a^(b^c)"),
        ("n % 2 * 3", "(n % 2) * 3"),
        ("1 << n + 1", "1 << (n + 1)"),
        ("n >> 1 > 0", "(n >> 1) > 0"),
        ("Jet_pt", "Write Jet_pt[0], Sum$(Jet_pt)"),
        ("Jet_pt * 2", "(Jet_pt * 2)[0]"),
        ("Jet_pt > 30", "Sum$(Jet_pt > 30) > 0"),
        ("Length$(Jet_pt > 30)", "Sum$(Jet_pt > 30)"),
        ("Jet_pt[-1]", "Jet_pt[Length$(Jet_pt) - 1]"),
        ("Jet_pt[0.5]", "not a whole number"),
        ("Sum$(Jet_pt[Muon_jet & 2])", "Jet_pt[(Muon_jet & 2) != 0]"),
        ("Jet_pt[n > 1]", "one value per event"),
        ("Sum$(tracks[][0])", "x[0][1]"),
        ("x[0]", "Remove the [ ]"),
        ("Sum$(Jet_eta + Muon_eta)", "different numbers of objects"),
        ("Muon_eta[Jet_good][0]", "different numbers of objects"),
        ("delta_r(a_eta, b_eta, a_phi, b_phi)", "delta_r(a_eta, a_phi, b_eta, b_phi)"),
        ("max(Jet_pt)", "use Max$"),
        ("sqrt(1, 2)", "It takes 1."),
        ("invariant_mass(1, 2, 3, 4, 5)", "pt, eta, phi and mass"),
        ("sum(Jet_pt)", "Write Sum$(x)"),
        ("Any(Jet_pt > 30)", "Write Sum$(cut) > 0"),
        ("np.where(flag, 1, 0)", "Write cut ? a : b"),
        ("v := x", "a feature or a spectator"),
        ("Entry$ % 2", "id column"),
        ("process == 1", "text with a number"),
        ("process > 'a'", "== and !="),
        ("'process' == 'ttbar'", "two fixed texts"),
        ("process", "text is used where a number is needed"),
        ("jet_pt[0]", "Did you mean 'Jet_pt'"),
        ("lead pt", "back-quotes"),
        ("x > −1", "minus sign"),
        ("(x > 1", "ends too early"),
        (" ", "empty"),
        ("__import__('os')", "no function '__import__'"),
    ],
)
def test_misleading_forms_are_refused_with_the_right_spelling(text, advice):
    with pytest.raises(InputError) as refusal:
        values(text)
    assert advice in str(refusal.value)
    assert text.strip() in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "define", "cause"),
    [
        ("n+" * 30_000 + "n", {}, "limit of 50,000 characters"),
        ("a + b", dict.fromkeys("ab", "n" + " " * 30_000), "limit of 50,000 characters"),
        ("(" * 20_000 + "n" + ")" * 20_000, {}, "100 levels"),
        ("-" * 5000 + "n", {}, "100 levels"),
        ("n" + "[0]" * 5000, {}, "100 levels"),
        ("a0", {f"a{i}": f"a{i + 1}" for i in range(5000)}, "100 levels"),
        (
            "+".join(f"a{i}" for i in range(1, 2000)),
            {f"a{i}": f"a{i - 1}" for i in range(1, 2000)},
            "100 levels",
        ),
        ("a", {"a": "b + 1", "b": "c", "c": "2 * a"}, "a → b → c → a"),
        ("a", {"a": "1 < n < 3"}, "in the alias 'a' under define"),
    ],
    ids=range(9),
)
def test_limits(text, define, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        parse(text, define=define)
    assert len(str(refusal.value)) < 400


def test_large_expressions_within_the_limits_work():
    runs = " || ".join(f"(n >= {i} && n < {i + 1})" for i in range(1, 1000))
    assert values(runs).tolist() == [1, 0, 1]
    deep = parse("abs(" * 99 + "n" + ")" * 99)
    assert pickle.loads(pickle.dumps(deep)).values(COLUMNS, 3).tolist() == [3, 0, 1]
    doubling = {f"a{i}": f"a{i + 1} + a{i + 1}" for i in range(45)} | {"a45": "n"}
    assert values("a0", define=doubling).tolist() == [3 * 2**45, 0, 2**45]


def test_a_column_may_be_named_like_a_type():
    columns = {"long": np.array([-2.0]), "short": np.array([1])}
    assert parse("abs(long) + ((long) - 3) + ((short) or 0)").values(columns, 1).tolist() == [-2]

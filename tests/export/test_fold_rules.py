"""The C++ fold rules, against the folds that training used."""

import awkward as ak
import numpy as np
import pytest

from hepclass.commands.export.work import export
from hepclass.folds import FoldRule, identity
from tests.export.runtimes import RECIPE, read_probes, run_cpp, saved

MANY = FoldRule(n_folds=17, seed=2**32 - 1)
LONG_TEXT = "0123456789abcdef" * 8
IDS = {
    "7": np.array([7]),
    "7.0": np.array([7.0]),
    "true": np.array([True]),
    "-0.0f": np.array([-0.0], np.float32),
    "0.1": np.array([0.1]),
    "-NAN": np.array([np.nan]),
    "short(-3)": np.array([-3], np.int16),
    "16777216": np.array([2**24]),
    "16777217u": np.array([2**24 + 1], np.uint32),
    "-16777217": np.array([-(2**24) - 1]),
    "18446744073709551615u": np.array([2**64 - 1], np.uint64),
    "9223372036854775809u": np.array([2**63 + 1], np.uint64),
    **{
        f'"{text}"': np.array([text], object) for text in ["", "tt̄", LONG_TEXT, LONG_TEXT * 2 + "x"]
    },
    "std::vector<float>{1.5f, 2.f}": ak.Array([[1.5, 2]]),
    "std::vector<bool>{true, false}": ak.Array([[True, False]]),
    "std::vector<int>{}": ak.Array([[1], []])[1:],
    "std::vector<std::vector<int>>{{1, 2}, {}, {3}}": ak.Array([[[1, 2], [], [3]]]),
}
RULES = [
    "event % 3",
    "(event >> 2 & 1) + (run > 5 && !(run == 7))",
    "abs(run - 4) % 3",
    "low < 50 or run < 2 ? floor(-run / 4) + 2 : int(low / 10) % 3",
    "(run - 5) % (run - 2) + event % 2",
    "run / 2",
]


def with_rule(folder, name, rule):
    recipe = RECIPE.model_copy(update={"rule": rule, "define": {"low": "event % 100"}})
    (folder / name).mkdir()
    return recipe, saved(folder / name, "linear", recipe=recipe, name=name)


def test_ids_of_every_type_hash_as_in_training(tmp_path):
    _, path = with_rule(tmp_path, "m", MANY)
    header = export(path, "onnx", tmp_path / "out").fold_header
    body = "using namespace hepclass_m_onnx;" + "".join(
        f'std::printf("%llu %d\\n", (unsigned long long)detail::mix(detail::word({id_})), '
        f"fold({id_}, 5));"
        for id_ in IDS
    )
    expected = [
        f"{identity([value])[0]} {MANY.fold_of(identity([value, np.array([5])]))[0]}"
        for value in IDS.values()
    ]
    assert run_cpp(tmp_path, [header], body).splitlines() == expected


def test_a_collaborations_own_rule_is_translated(tmp_path):
    events = [0, 3, 77, 1234, 2**53 + 1, 2**63 + 5, 2**64 - 1]
    event, run = np.array(events, np.uint64).repeat(9), np.tile(np.arange(9), len(events))
    headers, lines, expected = [], [], []
    for index, text in enumerate(RULES):
        recipe, path = with_rule(tmp_path, f"m{index}", FoldRule(n_folds=3, expression=text))
        summary, rule = export(path, "cpp", tmp_path / "out"), recipe.compile().fold_expression
        assert summary.fold_rule == f"fold = {text}"
        headers.append(summary.files[0].path)
        lines.append(
            f'std::printf("%d ", hepclass_m{index}::fold({", ".join(sorted(rule.columns))}));'
        )
        values = rule.values({"event": event, "run": run}, len(run))
        expected.append(np.where(np.isin(values, [0, 1, 2]), values, -1))
        probes = read_probes(summary)
        np.testing.assert_equal(
            rule.values({name: probes[name].to_numpy() for name in rule.columns}, len(probes)),
            probes.fold,
        )
    listed = ", ".join(f"{value}ull" for value in events)
    loops = f"for (auto event : {{{listed}}}) for (unsigned run = 0; run < 9; ++run)"
    body = f"{loops} {{ {''.join(lines)} }}"
    found = np.array(run_cpp(tmp_path, headers, body).split(), int).reshape(-1, len(RULES)).T
    np.testing.assert_equal(found, expected)


def test_a_rule_on_objects_is_printed_and_left_to_the_caller(tmp_path):
    rule = FoldRule(n_folds=3, expression="Length$(Jet_pt[Jet_pt > 30]) % 3")
    summary = export(with_rule(tmp_path, "m", rule)[1], "cpp", tmp_path / "out")
    assert f"fold = {rule.expression}" in summary.instructions
    assert "pass the fold" in summary.warnings[0]
    probe = read_probes(summary).dropna().iloc[-1]
    arguments = ", ".join(map(str, [*probe[list("abcd")], int(probe.fold)]))
    body = f'std::printf("%.17g", hepclass_m::score_event({arguments}));'
    assert float(run_cpp(tmp_path, [summary.files[0].path], body)) == pytest.approx(probe.score)

from pathlib import Path

import pytest

from hepclass.config.loader import load_config
from hepclass.errors import InputError

CLEAN = """\
data:
  selection: "x > 0"
  samples:
    sig: {role: signal, files: [s.root], scale: 1e-3}
    bkg: {role: background, files: b.root, yield: 95.2}
features: [x, {lead: "Jet_pt[0]"}]
models:
  bdt:
    type: xgboost
    max_depth: 4
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        path = tmp_path / "a.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, overrides).config

    return load


def test_numbers_serve_as_names_and_keep_their_spelling(load):
    config = load(
        CLEAN.replace("sig:", "125:")
        .replace("bkg:", "0.10:")
        .replace("yield:", "group: 2018, yield:"),
        "significance.systematics={x: {samples: [125, 0.10], norm: 0.10}}",
        "models={1: {type: fisher}, 2: {type: tree}, both: {type: blend, members: [1, 2]}}",
    )
    assert config.data.samples["0.10"].group == "2018"
    systematic = config.significance.systematics["x"]
    assert (systematic.samples, str(systematic.norm)) == (["125", "0.10"], "0.1")
    assert [each.type for each in config.models["both"].members.values()] == ["fisher", "tree"]


def test_values(load, tmp_path):
    config = load(CLEAN)
    assert config.data.samples["sig"].scale == 0.001
    assert config.data.samples["bkg"].files == ["b.root"]
    assert config.data.dir == tmp_path
    assert config.features == ["x", {"lead": "Jet_pt[0]"}]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"---\n# title\n\n{CLEAN}\nspectators:\n---\n",
        CLEAN.replace("max_depth: 4", "max_depth: 04  # deep enough"),
    ],
)
def test_files_as_people_save_them(load, saved):
    assert load(saved) == load(CLEAN)


def test_names_that_yaml_would_change_stay_text(load):
    config = load(CLEAN.replace("sig:", "00410470:").replace("[x,", "[no, on,"))
    assert list(config.data.samples) == ["00410470", "bkg"]
    assert config.features[:2] == ["no", "on"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("selection:", "selektion:", 2, "Did you mean 'selection'"),
        ('selection: "x > 0"', "selektion:", 2, "Did you mean 'selection'"),
        ("  selection:", "  features:", 2, "It belongs at the top level or under 'models.NAME'."),
        ("models:", "systematics: {}\nmodels:", 7, "It belongs under 'significance'."),
        ("max_depth: 4", "balance: samples", 10, "It belongs under 'data'."),
        ("models:", "models:\n  auto:", 8, "no 'auto' to remove"),
        ("  selection:", "  define: {tight: }\n  selection:", 2, "'tight' is empty: give it a"),
        ("selection: ", "selection:\N{NO-BREAK SPACE}", 2, "no-break"),
        ("data:", "data:\N{NO-BREAK SPACE}\n  # One\n  # Two\n", 1, "no-break"),
        ("yield: ", "yield:\N{NO-BREAK SPACE}", 5, "no-break"),
        ('lead: "Jet_pt[0]', 'lead:\N{NO-BREAK SPACE}"max(a, b)', 6, "no-break"),
        ("sig: ", "sig:\N{NO-BREAK SPACE}", 4, "no-break"),
        *(
            ("models:", f"significance: {{systematics: {{a: {{{text}}}}}}}\nmodels:", 7, words)
            for text, words in {
                "norm: float": "Write `free`",
                "norm: 2.5%": "0.10 for 10%",
                "norm: 1.02": "Combine's lnN 1.02 as 0.02",
                "suffix: {up: _jesUp, down: _jesUp}": "both '_jesUp'",
                "weight: w": "'weight'. Did you mean 'weights'? If not, it belongs under "
                "'significance.systematics.NAME.up'",
            }.items()
        ),
        ("yield:", "yeild:", 5, "Did you mean 'yield'"),
        ("max_depth", "max_dept", 10, "'max_depth'"),
        ("xgboost", "xgbost", 9, "Did you mean 'xgboost'"),
        ("role: signal", "role: sginal", 4, "Did you mean 'signal'"),
        ("role: signal, ", "", 4, "'role' is missing"),
        ("role: signal", "role: background", 3, "'signal'"),
        ("    type: xgboost\n", "", 8, "needs a 'type'"),
        ("max_depth: 4", "max_depth: deep", 10, "integer, not 'deep'"),
        ("max_depth: 4", "max_depth: true", 10, "number, not true"),
        ("1e-3", "-1", 4, "greater than 0"),
        ("1e-3", ".nan", 4, "finite"),
        ("bkg:", "sig:", 5, "'sig' is repeated"),
        ('"x > 0"', "! ok", 2, "quotes"),
        ('"x > 0"', "a ? b : c", 2, "quotes"),
        ("[x,", "[max(a,b),", 6, "quotes"),
        ("[x,", "[Jet_pt[0],", 6, "quotes"),
        ("s.root", "*.root", 4, "quotes"),
        ("    max_depth", "\tmax_depth", 10, "tabs"),
        ("type: xgboost", "type:\N{NO-BREAK SPACE}xgboost", 9, "no-break"),
        ("data:", "```yaml\ndata:", 1, "Markdown"),
        ("bdt:", "../bdt:", 8, "file name"),
        ("models:", "split: {train: 0.6, validation: 0.2, test: 0.3}\nmodels:", 7, "1.1, not 1"),
        ("models:", "---\nmodels:", 7, "second document"),
        ("models:", "output: ${NOT_SET_ANYWHERE}/x\nmodels:", 7, "not set"),
        ("data:", "data:\n  dir: root://host//a?authz=T", 2, "data.dir: this must be a local path"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, old, new, line, words):
    with pytest.raises(InputError) as caught:
        load(CLEAN.replace(old, new))
    assert f"a.yaml:{line}: " in str(caught.value)
    assert words in str(caught.value)


def test_limits(load):
    lines = [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * 9)}]" for i in range(1, 30)]
    with pytest.raises(InputError, match="aliases included"):
        load("\n".join(["k0: &k0 x", *lines]))
    with pytest.raises(InputError, match="nested deeper"):
        load("a: " + "[" * 100 + "]" * 100)
    with pytest.raises(InputError, match="larger than"):
        load(CLEAN + "#" * 5_000_000)


def test_anchors_merge_and_an_override_changes_one_copy(load):
    text = CLEAN.replace("  bdt:", "  bdt: &bdt") + "  twin: *bdt\n  deep: {<<: *bdt, max_depth: 8}"
    models = load(text, "models.bdt.max_depth=2").models
    assert [model.max_depth for model in models.values()] == [2, 4, 8]


def test_overrides(load):
    config = load(CLEAN, "data.selection=!ok && max(a, b) > 2", "features=[a, b]", "data.dir=here")
    assert config.data.selection == ["!ok && max(a, b) > 2"]
    assert config.features == ["a", "b"]
    assert config.data.dir == Path.cwd() / "here"
    with pytest.raises(InputError, match=r"--set split.fold=3: .*'folds'"):
        load(CLEAN, "split.fold=3")
    with pytest.raises(InputError, match=r"key\.path=value"):
        load(CLEAN, "seed")


def test_null_removes_what_it_names_or_is_refused(load):
    text = CLEAN + "    categorical: [x]\nsignificance: {systematics: {lumi: {norm: 0.02}}}"
    removals = ["data.selection", "data.event_id", "significance.systematics.lumi"]
    config = load(text, *[f"{key}=null" for key in [*removals, "models.bdt.categorical"]])
    assert (config.data.selection, config.significance.systematics) == ([], {})
    assert config.models["bdt"].categorical == []
    assert (
        load(text, "models.bdt.early_stopping_rounds=null").models["bdt"].early_stopping_rounds
        is None
    )
    for misspelt, meant in [
        ("data.selction", "selection"),
        ("significance.systematics.lumo", "lumi"),
    ]:
        with pytest.raises(InputError, match=f"--set {misspelt}=null: .*Did you mean '{meant}'"):
            load(text, f"{misspelt}=null")


def test_extends(load, tmp_path, monkeypatch):
    monkeypatch.setenv("NTUPLES", "ntuples")
    (tmp_path / "common").mkdir()
    base = tmp_path / "common/base.yaml"
    base.write_text("output: out\n" + CLEAN.replace("data:", "data:\n  dir: ${NTUPLES}"))
    config = load(
        "extends: common/base.yaml\nfeatures: [y]\nmodels: {bdt: {type: fisher}}\n"
        "data: {selection: null, samples: {sig: {scale: 2}}}"
    )
    assert config.data.dir == tmp_path / "common/ntuples"
    assert config.output is None  # Two analyses never share a folder by inheritance.
    assert (config.features, config.data.selection) == (["y"], [])
    assert (config.data.samples["sig"].scale, config.data.samples["sig"].files) == (2, ["s.root"])
    assert config.models["bdt"].type == "fisher"

    base.write_text(CLEAN.replace("max_depth: 4", "max_depth: x"))
    with pytest.raises(InputError, match=r"base\.yaml:10"):
        load("extends: common/base.yaml")
    base.write_text("extends: ../a.yaml")
    with pytest.raises(InputError, match="extending itself"):
        load("extends: common/base.yaml")


def test_inherited_files_stay_beside_the_config_that_lists_them(load, tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/base.yaml").write_text(CLEAN)
    assert load("extends: common/base.yaml").data.dir == tmp_path / "common"

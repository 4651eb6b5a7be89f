"""ROOT's vectors, split or not. `files/make_traits.C` shows what it wrote."""

import awkward as ak
import numpy as np
import pytest

from hepclass.data.frames import InMemoryTable
from hepclass.data.readers import pieces
from hepclass.data.selection import Selector
from hepclass.data.sources import find_sources
from hepclass.engine.executor import Executor
from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from hepclass.recipe import Recipe
from tests.data.tables import ROOT_MADE, computed, reader, split_samples
from tests.support import stored

VECTORS = ROOT_MADE / "vectors.root"
ENTRY = np.arange(6)
PT, ETA, PHI = 10.0 + ENTRY, 0.5 * ENTRY - 1.2, ENTRY - 2.5
PLANE = {"X": PT * np.cos(PHI), "Y": PT * np.sin(PHI)}
SPACE = PLANE | {"Z": PT * np.sinh(ETA), "Eta": ETA, "Phi": PHI}
LORENTZ = SPACE | {"Pt": PT, "M": 5 + 0 * PT, "E": np.hypot(5, PT * np.cosh(ETA))}


@pytest.fixture(scope="module")
def table():
    return reader(VECTORS)


@pytest.mark.parametrize("level", [0, 99])
@pytest.mark.parametrize(
    ("names", "methods"),
    [
        ("tlv ptm pte xym xyt", LORENTZ),
        ("tv3_ xyz rho cyl polar", SPACE),
        ("tv2_ xy circle", PLANE),
    ],
)
def test_every_class(table, names, methods, level):
    for name in names.split():
        for method, expected in methods.items():
            found = computed(table, f"{name}{level}.{method}()")[:6]
            np.testing.assert_allclose(found, expected, rtol=1e-5, err_msg=f"{name}.{method}")


@pytest.mark.parametrize("name", ["tlvs0", "tlvs1", "ptms0", "ptms1", "ptms99", "clones99"])
def test_lists_of_vectors(table, name):
    expected = {
        f"@{name}.size() + Length$({name})": 2 * (ENTRY % 3),
        f"Sum$({name}.Pt())": PT * (ENTRY % 3),
        f"{name}[1].Eta()": np.where(ENTRY % 3 == 2, ETA, np.nan),
        f"{name}[{name}.Pt() > 11.5].at(0).M()": [np.nan, np.nan, 5, np.nan, 5, 5],
    }
    for text, values in expected.items():
        np.testing.assert_allclose(computed(table, text)[:6], values, err_msg=text)


def test_members_and_other_spellings(table):
    for text in ("ptm99.fCoordinates.fPt", "ptm1->Pt()", "dotted.pt()", "tlv1.fP.Perp()"):
        np.testing.assert_allclose(computed(table, text)[:6], PT)
    np.testing.assert_allclose(computed(table, "tlvs0[0].fP.fX")[1], PLANE["X"][1])
    assert computed(ROOT_MADE / "packed.root", "track.p4.M() + Sum$(tracks.p4.Pt())")[2] == 22
    assert computed(ROOT_MADE / "packed.root", "@tracks.size()").tolist() == [0, 1, 2] * 2
    assert computed(ROOT_MADE / "rntuple_traits.root", "ptm.Pt() + Sum$(ptms.M())")[5] == 11


def test_names_that_differ_between_the_classes(table):
    found = [computed(table, text)[0] for text in ("tlv0.Rho()", "ptm0.Rho()", "tv2_0.Phi()")]
    np.testing.assert_allclose(found, [10 * np.cosh(1.2), 10, 2 * np.pi - 2.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tlv0", r"as in tlv0.Pt\(\)"),
        ("tlv0.PT()", "no method 'PT'. Did you mean"),
        ("tv3_0.M()", "3 dimensions has no method 'M'"),
        ("tlv0.fE.Pt()", "is not a column of them"),
        ("(tlv0 + tlv1).M()", "invariant_mass"),
        ("tlv0.DeltaR(tlv1)", r"Write delta_r\(a.Eta\(\)"),
        ("tlvs0.Pt()", "a value per object"),
        ("clones0.Pt()", "holds TClonesArray"),
    ],
)
def test_refusals(table, text, message):
    with pytest.raises(InputError, match=message):
        computed(table, text)


def test_vectors_as_features_give_the_folds_without_an_id(tmp_path):
    sample = {"files": str(VECTORS), "selection": "tlv99.Pt() > 0", "define": {"x": "lead.Pt()"}}
    split_samples(tmp_path, sample, define={"lead": "tlvs99[0]"})
    events = stored(tmp_path / "a.yaml", "S")
    np.testing.assert_allclose(events.x, np.where(ENTRY % 3, PT, np.nan), rtol=1e-6)
    assert events.identity.nunique() == 5  # Two events have no vector.


def test_a_variation_replaces_a_whole_vector():
    def varied(**replacements):
        selector = Selector(Recipe(features={"x": "tlv0.Rho()"}), replacements=replacements)
        (piece,) = pieces(find_sources([VECTORS]), selector.columns, Executor(1))
        return selector(piece).features[:6, 0]

    np.testing.assert_allclose(varied(tlv0="ptm0"), PT)
    with pytest.raises(InputError, match="Replace 'tlv0' as a whole"):
        varied(**{"tlv0.fE": "tlv1.fE"})


def test_a_table_in_memory():
    events = ak.Array([{"ll": {"fP": {"fX": 3.0, "fY": 4.0, "fZ": 0.0}, "fE": 13.0}}])
    chunk = InMemoryTable(events).read(["ll"])
    assert parse("ll.M()").values(chunk.columns, chunk.length).tolist() == [12]

import numpy as np
import pytest

from hepclass.analysis.categories import Categories
from hepclass.config.significance import Category
from hepclass.errors import InputError
from hepclass.recipe import Recipe

SIDEBAND = {"sideband": Category(selection=["m > 140"], control=True)}
COLUMNS = {"m": np.array([125e3, 150e3]), "x": np.zeros(2)}


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(features={"x": "x"}, spectators={"m": "m / 1000"}),
        Recipe(features={"m": "log(m)"}, define={"m": "x"}),
    ],
)
def test_a_name_with_two_meanings_is_refused(recipe):
    with pytest.raises(InputError, match="'m' could mean the column or alias, or the variable"):
        Categories(SIDEBAND, recipe)


@pytest.mark.parametrize(
    ("cut", "recipe"),
    [
        ("gev > 140", Recipe(features={"m": "log(m)"}, spectators={"gev": "m / 1000"})),
        ("m > 140e3", Recipe(features={"m": "m"})),
        ("m > 140", Recipe(features={"m": "m"}, define={"m": "m / 1000"})),
    ],
)
def test_a_name_with_one_meaning_keeps_the_peak_blind(cut, recipe):
    categories = Categories({"sideband": Category(selection=[cut], control=True)}, recipe)
    assigned = categories.assign(COLUMNS, np.zeros(2))
    assert categories.in_control(assigned.index).tolist() == [False, True]

"""How plots look. Changing these only redraws the plots."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import Field

from hepclass.config.base import OneOrMore, Settings, text_stands_for


class AxisSettings(Settings):
    """How one feature or spectator is named on an axis."""

    title: str | None = None
    """The axis title. Matplotlib's math goes between dollar signs: `$m_{4\\ell}$`."""
    unit: str | None = None
    """Shown in square brackets after the title."""


class ProcessSettings(Settings):
    """How one process is drawn."""

    label: str | None = None
    """Its name in legends and tables of yields. Math goes between dollar signs: `$t\\bar{t}$`."""
    color: str | None = None
    """A colour that matplotlib knows, such as `gold` or `'#3f90da'`."""


class PlotSettings(Settings):
    """The style and the labels of all plots."""

    style: Literal["plain", "ALICE", "ATLAS", "CMS", "LHCb"] = "plain"
    """The experiment whose mplhep style and name the plots carry."""
    label: str | None = None
    """Text after the experiment's name, such as `Internal` or `Open Data`."""
    luminosity: float | None = Field(default=None, gt=0)
    """In fb⁻¹, for the label only: it scales no weight. Default: `data.luminosity`."""
    energy: float | None = Field(default=None, gt=0)
    """Centre-of-mass energy in TeV."""
    axes: dict[str, Annotated[AxisSettings, text_stands_for("title", AxisSettings)]] = {}
    """Title and unit by feature or spectator name; plain text stands for the title."""
    processes: dict[str, Annotated[ProcessSettings, text_stands_for("label", ProcessSettings)]] = {}
    """Label and colour by group, or by sample if it has no group; plain text is the label."""
    order: list[str] = []
    """Backgrounds from the top of a stack down. The others follow, the largest first."""
    results: OneOrMore[str] = []
    """Further results that get all the plots of the best one, such as the ranking. Each is named
    as in the tables, `bdt` or `'bdt, X600'`, and `*` matches any text."""
    pdf: bool = True
    """Write each plot as PDF beside its PNG."""
    dpi: int = Field(default=110, ge=50, le=600)
    """Resolution of the PNG files."""

    def asks_for(self, label: str) -> bool:
        return any(label == each or fnmatchcase(label, each) for each in self.results)

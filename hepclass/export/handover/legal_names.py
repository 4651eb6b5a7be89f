"""Names that all three fitters accept, and that stay different when they are joined.

The fitters join regions, processes and systematics with underscores, so the systematic `b_c` of
the process `a` would otherwise overwrite the systematic `c` of the process `a_b`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, count, product
from typing import NamedTuple, Self

from hepclass.export.handover.templates import OBSERVATION, SIDES, FitTemplates
from hepclass.export.names import identifier

# TRExFitter gives these a meaning in lists of regions and samples.
_LIST_WORDS = ("all", "ALL", "All", "none", "NONE", "None")
# Variables of the fitters' workspaces, and the words that start the other lines of a datacard.
_TAKEN_PARAMETERS = """r mu MH ONE ZERO Lumi CMS_th1x CMS_channel model_s model_b data_obs
    imax jmax kmax shapes bin observation process rate nuisance"""


class LegalNames(NamedTuple):
    """Each by the user's name. All fits of an export share them."""

    regions: dict[str, str]
    processes: dict[str, str]
    parameters: dict[str, str]

    @classmethod
    def for_fits(cls, fits: Sequence[FitTemplates]) -> Self:
        regions = different_names(
            (each.name for fit in fits for each in fit.channels), lambda name: [name], _LIST_WORDS
        )

        def with_regions(process: str) -> list[str]:
            pairs = ((f"{each}_{process}", f"{process}_{each}") for each in regions.values())
            return list(chain.from_iterable(pairs))

        processes = different_names(
            (name for fit in fits for name in fit.processes),
            with_regions,
            [joined for name in (OBSERVATION, *_LIST_WORDS) for joined in with_regions(name)],
        )
        nominal = [joined for name in processes.values() for joined in with_regions(name)]

        def with_processes(name: str) -> list[str]:
            # Combine adds NAME_In and NAME_Pdf for each constraint.
            own = [f"/{name}", f"/{name}_In", f"/{name}_Pdf"]
            return own + [f"{start}_{name}{side}" for start, side in product(nominal, SIDES)]

        parameters = different_names(
            (name for fit in fits for name in (*fit.free, *fit.systematics)),
            with_processes,
            [*nominal, *(f"/{name}" for name in _TAKEN_PARAMETERS.split())],
        )
        return cls(regions, processes, parameters)

    def applied_to(self, fit: FitTemplates) -> FitTemplates:
        channels = [
            replace(
                each,
                name=self.regions[each.name],
                processes=[self.processes[name] for name in each.processes],
            )
            for each in fit.channels
        ]
        free, systematics = (
            [self.parameters[name] for name in names] for names in (fit.free, fit.systematics)
        )
        return replace(fit, channels=channels, free=free, systematics=systematics)


def different_names(
    names: Iterable[str], uses: Callable[[str], Iterable[str]], taken: Iterable[str] = ()
) -> dict[str, str]:
    """A legal name for each, so that no two have one of their `uses` in common.

    Legal names choose first, because other analyses are correlated with this one by name.

    >>> different_names(["jes-b", "jes_b", "2018", "r"], lambda name: [name], taken=["r"])
    {'jes_b': 'jes_b', 'r': 'r_2', 'jes-b': 'jes_b_2', '2018': 'x2018'}
    """
    used, chosen = set(taken), {}
    for name in sorted(dict.fromkeys(names), key=lambda name: not _is_legal(name)):
        plain = name if _is_legal(name) else identifier(name)
        candidates = chain([plain], (f"{plain}_{number}" for number in count(2)))
        chosen[name] = next(each for each in candidates if used.isdisjoint(uses(each)))
        used.update(uses(chosen[name]))
    return chosen


def _is_legal(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name))

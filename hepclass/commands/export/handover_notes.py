"""What users are told about the templates that they hand over."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from hepclass import __version__
from hepclass.arrays import group_by_key
from hepclass.commands.export.summary import ExportedFit, HandOverSummary
from hepclass.export.handover.templates import OBSERVATION, FitTemplates
from hepclass.render.formats import to_markdown
from hepclass.render.table import Cell, Item, Note, Table

_UNBLINDED = "UNBLINDED: these files hold the data of the signal regions."
# A larger change of Z, as a share and in σ, gets a warning.
_LARGE_CHANGE = 0.05


def file_name(format_name: str) -> str:
    """Not .txt, so that `*.txt` means the datacards."""
    return f"{format_name}_notes.md"


def comments(label: str, fit: FitTemplates, *, unblinded: bool) -> list[str]:
    """The first lines of a fitter's configuration. They are ASCII, which every fitter reads."""
    regions = [each.name for each in fit.channels if each.data is None]
    title = f"The templates of {label!a}, written by hepclass {__version__}."
    return [title, _UNBLINDED if unblinded else _stand_in(regions)]


def _stand_in(regions: Iterable[str]) -> str:
    return (
        f"Blind or without data: {', '.join(regions)}. There, {OBSERVATION} is the nominal "
        "background, so observed results from these files have no meaning."
    )


def instructions(summary: HandOverSummary) -> Iterator[str]:
    regions = dict.fromkeys(name for fit in summary.fits for name in fit.without_data)
    yield _UNBLINDED if summary.unblinded else _stand_in(regions)
    first, blind = summary.fits[0], not summary.unblinded
    names = [Path(each).name for each in first.files]
    if summary.format == "combine":
        card = f"{names[0]} --rMax {first.largest_mu:g}"
        yield (
            f"In that folder, `combine -M Significance {card}{' -t -1 --expectSignal 1' * blind}` "
            f"gives Z, and `combine -M AsymptoticLimits {card}{' --run blind' * blind}` the limit."
        )
    else:
        yield (
            f"In that folder, cabinetry reads {names[0]}, and TRExFitter reads {names[1]}. "
            "The variations are ready to fit: do not smooth or symmetrise them again."
        )
    negative = [each for fit in summary.fits for each in fit.negative_yields]
    if sources := dict.fromkeys(each.source for each in negative if each.target):
        yield (
            f"The negative yields of {', '.join(sources)} are now part of other processes, "
            "because Combine and TRExFitter would set them to zero. The totals are unchanged."
        )
    if any(each.target is None for each in negative):
        yield "Where the whole signal of a bin is negative, it is set to zero."


def warnings(summary: HandOverSummary, other_notes: Iterable[Path]) -> Iterator[str]:
    labels = group_by_key(
        (text, fit.label) for fit in summary.fits for text in dict.fromkeys(_fit_warnings(fit))
    )
    yield from (f"{'; '.join(own)}: {text}" for text, own in labels.items())
    for path in other_notes:
        if not summary.unblinded and path.is_file() and _UNBLINDED.encode() in path.read_bytes():
            yield f"This folder also holds an unblinded export. {path} lists its files."


def _fit_warnings(fit: ExportedFit) -> Iterator[str]:
    ours, theirs = fit.asymptotic_z, fit.exported_z
    if ours is not None and not abs(theirs - ours) <= _LARGE_CHANGE * max(ours, 1):
        yield (
            "The other fitters' model changes Z by over 5%, or could not be fitted. The usual "
            "causes are few simulated events in a bin, and large variations."
        )
    if fit.method != "asymptotic":
        yield "There are too few events for the asymptotic Z and limit. Use the fitter's toys."
    for each in fit.negative_yields:
        if not each.same_free_norms:
            yield (
                f"In {each.region}, a negative yield of {each.source} went to {each.target}, "
                "which has other free norms. The fit changes where those are not 1."
            )


def _tables(summary: HandOverSummary) -> Iterator[Table]:
    kind = "Observed" if summary.unblinded else "Expected"
    yield Table(
        f"Written to {Path(summary.notes).parent}",
        ["Fit", "Files", "Z in hepclass", "Z of the export"],
        [
            [f.label, ", ".join(Path(name).name for name in f.files), f.asymptotic_z, f.exported_z]
            for f in summary.fits
        ],
        caption=f"{kind} and asymptotic. Your fitter should give nearly the last column.",
    )
    names = [[kind, *pair] for kind, own in summary.renamed.items() for pair in own.items()]
    if names:
        yield Table("Changed names", ["Among the", "In hepclass", "In the export"], names)
    moved: list[list[Cell]] = [
        [fit.label, each.region, each.source, each.events, each.target or "set to zero"]
        for fit in summary.fits
        for each in fit.negative_yields
    ]
    if moved:
        columns = ["Fit", "Region", "Process", "Events", "Now in"]
        yield Table("Negative yields", columns, moved, detail=True)


def view(summary: HandOverSummary) -> list[Item]:
    lines = [*instructions(summary), f"This is also in {summary.notes}."]
    return [*_tables(summary), *map(Note, lines)]


def notes_text(summary: HandOverSummary) -> str:
    title = f"Templates as {summary.format}, written by hepclass {__version__}."
    tables = map(to_markdown, _tables(summary))
    return "\n\n".join([title, *instructions(summary), *summary.warnings, *tables]) + "\n"

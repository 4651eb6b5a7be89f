"""The configurations with which cabinetry and TRExFitter read the templates."""

from collections import Counter
from collections.abc import Iterator

import yaml

from hepclass.export.handover.templates import OBSERVATION, SIDES, Effect, FitTemplates, Setup
from hepclass.stats.likelihood import SIGNAL_STRENGTH


def cabinetry_config(fit: FitTemplates, setup: Setup) -> str:
    samples = [
        {
            "Name": name,
            "SamplePath": name,
            "Regions": fit.regions_of(name),
            "DisableStaterror": signal or fit.constraint == "none",
        }
        for name, signal in fit.processes.items()
    ]
    config = {
        "General": {
            "Measurement": setup.name,
            "POI": SIGNAL_STRENGTH,
            "InputPath": setup.root_file + ":{RegionPath}/{SamplePath}{VariationPath}",
            "VariationPath": "",
            "HistogramFolder": f"{setup.name}.cabinetry/",
        },
        "Regions": [{"Name": each.name, "RegionPath": each.name} for each in fit.channels],
        "Samples": [{"Name": OBSERVATION, "SamplePath": OBSERVATION, "Data": True}, *samples],
        "NormFactors": [
            {"Name": name, "Regions": regions, "Samples": own, "Nominal": 1, "Bounds": [0, largest]}
            for name, regions, own, largest in _norm_factors(fit, setup)
        ],
        "Systematics": [_cabinetry_systematic(*each) for each in _named_effects(fit)],
    }
    filled = {key: value for key, value in config.items() if value}
    comments = "".join(f"# {comment}\n" for comment in setup.comments)
    return comments + yaml.safe_dump(filled, sort_keys=False, default_flow_style=None, width=100)


def _cabinetry_systematic(name: str, effect: Effect) -> dict[str, object]:
    sides: list[dict[str, object]] = (
        [{"Normalization": round(factor - 1, 12)} for factor in effect.factors]
        if effect.factors
        else [{"VariationPath": f"_{effect.systematic}{side}"} for side in SIDES]
    )
    return {
        "Name": name,
        "ModifierName": effect.systematic,
        "Type": "Normalization" if effect.factors else "NormPlusShape",
        "Regions": effect.regions,
        "Samples": effect.processes,
        **dict(zip(SIDES, sides, strict=True)),
    }


def trexfitter_config(fit: FitTemplates, setup: Setup) -> str:
    comments = "".join(f"% {comment}\n" for comment in setup.comments)
    return "\n".join([comments, *_trexfitter_blocks(fit, setup)])


def _trexfitter_blocks(fit: FitTemplates, setup: Setup) -> Iterator[str]:
    statistics = (
        {"MCstatThreshold": "NONE"}
        if fit.constraint == "none"
        else {"MCstatConstraint": fit.constraint.upper()}
    )
    source = {"HistoPath": '"."', "HistoFile": f'"{setup.root_file.removesuffix(".root")}"'}
    yield _block("Job", setup.name, POI=SIGNAL_STRENGTH, ReadFrom="HIST", **source, **statistics)
    blind = str(any(each.data is None for each in fit.channels)).upper()
    yield _block("Fit", "fit", FitType="SPLUSB", FitRegion="CRSR", FitBlind=blind, POIAsimov=1)
    yield _block("Limit", "limit", LimitType="ASYMPTOTIC", LimitBlind=blind)
    for each in fit.channels:
        yield _block(
            "Region",
            each.name,
            Type="CONTROL" if each.control else "SIGNAL",
            DataType="ASIMOV" if each.data is None else "DATA",
            HistoName=f'"{each.name}/"',
        )
    yield _block("Sample", OBSERVATION, Type="DATA", HistoNameSuff=f'"{OBSERVATION}"')
    for name, signal in fit.processes.items():
        yield _block(
            "Sample",
            name,
            Type="SIGNAL" if signal else "BACKGROUND",
            HistoNameSuff=f'"{name}"',
            Regions=fit.regions_of(name),
            UseMCstat=str(not signal).upper(),
        )
    for name, regions, own, largest in _norm_factors(fit, setup):
        yield _block(
            "NormFactor", name, Nominal=1, Min=0, Max=largest, Regions=regions, Samples=own
        )
    for name, effect in _named_effects(fit):
        sides = (
            {f"Overall{s}": f"{f - 1:.10g}" for s, f in zip(SIDES, effect.factors, strict=True)}
            if effect.factors
            else {f"HistoNameSuf{side}": f'"_{effect.systematic}{side}"' for side in SIDES}
        )
        yield _block(
            "Systematic",
            name,
            NuisanceParameter=f'"{effect.systematic}"',
            Type="OVERALL" if effect.factors else "HISTO",
            Regions=effect.regions,
            Samples=effect.processes,
            **sides,
        )


def _block(kind: str, name: str, **settings: object) -> str:
    lines = (
        f"  {key}: {','.join(value) if isinstance(value, list) else value}\n"
        for key, value in settings.items()
    )
    return f'{kind}: "{name}"\n' + "".join(lines)


def _norm_factors(
    fit: FitTemplates, setup: Setup
) -> Iterator[tuple[str, list[str], list[str], float]]:
    """Each one's name, regions, processes and upper bound."""
    signals = [name for name, signal in fit.processes.items() if signal]
    yield SIGNAL_STRENGTH, [each.name for each in fit.channels], signals, setup.largest_mu
    for name in fit.free:
        if places := fit.scaled_by(name):
            regions, own = (list(dict.fromkeys(each)) for each in zip(*places, strict=True))
            yield name, regions, own, setup.largest_factors[name]


def _named_effects(fit: FitTemplates) -> Iterator[tuple[str, Effect]]:
    """Both fitters need a name for each piece of a systematic. No legal name has a hyphen."""
    pieces = Counter[str]()
    for effect in fit.effects():
        name = effect.systematic
        pieces[name] += 1
        yield (name if pieces[name] == 1 else f"{name}-{pieces[name]}"), effect

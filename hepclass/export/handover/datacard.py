"""The datacard for Combine."""

from collections.abc import Iterator, Sequence

from hepclass.export.handover.templates import Channel, FitTemplates, Setup

# Up to this many effective events in a bin, autoMCStats has a Poisson for each process.
_POISSON_THRESHOLDS = {"poisson": 10, "gaussian": 0}
_RULE = "-" * 40


def datacard(fit: FitTemplates, setup: Setup) -> str:
    channels, processes = fit.channels, list(fit.processes)
    columns = [
        (channel, channel.processes.index(name))
        for channel in channels
        for name in processes
        if name in channel.processes
    ]
    names = [channel.processes[row] for channel, row in columns]
    first_id = 1 - sum(fit.processes.values())  # Signals have the ids up to 0.
    systematics = list(_systematics(fit, columns))
    table = _aligned(
        ["bin", "", *(channel.name for channel, _ in columns)],
        ["process", "", *names],
        ["process", "", *(str(first_id + processes.index(name)) for name in names)],
        ["rate", "", *(f"{channel.nominal[row].sum():.10g}" for channel, row in columns)],
        *systematics,
    )
    lines = [
        *(f"# {comment}" for comment in setup.comments),
        f"imax {len(channels)}",
        f"jmax {len(processes) - 1}",
        f"kmax {len(systematics)}",
        _RULE,
        f"shapes * * {setup.root_file} $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC",
        _RULE,
        *_aligned(
            ["bin", *(each.name for each in channels)],
            ["observation", *(f"{each.observed.sum():.12g}" for each in channels)],
        ),
        _RULE,
        *table[:4],
        _RULE,
        *table[4:],
        *(
            f"{name} rateParam {region} {process} 1 [0,{setup.largest_factors[name]:g}]"
            for name in fit.free
            for region, process in fit.scaled_by(name)
        ),
    ]
    if fit.constraint != "none":
        lines.append(f"* autoMCStats {_POISSON_THRESHOLDS[fit.constraint]}")
    return "\n".join(lines) + "\n"


def _systematics(fit: FitTemplates, columns: Sequence[tuple[Channel, int]]) -> Iterator[list[str]]:
    for at, (name, is_shape) in enumerate(zip(fit.systematics, fit.is_shape, strict=True)):
        cells = [
            ("1" if is_shape else _kappa(*channel.factors[at, :, row]))
            if channel.affected[at, row]
            else "-"
            for channel, row in columns
        ]
        if set(cells) != {"-"}:
            yield [name, "shape" if is_shape else "lnN", *cells]


def _kappa(up: float, down: float) -> str:
    """One number means κ up and 1/κ down.

    >>> _kappa(1.1, 0.9), _kappa(1.25, 0.8)
    ('0.9/1.1', '1.25')
    """
    return f"{up:.10g}" if abs(up * down - 1) < 1e-10 else f"{down:.10g}/{up:.10g}"


def _aligned(*rows: list[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

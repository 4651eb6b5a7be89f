"""Running the small analysis of the `config` fixture in this process, and seeing what it redid."""

from hepclass.commands.run.work import run
from hepclass.commands.stages import open_analysis
from hepclass.engine.progress import Progress

RESULTS = {"train", "validate", "roc", "significance", "report"}
FOLDS = {"fold-0-a", "fold-0-b"}
EVERYTHING = {"split", "model-a", "model-b"} | FOLDS | RESULTS


def opened(config, *overrides):
    return open_analysis(config, overrides=overrides, threads=1, progress=Progress(quiet=True))


def redone(config, *overrides):
    def stamps():
        records = (config.parent / "out/.hepclass").glob("*.json")
        return {(path.stem, path.stat().st_mtime_ns) for path in records}

    before = stamps()
    with opened(config, *overrides) as analysis:
        run(analysis, plots=False)
    return {unit for unit, _ in stamps() - before} & EVERYTHING

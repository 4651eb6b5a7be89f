"""Running the small analysis of the `config` fixture in this process, and seeing what it redid."""

from hepclass.commands.run.work import run
from tests.support import opened

RESULTS = {"train", "validate", "roc", "significance", "report"}
FOLDS = {"fold-0-a", "fold-0-b"}
EVERYTHING = {"split", "model-a", "model-b"} | FOLDS | RESULTS


def redone(config, *overrides):
    def stamps():
        records = (config.parent / "out/.hepclass").glob("*.json")
        return {(path.stem, path.stat().st_mtime_ns) for path in records}

    before = stamps()
    with opened(config, *overrides) as analysis:
        run(analysis, plots=False)
    return {unit for unit, _ in stamps() - before} & EVERYTHING

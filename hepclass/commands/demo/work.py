"""Writing the demo's files into a folder."""

from pathlib import Path

from hepclass.commands.demo.files import SEED, config_text, write_samples
from hepclass.engine.output import OutputFolder, Staging
from hepclass.files import digest

_CONFIG = "demo.yaml"


def write_demo(folder: Path) -> Path:
    """Write `demo.yaml` and `sample_data/` unless they are there, and give the config's path."""

    def write(staging: Staging) -> None:
        staging.write_text(_CONFIG, config_text())
        write_samples(staging.path("sample_data"))

    OutputFolder(folder).refresh("demo", digest([SEED, config_text()]), write)
    return folder / _CONFIG

"""One folder for each command. The command line, `run` and the report follow from this list.

A folder has `options.py`, whose function of the command's name is its command line. One that stores
a result also has `stage.py`, which declares it: see `hepclass.engine.stage`.
"""

COMMANDS = (
    "demo",
    "init",
    "inspect",
    "run",
    "split",
    "train",
    "validate",
    "cv",
    "roc",
    "explain",
    "reweight",
    "significance",
    "report",
    "apply",
    "export",
    "fit",
    "ftest",
    "schema",
)

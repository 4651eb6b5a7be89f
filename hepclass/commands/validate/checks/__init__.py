"""One file for each check, which defines `CHECK`: see `hepclass.commands.validate.check`.

The summary, the tables, the plots and `validation.required` all follow this list, in its order.
"""

CHECKS = [
    "overtraining",
    "loss",
    "folds",
    "calibration",
    "closure",
    "inputs",
    "importance",
    "sculpting",
    "flatness",
    "data",
    "confusion",
]

"""The same jobs with hep_ml: `flat` or `reweight`, a folder, names."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def flat(folder: Path, setup: str, label: str, variables: str, features: str) -> object:
    from hep_ml import losses
    from hep_ml.gradientboosting import UGradientBoostingClassifier

    tables = [pd.read_parquet(folder / f"{name}.parquet") for name in ("background", "signal")]
    kind, strength, power = setup.split(":")
    loss = getattr(losses, f"{kind}FlatnessLossFunction")(
        variables.split(","), int(label), fl_coefficient=float(strength), power=float(power)
    )
    model = UGradientBoostingClassifier(
        loss, n_estimators=150, max_depth=4, train_features=features.split(","), random_state=0
    )
    return model.fit(pd.concat(tables), np.repeat([0, 1], [len(each) for each in tables]))


def reweight(folder: Path, setup: str, variables: str) -> object:
    from hep_ml.reweight import FoldingReweighter, GBReweighter

    simulation, data = (pd.read_parquet(folder / f"{name}.parquet") for name in ("mc", "data"))
    model = GBReweighter()
    if setup == "folds":
        model = FoldingReweighter(model, n_folds=3, random_state=0, verbose=False)
    names = variables.split(",")
    model.fit(simulation[names], data[names], target_weight=data["w"].to_numpy())
    weights = pd.DataFrame({"weight": model.predict_weights(simulation[names])})
    weights.to_parquet(folder / "hep_ml.parquet")
    return model


if __name__ == "__main__":
    job, place, *rest = sys.argv[1:]
    fitted = {"flat": flat, "reweight": reweight}[job](Path(place), *rest)
    (Path(place) / "hep_ml.pickle").write_bytes(pickle.dumps(fitted))

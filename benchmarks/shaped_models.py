"""What a flat efficiency and `per_bin` cost in `train` and `apply`, beside the plain model."""

import argparse
import sys
from pathlib import Path

import yaml

from benchmarks import shapes
from benchmarks.flatness import DECAY, ROLES, drawn
from benchmarks.processes import fresh_folder, print_header, print_row, timed

MODELS = {
    "plain": {},
    "flat_in_2": {"decorrelate": {"variables": ["m12", "m13"], "class": "signal"}},
    "flat_in_3": {"decorrelate": {"variables": ["m12", "m13", "time"], "class": "signal"}},
    "per_bin": {"per_bin": {"time": [0, 0.3, 0.7, 1.5, 50]}},
}


def measure(folder: Path, n: int, threads: int) -> None:
    files = [folder / f"{role}.parquet" for role in ROLES]
    for path, table in zip(files, drawn(shapes.dalitz, n, 0), strict=True):
        table.to_parquet(path)
    samples = {role: {"role": role, "files": f"{role}.parquet"} for role in ROLES}
    config = {
        "output": "out",
        "data": {"event_id": "event", "samples": samples},
        "features": DECAY,
        "spectators": ["m12", "m13", "time"],
        "models": {name: {"type": "auto", "effort": "fast"} | own for name, own in MODELS.items()},
    }
    (path := folder / "a.yaml").write_text(yaml.safe_dump(config))

    def seconds(*arguments: object) -> str:
        run = timed(sys.executable, "-m", "hepclass", *arguments, "--threads", threads)
        return f"{run.seconds:.1f}"

    seconds("split", path)
    for name in MODELS:
        model, training = (
            folder / f"out/models/{name}.hepclass",
            seconds("train", path, "--model", name),
        )
        scoring = seconds("apply", model, *files, "-o", folder / f"{name}.parquet")
        print_row([f"{n:,}", name, training, scoring, f"{model.stat().st_size / 1e6:.1f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[10_000, 1_000_000])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print_header("Events", "Model", "`train`, s", "`apply`, s", "File, MB")
    for n in options.events:
        with fresh_folder() as folder:
            measure(Path(folder), n, options.threads)


if __name__ == "__main__":
    main()

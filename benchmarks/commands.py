"""Every command from start to end, on two sizes of input."""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.common import heading, row, run_command, timed
from benchmarks.inputs import SIZES, Inputs

COMMANDS = {
    "trips scan": "trips.csv --out out.csv",
    "trips pairs": "trips.csv --threshold 0.9 --out out.csv",
    "trips nearest": "trips.csv --trip T000101 --out out.csv",
    "trips hash": "trips.csv --out out.csv",
    "vectors pairs": "vectors.csv --metric cosine --out out.csv",
    "vectors nearest": "vectors.csv --metric cosine --out out.csv",
    "vectors hash": "vectors.csv --metric cosine --out out.csv",
    "fraud train": "payments.csv --model model",
    "fraud score": "payments.csv --model model --out out.csv",
    "text concepts": "apps.csv --out concepts",
    "text search": "concepts chess",
    "text duplicates": "apps.csv --out out.csv",
    "text words": "apps.csv --out words",
    "recommend": "log.csv --users users.csv --items items.csv --out out.csv",
}


def costs(inputs: Inputs) -> dict[str, tuple[float, float]]:
    with contextlib.chdir(inputs.folder):
        return {
            name: run_command(*f"{name} {rest} --workspace workspace".split())
            for name, rest in COMMANDS.items()
        }


def main() -> None:
    run_command("engine", "prepare")
    with tempfile.TemporaryDirectory() as folder:
        costs(Inputs.write(Path(folder, "compiling"), 1))
        sizes = [costs(Inputs.write(Path(folder, size), times)) for size, times in SIZES.items()]
    heading("Whole commands", "Command", *(f"{s}, {unit}" for unit in ("s", "GB") for s in SIZES))
    row("`--help`", f"{timed(partial(run_command, '--help'), 5)[1]:.1f}", "", "", "")
    for name in COMMANDS:
        row(f"`{name}`", *(f"{size[name][unit]:.1f}" for unit in (0, 1) for size in sizes))


if __name__ == "__main__":
    main()

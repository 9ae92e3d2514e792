"""Reads the trip files that a command names."""

from argparse import Namespace
from pathlib import Path

from core.cli.common import say, spelling_from
from core.files.tables import read_path
from core.trips.columns import Reading, describe_reading
from core.trips.dataset import Dataset, load_trips
from core.trips.roles import ROLES


def read_trips(paths: list[Path], options: Namespace) -> Dataset:
    roles = {role: getattr(options, f"role {role}") for role in ROLES}
    reading = Reading(
        {role: column for role, column in roles.items() if column is not None},
        options.order and options.order == "lat-lon",
        spelling_from(options),
        options.fix_every,
    )
    files = [read_path(path, options.encoding) for path in paths]
    dataset = load_trips([(raw, reading) for raw in files])
    for raw in files:
        say(f"Read {raw.name}: {describe_reading(raw.table, reading)}")
    return dataset

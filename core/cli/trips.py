"""`retrace trips ...`"""

from argparse import Namespace
from pathlib import Path

from core.cli.common import progress_to_stderr, say, settings_from
from core.engine.session import Engine
from core.files import export
from core.files.tables import read_path
from core.files.values import Spelling
from core.lsh.join import JoinSettings
from core.trips.cells import Grid
from core.trips.columns import Reading, describe_reading
from core.trips.dataset import Dataset, Finding, load_trips
from core.trips.pairs import PairSettings, find_pairs
from core.trips.roles import ROLES
from core.trips.scan.job import ScanSettings, scan_trips
from core.workspace.store import Workspace


def pairs(options: Namespace) -> None:
    grid, join = settings_from(options, Grid), settings_from(options, JoinSettings)
    settings = settings_from(options, PairSettings, grid=grid, join=join)
    export.check_destination(options.out, options.files)
    engine, workspace = Engine(options.spark), Workspace(options.workspace)
    engine.warm_up()
    run = find_pairs(
        _load(options.files, options), settings, engine, workspace, progress_to_stderr()
    )
    _report(run.findings)
    export.write(run.listing(), options.out)
    say(f"Wrote {len(run.pairs):,} pairs to {options.out}")


def scan(options: Namespace) -> None:
    settings = settings_from(options, ScanSettings)
    export.check_destination(options.out, options.files + options.history)
    engine, workspace = Engine(options.spark), Workspace(options.workspace)
    engine.warm_up()
    dataset = _load(options.files, options)
    history = _load(options.history, options) if options.history else None
    _report(dataset.findings)
    run = scan_trips(dataset, settings, engine, workspace, progress_to_stderr(), history)
    export.write(run.listing(), options.out)
    say(run.coverage())
    say(f"Flagged {run.count_flagged():,} of {len(dataset.trips):,} trips. Wrote {options.out}")


def demo(options: Namespace) -> None:
    from core.trips.demo.fleet import DemoSettings, simulate_fleet

    export.check_destination(options.out, [])
    trips = simulate_fleet(settings_from(options, DemoSettings))
    export.write(trips, options.out)
    say(f"Wrote {len(trips):,} simulated trips to {options.out}")


def _load(paths: list[Path], options: Namespace) -> Dataset:
    roles = {role: getattr(options, f"role {role}") for role in ROLES}
    day_first = options.dates and options.dates == "day-first"
    reading = Reading(
        {role: column for role, column in roles.items() if column is not None},
        options.order and options.order == "lat-lon",
        Spelling(options.decimal, day_first, options.timezone),
        options.fix_every,
    )
    files = [read_path(path, options.encoding) for path in paths]
    dataset = load_trips([(raw, reading) for raw in files])
    for raw in files:
        say(f"Read {raw.name}: {describe_reading(raw.table, reading)}")
    return dataset


def _report(findings: list[Finding]) -> None:
    for finding in findings:
        say(f"{finding.what}: {finding.count:,} ({finding.action.lower()})")

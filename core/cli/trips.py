"""`retrace trips ...`"""

from argparse import Namespace
from dataclasses import replace

import pyarrow as pa

from core.cli.common import progress_to_stderr, say, settings_from, write
from core.cli.trip_files import read_trips
from core.engine.session import Engine
from core.files import export
from core.lsh.index import Search
from core.lsh.join import JoinSettings
from core.trips.cells import Grid
from core.trips.dataset import Finding
from core.trips.nearest import TripIndex
from core.trips.pairs import PairSettings, find_pairs, hash_trips
from core.trips.scan.job import ScanSettings, scan_trips
from core.workspace.store import Workspace


def pairs(options: Namespace) -> None:
    settings = PairSettings(settings_from(options, Grid), settings_from(options, JoinSettings))
    export.check_destination(options.out, options.files + options.against)
    engine, workspace = Engine(options.spark), Workspace(options.workspace)
    engine.warm_up()
    dataset = read_trips(options.files, options)
    if options.against:
        settings = replace(settings, against_from=len(dataset.trips))
        dataset = dataset.followed_by(read_trips(options.against, options))
    run = find_pairs(dataset, settings, engine, workspace, progress_to_stderr())
    _report(run.findings)
    write(run.listing(), "pairs", options.out)


def nearest(options: Namespace) -> None:
    grid, search = settings_from(options, Grid), settings_from(options, Search)
    export.check_destination(options.out, options.files)
    index = TripIndex(read_trips(options.files, options), grid, Workspace(options.workspace))
    asked = pa.concat_tables(index.find(trip_id) for trip_id in dict.fromkeys(options.trip))
    trips = [asked.slice(row, 1) for row in range(len(asked))]
    found = [index.listing(trip, index.neighbours(trip, search)) for trip in trips]
    write(pa.concat_tables(found), "neighbours", options.out)


def hash(options: Namespace) -> None:
    settings = PairSettings(settings_from(options, Grid), settings_from(options, JoinSettings))
    export.check_destination(options.out, options.files)
    write(hash_trips(read_trips(options.files, options), settings), "rows of hashes", options.out)


def scan(options: Namespace) -> None:
    settings = settings_from(options, ScanSettings)
    export.check_destination(options.out, options.files + options.history)
    engine, workspace = Engine(options.spark), Workspace(options.workspace)
    engine.warm_up()
    dataset = read_trips(options.files, options)
    history = read_trips(options.history, options) if options.history else None
    _report(dataset.findings)
    run = scan_trips(dataset, settings, engine, workspace, progress_to_stderr(), history)
    export.write(run.listing(), options.out)
    say(run.coverage())
    say(f"Flagged {run.count_flagged():,} of {len(dataset.trips):,} trips. Wrote {options.out}")


def demo(options: Namespace) -> None:
    from core.trips.demo.fleet import DemoSettings, simulate_fleet

    export.check_destination(options.out, [])
    write(simulate_fleet(settings_from(options, DemoSettings)), "simulated trips", options.out)


def _report(findings: list[Finding]) -> None:
    for finding in findings:
        say(f"{finding.what}: {finding.count:,} ({finding.action.lower()})")

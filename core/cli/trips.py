"""`retrace trips ...`"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from core.cli.common import (
    file_options_from,
    progress_to_stderr,
    say,
    say_findings,
    settings_from,
    write,
)
from core.cli.trip_files import read_trips, reading_from
from core.engine.jobs import Progress
from core.engine.parcels import Parcels
from core.engine.places import Place
from core.engine.session import Engine
from core.engine.writing import write_in_place
from core.errors import RetraceError
from core.files import export
from core.files.raw import FileOptions
from core.lsh.index import Search
from core.lsh.join import JoinSettings
from core.trips.cells import Grid
from core.trips.dataset import Dataset
from core.trips.in_place import Source
from core.trips.nearest import TripIndex
from core.trips.pairs import PairSettings, find_pairs, hash_trips
from core.trips.pairs_in_place import pairs_in_place
from core.trips.scan.job import ScanSettings, scan_in_place, scan_trips
from core.workspace.store import Workspace

ONE_KIND = "Name either files of this machine, or URLs and tables for Spark to read; not both."


def pairs(options: Namespace) -> None:
    settings = PairSettings(settings_from(options, Grid), settings_from(options, JoinSettings))
    engine, workspace, progress = _begin(options, options.against)
    trips, others = _read(options.files, options), _read(options.against, options)
    assert trips
    if isinstance(trips, Source) and not isinstance(others, Dataset):
        run = pairs_in_place(trips, settings, engine, workspace, progress, others, options.out)
        say_findings(run.findings)
        say(f"Spark wrote {run.stored.facts['in_place']['pairs']:,} pairs to {options.out}")
        return
    if isinstance(trips, Source) or isinstance(others, Source):
        raise RetraceError(ONE_KIND)
    if others:
        settings = replace(settings, against_from=len(trips.trips))
        trips = trips.followed_by(others)
    run = find_pairs(trips, settings, engine, workspace, progress)
    say_findings(run.findings)
    _write(listing := run.listing(), options.out, engine)
    say(f"Wrote {len(listing):,} pairs to {options.out}")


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
    engine, workspace, progress = _begin(options, options.history)
    trips, history = _read(options.files, options), _read(options.history, options)
    assert trips
    if isinstance(trips, Source):
        run = scan_in_place(trips, settings, engine, workspace, progress, history, options.out)
        say_findings(run.findings)
    else:
        say_findings(trips.findings)
        run = scan_trips(trips, settings, engine, workspace, progress, history)
        _write(run.listing(), options.out, engine)
    say(run.coverage())
    say(f"Flagged {run.count_flagged():,} of {run.scanned:,} trips. Wrote {options.out}")


def demo(options: Namespace) -> None:
    from core.trips.demo.fleet import DemoSettings, simulate_fleet

    export.check_destination(options.out, [])
    write(simulate_fleet(settings_from(options, DemoSettings)), "simulated trips", options.out)


def _begin(options: Namespace, more: list[Path | Place]) -> tuple[Engine, Workspace, Progress]:
    """Refuse an output that cannot be written, and start Spark while the files are read."""
    inputs = options.files + more
    if isinstance(options.out, Path):
        if isinstance(options.files[0], Place):
            raise RetraceError(
                "What Spark reads, Spark writes. Give --out as table:NAME, or as a URL such as "
                f"{options.out.resolve().as_uri()}."
            )
        export.check_destination(options.out, [path for path in inputs if isinstance(path, Path)])
    engine = Engine(options.spark)
    engine.warm_up()
    if isinstance(options.out, Place) and isinstance(options.files[0], Path):
        options.out.check_free(engine.spark)
    return engine, Workspace(options.workspace), progress_to_stderr()


def _read(given: list[Path | Place], options: Namespace) -> Dataset | Source | None:
    paths = [path for path in given if isinstance(path, Path)]
    places = [place for place in given if isinstance(place, Place)]
    if paths and places:
        raise RetraceError(ONE_KIND)
    if places and file_options_from(options) != FileOptions():
        raise RetraceError(
            "Spark reads text files as UTF-8 with a header, and tells the separator itself. "
            "--encoding, --separator, --header and --sheet are for files of this machine."
        )
    if places:
        return Source(places, reading_from(options))
    return read_trips(paths, options) if paths else None


def _write(table: pa.Table, out: Path | Place, engine: Engine) -> None:
    if isinstance(out, Place):
        write_in_place(Parcels.of(engine, table), table.schema, out)
    else:
        export.write(table, out)

"""`retrace trips`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from retrace.cli.options import Files, Out, Session, Summary, Without, command
from retrace.cli.output import say, wrote
from retrace.settings.reading import ReadOptions
from retrace.settings.similarity import JoinSettings, SearchSettings
from retrace.settings.trips import DemoSettings, Grid, ScanSettings, TripColumns

app = App("trips", help="Find similar and replayed trips.")
BadRows = Annotated[Path | None, Parameter(help="List what cleaning met, by file and line.")]


@app.command
@command
def scan(
    session: Session,
    files: Files,
    /,
    *,
    out: Out,
    fleet: str = "main",
    history: Sequence[str] = (),
    drivers: str | None = None,
    bad_rows: BadRows = None,
    scanning: ScanSettings,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """Give every trip a fraud probability.

    :param fleet: Whose history to check against, and to add the trips to.
    :param drivers: Also write a row for each driver to this file.
    :param history: More earlier trips. Repeat it for several files.
    """
    if drivers:
        from retrace.api.files import checked_output

        checked_output(drivers, [files, list(history), out], session.workspace.engine)
    trips = _read(session, files, out, bad_rows, columns, reading)
    run = session.workspace.fleet(fleet).scan(
        trips, scanning, history=list(history), columns=columns, reading=reading, out=out
    )
    summary = wrote(run.scanned, "scores", out)
    if drivers:
        wrote(len(session.workspace.written(run.drivers, drivers)), "drivers", drivers)
    for line in (*run.notes, run.coverage()):
        say(line)
    say(run.headline())
    return summary | {
        "run_id": None if run.is_dry else run.id,
        "flagged": run.count_flagged(),
        "statuses": run.statuses,
        "damage": run.stored.metadata["damage"],
    }


@app.command
@command
def pairs(
    session: Session,
    files: Files,
    /,
    *,
    out: Out,
    against: Sequence[str] = (),
    bad_rows: BadRows = None,
    hashing: JoinSettings,
    cells: Grid,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """List the pairs of trips whose routes overlap.

    :param against: Pair the trips only with those of this file.
    """
    trips = _read(session, files, out, bad_rows, columns, reading)
    run = session.workspace.trips.pairs(
        trips, hashing, cells, against=list(against), columns=columns, reading=reading, out=out
    )
    return wrote(run.count, "pairs", out) | {"run_id": run.id}


@app.command
@command
def nearest(
    session: Session,
    files: Files,
    /,
    *,
    out: Out,
    trip: list[str],
    bad_rows: BadRows = None,
    search: SearchSettings,
    cells: Grid,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """List the trips most like the given ones.

    :param trip: A trip's id. Repeat it for more.
    """
    trips = _read(session, files, out, bad_rows, columns, reading)
    found = session.workspace.trips.nearest(
        trips, trip, search, cells, columns=columns, reading=reading, out=out
    )
    return wrote(len(found), "neighbours", out)


@app.command(name="hash")
@command
def hashes(
    session: Session,
    files: Files,
    /,
    *,
    out: Out,
    bad_rows: BadRows = None,
    hashing: Annotated[JoinSettings, Without(["exact", "max_pairs"])],
    cells: Grid,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """Write each trip's bucket in each hash table."""
    trips = _read(session, files, out, bad_rows, columns, reading)
    found = session.workspace.trips.hashes(
        trips, hashing, cells, columns=columns, reading=reading, out=out
    )
    return wrote(found.count, "rows of hashes", out)


@app.command
@command
def demo(session: Session, *, out: Out, city: DemoSettings) -> Summary:
    """Write the trips of a simulated city."""
    return wrote(len(session.workspace.trips.simulate(city, out)), "simulated trips", out)


def _read(
    session: Session,
    files: list[str],
    out: str,
    bad_rows: Path | None,
    columns: TripColumns,
    reading: ReadOptions,
) -> object:
    """The files themselves, unless they must be read first to list what cleaning met."""
    if not bad_rows:
        return files
    from retrace.api.files import account_of, checked_output, write

    engine = session.workspace.engine
    for output in (out, bad_rows):
        checked_output(output, [files], engine)
    trips = session.workspace.trips.read(files, columns, reading)
    wrote(write(account_of(trips.findings), bad_rows, engine), "rows that cleaning met", bad_rows)
    return trips

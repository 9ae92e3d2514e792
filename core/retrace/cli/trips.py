"""`retrace trips`"""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import App

from retrace.cli.options import Files, Out, Session, Summary, Without, command
from retrace.cli.output import say, wrote
from retrace.settings.reading import ReadOptions
from retrace.settings.similarity import JoinSettings, SearchSettings
from retrace.settings.trips import DemoSettings, Grid, ScanSettings, TripColumns

app = App("trips", help="Find similar and replayed trips.")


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
    run = session.workspace.fleet(fleet).scan(
        files, scanning, history=list(history), columns=columns, reading=reading, out=out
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
    hashing: JoinSettings,
    cells: Grid,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """List the pairs of trips whose routes overlap.

    :param against: Pair the trips only with those of this file.
    """
    run = session.workspace.trips.pairs(
        files, hashing, cells, against=list(against), columns=columns, reading=reading, out=out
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
    search: SearchSettings,
    cells: Grid,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """List the trips most like the given ones.

    :param trip: A trip's id. Repeat it for more.
    """
    found = session.workspace.trips.nearest(
        files, trip, search, cells, columns=columns, reading=reading, out=out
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
    hashing: Annotated[JoinSettings, Without(["exact", "max_pairs"])],
    cells: Grid,
    columns: TripColumns,
    reading: ReadOptions,
) -> Summary:
    """Write each trip's bucket in each hash table."""
    found = session.workspace.trips.hashes(
        files, hashing, cells, columns=columns, reading=reading, out=out
    )
    return wrote(found.count, "rows of hashes", out)


@app.command
@command
def demo(session: Session, *, out: Out, city: DemoSettings) -> Summary:
    """Write the trips of a simulated city."""
    return wrote(len(session.workspace.trips.simulate(city, out)), "simulated trips", out)

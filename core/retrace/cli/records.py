"""The commands on what a workspace keeps: cases, runs, fleets, erasure and backups."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from retrace.cli.options import Out, Session, Summary, command
from retrace.cli.output import say, wrote
from retrace.errors import RetraceError
from retrace.settings.cases import QueueFilter

cases = App("cases", help="List the standing cases.")
runs = App("runs", help="List, rename and delete stored runs.")
fleets = App("fleets", help="List fleets, report on one, or set for how long it keeps its data.")
deliveries = App("deliveries", help="List what a fleet was given, or withdraw some of it.")
Yes = Annotated[bool, Parameter(help="Confirm it. It cannot be undone.")]
Name = Annotated[str, Parameter(help="The fleet's name.")]


@cases.command(name="list")
@command
def list_cases(
    session: Session,
    *,
    out: Out,
    status: Literal["open", "decided", "closed", "suppressed", "all"] = "open",
    fleet: str | None = None,
    filters: QueueFilter,
) -> Summary:
    """Write a row for each case, the largest expected loss first.

    :param status: Which cases.
    :param fleet: Only this fleet's. By default, those of all fleets.
    """
    return wrote(len(session.workspace.cases(status, filters, fleet=fleet, out=out)), "cases", out)


@runs.command(name="list")
@command
def list_runs(session: Session, *, out: Out) -> Summary:
    """Write a row for each stored run, the newest first."""
    return wrote(len(session.workspace.runs(out=out)), "runs", out)


@runs.command(name="rename")
@command
def rename_run(session: Session, run_id: Annotated[str, Parameter("ID")], name: str, /) -> Summary:
    """Give a run a name of its own.

    :param run_id: The run's id.
    :param name: Its new name. With '', it is named after its data again.
    """
    session.workspace.rename_run(run_id, name)
    say(f"Renamed {run_id}")
    return {"run_id": run_id}


@runs.command(name="delete")
@command
def delete_runs(session: Session, ids: Annotated[list[str], Parameter("ID")], /) -> Summary:
    """Delete runs. The fleet's history, its cases and their verdicts stay.

    :param ids: A run's id, or that of a damaged dataset.
    """
    deleted = session.workspace.delete_runs(*ids)
    say(f"Deleted {', '.join(deleted)}")
    return {"deleted": deleted}


@fleets.command(name="list")
@command
def list_fleets(session: Session, *, out: Out) -> Summary:
    """Write a row for each fleet."""
    return wrote(len(session.workspace.fleets(out=out)), "fleets", out)


@fleets.command
@command
def overview(
    session: Session,
    *,
    out: Path,
    fleet: Name = "main",
    first: date | None = None,
    last: date | None = None,
) -> Summary:
    """Write the lead's report as one HTML file.

    :param out: The file to write.
    :param first: Its first day, as 2027-01-31. By default, it covers thirty days.
    :param last: Its last day. By default, today.
    """
    if out.suffix.lower() != ".html":
        raise RetraceError(f"The name of the output, {out}, must end in .html.")
    report = session.workspace.fleet(fleet).overview(first, last)
    out.write_text(report.to_html(), "utf-8")
    say(f"Wrote the overview to {out}")
    return {name: float(figure) for name, figure in report.figures.items()}


@fleets.command
@command
def keep(session: Session, *, days: int, fleet: Name = "main", yes: Yes = False) -> Summary:
    """Set a retention period, and delete what is older. Decided cases keep their evidence.

    :param days: Trips and payments are deleted once they are this old. 0 keeps them for ever.
    """
    _require(
        yes or not days, f"This deletes all that the fleet {fleet} has from over {days:,} days ago"
    )
    session.workspace.fleet(fleet).keep_for(days)
    say(f"The fleet {fleet} keeps its data " + (f"for {days:,} days" if days else "for ever"))
    return {"retention_days": days}


@deliveries.command(name="list")
@command
def list_deliveries(session: Session, *, out: Out, fleet: Name = "main") -> Summary:
    """Write a row for each delivery, the newest first."""
    return wrote(len(session.workspace.fleet(fleet).deliveries(out=out)), "deliveries", out)


@deliveries.command
@command
def withdraw(
    session: Session, delivery: int, /, *, fleet: Name = "main", yes: Yes = False
) -> Summary:
    """Take a delivery out of the fleet's history, and close the cases that rest on it.

    :param delivery: Its number in the list of deliveries.
    """
    _require(yes, f"This deletes what delivery {delivery} added to the fleet {fleet}")
    session.workspace.fleet(fleet).withdraw(delivery)
    say(f"Withdrew delivery {delivery}")
    return {"withdrawn": delivery}


@command
def erase(
    session: Session,
    *,
    driver: str | None = None,
    rider: str | None = None,
    card: str | None = None,
    yes: Yes = False,
) -> Summary:
    """Erase one person's id, trips and payments from the whole workspace.

    :param driver: A driver's id.
    :param rider: A rider's id.
    :param card: A card's id.
    """
    _require(yes, "This erases the person from every fleet, run and dataset")
    counts = session.workspace.erase(driver=driver, rider=rider, card=card)
    found = f"Erased {counts['trips']:,} trips and {counts['payments']:,} payments"
    say(
        found if any(counts.values()) else "No trip or payment has that id. Is it spelt exactly so?"
    )
    return counts


@command
def backup(session: Session, file: Path, /) -> Summary:
    """Copy the whole workspace into one file. The web app may go on running.

    :param file: The tar file to write.
    """
    count = session.workspace.backup(file)
    say(f"Backed up {count:,} files to {file}")
    return {"files": count, "out": str(file)}


@command
def restore(session: Session, file: Path, /) -> Summary:
    """Fill a new or empty workspace from a backup.

    :param file: A file that the command backup wrote.
    """
    session.workspace.restore(file)
    say(f"Restored {file} into {session.workspace.path}")
    return {"workspace": str(session.workspace.path)}


def _require(is_confirmed: bool, what: str) -> None:
    if not is_confirmed:
        raise RetraceError(f"{what}, and cannot be undone. Add --yes to go ahead.")

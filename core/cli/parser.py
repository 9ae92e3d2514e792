"""Every command and option. An option left out is None, and takes its default from the settings."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

from core import defaults
from core.trips.roles import ROLES


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "retrace", description="A workbench for fraud analysts. With no command, opens the web app."
    )
    parser.add_argument("--port", type=int, help="port of the web app (default: 8501 or the next)")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    _add_common(parser)
    parser.set_defaults(
        command="core.launcher:launch",
        spark=defaults.spark_url(),
        workspace=defaults.workspace_folder(),
        debug=False,
    )
    tools = parser.add_subparsers(title="tools", metavar="TOOL")
    trips = tools.add_parser("trips", help="find similar and replayed trips")
    _add_trip_commands(trips.add_subparsers(title="commands", metavar="COMMAND", required=True))
    return parser


def _add_trip_commands(commands: Any) -> None:
    scan = _command(commands, "trips", "scan", "give every trip a fraud probability")
    add = scan.add_argument_group("earlier trips").add_argument
    add("--fleet", metavar="NAME", help="whose earlier scans to check against (default: main)")
    add("--history-days", type=int, metavar="N", help="how far back; 0 for none (default: 30)")
    add("--history", type=Path, action="append", default=[], metavar="FILE", help="more of them")
    _add_trip_files(scan)

    pairs = _command(commands, "trips", "pairs", "list the pairs of trips whose routes overlap")
    _add_grid(pairs)
    _add_join(pairs)
    _add_trip_files(pairs)

    demo = _command(commands, "trips", "demo", "write the trips of a simulated city")
    demo.add_argument("--trips", type=int, metavar="N", help="how many (default: 6000)")
    demo.add_argument("--seed", type=int, help="another seed gives another city (default: 0)")


def _command(commands: Any, tool: str, name: str, purpose: str) -> ArgumentParser:
    parser = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
    parser.set_defaults(command=f"core.cli.{tool}:{name}")
    parser.add_argument("--out", type=Path, required=True, metavar="F", help="a .csv or .parquet")
    _add_common(parser)
    return parser


def _add_common(parser: ArgumentParser) -> None:
    # Suppressed defaults let these stand before or after the command's name.
    add = parser.add_argument_group("where it runs", argument_default=SUPPRESS).add_argument
    add("--spark", metavar="URL", help="local[*], spark://, yarn or sc:// (or RETRACE_SPARK)")
    add("--workspace", type=Path, metavar="DIR", help="where runs are kept (or RETRACE_WORKSPACE)")
    add("--debug", action="store_true", help="show the traceback of a failure")


def _add_grid(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("cells").add_argument
    add("--cell", dest="cell_m", type=float, metavar="METRES", help="cell size (default: 200)")
    add("--undirected", dest="directed", action="store_false", help="ignore the way of travel")


def _add_join(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("matching").add_argument
    add("--threshold", type=float, help="lowest Jaccard similarity to list (default: 0.7)")
    add("--recall", type=float, help="share of the pairs to find, at least (default: 0.99)")
    add("--exact", action="store_true", help="find every pair, without hashing")
    add("--tables", type=int, metavar="N", help="hash tables, instead of --recall")
    add("--hashes-per-table", type=int, metavar="N", help="goes with --tables")
    add("--max-pairs", type=int, metavar="N", help="refuse a longer list (default: 50 million)")


def _add_trip_files(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="CSV or Parquet")
    group = parser.add_argument_group("columns", "Each is guessed unless named; '' means none.")
    for name, role in ROLES.items():
        group.add_argument(f"--{name}", dest=f"role {name}", metavar="COL", help=role.label.lower())
    add = parser.add_argument_group("spelling").add_argument
    add("--order", choices=["lon-lat", "lat-lon"], help="within a route's points")
    add("--dates", choices=["day-first", "month-first"], help="for dates such as 2/6/13")
    add("--timezone", metavar="ZONE", help="of times that name none (default: UTC)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--fix-every", type=float, metavar="SECONDS", help="for routes with no times")
    add("--encoding", help="of CSV files, such as gb18030")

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
    vectors = tools.add_parser("vectors", help="find close numeric or 0/1 vectors")
    _add_vector_commands(vectors.add_subparsers(title="commands", metavar="COMMAND", required=True))
    return parser


def _add_trip_commands(commands: Any) -> None:
    scan = _command(commands, "trips", "scan", "give every trip a fraud probability")
    add = scan.add_argument_group("earlier trips").add_argument
    add("--fleet", metavar="NAME", help="whose earlier scans to check against (default: main)")
    add("--history-days", type=int, metavar="N", help="how far back; 0 for none (default: 30)")
    add("--history", type=Path, action="append", default=[], metavar="FILE", help="more of them")
    _add_trip_files(scan)

    pairs = _command(commands, "trips", "pairs", "list the pairs of trips whose routes overlap")
    nearest = _command(commands, "trips", "nearest", "list the trips most like the given ones")
    hashes = _command(commands, "trips", "hash", "write each trip's bucket in each hash table")
    nearest.add_argument(
        "--trip", action="append", required=True, metavar="ID", help="repeat for more"
    )
    _add_join(pairs)
    _add_search(nearest)
    for parser in (pairs, hashes):
        _add_hashing(parser, "lowest Jaccard similarity to find (default: 0.7)")
    for parser in (pairs, nearest, hashes):
        _add_grid(parser)
        _add_trip_files(parser)

    demo = _command(commands, "trips", "demo", "write the trips of a simulated city")
    demo.add_argument("--trips", type=int, metavar="N", help="how many (default: 6000)")
    demo.add_argument("--seed", type=int, help="another seed gives another city (default: 0)")


def _add_vector_commands(commands: Any) -> None:
    pairs = _command(commands, "vectors", "pairs", "list the pairs of vectors within a distance")
    nearest = _command(commands, "vectors", "nearest", "list each vector's nearest")
    hashes = _command(commands, "vectors", "hash", "write each vector's bucket in each hash table")
    nearest.add_argument(
        "--of", action="append", default=[], metavar="ID", help="only this one's; repeat for more"
    )
    _add_join(pairs)
    _add_search(nearest)
    for parser in (pairs, hashes):
        _add_hashing(parser, "largest distance to find (default: that of a typical nearest vector)")
    for parser in (pairs, nearest, hashes):
        add = parser.add_argument
        add("file", type=Path, metavar="FILE", help="CSV or Parquet")
        add("--metric", required=True, choices=["euclidean", "cosine", "hamming"])
        add("--id", metavar="COL", help="the column of ids; '' for none")
        add(
            "--column",
            action="append",
            default=[],
            metavar="COL",
            help="the list column, or repeat for each dimension",
        )
        _add_spelling(parser)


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


def _add_hashing(parser: ArgumentParser, threshold: str) -> None:
    add = parser.add_argument_group("hashing").add_argument
    add("--threshold", type=float, help=threshold)
    add("--recall", type=float, help="share of the pairs to find, at least (default: 0.99)")
    add("--tables", type=int, metavar="N", help="hash tables, instead of --recall")
    add("--hashes-per-table", type=int, metavar="N", help="goes with --tables")


def _add_join(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--exact", action="store_true", help="find every pair, without hashing")
    add(
        "--against",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="pair only with its rows",
    )
    add("--max-pairs", type=int, metavar="N", help="refuse a longer list (default: 50 million)")


def _add_search(parser: ArgumentParser) -> None:
    parser.add_argument("--top", type=int, metavar="N", help="neighbours of each (default: 40)")
    parser.add_argument("--exact", action="store_true", help="measure every row")
    parser.add_argument(
        "--probes", type=int, metavar="N", help="further buckets a table (default: 6)"
    )


def _add_spelling(parser: ArgumentParser) -> Any:
    add = parser.add_argument_group("spelling").add_argument
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="of CSV files, such as gb18030")
    return add


def _add_trip_files(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="CSV or Parquet")
    group = parser.add_argument_group("columns", "Each is guessed unless named; '' means none.")
    for name, role in ROLES.items():
        group.add_argument(f"--{name}", dest=f"role {name}", metavar="COL", help=role.label.lower())
    add = _add_spelling(parser)
    add("--order", choices=["lon-lat", "lat-lon"], help="within a route's points")
    add("--dates", choices=["day-first", "month-first"], help="for dates such as 2/6/13")
    add("--timezone", metavar="ZONE", help="of times that name none (default: UTC)")
    add("--fix-every", type=float, metavar="SECONDS", help="for routes with no times")

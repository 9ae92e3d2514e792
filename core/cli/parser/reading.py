"""Options that say how a file is read."""

from argparse import ArgumentParser
from typing import Any


def add_spelling(parser: ArgumentParser) -> Any:
    add = parser.add_argument_group("spelling").add_argument
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="of CSV files, such as gb18030")
    return add


def add_dates(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("dates").add_argument
    add("--dates", choices=["day-first", "month-first"], help="for dates such as 2/6/13")
    add("--timezone", metavar="ZONE", help="of times that name none (default: UTC)")

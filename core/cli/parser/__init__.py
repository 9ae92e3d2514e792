"""Every command and option. An option left out is None, and takes its default from the settings."""

from argparse import ArgumentParser

from core import defaults
from core.cli.parser import trips, vectors
from core.cli.parser.common import add_common


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "retrace", description="A workbench for fraud analysts. With no command, opens the web app."
    )
    parser.add_argument("--port", type=int, help="port of the web app (default: 8501 or the next)")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    add_common(parser)
    parser.set_defaults(
        command="core.launcher:launch",
        spark=defaults.spark_url(),
        workspace=defaults.workspace_folder(),
        debug=False,
    )
    tools = parser.add_subparsers(title="tools", metavar="TOOL")
    for tool in (trips, vectors):
        tool.add_commands(tools)
    return parser

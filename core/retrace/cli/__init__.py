"""The command line: it parses, calls the API and prints. Its options derive from the settings."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Group, Parameter

from retrace import Workspace, __version__
from retrace.api.engine import describe, parse_settings
from retrace.cli import engine, fraud, recommend, records, text, trips, vectors
from retrace.cli.masking import own_arguments
from retrace.cli.options import PLAIN, Session, command
from retrace.cli.output import in_options, logging_to_stderr, progress_to_stderr, say

EVERYWHERE = Group("For every command", sort_key=99)
app = App(
    "retrace",
    help="A workbench for fraud analysts. With no command, opens the web app.",
    version=f"retrace {__version__}",
    help_format="plaintext",
    default_parameter=PLAIN,
    result_action="return_value",
    exit_on_error=False,
)
for tool in (trips, vectors, text, fraud, engine):
    app.command(tool.app)
app.command(command(recommend.recommend))
for group in (records.cases, records.runs, records.fleets, records.deliveries):
    app.command(group)
for single in (records.erase, records.backup, records.restore):
    app.command(single)


@app.default
@command
def web_app(
    session: Session,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    config: Path | None = None,
    no_browser: bool = False,
) -> None:
    """A workbench for fraud analysts. With no command, opens the web app.

    :param port: The web app's port: by default 8501, or the next free one.
    :param host: The address to listen on. Beyond loopback, people must sign in.
    :param config: Sign-in and readable data (or RETRACE_CONFIG).
    :param no_browser: Do not open a browser.
    """
    from retrace.server.launcher import launch

    logging.getLogger("retrace").setLevel(logging.ERROR)  # The pages show what a job has read.
    launch(session.workspace, host, port, config, opens_browser=not no_browser)


@app.command
@command
def serve(
    session: Session,
    *,
    port: int = 8700,
    host: str = "127.0.0.1",
    fleet: str = "main",
    threshold: float = 0.1,
    app_url: str = "http://127.0.0.1:8501",
) -> None:
    """Score trips and payments over HTTP. Callers send RETRACE_API_TOKEN as a bearer token.

    :param port: The port to listen on.
    :param host: The address to listen on. Beyond loopback, put TLS in front.
    :param fleet: The fleet whose history, rules and model it uses.
    :param threshold: The probability from which a payment opens a case.
    :param app_url: Where people open the web app, for the links to cases.
    """
    from retrace.service.launcher import serve

    serve(session.workspace, fleet, threshold, host, port, app_url)


@app.meta.default
def _run(
    *arguments: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    spark: Annotated[str | None, Parameter(group=EVERYWHERE)] = None,
    spark_conf: Annotated[Sequence[str], Parameter(group=EVERYWHERE, show_default=False)] = (),
    workspace: Annotated[Path | None, Parameter(group=EVERYWHERE)] = None,
    as_json: Annotated[bool, Parameter("--json", group=EVERYWHERE)] = False,
    debug: Annotated[bool, Parameter(group=EVERYWHERE)] = False,
) -> int:
    """A workbench for fraud analysts. With no command, opens the web app.

    :param spark: local[*], spark://, sc://, yarn or k8s:// (or RETRACE_SPARK).
    :param spark_conf: Any Spark setting, as NAME=VALUE (or, best for secrets, RETRACE_SPARK_CONF).
    :param workspace: The folder where fleets and runs are kept (or RETRACE_WORKSPACE).
    :param as_json: Print a summary as JSON, for a scheduler.
    :param debug: Show the traceback of a failure.
    """
    chosen, bound, _ = app.parse_args(arguments)
    try:
        with logging_to_stderr():
            opened = Workspace(
                workspace,
                spark,
                spark_conf=parse_settings(spark_conf),
                progress=progress_to_stderr(),
            )
            summary = chosen(Session(opened, as_json), *bound.args, **bound.kwargs)
    except KeyboardInterrupt:
        say("Cancelled.")
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return 141
    except Exception as error:
        if debug:
            raise
        say(f"retrace: {(message := in_options(describe(error)))}")
        if as_json:
            print(json.dumps({"error": message}))
        return 1
    if as_json:
        print(json.dumps(summary or {}))
    return 0


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit code: 1 for bad input or a failed job, and 2 for a mistyped command."""
    try:
        return app.meta(own_arguments() if arguments is None else arguments) or 0
    except CycloptsError:
        return 2

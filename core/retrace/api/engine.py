"""The Spark that jobs run on."""

from tempfile import TemporaryDirectory

from retrace.api.workspace import Workspace
from retrace.engine.address import HIDDEN
from retrace.engine.defaults import EMBEDDED, parse_settings
from retrace.engine.workers import inspect_workers, version_mismatch
from retrace.errors import describe, reworded
from retrace.io.locations import CREDENTIALS
from retrace.settings.trips import DemoSettings


def prepare_machine() -> None:
    """Compiles the scan and archives Spark's classes, so that later jobs start sooner."""
    from retrace.engine.jvm import Jvm

    with TemporaryDirectory() as folder:
        workspace = Workspace(folder, EMBEDDED)
        workspace.fleet().scan(workspace.trips.simulate(DemoSettings(500)))
    Jvm.running({}).make_archive()


__all__ = [
    "CREDENTIALS",
    "HIDDEN",
    "describe",
    "inspect_workers",
    "parse_settings",
    "prepare_machine",
    "reworded",
    "version_mismatch",
]

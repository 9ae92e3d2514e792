"""What all browser tabs of one app share."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from core import defaults
from core.engine.jobs import Jobs
from core.engine.session import Engine
from core.workspace.store import Workspace

_lock = threading.Lock()


@dataclass(frozen=True)
class Services:
    engine: Engine
    jobs: Jobs
    workspace: Workspace


def services() -> Services:
    with _lock:
        return _services(defaults.spark_url(), defaults.workspace_folder())


@cache
def _services(spark_url: str, workspace_folder: Path) -> Services:
    engine = Engine(spark_url)
    return Services(engine, Jobs(engine), Workspace(workspace_folder))

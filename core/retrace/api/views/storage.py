"""What a workspace stores, and the workers of its Spark."""

from retrace.api.runs import differences
from retrace.engine.workers import Worker, inspect_workers, size_of
from retrace.store import storage
from retrace.store.erasure import ROLES
from retrace.store.fleets import MAIN, SIMULATED, FleetFolder
from retrace.store.folders import StoredFolder
from retrace.store.runs import MAX_TITLE_CHARS, Run
from retrace.store.storage import DATASET, INDEX, RUN, Item

__all__ = [
    "DATASET",
    "INDEX",
    "MAIN",
    "MAX_TITLE_CHARS",
    "ROLES",
    "RUN",
    "SIMULATED",
    "FleetFolder",
    "Item",
    "Run",
    "StoredFolder",
    "Worker",
    "differences",
    "inspect_workers",
    "size_of",
    "storage",
]

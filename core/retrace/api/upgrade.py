"""Brings a workspace of format 1 into format 2. If it is killed, the next start finishes it."""

import copy
import logging
from contextlib import suppress

import numpy as np

from retrace.engine.session import Engine
from retrace.errors import DamagedError
from retrace.payments.migration import migrate_payments, refile_verdicts, restore_file_labels
from retrace.payments.stored import MODEL, SCORES, PaymentRun
from retrace.store.fleets import Fleets
from retrace.store.folders import FORMAT_VERSION, WorkspaceFolder, format_of
from retrace.store.locks import locked
from retrace.store.partials import partial_folder
from retrace.trips.migration import drop_old_tables, migrate_scan

logger = logging.getLogger("retrace")


def upgrade(workspace: WorkspaceFolder) -> None:
    with locked(workspace.folder / ".upgrading"):
        if format_of(workspace.folder) == FORMAT_VERSION:  # Another process was first.
            return
        logger.info("Upgrading the workspace %s to format %s", workspace.folder, FORMAT_VERSION)
        if not workspace.fleets.folder.exists():
            # The fleets appear all at once, and until then every run keeps its old tables.
            with partial_folder(workspace.folder) as fleets:
                staged = copy.copy(workspace)
                staged.fleets = Fleets(fleets, workspace.fleets.workspace_lock)
                _build_fleets(staged)
                fleets.rename(workspace.fleets.folder)
        for run in workspace.runs.newest_first("scan"):
            if (run.folder / "signals.parquet").exists():
                drop_old_tables(run)
        workspace.mark_format(FORMAT_VERSION)


def _build_fleets(workspace: WorkspaceFolder) -> None:
    """Replays the runs in their order. What is damaged is named, and left as it is."""
    engine, subjects = Engine(None), []
    try:
        subjects = workspace.verdicts.current().index.tolist()
        refile_verdicts(workspace)
    except DamagedError as error:
        logger.warning("%s", error)
    keys = [int(subject[-16:], 16) for subject in subjects if "trip-" in subject]
    decided = np.array(keys, np.uint64).view(np.int64)
    for run in reversed(workspace.runs.newest_first("scan", MODEL, SCORES)):
        try:
            if run.metadata["kind"] == "scan":
                migrate_scan(run, workspace, decided, engine)
                continue
            with suppress(DamagedError):
                restore_file_labels(PaymentRun(run), workspace.verdicts)
            migrate_payments(PaymentRun(run), workspace, engine)
        except DamagedError as error:
            logger.warning("%s", error)

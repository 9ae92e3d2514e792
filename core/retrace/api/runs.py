"""Stored runs of every kind, and the space that they take."""

import logging
from collections.abc import Sequence
from importlib import import_module

import pyarrow as pa

from retrace.errors import RetraceError
from retrace.store import storage
from retrace.store.folders import WorkspaceFolder
from retrace.store.runs import Run

OPENERS = {
    "scan": ("trips.scan.run", "ScanRun"),
    "pairs": ("trips.pairs", "PairRun"),
    "fraud model": ("payments.stored", "FraudModel"),
    "payment scores": ("payments.scoring", "ScoreRun"),
    "concepts": ("text.concepts", "ConceptRun"),
    "clones": ("text.clones", "CloneRun"),
    "word vectors": ("text.word_vectors", "WordRun"),
    "recommend": ("recommend.run", "RecommendRun"),
}
LISTING = pa.schema(
    {"run_id": "string", "kind": "string", "name": "string", "created": pa.timestamp("us", "UTC")}
)


def list_runs(store: WorkspaceFolder, kinds: Sequence[str]) -> pa.Table:
    rows = [
        {
            "run_id": run.id,
            "kind": run.metadata["kind"],
            "name": run.metadata["name"],
            "created": run.created,
        }
        for run in store.runs.newest_first(*kinds)
    ]
    for damage in store.runs.damaged().values():
        logging.getLogger("retrace").warning("%s", damage)
    return pa.Table.from_pylist(rows, LISTING)


def delete_runs(store: WorkspaceFolder, ids: Sequence[str], by: str) -> list[str]:
    """A dataset goes with the last run on it. Returns the ids of all that went."""
    items = storage.inventory(store)
    deletable = {it.stored.id: it for it in items if it.sort == storage.RUN or it.damage}
    if unknown := [run_id for run_id in ids if run_id not in deletable]:
        raise RetraceError(f"{unknown[0]} is not among this workspace's runs. Nothing was deleted.")
    going = storage.with_dependants([deletable[run_id].folder for run_id in ids], items)
    staying = (it for it in items if it.sort == storage.RUN and it not in going)
    unused = {path for it in going for path in it.needs} - {
        path for it in staying for path in it.needs
    }
    chosen = [it.folder for it in going] + [
        it for it in unused if it.parent == store.datasets.folder
    ]
    return [it.stored.id for it in storage.delete(store, chosen, by)]


def open_run(store: WorkspaceFolder, run_id: str) -> Run:
    """Only the tool that made it is imported."""
    stored = store.runs.get(run_id)
    module, name = OPENERS[stored.metadata["kind"]]
    datasets = []
    if "dataset" in stored.metadata:
        from retrace.trips.dataset import Dataset

        datasets.append(Dataset.load(store, stored.metadata["dataset"]))
    return getattr(import_module(f"retrace.{module}"), name)(stored, *datasets)

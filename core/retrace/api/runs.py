"""Stored runs of every kind, and the space that they take."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from importlib import import_module

import pyarrow as pa

from retrace.errors import RetraceError
from retrace.settings.base import Settings
from retrace.settings.payments import TrainSettings
from retrace.settings.recommend import RecommendSettings
from retrace.settings.similarity import JoinSettings
from retrace.settings.text import ConceptSettings, WordSettings
from retrace.settings.trips import Grid, ScanSettings
from retrace.store import storage
from retrace.store.folders import StoredFolder, WorkspaceFolder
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
    | {"differs": "string"}
)
SETTINGS: dict[str, list[type[Settings]]] = {
    "scan": [ScanSettings],
    "pairs": [JoinSettings, Grid],
    "fraud model": [TrainSettings],
    "concepts": [ConceptSettings],
    "clones": [JoinSettings],
    "word vectors": [WordSettings],
    "recommend": [RecommendSettings],
}
OTHER_FACTS = {
    "fleet": "Fleet",
    "threshold": "Threshold",
    "method": "Method",
    "rows": "Rows",
    "verdicts": "Verdicts learnt from",
}
VERSIONED = {
    "dataset": "Trips",
    "documents": "Descriptions and words",
    "layout": "Columns",
    "model": "Model",
    "rules": "Rules",
}
"""Facts too long to show. Their versions are numbered instead."""


def list_runs(store: WorkspaceFolder, kinds: Sequence[str]) -> pa.Table:
    runs = store.runs.newest_first(*kinds)
    rows = [
        {
            "run_id": run.id,
            "kind": run.metadata["kind"],
            "name": run.metadata.get("title") or run.metadata["name"],
            "created": run.created,
            "differs": differs,
        }
        for run, differs in zip(runs, differences(runs), strict=True)
    ]
    for damage in store.runs.damaged().values():
        logging.getLogger("retrace").warning("%s", damage)
    return pa.Table.from_pylist(rows, LISTING)


def differences(runs: Sequence[StoredFolder]) -> list[str]:
    """For each run, the facts in which runs of its kind on data of its name are not all alike."""
    siblings, said = defaultdict(list), {}
    for run in sorted(runs, key=lambda run: run.created):
        siblings[run.metadata["kind"], run.metadata["name"]].append(run)
    for group in siblings.values():
        versions: dict[str, dict[str, int]] = defaultdict(dict)
        facts = [_facts(run, versions) for run in group]
        labels = dict.fromkeys(label for own in facts for label in own)
        varying = [label for label in labels if len({own.get(label) for own in facts}) > 1]
        for run, own in zip(group, facts, strict=True):
            said[run.id] = "; ".join(f"{label}: {own[label]}" for label in varying if label in own)
    return [said[run.id] for run in runs]


def _facts(run: StoredFolder, versions: dict[str, dict[str, int]]) -> dict[str, str]:
    """Settings and other facts, by label. `versions` numbers the long ones in order of arrival."""
    kind, settings = run.metadata["kind"], run.metadata.get("settings", {})
    stored = run.metadata | settings | settings.get("join", {}) | settings.get("grid", {})
    labels = OTHER_FACTS | {
        name: declared.label
        for each in SETTINGS.get(kind, [])
        for name, declared in each.declared().items()
    }
    facts = {label: _shown(stored[name]) for name, label in labels.items() if name in stored}
    for name, label in VERSIONED.items():
        if name in stored and (kind, name) != ("fraud model", "model"):  # Each is its own.
            known = versions[name]
            facts[label] = f"version {known.setdefault(repr(stored[name]), len(known) + 1)}"
    return facts


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.10g}"
    return "default" if value is None else str(value)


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

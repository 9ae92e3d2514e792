"""What a workspace holds, the space that it takes, and deleting datasets, runs and indexes."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from graphlib import TopologicalSorter
from pathlib import Path

from retrace.errors import RetraceError
from retrace.store.folders import StoredFolder, WorkspaceFolder
from retrace.store.partials import discard

DATASET, RUN, INDEX = "dataset", "run", "index"


@dataclass(frozen=True)
class Item:
    stored: StoredFolder
    sort: str
    name: str
    size_bytes: int
    needs: list[Path]
    damage: str = ""
    """If it cannot be read, a message that says so."""

    @property
    def folder(self) -> Path:
        return self.stored.folder


def inventory(workspace: WorkspaceFolder) -> list[Item]:
    """Datasets, then runs, then indexes; the newest of each first."""
    datasets = workspace.datasets.newest_first()
    items = [_item(stored, DATASET, stored.metadata["name"], []) for stored in datasets]
    for stored in workspace.runs.newest_first():
        items.append(
            _item(stored, RUN, stored.metadata["name"], workspace.needed_by(stored.metadata))
        )
    for stored in workspace.indexes.newest_first():
        # The id of a dataset's index starts with the dataset's.
        sources = [item for item in items if stored.id.startswith(f"{item.stored.id}-")]
        name = sources[0].name if sources else stored.metadata.get("name", stored.id)
        items.append(_item(stored, INDEX, name, [source.folder for source in sources]))
    by_folder = {item.folder: item for item in items}
    stores = {DATASET: workspace.datasets, RUN: workspace.runs, INDEX: workspace.indexes}
    for sort, store in stores.items():
        for folder, damage in store.damaged().items():
            item = by_folder.get(folder) or _item(_unknown(folder), sort, folder.name, [])
            by_folder[folder] = replace(item, damage=damage)
    return list(by_folder.values())


def with_dependants(chosen: Collection[Path], items: list[Item]) -> list[Item]:
    """What deleting these folders takes along. Each comes after all that it needs."""
    by_folder = {item.folder: item for item in items}
    going: dict[Path, Item] = {}
    for folder in TopologicalSorter({item.folder: item.needs for item in items}).static_order():
        item = by_folder.get(folder)
        if item and (folder in chosen or any(needed in going for needed in item.needs)):
            going[folder] = item
    return list(going.values())


def delete(workspace: WorkspaceFolder, agreed: Collection[Path], by: str = "") -> list[Item]:
    """Delete these folders, or nothing if a run that is not among them needs one."""
    with workspace.changing():
        going = with_dependants(agreed, inventory(workspace))
        if needy := [item for item in going if item.sort == RUN and item.folder not in agreed]:
            raise RetraceError(
                f"A run on {needy[0].name} also needs this data, so nothing was deleted."
            )
        for item in reversed(going):  # Dependants go first, so a crash leaves nothing broken.
            discard(item.folder)
    for item in going:
        workspace.audit.record("deleted", f"{item.sort} {item.stored.id}", by)
    return going


def size_of(folder: Path) -> int:
    size = 0
    for inner, _, files in os.walk(folder):
        with suppress(FileNotFoundError):  # Somebody has just deleted it.
            size += sum(Path(inner, file).stat().st_size for file in files)
    return size


def _item(stored: StoredFolder, sort: str, name: str, needs: list[Path]) -> Item:
    return Item(stored, sort, name, size_of(stored.folder), needs)


def _unknown(folder: Path) -> StoredFolder:
    """Stands in for a folder whose own description is damaged."""
    created = datetime.fromtimestamp(folder.stat().st_mtime, UTC).isoformat()
    return StoredFolder(folder, {"created": created, "kind": "", "name": folder.name})

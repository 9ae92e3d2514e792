"""What the stored result of every job has."""

import json
from dataclasses import dataclass
from typing import Any

from retrace.errors import RetraceError
from retrace.store.files import write_file
from retrace.store.folders import METADATA_FILE, StoredFolder, WorkspaceFolder

MAX_TITLE_CHARS = 120


@dataclass(frozen=True, repr=False)
class Run:
    stored: StoredFolder

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}: {self.name}>"

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def name(self) -> str:
        """The name of the data that the job ran on."""
        return self.stored.metadata["name"]

    @property
    def is_complete(self) -> bool:
        """False if the input stayed on Spark. The run then holds a preview, and `out` holds all."""
        return not self.stored.metadata.get("in_place")

    @property
    def is_dry(self) -> bool:
        """Whether it was a dry run, which only this process holds."""
        return self.stored.held is not None


def extent_metadata(is_complete: bool, out: object, **more: Any) -> dict[str, Any]:
    """What a run records about where its results are. `more` describes an incomplete run."""
    output = {"output": str(out) if out else None}
    return output if is_complete else {"in_place": output | more}


def rename(workspace: WorkspaceFolder, run_id: str, title: str) -> None:
    """Gives a run a `title`, beside the `name` of its data. An empty one removes it."""
    if len(title := " ".join(title.split())) > MAX_TITLE_CHARS:
        raise RetraceError(f"A run's name can have at most {MAX_TITLE_CHARS} characters.")
    with workspace.changing():
        if (run := workspace.runs.get(run_id)).held:
            raise RetraceError("A dry run is not stored, so it cannot be renamed.")
        write_file(json.dumps(run.metadata | {"title": title}), run.folder / METADATA_FILE)

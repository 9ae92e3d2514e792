"""What the stored result of every job has."""

from dataclasses import dataclass
from typing import Any

from retrace.store.folders import StoredFolder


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

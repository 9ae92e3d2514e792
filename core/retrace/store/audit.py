"""The audit trail: who deleted, withdrew, erased or restored what. It names no erased person."""

import getpass
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

ENTRY = pa.schema(dict.fromkeys(["at", "by", "action", "what"], pa.string()))
ERASED = "erased"


@dataclass(frozen=True)
class AuditTrail:
    """A line of JSON for each entry, so that a log collector can follow the file."""

    path: Path

    def record(self, action: str, what: str, by: str = "") -> None:
        """`by` defaults to the account that runs this process."""
        at = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"at": at, "by": by or _account(), "action": action, "what": what}
        with self.path.open("a") as file:
            file.write(json.dumps(entry) + "\n")
            file.flush()
            os.fsync(file)

    def entries(self) -> pa.Table:
        """The latest is first."""
        lines = self.path.read_text(errors="replace").splitlines() if self.path.exists() else []
        return pa.Table.from_pylist(list(map(_entry, reversed(lines))), ENTRY)

    @property
    def stamp(self) -> int:
        """A number that changes with every entry."""
        return self.path.stat().st_size if self.path.exists() else 0


def _entry(line: str) -> dict[str, str]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {"action": "damaged entry", "what": line}


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return f"user {os.getuid()}"

"""The account of what reading and cleaning left out or changed."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Finding:
    """One kind of thing that cleaning met, and the rows concerned."""

    what: str
    action: str
    count: int
    rows: pa.Table


def findings_by_cause(rows: pa.Table, column: str, action: str) -> list[Finding]:
    causes = rows[column].drop_null().unique().to_pylist()
    groups = {cause: rows.filter(pc.field(column) == cause) for cause in causes}
    return [Finding(cause, action, len(group), group) for cause, group in groups.items()]

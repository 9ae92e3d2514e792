"""The account of what reading and cleaning left out or changed."""

from collections.abc import Sequence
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


def account_of(findings: Sequence[Finding]) -> pa.Table:
    """The rows of all findings in one table."""
    tables = [
        pa.schema({"file": "str", "line": "i8", "finding": "str", "action": "str"}).empty_table()
    ]
    for finding in findings:
        rows, count = finding.rows, len(finding.rows)
        shown = [
            name for name in ("file", "line", "trip_id", "content") if name in rows.schema.names
        ]
        about = {
            "finding": pa.repeat(finding.what, count),
            "action": pa.repeat(finding.action, count),
        }
        tables.append(pa.table({name: rows[name] for name in shown} | about))
    return pa.concat_tables(tables, promote_options="default")

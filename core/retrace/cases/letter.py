"""A letter for the accused: what was found in their own trips, and nothing about anybody else.

It is written from the kinds of the signals alone. Their reasons name other people and give away
thresholds, and a map of a copied trace would show where a stranger went.
"""

from datetime import UTC, datetime

import pandas as pd

from retrace.cases.evidence import Evidence, Table, Text
from retrace.cases.report import page, parts_of
from retrace.cases.standing import FiledCase, FiledSignal, time_of

BY_DETECTOR = {
    "replay": "The recorded route and its timing appear to be a copy of an earlier recording.",
    "overlap": "The times and places cannot all be true together with those of another trip.",
    "invented": "The recorded movement does not look like that of a vehicle in traffic.",
    "padded": "The recorded route has parts that make it longer, and that do not look driven.",
    "detour": "Routes were longer than usual for their pick-ups and drop-offs, again and again.",
    "fare": "What was billed does not agree with what was recorded.",
    "collusion": "The pattern of these trips does not look like that of ordinary bookings.",
    "device": "What the device reported does not look like one driver's real GPS receiver.",
    "model": "The payment differs from what is usual in ways that often go with fraud.",
}
BY_KIND = {"Billed twice": "The same ride appears to have been billed more than once."}
OTHERWISE = "A routine check picked this out, and it was looked at more closely."
APPEAL = (
    "If you think that this is wrong, reply with the reference above and anything that shows what "
    "happened. Your appeal is recorded, and goes to another reviewer where there is one."
)


def letter(case: FiledCase, verdict: str | None) -> str:
    """One HTML page. `verdict` is the case's standing one."""
    flagging = [it for it in case.signals if it.score >= case.threshold] or list(case.signals[:1])
    findings = [BY_KIND.get(it.kind) or BY_DETECTOR.get(it.detector, OTHERWISE) for it in flagging]
    outcome = {
        "fraud": "A reviewer has looked at this, and found it to be fraud.",
        "legitimate": "A reviewer has looked at this, and found nothing wrong.",
    }.get(verdict or "", "No decision has been made yet.")
    sections: dict[str, list[Evidence]] = {
        "": [Text(f"Reference: {case.case_id}")],
        "What this is about": [Table(_own_rows(case, flagging))],
        "What was found": [*map(Text, dict.fromkeys(findings)), Text(outcome)],
        "Your answer": [Text(APPEAL)] * (verdict != "legitimate"),
    }
    sections = {heading: pieces for heading, pieces in sections.items() if pieces}
    return page("About a review of your account", parts_of(sections))


def _own_rows(case: FiledCase, signals: list[FiledSignal]) -> pd.DataFrame:
    """The accused's own trips or payments, by id and time."""
    rows = {case.label: case.time_ms} if case.lasting_key is not None else {}
    role = "driver_id" if case.driver_id else "rider_id" if case.rider_id else "card"
    for snapshot in (
        it for signal in signals for it in signal.snapshots if case.lasting_key is None
    ):
        if (accused := getattr(case, role)) and snapshot.get(role) == accused:
            rows[snapshot.get("trip_id") or snapshot["id"]] = time_of(snapshot)
    times = [
        f"{datetime.fromtimestamp(ms / 1000, UTC):%d %b %Y, %H:%M}" if ms else ""
        for ms in rows.values()
    ]
    return pd.DataFrame({"Id": list(rows), "Time (UTC)": times})

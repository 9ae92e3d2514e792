import signal
import sqlite3
import subprocess
import sys

import pandas as pd
import pytest

from retrace.cases import queue as desk
from retrace.cases.verdicts import FRAUD, LEGITIMATE, UNSURE
from retrace.errors import ConflictError, RetraceError

CASES = pd.DataFrame({"label": [*"ABC"], "probability": [0.999, 0.995, 0.6]}, ["t-a", "t-b", "t-c"])

CASES = CASES.assign(
    detector="replay",
    signals="replay",
    opened="today",
    is_current=True,
    newest_ms=0.0,
    until_ms=0.0,
)


@pytest.fixture
def verdicts(workspace):
    return workspace.verdicts


def shown(verdicts, *subjects):
    return desk.subjects_of(desk.with_verdicts(CASES, verdicts).loc[list(subjects)])


def standing(verdicts):
    return verdicts.current().verdict.dropna().to_dict()


def test_a_saved_verdict_survives_kill_9(workspace):
    script = f"""
import os, pathlib
from retrace.store.folders import WorkspaceFolder
from retrace.cases.verdicts import Subject
verdicts = WorkspaceFolder(pathlib.Path({str(workspace.folder)!r})).verdicts
verdicts.record([Subject("t-a", "A", 0.9)], "fraud", "'; DROP TABLE verdicts; --", "Ana")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert workspace.verdicts.history("t-a").note.tolist() == ["'; DROP TABLE verdicts; --"]


def test_nobody_overrules_a_verdict_that_they_have_not_seen(verdicts):
    stale = shown(verdicts, "t-a", "t-b")
    verdicts.record(shown(verdicts, "t-b"), FRAUD, "", "Ana")
    with pytest.raises(ConflictError, match="Ana has just marked B as fraud"):
        verdicts.record(stale, LEGITIMATE, "", "Bo")
    assert standing(verdicts) == {"t-b": FRAUD}
    verdicts.record(shown(verdicts, "t-b"), LEGITIMATE, "", "Bo")
    assert verdicts.history("t-b").reviewer.tolist() == ["Bo", "Ana"]


def test_undo_steps_back_by_appending(verdicts):
    first = verdicts.record(shown(verdicts, "t-a", "t-b"), FRAUD, "", "Ana")
    second = verdicts.record(shown(verdicts, "t-a"), UNSURE, "", "Ana")
    verdicts.undo(second, "Ana")
    assert standing(verdicts) == {"t-a": FRAUD, "t-b": FRAUD}
    verdicts.undo(first, "Ana")
    assert standing(verdicts) == {}
    assert len(verdicts.history("t-a")) == 4


def test_undo_leaves_a_colleagues_later_verdict_alone(verdicts):
    mine = verdicts.record(shown(verdicts, "t-a"), FRAUD, "", "Ana")
    verdicts.record(shown(verdicts, "t-a"), LEGITIMATE, "", "Bo")
    assert verdicts.undo(mine, "Ana").subjects == []
    assert standing(verdicts) == {"t-a": LEGITIMATE}


def test_a_bulk_undo_takes_back_all_but_the_case_that_a_colleague_has_decided_since(verdicts):
    mine = verdicts.record(shown(verdicts, "t-a", "t-b", "t-c"), FRAUD, "", "Ana")
    verdicts.record(shown(verdicts, "t-b"), LEGITIMATE, "", "Bo")
    undone = verdicts.undo(mine, "Ana")
    assert undone.subjects == ["t-a", "t-c"]
    assert undone.refusals == ["Bo has just marked B as legitimate, so it was not undone."]
    assert standing(verdicts) == {"t-b": LEGITIMATE}


def test_an_undo_is_in_the_name_of_who_undid_and_the_restored_verdict_in_its_authors(verdicts):
    anas = verdicts.record(shown(verdicts, "t-a"), FRAUD, "same stops", "Ana")
    for name in ("Bo", "Cy"):
        verdicts.undo(verdicts.record(shown(verdicts, "t-a"), LEGITIMATE, "", name), name)
    history = verdicts.history("t-a")
    assert history.reviewer.tolist() == ["Cy", "Cy", "Bo", "Bo", "Ana"]
    assert history.note[0] == "Took back legitimate, so the verdict of Ana stands again."
    (label,) = (
        desk.labels(verdicts, simulated=False).select(["verdict", "note", "reviewer"]).to_pylist()
    )
    assert label == {"verdict": FRAUD, "note": "same stops", "reviewer": "Ana"}
    assert verdicts.undo(anas, "Ana").subjects == ["t-a"]
    assert standing(verdicts) == {}


def test_an_undo_needs_a_name(verdicts):
    mine = verdicts.record(shown(verdicts, "t-a"), FRAUD, "", "Ana")
    with pytest.raises(RetraceError, match="name"):
        verdicts.undo(mine, "")
    assert standing(verdicts) == {"t-a": FRAUD}


def test_the_history_cannot_be_edited_and_each_entry_has_a_name(verdicts, workspace):
    with pytest.raises(RetraceError, match="name"):
        verdicts.record(shown(verdicts, "t-a"), FRAUD, "", " ")
    verdicts.record(shown(verdicts, "t-a"), FRAUD, "", "Ana")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(workspace.folder / "verdicts.sqlite").execute("DELETE FROM verdicts")


def test_the_next_case_is_undecided_and_not_open_at_another_desk(verdicts):
    verdicts.claim("bo's tab", "t-b", "Bo")
    taken = verdicts.open_elsewhere("ana's tab", "Ana")
    assert desk.next_case(desk.with_verdicts(CASES, verdicts), "t-a", taken) == "t-c"
    assert desk.next_case(desk.with_verdicts(CASES, verdicts), "t-c", taken) == "t-a"
    verdicts.record(shown(verdicts, "t-a"), FRAUD, "", "Ana")
    assert desk.next_case(desk.with_verdicts(CASES, verdicts), "t-c", taken) is None


def test_precision_and_labels_follow_the_standing_verdicts(verdicts):
    assert len(desk.labels(verdicts, simulated=False)) == 0
    for subject, verdict in zip(CASES.index, (FRAUD, LEGITIMATE, UNSURE), strict=True):
        verdicts.record(shown(verdicts, subject), verdict, "", "Ana")
    table = desk.precision_by_band(desk.with_verdicts(CASES, verdicts))
    assert table.precision.dropna().to_dict() == {"99% to 100%": 0.5}
    labels = desk.labels(verdicts, simulated=False).select(["id", "is_fraud"]).to_pydict()
    assert labels == {"id": [*"ABC"], "is_fraud": [1, 0, None]}

"""A workspace that version 0.1 wrote opens whole, even if its upgrade is killed."""

import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from retrace import Workspace
from retrace.store.folders import format_of

OURS = Path(__file__).with_name("format-1.tar.gz")
# Upgrades copies of a workspace, each in a process that dies before another of its writes.
KILLED_UPGRADES = """
import itertools, os, shutil, sys
import retrace.api.upgrade

for writes in itertools.count(0, 13):
    folder = shutil.copytree("workspace", f"killed {writes}")
    if not (child := os.fork()):
        left, events = itertools.count(writes, -1), {"os.rename", "os.remove", "os.mkdir"}
        sys.addaudithook(lambda event, _: event in events and not next(left) and os._exit(9))
        retrace.Workspace(folder).store
        os._exit(0)
    if (ending := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != 9:
        sys.exit(ending)
"""


def unpacked(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder


@pytest.fixture
def old(tmp_path):
    return unpacked(OURS, tmp_path)


def contents(workspace):
    cases = workspace.cases("all").drop_columns("opened").to_pandas()
    trails = [workspace.store.verdicts.history(case).verdict.tolist() for case in cases.case_id]
    deliveries = workspace.fleet().deliveries().drop_columns("created").to_pylist()
    runs = [workspace.run(run_id) for run_id in workspace.runs()["run_id"].to_pylist()]
    tables = sorted(path.name for path in workspace.path.glob("runs/*/*"))
    listed = [list(run.cases.index) for run in runs if hasattr(run, "cases")]
    return cases.to_csv(), repr(trails), deliveries, tables, listed


def test_every_verdict_is_attached_to_its_case_with_its_trail(old):
    workspace = Workspace(old / "workspace")
    cases = workspace.cases("all").to_pandas().set_index("id")
    assert cases.status[list("ABCDE")].tolist() == ["decided"] * 2 + ["open"] * 3
    assert cases.loc["A", ["verdict", "note", "reviewer"]].tolist() == [
        "fraud",
        "same stops",
        "Ana",
    ]
    assert workspace.store.verdicts.history(cases.case_id["A"]).verdict.tolist() == [
        "fraud",
        "legitimate",
    ]
    assert len(workspace.store.verdicts.history(cases.case_id["C"])) == 2
    (payment,) = cases[cases.note == "chargeback"].itertuples()
    assert (payment.subject, payment.fleet, payment.amount > 0) == ("payment", "main", True)
    assert "Its source" in workspace.case(cases.case_id["A"]).to_html()


def test_runs_history_remembered_columns_and_the_model_still_work(old):
    workspace = Workspace(old / "workspace")
    late = workspace.run(workspace.runs("scan")["run_id"][0].as_py())
    np.testing.assert_allclose(late.probabilities, pd.read_csv(old / "late.csv").fraud_probability)
    assert late.case("B").evidence
    workspace.delete_runs(*workspace.runs()["run_id"].to_pylist())
    (copy,) = workspace.fleet().scan(old / "next.parquet").scores.to_pylist()
    assert (copy["driver_id"], copy["kind"]) == ("z", "Replay")
    last = pd.read_parquet(old / "payments.parquet")[-50:]
    scores = workspace.payments.score(last, old / "model").scores["fraud_probability"]
    expected = pd.read_parquet(old / "payment_scores.parquet").fraud_probability[-50:]
    np.testing.assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize(
    "damaged", ["verdicts.sqlite", "datasets/*/trips.parquet", "runs/*/facts.json"]
)
def test_damage_does_not_stop_the_upgrade(old, damaged):
    min((old / "workspace").glob(damaged)).write_text("not what it was")
    assert Workspace(old / "workspace").fleet().scan(old / "next.parquet").scanned == 1
    assert format_of(old / "workspace") == 2


@pytest.mark.slow
def test_an_upgrade_that_is_killed_at_any_point_is_finished_by_the_next_start(old):
    subprocess.run([sys.executable, "-c", KILLED_UPGRADES], cwd=old, check=True)
    expected, killed = contents(Workspace(old / "workspace")), list(old.glob("killed *"))
    assert len(killed) > 25
    for folder in killed:
        assert contents(Workspace(folder)) == expected, folder
        assert not list(folder.glob(".partial-*"))


def test_another_format_1_workspace_gives_its_stored_results(real_data, tmp_path):
    old = unpacked(real_data / "workspace-format-1.tar.gz", tmp_path)
    workspace = Workspace(old / "workspace")
    assert len([workspace.run(run_id) for run_id in workspace.runs()["run_id"].to_pylist()]) == 7
    decided = workspace.cases("decided").to_pandas().set_index("id").sort_index()
    verdicts = pd.read_csv(old / "verdicts.csv").set_index("id").sort_index().fillna("")
    assert decided[["verdict", "note"]].to_dict() == verdicts.to_dict()
    assert decided.fleet.eq("main").all()
    scores = workspace.payments.score(old / "payments.csv", old / "model").scores.to_pandas()
    expected = pd.read_csv(old / "payment_scores.csv")
    np.testing.assert_allclose(scores.fraud_probability, expected.fraud_probability, atol=1e-6)
    found = workspace.fleet().scan(old / "week3.parquet").scores.to_pandas()
    expected = pd.read_csv(old / "week3_scores.csv")
    flagged = [
        it.matched_trip_id[it.fraud_probability >= 0.5].to_dict() for it in (found, expected)
    ]
    assert flagged[0] == flagged[1] != {}
    assert len(workspace.text.open(old / "concepts").search("手机 app", 3).documents) == 3

"""A damaged file is named, with the way out, and everything else goes on working."""

import errno
import sqlite3

import pandas as pd
import pytest

from retrace import DamagedError, RetraceError, Workspace
from retrace.cli import main
from tests.support.fleets import files_of, open_cases, replays, week


@pytest.fixture
def here(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.fleet().scan(honest())
    return workspace


def honest():
    return week().drop(replays(week()).index)


def cut_short(workspace, pattern):
    path = min(workspace.path.glob(pattern))
    path.write_bytes(path.read_bytes()[:40])
    return path


@pytest.mark.parametrize(
    "pattern", ["runs/*/facts.json", "datasets/*/facts.json", "datasets/*/trips.parquet"]
)
def test_a_damaged_run_or_dataset_stops_no_scan_and_can_be_deleted(here, pattern, tmp_path):
    (run_id,), path = here.runs()["run_id"].to_pylist(), cut_short(here, pattern)
    with pytest.raises(DamagedError, match=f"{path} is damaged. Delete it"):
        here.run(run_id)
    assert here.fleet().scan(replays(week())).count_flagged() >= 14
    place = ["--workspace", str(here.path)]
    assert main(["runs", "delete", path.parent.name, *place]) == 0
    assert main(["runs", "list", "--out", str(tmp_path / "runs.csv"), *place]) == 0
    assert pd.read_csv(tmp_path / "runs.csv").kind.tolist() == ["scan"]


def test_the_same_upload_mends_its_dataset(here):
    cut_short(here, "datasets/*/trips.parquet")
    assert here.run(here.fleet().scan(honest()).id).scanned == len(honest())


def test_a_scan_says_which_history_it_lacks_and_the_file_mends_it(here):
    path = cut_short(here, "fleets/*/trips/*/*.parquet")
    lacking = here.fleet().scan(replays(week()))
    assert f"{path} is damaged. Give the file of delivery 1 again" in lacking.damage()
    here.fleet().scan(honest())
    assert len(open_cases(here)) > lacking.count_flagged()
    assert not here.fleet().scan(replays(week())).damage()


def test_damaged_verdicts_stop_only_what_needs_them(here):
    (here.path / "verdicts.sqlite").write_text("no database " * 20)
    again = Workspace(here.path)
    assert again.fleet().scan(replays(week())).count_flagged()
    with pytest.raises(DamagedError, match=r"verdicts\.sqlite is damaged\. Put back"):
        again.cases()


def test_a_damaged_fleet_stops_no_other(here, caplog):
    cut_short(here, "fleets/*/fleet.sqlite")
    with pytest.raises(DamagedError, match=r"fleet\.sqlite is damaged\. Restore"):
        here.fleet().scan(week())
    assert here.fleet("other").scan(week()).count_flagged() == len(open_cases(here))
    assert "The cases of main are missing" in caplog.text


@pytest.mark.parametrize("writes", range(0, 12, 3))
def test_a_full_disk_is_said_plainly_and_leaves_nothing_half_written(here, monkeypatch, writes):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        with pytest.raises(RetraceError, match="The disk is full"):
            here.fleet().scan(replays(week()))
    assert not [path for path in files_of(here) if ".partial" in str(path)]
    assert here.fleet().scan(replays(week())).count_flagged() == len(open_cases(here))


def test_a_full_database_is_said_plainly(here, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        (database := real(*arguments, **options)).execute("PRAGMA max_page_count = 1")
        return database

    monkeypatch.setattr("sqlite3.connect", connect)
    with pytest.raises(RetraceError, match="The disk is full"):
        here.fleet().scan(replays(week()))
    assert len(here.fleet().deliveries()) == 1

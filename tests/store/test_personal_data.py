"""Erasure, retention, backup and restore."""

import tarfile
import threading

import pandas as pd
import pyarrow.parquet as pq
import pytest

from retrace import PaymentDemoSettings, RetraceError, TrainSettings, Workspace
from retrace.cli import main
from retrace.payments.sample import simulate_payments
from tests.support.fleets import DAY, case_on, files_of, open_cases, replays, week


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path / "workspace")


def command(workspace, *words):
    return main([*map(str, words), "--workspace", str(workspace.path)])


def holding(workspace, *texts):
    """The files that hold any of these texts, compressed or not."""
    found = []
    for path, content in files_of(workspace).items():
        if path.suffix == ".parquet":
            content += repr(pq.ParquetFile(path).read().to_pylist()).encode()
        found += [path.relative_to(workspace.path)] * any(it.encode() in content for it in texts)
    return found


@pytest.mark.parametrize("role", ["driver", "rider"])
def test_an_erased_person_is_in_no_file_and_other_peoples_cases_stand(here, tmp_path, role):
    trips = week().set_index("trip_id", drop=False)
    taken = replays(trips)[
        replays(trips).driver_id.to_numpy()
        != trips.driver_id[replays(trips).source_trip_id].to_numpy()
    ]
    replay, source = taken.iloc[0], trips.loc[taken.source_trip_id.iloc[0]]
    trips = week().replace({f"{role}_id": {source[f"{role}_id"]: "Zoe-417"}})
    text = trips.assign(
        **{axis: [str(list(map(float, it))) for it in trips[axis]] for axis in ("lon", "lat", "t")}
    )
    (file := tmp_path / "week.csv").write_text(text.to_csv(index=False) + "Zoe-417," * 20 + "\n")
    here.fleet().scan(file)
    here.fleet("other").scan(trips)
    here.trips.pairs(file)
    here.trips.nearest(file, [source.trip_id])
    kept = here.cases(fleet="main").to_pandas().query("id == @replay.trip_id").case_id.iloc[0]
    for case_id in here.cases(fleet="main")["case_id"].to_pylist():
        here.decide(case_id, "fraud", reviewer="Ana", note="Ask Zoe-417.")
    secrets = "Zoe-417", repr(float(source.lon[3])) + ", " + repr(float(source.lon[4]))
    assert len(holding(here, *secrets)) > 5

    assert command(here, "erase", f"--{role}", "Zoe-417") == 1
    assert command(here, "erase", f"--{role}", "Zoe-417", "--yes") == 0
    assert holding(here, secrets[0]) == []
    assert (
        holding(here, f'"{source.trip_id}"', f"'{source.trip_id}'", f"trip {source.trip_id}") == []
    )
    assert not list(here.path.glob("indexes/*"))
    case = here.cases("all", fleet="main").to_pandas().set_index("case_id").loc[kept]
    assert (case.verdict, case.reasons.endswith("Its source was erased.")) == ("fraud", True)
    assert "has been erased" in here.case(kept).to_html()
    assert here.audit()["action"][0].as_py() == "erased"
    for run_id in here.runs("scan")["run_id"].to_pylist():
        assert here.run(run_id).case(replay.trip_id).evidence
    assert here.run(here.runs("pairs")["run_id"][0].as_py()).listing()
    again = here.fleet().scan(file).scores
    assert source.trip_id in again["trip_id"].to_pylist()


def test_an_erased_card_is_in_no_file_and_the_model_still_works(here):
    payments = simulate_payments(PaymentDemoSettings(cards=60)).to_pandas()
    model = here.payments.train(payments, TrainSettings(method="trees"))
    here.payments.score(payments, model)
    case, *_ = here.cases().to_pylist()
    here.decide(case["case_id"], "fraud", reviewer="Ana")
    theirs = payments[payments.card_id == payments.set_index("payment_id").card_id[case["id"]]]
    card = theirs.card_id.iloc[0]
    assert here.erase(card=card) == {"trips": 0, "payments": len(theirs)}
    assert holding(here, card, *theirs.payment_id) == []
    assert here.payments.retrain(here.run(model.id)).stored.metadata["verdicts"] == 0


def test_retention_deletes_old_days_and_decided_cases_keep_their_evidence(here):
    trips = week().assign(
        start_time=week().start_time
        + (pd.Timestamp.now("UTC") - week().start_time.max()).floor("D")
    )
    here.fleet().scan(trips[:-1].assign(start_time=trips.start_time - 100 * DAY))
    decided, undecided, *_ = here.cases().to_pylist()
    here.decide(decided["case_id"], "fraud", reviewer="Ana")
    here.fleet().scan(trips[-1:])
    assert command(here, "fleets", "keep", "--days", 60) == 1
    assert command(here, "fleets", "keep", "--days", 60, "--yes") == 0
    assert (open_cases(here), len(here.runs()), len(here.fleet().deliveries())) == ([], 1, 1)
    assert holding(here, undecided["id"]) == []
    assert "Its source" in here.case(decided["case_id"]).to_html()


def test_a_backup_made_during_scans_restores_whole(here, tmp_path):
    here.fleet().scan(week())
    here.decide(here.cases()["case_id"][0].as_py(), "fraud", reviewer="Ana")
    scans = threading.Thread(
        target=lambda: [here.fleet("busy").scan(week()[n::3]) for n in range(3)]
    )
    scans.start()
    backups = []
    while scans.is_alive() and len(backups) < 20:
        backups.append(file := tmp_path / f"{len(backups)}.tar")
        assert command(here, "backup", file) == 0
    scans.join()
    for file in backups[::4]:
        restored = Workspace(tmp_path / file.stem)
        assert not restored.runs()
        restored.restore(file)
        assert restored.cases("all", fleet="main") == here.cases("all", fleet="main")
        assert not restored.store.runs.damaged()
        for history in (fleet.history("trips") for fleet in restored.store.fleets):
            assert not history.damaged(history.parts())
    assert file.stat().st_mode & 0o077 == 0


def test_restore_and_backup_write_over_nothing(here, tmp_path):
    here.fleet().scan(week())
    here.backup(file := tmp_path / "backup.tar")
    before = files_of(here)
    with pytest.raises(RetraceError, match="holds data"):
        here.restore(file)
    assert files_of(here) == before
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RetraceError, match="is no backup"):
        here.backup(notes)
    with tarfile.open(file) as tar:
        cut = tar.getmembers()[-1].offset
    for broken in (file.read_bytes()[:cut], file.read_bytes()[: cut // 2], b"mine"):
        notes.write_bytes(broken)
        with pytest.raises(RetraceError, match="is no backup, or is cut short"):
            Workspace(tmp_path / "new").restore(notes)
    Workspace(tmp_path / "new").restore(file)
    assert case_on(Workspace(tmp_path / "new"), open_cases(here)[0][0]).status == "open"

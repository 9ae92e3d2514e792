"""Writes format-1.tar.gz from simulated data. Run it in a checkout of version 0.1 (a325e07):

PYTHONPATH=. python make_format_1.py format-1.tar.gz
"""

import contextlib
import sys
import tarfile
import tempfile
from pathlib import Path

import pandas as pd
from core.cli import main
from core.fraud.scoring import ScoreRun
from core.trips.dataset import Dataset
from core.trips.scan.run import ScanRun
from core.workspace import desk
from core.workspace.store import Workspace


def run(line):
    assert main([*line.split(), "--workspace", "workspace"]) == 0


def decide(workspace, cases, position, verdict, note=""):
    chosen = desk.with_verdicts(cases, workspace.verdicts).iloc[[position]]
    return workspace.verdicts.record(desk.subjects_of(chosen), verdict, note, "Ana")


def make():
    run("trips demo --trips 600 --seed 4 --out week.parquet")
    week = pd.read_parquet("week.parquet").rename(columns={"driver_id": "chauffeur"})
    long = week[week.t.map(len) > 30]
    early, late = week[:30], week[100:130]
    early = pd.concat([early, long[:6]]).drop_duplicates("trip_id")
    copies = long[:6].assign(trip_id=list("ABCDEF"), chauffeur=list("uvwxyz"))
    copies["start_time"] += pd.Timedelta(days=3)
    files = {"early": early, "late": pd.concat([late, copies[:5]]), "next": copies[5:]}
    for name, trips in files.items():
        trips.to_parquet(f"{name}.parquet", index=False)
    run("trips scan early.parquet --driver chauffeur --out early.csv")
    run("trips scan late.parquet --out late.csv")
    run("fraud demo --cards 25 --out payments.parquet")
    run("fraud train payments.parquet --method trees --model model")
    run("fraud score payments.parquet --model model --out payment_scores.parquet")

    workspace = Workspace(Path("workspace"))
    stored = workspace.runs.newest_first("scan")[0]
    cases = ScanRun(stored, Dataset.load(workspace, stored.facts["dataset"])).cases.sort_values(
        "label"
    )
    decide(workspace, cases, 0, "legitimate")
    decide(workspace, cases, 0, "fraud", "same stops")
    decide(workspace, cases, 1, "unsure")
    workspace.verdicts.undo(decide(workspace, cases, 2, "fraud"), "Ana")
    payments = ScoreRun(workspace.runs.newest_first("payment scores")[0]).cases
    decide(workspace, payments, 0, "fraud", "chargeback")


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
        with tarfile.open(archive, "w:gz") as tar:
            for name in (
                "workspace",
                "model",
                "next.parquet",
                "late.csv",
                "payments.parquet",
                "payment_scores.parquet",
            ):
                tar.add(name, filter=without_owner)

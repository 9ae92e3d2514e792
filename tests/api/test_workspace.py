import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import retrace
from retrace.cli import main

MANUAL = Path(__file__).parents[2] / "docs/python.md"


@pytest.fixture
def here(tmp_path):
    return retrace.Workspace(tmp_path / "workspace")


@pytest.fixture
def week(here):
    return here.trips.simulate(retrace.DemoSettings(400, seed=9, replay_share=0.03))


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RETRACE_WORKSPACE", str(tmp_path / "workspace"))
    names = {}
    for example in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        exec(example, names)
    kinds = set(names["workspace"].runs()["kind"].to_pylist())
    assert {"scan", "pairs", "fraud model", "concepts", "clones", "recommend"} <= kinds


def test_every_kind_of_frame_gives_the_same_scores(here, week, spark_engine):
    frames = [week, week.to_pandas(), spark_engine.spark.createDataFrame(week)]
    first, *others = (here.fleet(str(n)).scan(frame).scores for n, frame in enumerate(frames))
    assert all(scores == first for scores in others)


def test_the_callers_session_is_left_as_it_was(tmp_path, week, spark_engine):
    theirs = spark_engine.spark.newSession()
    theirs.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    before = dict(theirs.conf.getAll)
    run = retrace.Workspace(tmp_path / "own", theirs).fleet().scan(week)
    assert run.count_flagged()
    assert theirs.conf.getAll == before
    assert theirs.range(3).count() == 3


def test_a_small_scan_starts_no_java(tmp_path):
    script = """
import sys, psutil, retrace
workspace = retrace.Workspace(sys.argv[1])
workspace.fleet().scan(workspace.trips.simulate(retrace.DemoSettings(200)))
print(len(psutil.Process().children()))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"0"


def test_a_verdict_stands_until_it_is_overruled(here, week):
    run = here.run(here.fleet().scan(week).id)
    case = run.cases.index[0]
    here.decide(case, "fraud", reviewer="Ana")
    with pytest.raises(retrace.ConflictError):
        here.decide(case, "legitimate", reviewer="Bo")
    here.decide(case, "legitimate", reviewer="Bo", overrule=True)
    assert here.verdicts()["verdict"].to_pylist() == ["legitimate"]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda here: here.fleet().scan("absent.csv"), retrace.RetraceError),
        (lambda here: here.fleet().scan(42), retrace.SettingError),
        (lambda here: here.fleet().scan(pd.DataFrame({"a": []})), retrace.InputError),
        (lambda here: retrace.JoinSettings(tables=-1), retrace.SettingError),
        (lambda here: here.run("absent"), retrace.RetraceError),
    ],
)
def test_a_mistake_raises_a_typed_error(here, call, error):
    with pytest.raises(error):
        call(here)


def test_json_is_all_that_a_command_prints(here, week, tmp_path, capsys):
    week.to_pandas().to_parquet(file := tmp_path / "week.parquet")
    options = ["--out", str(tmp_path / "out.csv"), "--workspace", str(here.path), "--json"]
    assert main(["trips", "scan", str(file), *options]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["flagged"] == here.run(summary["run_id"]).count_flagged() > 0
    assert main(["trips", "scan", "absent.csv", *options]) == 1
    assert "absent.csv" in json.loads(capsys.readouterr().out)["error"]

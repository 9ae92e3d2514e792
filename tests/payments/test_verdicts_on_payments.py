"""A verdict reaches its own payment, in any file, and no other."""

import shutil
import tarfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from retrace import Workspace
from retrace.cases import queue as desk
from retrace.cases.verdicts import FRAUD, LEGITIMATE, Subject
from retrace.io.raw import RawTable
from retrace.io.tables import read_path
from retrace.io.values import ParseOptions
from retrace.payments import scoring
from retrace.payments.evaluation import Evaluation
from retrace.payments.keys import coarse_keys, merged, subjects, with_labels
from retrace.payments.layout import survey
from retrace.payments.reviewed import Decided
from retrace.payments.sample import sample_payments
from retrace.payments.scoring import ScoreRun, score
from retrace.payments.stored import SCORES, FraudModel
from retrace.payments.table import read_payments
from retrace.payments.training import retrain, train
from retrace.settings.payments import PaymentColumns, TrainSettings
from tests.builders import quietly

TREES = TrainSettings(method="trees")
ROWS = 60
SHARED = {
    "claim_id": [str(number) for number in range(ROWS)],
    "date": ["2024-03-01"] * ROWS,
    "amount": [9.99] * ROWS,
}


def claims(seed, shared=("claim_id",)):
    """Files of any two seeds agree in the `shared` columns, and in no claim."""
    random = np.random.default_rng(seed)
    columns = {
        "mileage": random.random(ROWS).round(6),
        "age": random.integers(18, 80, ROWS),
        "make": random.choice(["Honda", "Ford"], ROWS),
        "fraud": np.arange(ROWS) % 2,
    }
    return pa.table({name: SHARED[name] for name in shared} | columns)


def read(table, layout=None, **choices):
    layout = layout or survey(table, PaymentColumns(**choices), ParseOptions())
    return read_payments(RawTable.of("claims", table), layout, ParseOptions())


@pytest.fixture
def listed(model, engine, workspace, monkeypatch):
    """Stores a run of scores in which every payment is a case, in the file's order."""

    def listed(payments, highest=0.9):
        def judge(_classifier, _explainer, _lowest, rows):
            rows = rows.filter(rows["wanted"])
            columns = {name: rows[name] for name in ("id", "row", "lasting_key")}
            columns["fraud_probability"] = highest - 0.4 * rows["row"].to_numpy() / ROWS
            return pa.table(
                columns | {name: pa.repeat("", len(rows)) for name in ("reasons", "kind")}
            )

        unscored = SimpleNamespace(of_batches=lambda rows, _: rows, delay_s=0, reach_s=0)
        stand_in = SimpleNamespace(
            layout=payments.layout,
            features=unscored,
            classifier=None,
            explainer=None,
            stored=model.stored,
        )
        with monkeypatch.context() as patch:
            patch.setattr(scoring, "_judge", judge)
            return scoring.score(payments, stand_in, engine, workspace, quietly)

    return listed


def at_desk(run, workspace):
    run = ScoreRun(workspace.runs.get(run.id))
    cases = workspace.fleets[run.fleet].cases.some(run.cases.index).loc[run.cases.index]
    return desk.with_verdicts(cases.assign(row=run.cases.row), workspace.verdicts)


def decide(run, workspace, cases, verdict=FRAUD):
    subjects = desk.subjects_of(at_desk(run, workspace).iloc[cases])
    return workspace.verdicts.record(subjects, verdict, "", "Ana")


def shown(run, workspace):
    return at_desk(run, workspace).set_index("row").verdict.dropna().to_dict()


def learnt(payments, workspace):
    labels = Decided.of(workspace, payments.simulated).labels_of(payments.table, payments.layout)
    return {row: label for row, label in enumerate(labels.tolist()) if label >= 0}


def coarse_subjects(run):
    """What format 1 filed the verdicts on a run's cases under."""
    keys = coarse_keys(run.payments.table.take(run.cases.row.to_numpy()), run.layout)
    return subjects(keys, run.payments.simulated)


def decide_as_first_released(run, workspace, case, verdict):
    key, metadata = coarse_subjects(run)[case], run.cases.iloc[case]
    seen = int(workspace.verdicts.current().id.get(key, 0))
    workspace.verdicts.record(
        [Subject(key, metadata.label, metadata.probability, seen, "model")], verdict, "", "Bo"
    )


def upgrade(workspace):
    """Opens the workspace as one of format 1, which had no fleets."""
    shutil.rmtree(workspace.fleets.folder)
    workspace.mark_format(1)
    assert Workspace(workspace.folder).store


@pytest.mark.parametrize(
    "shared",
    [(), ("claim_id",), ("claim_id", "amount"), ("claim_id", "date"), tuple(SHARED)],
    ids=str,
)
def test_a_verdict_reaches_no_payment_that_only_shares_its_number(shared, listed, workspace):
    ours = read(claims(0, shared))
    others = read(claims(1, shared), ours.layout)
    decide(listed(ours), workspace, [3])
    assert learnt(others, workspace) == shown(listed(others), workspace) == {}
    reordered = read(claims(0, shared)[::-1], ours.layout)
    assert learnt(reordered, workspace) == {ROWS - 4: 1}
    assert shown(listed(reordered), workspace) == {ROWS - 4: FRAUD}
    assert len(merged([ours.table, others.table, reordered.table], ours.layout)) == 2 * ROWS


def test_a_line_that_stands_in_for_a_missing_id_reaches_no_other_payment(listed, workspace):
    ours = read(claims(0))
    decide(listed(read(claims(1, shared=()), ours.layout)), workspace, list(range(ROWS)))
    assert learnt(ours, workspace) == {}


def test_identical_rows_without_an_id_are_different_payments(listed, workspace):
    alike = read(claims(0, shared=()).select(["make", "fraud"]))
    run = listed(alike)
    decide(run, workspace, [3])
    assert len(run.cases) == ROWS
    assert learnt(alike, workspace) == {3: 1}


def test_a_verdict_outlives_its_run_and_a_change_of_columns(listed, workspace):
    run = listed(read(claims(0)))
    decide(run, workspace, [3])
    assert shown(run, workspace) == {3: FRAUD}
    shutil.rmtree(run.stored.folder)
    fewer = read(claims(0), ignore=["age"])
    assert learnt(fewer, workspace) == {3: 1}
    decide(listed(fewer), workspace, [3], LEGITIMATE)
    assert desk.labels(workspace.verdicts, False)["verdict"].to_pylist() == [LEGITIMATE]
    strangers = claims(0).rename_columns(["claim_id", "height", "weight", "colour", "fraud"])
    assert learnt(read(strangers), workspace) == {}


def test_a_card_payment_keeps_its_verdict_when_a_feature_is_corrected(listed, workspace):
    def cards(seed, card):
        return read(claims(seed, SHARED).append_column("card_id", [[card] * ROWS]))

    decide(listed(cards(0, "C1")), workspace, [3])
    assert learnt(cards(1, "C1"), workspace) == {3: 1}
    assert learnt(cards(0, "C2"), workspace) == {}


def test_verdicts_that_shared_a_key_in_the_first_release_go_to_their_own(listed, workspace):
    ours = read(claims(0))
    others = read(claims(1), ours.layout)
    first, second = listed(ours), listed(others, 0.8)
    assert coarse_subjects(first)[3] == coarse_subjects(second)[3]
    decide_as_first_released(first, workspace, 3, FRAUD)
    decide_as_first_released(first, workspace, 4, FRAUD)
    decide_as_first_released(second, workspace, 4, LEGITIMATE)
    upgrade(workspace)
    assert shown(first, workspace) == shown(listed(ours, 0.7), workspace) == {3: FRAUD, 4: FRAUD}
    assert shown(second, workspace) == {4: LEGITIMATE}
    assert (learnt(ours, workspace), learnt(others, workspace)) == ({3: 1, 4: 1}, {4: 0})
    assert len(desk.labels(workspace.verdicts, False)) == 3


@pytest.mark.parametrize(("shared", "labels"), [(("claim_id",), {}), (tuple(SHARED), {3: 1})])
def test_a_first_release_verdict_without_its_run_needs_a_time_and_an_amount(
    shared, labels, listed, workspace
):
    run = listed(payments := read(claims(0, shared)))
    decide_as_first_released(run, workspace, 3, FRAUD)
    shutil.rmtree(run.stored.folder)
    upgrade(workspace)
    assert learnt(payments, workspace) == labels
    assert Workspace(workspace.folder).cases("decided")["verdict"].to_pylist() == [FRAUD]


def frauds_learnt(model):
    return np.sum(model.stored.metadata["counts"], axis=0)[1]


def test_verdicts_are_learnt_from_until_they_are_taken_back(model, engine, workspace):
    run = score(model.payments, model, engine, workspace, quietly)
    taken_back = decide(run, workspace, [0, 1, 2])
    decide(run, workspace, [3])
    decide(run, workspace, [4, 5], LEGITIMATE)
    second = retrain(model, engine, workspace, quietly)
    assert (second.stored.metadata["verdicts"], frauds_learnt(second)) == (
        6,
        frauds_learnt(model) + 4,
    )
    assert len(second.payments.table) == len(model.payments.table)
    assert "neither has learnt from" in Evaluation(second).comparison()
    assert learnt(replace(model.payments, simulated=False), workspace) == {}

    score(second.payments, second, engine, workspace, quietly)
    workspace.verdicts.undo(taken_back, "Ana")
    third = retrain(second, engine, workspace, quietly)
    assert (third.stored.metadata["verdicts"], frauds_learnt(third)) == (
        3,
        frauds_learnt(model) + 1,
    )


def test_a_verdict_that_a_first_release_model_stored_can_be_taken_back(model, engine, workspace):
    run = score(model.payments, model, engine, workspace, quietly)
    decide_as_first_released(run, workspace, 0, FRAUD)
    labels = model.payments.table["label"].to_numpy().copy()
    labels[run.cases.row.iloc[0]] = 1
    tables = {name: model.stored.table(name) for name in ("model", "tested", "test", "unread")}
    tables["payments"] = with_labels(model.payments.table, labels)
    metadata = {name: fact for name, fact in model.stored.metadata.items() if name != "created"}
    old = FraudModel(workspace.runs.add(metadata, tables))
    upgrade(workspace)
    workspace.verdicts.undo(workspace.verdicts.current().id.tolist(), "Bo")
    assert frauds_learnt(retrain(old, engine, workspace, quietly)) == frauds_learnt(model)


def test_the_samples_model_learns_from_verdicts_on_a_file_that_it_scored(model, engine, workspace):
    run = score(replace(sample_payments(), simulated=False), model, engine, workspace, quietly)
    decide(run, workspace, [0, 1])
    assert retrain(model, engine, workspace, quietly).stored.metadata["verdicts"] == 2


def test_verdicts_on_the_claims_of_1996_relabel_none_of_1994(real_data, engine, workspace):
    table = read_path(real_data / "fraud/insurance_claims.csv").table

    def numbered_from_one(year):
        rows = table.filter(pc.equal(table["Year"], year)).drop_columns("PolicyNumber")
        return rows.append_column("PolicyNumber", [np.arange(1, len(rows) + 1)])

    early = read(numbered_from_one("1994"), id="PolicyNumber")
    late = read(numbered_from_one("1996"), early.layout)
    model = train(early, TREES, engine, workspace, quietly)
    run = score(late, model, engine, workspace, quietly)
    decide(run, workspace, list(range(20)))
    assert train(early, TREES, engine, workspace, quietly).stored.metadata["verdicts"] == 0
    again = retrain(model, engine, workspace, quietly)
    assert again.stored.metadata["verdicts"] == 20
    assert again.payments.table["label"] == pa.concat_tables([early.table, late.table])["label"]


def test_the_first_releases_workspace_keeps_its_payment_verdicts(real_data, tmp_path):
    with tarfile.open(real_data / "workspace-format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    workspace = Workspace(tmp_path / "workspace").store
    (run,) = map(ScoreRun, workspace.runs.newest_first(SCORES))
    decided = at_desk(run, workspace).set_index("label").verdict.dropna()
    assert decided.to_dict() == {"P028741": FRAUD, "P027686": LEGITIMATE}
    assert sorted(learnt(run.payments, workspace).values()) == [0, 1]

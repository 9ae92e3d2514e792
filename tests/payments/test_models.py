import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from retrace import Workspace
from retrace.arrays.tables import replaced
from retrace.cli import main
from retrace.errors import RetraceError
from retrace.io import export
from retrace.io.raw import RawTable
from retrace.io.tables import read_path
from retrace.learn.evaluation import Ranking
from retrace.payments import split
from retrace.payments.evaluation import Evaluation
from retrace.payments.filing import timeline
from retrace.payments.labels import UNKNOWN
from retrace.payments.sample import simulate_payments
from retrace.payments.scoring import ScoreRun, score
from retrace.payments.stored import SCORES, FraudModel
from retrace.payments.table import join_customers, numbered, own
from retrace.payments.training import scored_by
from retrace.payments.what_if import latest_payment, what_if
from retrace.settings.cases import ListEntry
from retrace.settings.payments import DAY_S, PaymentDemoSettings, TrainSettings
from retrace.store.folders import WorkspaceFolder
from tests.builders import quietly
from tests.support import payments as protocols


def retrace(folder, *arguments):
    places = ["--workspace", str(folder / "workspace"), "--spark", "local[2]"]
    return main(["fraud", *map(str, arguments), *places])


def test_the_parts_follow_one_another_within_the_period(model):
    period = TrainSettings(train_from="2025-04-01", train_until="2025-04-30")
    ends = np.ravel(split.plan_split(model.payments, period).spans)
    assert (np.diff(ends) > 0).all()
    days = (ends[[0, -1]] // DAY_S).astype(int).astype("datetime64[D]")
    assert days.astype(str).tolist() == ["2025-04-01", "2025-04-30"]
    with pytest.raises(RetraceError, match="widen the period"):
        split.plan_split(model.payments, TrainSettings(train_from="2030-01-01"))


def test_a_bounded_sample_stands_for_all_labelled_rows(model, monkeypatch):
    monkeypatch.setattr(split, "MOST_PER_CLASS", np.array([500, 500, 500]))
    table = numbered(model.payments.table)
    table = table.append_column("reviewed", [np.zeros(len(table), bool)])
    weights = split.plan_split(model.payments, TrainSettings()).place(table)["weight"].to_numpy()
    labels = table["label"].to_numpy()
    assert (weights[labels == 1] == 1).all()
    assert not weights[labels == -1].any()
    assert np.count_nonzero(weights[labels == 0]) < 1_600
    assert weights[labels == 0].sum() == pytest.approx((labels == 0).sum(), rel=0.03)


@pytest.mark.slow
def test_spark_trains_and_scores_while_the_app_sees_only_samples(
    model, scores, tmp_path, monkeypatch, all_large
):
    monkeypatch.setattr("retrace.io.inputs.SAMPLE_ROWS", 4_000)
    monkeypatch.setattr(split, "MOST_PER_CLASS", np.array([2_000, 2_000, 2_000]))
    monkeypatch.setattr("retrace.payments.scoring.MOST_CASES", 5)
    table = simulate_payments(PaymentDemoSettings())
    export.write(table.drop_columns("occupation"), file := tmp_path / "payments.parquet")
    jobs = table.group_by(["card_id", "occupation"]).aggregate([])
    export.write(jobs, customers := tmp_path / "customers.csv")
    given = [file.as_uri(), "--customers", customers, "--model", tmp_path / "model"]

    assert retrace(tmp_path, "train", *given, "--method", "trees") == 0
    trained = FraudModel.open(tmp_path / "model")
    assert len(trained.test) < 2_500
    assert Evaluation(trained).ranking.auc > 0.85
    frauds = [np.sum(each.stored.metadata["counts"], axis=0)[1] for each in (trained, model)]
    assert frauds[0] == frauds[1]

    model.save(tmp_path / "model")
    assert retrace(tmp_path, "score", *given, "--out", (tmp_path / "out.parquet").as_uri()) == 0
    written = pq.read_table(tmp_path / "out.parquet").sort_by("id")
    assert written.to_pydict() == scores.scores.to_pydict()
    workspace = WorkspaceFolder(tmp_path / "workspace")
    kept = ScoreRun(workspace.runs.newest_first(SCORES)[0])
    assert len(kept.scores) < len(written)
    shown = ["label", "probability", "reasons"]
    assert kept.cases[shown].to_numpy().tolist() == scores.cases[shown][:5].to_numpy().tolist()
    fleet = workspace.fleets["main"]
    (payment,) = fleet.cases.get(kept.cases.index[0]).signals[0].snapshots
    of_card = table.filter(pc.field("card_id") == payment["card"])["payment_id"].to_pylist()
    assert sorted(timeline(fleet, payment, "card_id")["id"].to_pylist()) == of_card
    assert not scored_by(model, workspace)


def test_a_batch_may_hold_only_customers_who_are_not_listed():
    raw = RawTable.of("payments", pa.table({"card_id": ["y", "z"]}))
    customers = RawTable.of("customers", pa.table({"card_id": ["a"], "age": [30]}))
    joined = join_customers(raw, customers, None, must_match=False)
    assert joined.table["age"].to_pylist() == [None, None]


def test_the_sample_is_learnt_and_its_probabilities_come_true(model):
    evaluation = Evaluation(model)
    predicted, observed = evaluation.likely_frauds()
    assert evaluation.ranking.auc > 0.85
    assert predicted == pytest.approx(observed, rel=0.25)


def test_thresholds_count_what_a_filter_would(model):
    evaluation, test = Evaluation(model), model.test.to_pandas()

    def cost(threshold):
        alert = test.probability >= threshold
        return 5 * alert.sum() + test.amount[test.is_fraud & ~alert].sum()

    outcome, alert = evaluation.outcomes[0.2], test.probability >= 0.2
    assert (outcome.caught, outcome.passed) == (
        sum(alert & test.is_fraud),
        sum(~alert & ~test.is_fraud),
    )
    assert outcome.money_caught == pytest.approx(test.amount[alert & test.is_fraud].sum())
    assert cost(evaluation.cheapest(5, None).threshold) == min(map(cost, evaluation.outcomes))
    assert evaluation.cheapest(5, 1_000).threshold < evaluation.cheapest(5, 10).threshold


def test_the_what_if_form_agrees_with_the_scored_file(model, scores, shared_workspace):
    for case in scores.cases.head(5).itertuples():
        answer = what_if(
            model, model.payments.table.slice(case.row, 1).to_pylist()[0], shared_workspace
        )
        assert (answer.probability, answer.reasons) == (case.probability, case.reasons)
        assert answer.reasons.endswith(".")


def test_what_if_reads_text_as_a_file_would(model, shared_workspace):
    usual, card, job = latest_payment(model), own("card_id"), own("occupation")
    typed = usual | {card: f" {usual[card]} ", job: usual[job].upper()}
    assert what_if(model, typed, shared_workspace) == what_if(model, usual, shared_workspace)


def test_what_if_counts_verdicts_as_scoring_does(model, tmp_path):
    workspace = Workspace(tmp_path)
    labelled = model.payments.table
    blank = replaced(labelled, label=np.full(len(labelled), UNKNOWN, np.int8))
    payments = replace(model.payments, table=blank)
    score_all = partial(score, payments, model, workspace.engine, workspace.store, quietly)
    before = score_all()
    workspace.decide(list(before.cases.index[:100]), "fraud", reviewer="Ana")
    after = score_all()
    old, new = (run.scores["fraud_probability"].to_numpy() for run in (before, after))
    row = abs(new - old).argmax()
    answer = what_if(model, blank.slice(row, 1).to_pylist()[0], workspace.store)
    assert old[row] != new[row] == answer.probability

    suspect = blank.slice(new.argmax(), 1).to_pylist()[0]
    entry = ListEntry(list="allow", role="card", id=suspect[own("card_id")], reason="Ours")
    workspace.store.fleets[model.fleet].lists.add(entry, "Ana")
    assert what_if(model, suspect, workspace.store).reasons == "On the allow-list."


def test_every_alert_has_a_reason_however_low_the_threshold(model, engine, tmp_path):
    some = replace(model.payments, table=model.payments.table[-2000:])
    run = score(some, model, engine, WorkspaceFolder(tmp_path), quietly, threshold=0.0005)
    alerts = run.scores.to_pandas().query("fraud_probability >= 0.0005")
    assert run.stored.metadata["threshold"] == 0.0005
    assert alerts.fraud_probability.min() < 0.001
    assert alerts.reasons.str.endswith(".").all()
    assert (run.cases.probability >= 0.0005).sum() == len(alerts)


def test_a_huge_payment_is_suspect_and_strangers_are_scored(model, shared_workspace):
    usual = latest_payment(model)
    huge = what_if(model, usual | {"amount": 5_000.0}, shared_workspace)
    assert huge.probability > 10 * what_if(model, usual, shared_workspace).probability
    assert "amount is" in huge.reasons
    stranger = dict.fromkeys(usual) | {own("card_id"): "new", own("occupation"): "pilot"}
    assert 0 < what_if(model, stranger, shared_workspace).probability < 1


def test_the_command_scores_as_the_app_does_in_the_files_order(model, scores, tmp_path):
    model.save(tmp_path / "model")
    export.write(simulate_payments(PaymentDemoSettings())[::-1], file := tmp_path / "new.csv")
    out = tmp_path / "out.parquet"
    assert retrace(tmp_path, "score", file, "--model", tmp_path / "model", "--out", out) == 0
    ours, theirs = pq.read_table(out)[::-1], scores.scores
    assert ours.column_names == ["id", "fraud_probability", "reasons"]
    assert ours["id"] == theirs["id"]
    np.testing.assert_allclose(ours["fraud_probability"], theirs["fraud_probability"], atol=1e-9)


def test_a_saved_model_holds_no_payments_and_loads_in_a_new_process(model, tmp_path):
    model.save(tmp_path)
    files = {path.name for path in tmp_path.iterdir() if not path.is_symlink()}
    assert files == {"facts.json", "model.parquet", "tested.parquet", "test.parquet"}
    script = (
        "import sys, pathlib; from retrace.payments.stored import FraudModel;"
        "print(FraudModel.open(pathlib.Path(sys.argv[1])).classifier)"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert shown.strip() == str(model.classifier)
    (tmp_path / "model.parquet").write_text("cut short")
    with pytest.raises(RetraceError, match="damaged"):
        FraudModel.open(tmp_path)


def test_thirty_rows_train_with_the_whole_grid(tmp_path, capsys):
    rows = [
        f"p{n},{'男女'[n % 2]},{20 + n % 7},cook,{2600 + 1000 * (n < 11)},{n < 11}"
        for n in range(30)
    ]
    (file := tmp_path / "few.csv").write_text(
        "\n".join(["name,gender,age,title,price,label", *rows])
    )
    assert retrace(tmp_path, "train", file, "--model", tmp_path / "model") == 0
    printed = capsys.readouterr()
    assert "Left out name" in printed.err
    assert "figures are uncertain" in printed.out
    assert len(FraudModel.open(tmp_path / "model").stored.metadata["trials"]) == 11
    out = tmp_path / "out.csv"
    assert retrace(tmp_path, "score", file, "--model", tmp_path / "model", "--out", out) == 0
    probabilities = pyarrow.csv.read_csv(out)["fraud_probability"].to_numpy()
    assert probabilities[:11].min() > 0.5 > probabilities[11:].max()


def test_anonymised_numbers_without_a_card_are_learnt(engine):
    def draw(seed, rows=30_000):
        rng = np.random.default_rng(seed)
        fraud = rng.random(rows) < 0.004
        columns = {
            f"V{n}": rng.standard_t(4, rows) + fraud * rng.normal(6 / n, 2, rows)
            for n in range(1, 11)
        }
        columns |= {"Time": np.arange(rows) * 5.0, "Amount": rng.lognormal(3, 1, rows)}
        return protocols.payments_of(RawTable.of("cards", pa.table(columns | {"Class": fraud})))

    known, new = draw(0), draw(1)
    assert known.layout.left_out == {}
    probabilities, _ = protocols.train_and_score(known, new, TrainSettings(method="trees"), engine)
    assert Ranking.of(probabilities, new.table["label"].to_numpy() == 1).auc > 0.95


def test_the_real_files_columns_are_understood(real_data):
    handbook = read_path(real_data / "fraud/handbook_transactions.parquet")
    layout = protocols.payments_of(handbook).layout
    assert layout.roles.entities == ["CUSTOMER_ID", "TERMINAL_ID"]
    assert layout.left_out.keys() == {"TX_TIME_SECONDS", "TX_TIME_DAYS", "TX_FRAUD_SCENARIO"}


def test_insurance_claims_of_a_later_year_are_ranked(real_data, engine):
    ranking, _ = protocols.insurance(engine, "trees")
    assert ranking.auc > 0.75

import pandas as pd
import pytest

from retrace import InputError, MissingError, Workspace
from tests.support.live import as_json


def model_of(workspace):
    return workspace.run(workspace.runs("fraud model")["run_id"][0].as_py())


def latest_delivery(workspace):
    return workspace.fleet().deliveries().select(["name", "added", "corrected"]).to_pylist()[0]


@pytest.mark.parametrize("at_once", [1, 100])
def test_payments_sent_live_score_as_their_file_does(fresh, new_payments, at_once):
    live, nightly, payments = fresh(), fresh(), as_json(new_payments)
    batches = (payments[at : at + at_once] for at in range(0, len(payments), at_once))
    replies = pd.DataFrame(
        [it for some in batches for it in live.fleet().live.score_payments(some)]
    )
    scored = nightly.payments.score(new_payments, model_of(nightly)).scores.to_pandas()
    assert list(replies.fraud_probability) == pytest.approx(list(scored.fraud_probability))
    assert list(replies.reasons) == list(scored.reasons)
    assert set(replies.case_id.dropna()) == set(nightly.cases()["case_id"].to_pylist()) - set(
        fresh().cases()["case_id"].to_pylist()
    )
    assert replies.case_id.notna().any()
    live.payments.score(new_payments, model_of(live))
    assert latest_delivery(live) == {"name": "Live", "added": 200, "corrected": 0}


def test_twins_corrections_and_labels(fresh, new_payments):
    payments, payment = (workspace := fresh()).payments, as_json(new_payments)[0] | {"amount": 9e4}
    first = payments.score_one(payment)
    assert payments.score_one(payment) == first
    twin = payments.score_one(payment | {"payment_id": "twin"})
    assert None is not twin["case_id"] != first["case_id"] is not None
    payments.score_one(payment | {"payment_id": "twin", "amount": 9})
    payments.score_one(payment | {"is_fraud": 1})
    causes = [workspace.fleet().live.case(it["case_id"])["closed_because"] for it in (first, twin)]
    assert causes == ["Its label has arrived.", "The payment was corrected."]
    payments.score(new_payments[1:2], model_of(workspace))
    assert workspace.fleet().deliveries()["added"][1].as_py() == 2
    assert workspace.fleet().search("twin")[0].rows["amount"].to_pylist() == [9]


def test_a_newly_trained_model_is_used_at_once(tmp_path, sample_payments, new_payments):
    payments, payment = Workspace(tmp_path).payments, as_json(new_payments)[0]
    with pytest.raises(MissingError, match="no model"):
        payments.score_one(payment)
    for columns in (["time", "card_id", "amount"], ["payment_id", "channel", "amount"]):
        model = Workspace(tmp_path).payments.train(
            sample_payments[:6_000].select([*columns, "is_fraud"])
        )
        assert payments.score_one(payment, dry_run=True)["model"] == model.stored.id
    assert payments.score_one(payment)["id"] == payment["payment_id"]


@pytest.mark.parametrize(
    ("change", "named"),
    [({"amount": "lots"}, "amount"), ({"time": None}, "time"), ({"age": [1]}, "age")],
)
def test_a_bad_payment_is_refused_by_its_field(fresh, new_payments, change, named):
    workspace, payment = fresh(), as_json(new_payments)[0]
    with pytest.raises(InputError, match=named):
        workspace.payments.score_one(payment | change)
    del payment[named]
    with pytest.raises(InputError, match=named):
        workspace.payments.score_one(payment)
    assert not workspace.store.fleets["main"].journal.histories()

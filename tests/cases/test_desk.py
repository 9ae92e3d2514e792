"""A team's month in Python: the queue, appeals, search, rules, lists and the overview."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

from retrace import (
    Condition,
    ConflictError,
    ListEntry,
    PaymentDemoSettings,
    QueueFilter,
    RetraceError,
    Rule,
    SettingError,
    TrainSettings,
    Workspace,
)
from retrace.cases.overview import wilson_interval
from retrace.payments.sample import simulate_payments
from retrace.trips.clean import lengths_m
from tests.support.fleets import DAY, case_on, replays, week

MARCH = date(2026, 3, 1), date(2026, 3, 10)
SHORT = Condition("length_m", "<", 2_500)


@pytest.fixture
def here(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.fleet().scan(week())
    return workspace


@pytest.fixture
def ids(here):
    return here.cases()["case_id"].to_pylist()


def states(workspace, status="open", **only):
    cases = workspace.cases(status, QueueFilter(**only)).to_pandas()
    return cases.set_index("case_id").state.to_dict()


def test_the_largest_expected_loss_comes_first(here):
    cases = here.cases().to_pandas()
    assert (cases.score * cases.amount).is_monotonic_decreasing
    assert (
        here.cases(only=QueueFilter(sort="probability")).to_pandas().score.is_monotonic_decreasing
    )
    dear = here.cases(only=QueueFilter(min_amount=cases.amount.median(), kind="Replay"))
    assert 0 < len(dear) < len(cases)
    assert not here.cases(only=QueueFilter(min_age_days=1))


def test_all_that_is_done_to_a_case_is_in_its_trail(here, ids):
    desk, case = here.desk, ids[0]
    desk.take(ids[:2], by="Ana")
    with pytest.raises(ConflictError, match="Ana has"):
        desk.take([ids[2], case], by="Bo")
    desk.comment(case, "Called the rider", by="Bo")
    desk.set_state(case, "escalated", by="Ana")
    desk.assign(case, "Bo", by="Ana")
    assert (states(here, owner="Bo"), states(here, owner="Ana")) == (
        {case: "escalated"},
        {ids[1]: "in review"},
    )
    here.decide(ids[:3], "fraud", reviewer="Bo")
    assert states(here, "decided") == dict.fromkeys(ids[:3], "decided")
    assert [(it["by"], it["what"]) for it in desk.trail(case).to_pylist()] == [
        ("Retrace", "opened"),
        ("Ana", "taken"),
        ("Ana", "in review"),
        ("Bo", "comment"),
        ("Ana", "escalated"),
        ("Ana", "assigned to Bo"),
        ("Bo", "fraud"),
    ]


def test_a_queue_that_keeps_itself_up_to_date_agrees_with_a_new_one(here, ids):
    random = np.random.default_rng(0)
    for case in random.choice(ids, 15).tolist():
        here.cases()
        if random.random() < 0.5:
            here.decide(
                case, str(random.choice(["fraud", "unsure"])), reviewer="Ana", overrule=True
            )
        else:
            here.desk.take(case, by="Ana")
    assert here.cases("all") == Workspace(here.path).cases("all")


def test_an_appeal_goes_to_another_reviewer_and_reverses_the_label(here, ids):
    with pytest.raises(RetraceError, match="Only a verdict of fraud"):
        here.desk.appeal(ids[0], by="Support")
    here.decide(ids[:2], "fraud", reviewer="Ana")
    assert here.desk.appeal(ids[1], by="Support") == ""
    here.decide(ids[1], "fraud", reviewer="Ana")
    here.decide(ids[2], "unsure", reviewer="Bo")
    assert here.desk.appeal(ids[0], "I drove it", by="Support") == "Bo"
    assert states(here, owner="Bo") == {ids[0]: "appealed"}
    with pytest.raises(RetraceError, match="so Bo decides it"):
        here.decide(ids[0], "fraud", reviewer="Ana")
    here.decide(ids[0], "legitimate", reviewer="Bo")
    assert here.verdicts().to_pandas().set_index("key").is_fraud[ids[0]] == 0
    assert "1 upheld, 1 rejected, 0 pending" in here.fleet().overview().to_html()


def test_the_letter_tells_of_nobody_else_and_of_no_figure(here):
    replay = replays(week()).iloc[0]
    case = case_on(here, replay.trip_id)
    text = here.desk.letter(case.case_id).partition("</style>")[2]
    assert "copy of an earlier recording" in text
    for own in (case.case_id, replay.trip_id, f"{replay.start_time:%d %b %Y, %H:%M}"):
        assert own in text
        text = text.replace(own, "")
    assert not re.search(r"\d", re.sub("<.*?>", "", text))


def test_search_finds_anything_by_its_id_and_a_profile_has_its_cases(here, ids):
    fleet, replay, honest = here.fleet(), replays(week()).iloc[0], week().iloc[0]
    wanted = {
        "trip": honest.trip_id,
        "driver": replay.driver_id,
        "rider": honest.rider_id,
        "case": ids[0],
    }
    assert {role: fleet.search(f" {it} ")[0].role for role, it in wanted.items()} == {
        it: it for it in wanted
    }
    assert fleet.search("nobody") == fleet.search("") == []
    profile = fleet.profile(*fleet.search(replay.driver_id))
    theirs, cases = week().query("driver_id == @replay.driver_id"), here.cases().to_pandas()
    assert profile.timeline.id.tolist() == theirs.trip_id.tolist()
    assert profile.money_at_risk == pytest.approx(
        cases.amount[cases.driver_id == replay.driver_id].sum()
    )
    assert profile.peers.own["Replay"] > profile.peers.fleet["Replay"]
    assert "driver" in profile.links.role.tolist()
    for index in here.path.glob("fleets/**/*.npy"):
        index.write_text("damaged")
    assert len(fleet.search(replay.driver_id)[0].rows) == len(theirs)


def test_a_backtest_counts_what_pandas_counts_and_what_a_live_rule_opens(here):
    fleet, trips = here.fleet(), week()
    short = trips[lengths_m(here.trips.read(trips).dataset.traces) < 2_500]
    counts = short.groupby(["driver_id", short.start_time.dt.day]).size()
    rule = Rule("<b>Short</b> trips", [SHORT], "driver_id", 1)
    assert fleet.rules.backtest(rule).hits == (counts > 1).sum() > 0
    assert fleet.rules.backtest(Rule("Each", [SHORT])).examples.id.isin(short.trip_id).all()

    assert [fleet.rules.save(rule, by="Ana") for _ in range(2)] == [1, 1]
    fleet.scan(trips)
    assert not here.cases(only=QueueFilter(kind=f"Rule: {rule.name}"))
    fleet.rules.save(rule, "live", by="Bo")
    fleet.scan(trips)
    assert fleet.rules.versions()["hits"].to_pylist() == [(counts > 1).sum()] * 2
    cases = here.cases(only=QueueFilter(kind=f"Rule: {rule.name}")).to_pandas()
    assert set(cases.driver_id) == set(counts[counts > 1].index.get_level_values(0))
    assert "&lt;b&gt;Short" in here.case(cases.case_id[0]).to_html()

    here.decide(list(cases.case_id), "legitimate", reviewer="Ana")
    fleet.scan(trips)
    assert len(here.cases("decided")) == len(cases)
    later = short.assign(trip_id="N" + short.trip_id, start_time=short.start_time + 40 * DAY)
    fleet.scan(later)
    assert not here.cases("decided")


def test_a_backtest_on_scores_shows_overlap_and_precision(here, ids):
    here.decide(ids[:3], "fraud", reviewer="Ana")
    here.decide(ids[3], "legitimate", reviewer="Ana")
    rule = Rule("Likely", [Condition("fraud_probability", ">=", 0.5), Condition("hour", "<", "24")])
    result = here.fleet().rules.backtest(rule)
    assert (result.hits, result.already_flagged, result.precision) == (len(ids), len(ids), 0.75)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Rule("x", [Condition("__import__('os')", "<", 1)]),
        lambda: Rule("x", [Condition("fare", "<", "1; DROP TABLE cases")]),
        lambda: Rule("x", [Condition("fare", "like", 1)]),
        lambda: Rule("x", [SHORT], per="card"),
        lambda: Rule("x"),
        lambda: ListEntry("allow", "driver_id", "D1", " "),
    ],
)
def test_a_rule_is_only_ever_data(build):
    with pytest.raises(SettingError):
        build()


def test_the_allow_list_holds_cases_and_flags_back_until_its_end(here, ids):
    fleet, cases = here.fleet(), here.cases().to_pandas()
    theirs = cases[cases.driver_id == cases.driver_id.mode()[0]].sort_values("time")
    covered = theirs[theirs.time.dt.date <= (until := theirs.time.iloc[0].date())]
    entry = fleet.lists.add(
        ListEntry("allow", "driver_id", theirs.driver_id.iloc[0], "Tests", until), by="Ana"
    )
    assert set(states(here, "suppressed")) == set(covered.case_id) != set(theirs.case_id)
    assert fleet.lists.entries()["suppressed"].to_pylist() == [len(covered)]
    assert fleet.scan(week()).count_flagged() == len(ids) - len(covered)
    fleet.lists.remove(entry, by="Ana")
    assert list(states(here)) == ids


def test_the_watch_list_opens_a_case_and_erasure_empties_it(here):
    driver = week().driver_id.max()
    here.fleet().lists.add(
        ListEntry("watch", "driver_id", driver, f"Police asked about {driver}"), by="Ana"
    )
    here.fleet().scan(week()[-50:])
    case = case_on(here, driver)
    assert (case.subject, case.kinds, "Police asked" in case.reasons) == (
        "driver",
        "Watch-list",
        True,
    )
    here.desk.comment(
        here.cases(only=QueueFilter(kind="Replay"))["case_id"][0].as_py(), f"See {driver}", by="Bo"
    )
    here.erase(driver=driver)
    assert not [
        path for path in here.path.glob("**/*.sqlite") if driver.encode() in path.read_bytes()
    ]


def test_rules_lists_and_search_work_on_payments(here):
    payments, fleet = simulate_payments(PaymentDemoSettings(cards=60)).to_pandas(), here.fleet()
    model = here.payments.train(payments, TrainSettings(method="trees"))
    day = payments[
        pd.to_datetime(payments.time).dt.date == pd.to_datetime(payments.time).dt.date.max()
    ]
    dearest = day.loc[day.amount.idxmax()]
    for rule in (
        Rule("Dear", [Condition("amount", ">=", dearest.amount)], about="payments"),
        Rule("Busy", [], "card", 1, "payments"),
    ):
        fleet.rules.save(rule, "live", by="Ana")
    here.payments.score(day, model)
    case = case_on(here, dearest.payment_id)
    assert "Rule: Dear" in case.kinds
    assert (
        len(here.cases(only=QueueFilter(kind="Rule: Busy")))
        == (day.card_id.value_counts() > 1).sum()
    )
    assert case.case_id in fleet.profile(*fleet.search(dearest.card_id)).cases.index
    assert dearest.payment_id in here.desk.letter(case.case_id)
    fleet.lists.add(ListEntry("allow", "card", dearest.card_id, "Our own card"), by="Ana")
    assert case_on(here, dearest.payment_id).status == "suppressed"
    here.decide(case.case_id, "fraud", reviewer="Ana")
    assert here.payments.retrain(model).stored.metadata["verdicts"] == 1


def test_the_overview_agrees_with_the_list_of_cases_and_opens_offline(here, ids):
    here.decide(ids[:3], "fraud", reviewer="<i>Ana</i>")
    here.decide(ids[3], "legitimate", reviewer="Bo")
    cases, report = here.cases("all").to_pandas(), here.fleet().overview()
    assert list(report.figures.values()) == pytest.approx(
        [
            len(cases),
            4,
            len(ids) - 4,
            cases.amount[cases.status == "open"].sum(),
            cases.amount[cases.verdict == "fraud"].sum(),
            0,
        ]
    )
    assert report.sections["Detectors and rules"][0].rows.Precision.tolist() == ["75%"]
    assert "&lt;i&gt;Ana" in report.to_html()
    assert "<script src" not in report.to_html()
    assert here.fleet().overview(*MARCH).sections["Deliveries"][0].rows.Day.tolist() == [
        "Mon 09 Mar 2026",
        "Tue 10 Mar 2026",
    ]


def test_a_random_sample_estimates_what_is_missed(here, ids):
    sampled = here.fleet().sample(20, seed=0)
    assert len(set(sampled) - set(ids)) == len(states(here, kind="Random sample")) == 20
    here.fleet().scan(week())
    assert here.case(sampled[0]).evidence
    here.decide(sampled[:1], "fraud", reviewer="Ana")
    here.decide(sampled[1:], "legitimate", reviewer="Ana")
    (said,) = here.fleet().overview(*MARCH).sections["What the detectors miss"]
    assert (
        f"1 of 20 sampled trips were fraud. So 0.9% to 23.6% of the {400 - len(ids)}" in said.text
    )
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)

"""A team's day in the browser: the queue, an appeal, search, rules, lists and the overview."""

import pytest
from playwright.sync_api import expect

from retrace import Workspace
from tests.browser.test_payments_page import metric
from tests.browser.test_two_reviewers import look
from tests.support.browser import click_row, open_page, running_app
from tests.support.fleets import week


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("team"))
    workspace.fleet().scan(week())
    return workspace


@pytest.fixture(scope="module")
def app(browser, team):
    with running_app(team.path) as (url, _):
        yield url


@pytest.fixture
def ana(page, app):
    return named(page, "Ana", app)


def named(page, name, url):
    page.context.add_cookies([{"name": "retrace_reviewer", "value": name, "url": url}])
    return page


def settled(page):
    page.wait_for_timeout(400)
    page.locator("[data-test-script-state=notRunning]").wait_for()
    return page


def press(page, name):
    settled(page).get_by_role("button", name=name).first.click()


def tick(page, row):
    click_row(settled(page), row)


def test_a_case_goes_from_the_queue_to_a_verdict_and_an_appeal(ana, app, team, browser):
    first, second, third, *_ = team.cases()["case_id"].to_pylist()
    team.decide(third, "unsure", reviewer="Bo")
    ana.goto(f"{app}/cases")
    tick(ana, 0)
    tick(ana, 1)
    expect(ana.get_by_text("2 ticked")).to_be_visible()
    press(ana, "Take")
    expect(ana.get_by_text("You have 2 cases")).to_be_visible()

    ana.goto(app)
    expect(metric(ana, "Mine")).to_have_text("2")
    ana.get_by_role("link", name="Mine").click()
    expect(ana.get_by_text("2 open cases")).to_be_visible()
    ana.reload()
    tick(ana, 0)
    tick(ana, 1)
    expect(ana.get_by_text("2 ticked")).to_be_visible()
    press(ana, "Decide")
    settled(ana).get_by_role("button", name="All 2 fraud").dblclick()
    expect(ana.get_by_text("No case passes these filters")).to_be_visible()
    assert team.verdicts()["verdict"].to_pylist().count("fraud") == 2

    ana.goto(f"{app}/review?case={first}")
    with ana.expect_download() as letter:
        press(ana, "Letter")
    assert "found it to be fraud" in letter.value.path().read_text()
    press(ana, "Appeal")
    ana.get_by_label("What the accused says").fill("I *drove* it")
    press(ana, "Record the appeal")
    expect(ana.get_by_text("Appealed, with Bo")).to_be_visible()

    bo = named(browser.new_page(), "Bo", app)
    bo.goto(f"{app}/review?owner=Bo")
    expect(bo.get_by_text("I *drove* it")).to_be_visible()
    look(bo)
    press(bo, "Legitimate")
    expect(bo.get_by_text("as legitimate.")).to_be_visible()
    open_page(bo, "Overview")
    expect(metric(bo, "Appeals upheld")).to_have_text("1")
    expect(metric(bo, "Open now")).to_have_text(str(len(team.cases())))
    with bo.expect_download() as report:
        press(bo, "Export")
    assert "1 upheld" in report.value.path().read_text()
    bo.close()
    labels = team.verdicts().to_pandas().set_index("key").is_fraud
    assert (labels[first], labels[second]) == (0, 1)


def test_a_comment_and_a_state_reach_the_trail(ana, app, team):
    case = team.cases()["case_id"][-1].as_py()
    ana.goto(f"{app}/review?case={case}")
    press(ana, "Set state")
    press(ana, "Escalated")
    expect(ana.get_by_text("Set the case to escalated")).to_be_visible()
    press(ana, "Trail")
    ana.get_by_label("Comment").fill("Rang the fleet, no luck")
    press(ana, "Add the comment")
    expect(ana.get_by_text("The comment is saved")).to_be_visible()
    assert team.desk.trail(case)["what"].to_pylist() == ["opened", "escalated", "comment"]


def test_an_id_leads_to_a_profile_or_to_a_plain_no(ana, app):
    driver = week().driver_id.iloc[0]
    ana.goto(f"{app}/search?id=![x](y)")
    expect(ana.get_by_text("has the id ![x](y)")).to_be_visible()
    ana.get_by_role("textbox").fill(driver)
    ana.keyboard.press("Enter")
    expect(metric(ana, "Trips")).to_have_text(str((week().driver_id == driver).sum()))


def test_a_rule_goes_live_only_after_a_backtest_and_a_list_suppresses(ana, app, team):
    ana.goto(f"{app}/rules")
    expect(ana.get_by_role("button", name="Go live")).to_be_disabled()
    press(ana, "Backtest")
    expect(metric(ana, "Hits a day")).to_have_text("0.0")
    settled(ana).get_by_role("button", name="Go live").dblclick()
    expect(ana.get_by_text("All versions")).to_be_visible()
    assert team.fleet().rules.versions()["mode"].to_pylist() == ["live"]

    ana.get_by_role("tab", name="Lists").click()
    ana.get_by_label("Id", exact=True).fill(team.cases()["driver_id"][0].as_py())
    press(ana, "Add")
    expect(ana.get_by_text("needs an id and a reason")).to_be_visible()
    ana.get_by_label("Reason").fill("A test driver")
    press(ana, "Add")
    expect(ana.get_by_text("The entry is added")).to_be_visible()
    assert team.cases("suppressed")
    tick(ana, 0)
    press(ana, "Remove")
    expect(ana.get_by_text("Both lists are empty")).to_be_visible()


def test_an_operator_erases_a_driver_and_withdraws_a_delivery(page, workspace):
    team, driver = Workspace(workspace.folder), week().driver_id.iloc[0]
    team.fleet().scan(week())
    with running_app(team.path) as (url, _):
        page.goto(f"{url}/storage")
        page.get_by_role("tab", name="Erase a person").click()
        page.get_by_label("Id", exact=True).fill(driver)
        press(page, "Erase")
        press(page, "Erase for good")
        expect(
            page.get_by_text(f"Erased {(week().driver_id == driver).sum()} trips")
        ).to_be_visible()
        assert not team.fleet().search(driver)

        page.get_by_role("tab", name="Fleets").click()
        tick(page, 0)
        press(page, "Withdraw")
        press(page, "Withdraw it")
        expect(page.get_by_text("Withdrew delivery")).to_be_visible()
        open_page(page, "Queue")
        expect(page.get_by_text("No case is open")).to_be_visible()

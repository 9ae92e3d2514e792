import pyarrow as pa
import pyarrow.csv
from playwright.sync_api import expect

from retrace.io import export
from retrace.settings.trips import DemoSettings
from retrace.trips.simulator.fleet import simulate_fleet
from tests.browser.test_pairs_page import both_routes_are_drawn
from tests.browser.test_payments_page import metric
from tests.browser.test_two_reviewers import look
from tests.builders import trip
from tests.support.browser import click_row


def sign_in(page, name):
    page.get_by_placeholder("Your name").fill(name)
    page.keyboard.press("Enter")
    heading(page).click()
    page.wait_for_timeout(1000)


def heading(page):
    return page.get_by_role("heading", name="Trip T")


def test_an_upload_is_scanned_and_a_ticked_trip_opens_on_the_desk(page, url, tmp_path):
    export.write(simulate_fleet(DemoSettings(500, seed=3)), tmp_path / "week.parquet")
    page.goto(f"{url}/trips")
    page.locator("input[type=file]").set_input_files(tmp_path / "week.parquet")
    page.get_by_role("button", name="Scan for fraud").click()
    page.get_by_text("most probable. Tick one").wait_for(timeout=180_000)
    second = page.get_by_test_id("glide-cell-1-1").text_content()
    click_row(page, 1)
    expect(heading(page)).to_contain_text(second)


def test_a_scan_that_judged_no_trip_does_not_read_as_a_clean_fleet(page, url, tmp_path):
    short = [trip(f"S{n}", [(0, 0), (300 + n, 0)], driver=f"d{n}", fare=5.0) for n in range(5)]
    export.write(pa.Table.from_pylist(short), tmp_path / "short.parquet")
    page.goto(f"{url}/trips")
    page.locator("input[type=file]").set_input_files(tmp_path / "short.parquet")
    page.get_by_role("button", name="Scan for fraud").click()
    warning = page.get_by_role("alert").filter(has_text="Judged 0 of 5")
    expect(warning).to_be_visible(timeout=180_000)
    expect(metric(page, "Drivers flagged")).to_have_text("0")
    expect(page.get_by_text("None judged")).to_be_visible()


def test_two_reviewers_work_through_the_demo(page, url, browser):
    page.goto(url)
    page.get_by_role("button", name="Start the demo").click()
    page.get_by_role("button", name="Review the cases").click(timeout=180_000)
    page.wait_for_url("**/review?*")
    page.goto(f"{page.url.partition('&case=')[0]}&kind=Replay")
    sign_in(page, "Ana")
    assert both_routes_are_drawn(page)
    expect(page.get_by_role("link", name="Profile of driver")).to_be_visible()
    first, first_url = heading(page).inner_text(), page.url

    colleague = browser.new_page()
    colleague.goto(first_url)
    expect(colleague.get_by_text("Ana also has this case open")).to_be_visible()
    expect(colleague.get_by_placeholder("Your name")).to_have_value("")
    sign_in(colleague, "Bo")

    page.get_by_placeholder("Note").fill("same stops")
    page.get_by_role("button", name="Fraud").first.click()
    expect(page.get_by_text("as fraud.")).to_be_visible()
    expect(heading(page)).not_to_have_text(first, use_inner_text=True)
    colleague.keyboard.press("l")
    expect(colleague.get_by_text("so nothing was saved")).to_be_visible()
    expect(colleague.get_by_text("same stops")).to_be_visible()
    colleague.close()

    look(page)
    page.keyboard.press("u")
    expect(page.get_by_text("as unsure.")).to_be_visible()
    page.keyboard.press("z")
    expect(page.get_by_text("The last verdict was taken back")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export case").click()
    assert "Fraud probability" in download.value.path().read_text()

    page.goto(first_url.replace("/review", "/trips"))
    page.get_by_role("tab", name="Rings").click()
    page.get_by_role("button", name="Review this ring").click()
    expect(page.get_by_placeholder("Your name")).to_have_value("Ana")  # Kept across the reload.
    page.get_by_role("button", name="All legitimate").click()
    expect(page.get_by_text("No case is waiting")).to_be_visible()
    page.get_by_role("button", name="Precision").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export all verdicts").click()
    verdicts = pyarrow.csv.read_csv(download.value.path()).to_pandas()
    labels = verdicts.is_fraud[verdicts.reviewer == "Ana"].tolist()
    assert labels.count(1) == 1
    assert labels.count(0) == len(labels) - 1 >= 2

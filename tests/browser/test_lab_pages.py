import re

import pyarrow as pa
from playwright.sync_api import expect

from retrace.io import export
from retrace.settings.trips import DemoSettings
from retrace.trips.simulator.fleet import simulate_fleet
from tests.browser.test_pairs_page import both_routes_are_drawn
from tests.support.browser import click_row, open_page, running_app


def metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def test_tune_compare_and_look_up_from_an_empty_workspace(page, tmp_path):
    with running_app(tmp_path / "workspace") as (url, _):
        page.goto(f"{url}/tuning")
        page.get_by_role("button", name="Or try a simulated city").click()
        expect(metric(page, "Expected recall")).to_contain_text("99.")
        page.get_by_role("button", name="List the pairs").click()
        expect(metric(page, "Similar pairs")).to_be_visible()

        open_page(page, "Tuning")
        page.get_by_role("slider", name="Hash tables").press("Home")
        expect(metric(page, "Expected recall")).not_to_contain_text("99.")
        expected = metric(page, re.compile("^Pairs")).inner_text()
        expect(page.get_by_text(f"There will be about {expected} pairs.")).to_be_visible()
        page.get_by_text("Run the exact join").click()
        expect(metric(page, "Expected recall")).to_have_text("100.0%")
        page.reload()
        expect(page.get_by_text("Chance that a pair is listed")).to_be_visible()
        page.get_by_text("Run the exact join").click()
        expect(metric(page, re.compile("^Pairs"))).to_have_text(expected)
        page.get_by_role("button", name="List the pairs").click()
        expect(metric(page, "Similar pairs")).to_be_visible()

        open_page(page, "Tuning")
        page.get_by_role("tab", name="Compare runs").click()
        expect(metric(page, "Pairs lost")).to_contain_text(",")
        page.get_by_role("slider", name="Hash tables").press("Home")
        page.get_by_role("tab", name="Sweep").click()
        page.get_by_role("button", name="Run the sweep").click()
        page.get_by_role("button", name="Apply it").click()
        page.get_by_role("tab", name="Curve").click()
        expect(metric(page, "Expected recall")).to_contain_text(re.compile(r"99\.|100"))
        page.get_by_role("tab", name="Largest buckets").click()
        expect(page.get_by_test_id("stDeckGlJsonChart")).to_be_visible()
        page.get_by_role("tab", name="Vector hashes").click()
        expect(page.get_by_text("Cosine distance", exact=True)).to_be_visible()

        open_page(page, "Nearest")
        expect(page.get_by_text("━ T000001")).to_be_visible()
        new = simulate_fleet(DemoSettings())[3:4].set_column(0, "trip_id", pa.array(["new"]))
        export.write(new, tmp_path / "new.parquet")
        page.get_by_role("radio", name="An uploaded trip").click()
        page.locator("input[type=file]").set_input_files(tmp_path / "new.parquet")
        expect(page.get_by_text("━ new")).to_be_visible()
        click_row(page, 2)
        assert both_routes_are_drawn(page)
        page.get_by_role("radio", name="A stored trip").click()
        page.get_by_label("Trip id").fill("T000020")
        page.keyboard.press("Enter")
        expect(page.get_by_text("━ T000020")).to_be_visible()

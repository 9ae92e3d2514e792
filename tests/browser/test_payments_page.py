import re

import pyarrow.csv
from playwright.sync_api import expect

from retrace.io import export
from retrace.payments.sample import simulate_payments
from retrace.settings.payments import PaymentDemoSettings
from tests.support.browser import open_page


def metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def test_an_upload_is_trained_on_scored_reviewed_and_trained_on_again(page, url, tmp_path):
    payments = simulate_payments(PaymentDemoSettings(cards=150, seed=1))
    leaky = payments.append_column("*refunded*", payments["is_fraud"])
    export.write(leaky, tmp_path / "cards.csv")
    page.goto(f"{url}/payments")
    page.locator("input[type=file]").first.set_input_files(tmp_path / "cards.csv")
    expect(page.get_by_text("gives the label away: *refunded*")).to_be_visible()
    page.get_by_role("combobox", name="Model").click()
    page.get_by_role("option", name="Boosted trees").click()
    page.get_by_role("button", name="Train a model").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled. No run was stored.")).to_be_visible()
    expect(page.get_by_role("combobox", name="Model")).to_have_value("Boosted trees")
    page.get_by_role("button", name="Train a model").click()  # With the same upload.
    page.get_by_text("What drives the model").wait_for(timeout=180_000)

    page.get_by_role("tab", name="Threshold").click()
    alerts = metric(page, "Alerts per day").inner_text()
    page.get_by_label("Cost of a missed fraud").fill("100000")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The cheapest threshold is 0.")).to_be_visible()
    page.get_by_role("button", name="Use it").click()
    expect(metric(page, "Alerts per day")).not_to_have_text(alerts)

    alerts = metric(page, "Alerts per day").inner_text()
    page.reload()
    expect(metric(page, "Alerts per day")).to_have_text(alerts)

    page.get_by_role("tab", name="What if").click()
    usual = metric(page, "Fraud probability").inner_text()
    page.get_by_label("amount", exact=True).fill("4000")
    page.keyboard.press("Enter")
    expect(metric(page, "Fraud probability")).not_to_have_text(usual)
    huge = metric(page, "Fraud probability").inner_text()
    page.reload()
    expect(metric(page, "Fraud probability")).to_have_text(huge)

    page.get_by_role("tab", name="Score a file").click()
    export.write(payments.drop_columns("amount"), tmp_path / "short.parquet")
    page.locator("input[type=file]").first.set_input_files(tmp_path / "short.parquet")
    page.get_by_role("button", name="Score them").click()
    expect(page.get_by_text("which the model was trained on")).to_be_visible()
    expect(page.get_by_role("heading", name="Model of cards")).to_be_visible()
    page.get_by_role("button", name="Remove short.parquet").click()
    expect(page.get_by_role("button", name="Score them")).to_be_hidden()
    export.write(payments, tmp_path / "today.parquet")
    page.locator("input[type=file]").first.set_input_files(tmp_path / "today.parquet")
    page.get_by_role("button", name="Score them").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert pyarrow.csv.read_csv(download.value.path())["id"] == payments["payment_id"]
    scores_url = page.url

    page.get_by_role("button", name="Review the cases").click()
    expect(page.get_by_text("This payment", exact=True)).to_be_visible()
    page.get_by_placeholder("Your name").fill("Ana")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Fraud").first.click()
    expect(page.get_by_text("as fraud.")).to_be_visible()

    expect(page.get_by_role("button", name="Undo")).to_be_enabled()
    open_page(page, "Payments")
    page.get_by_role("button", name="Stored runs").click()
    page.get_by_role("button", name="Model of cards").first.click()
    page.get_by_role("button", name="Score these").click()
    page.get_by_role("button", name="Review the cases").click()
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()  # That was another run's.

    page.goto(scores_url)
    page.get_by_role("button", name="Train again with verdicts").click()
    expect(page.get_by_text("neither has learnt from")).to_be_visible()
    page.get_by_role("tab", name="Training").click()
    expect(page.get_by_text(re.compile(r"Verdicts used as labels\W+1$"))).to_be_visible()

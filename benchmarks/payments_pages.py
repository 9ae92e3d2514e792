"""How long the Payments page takes to answer, on the sample and on the handbook's payments."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.browser import chromium, running_app
from benchmarks.common import heading
from benchmarks.pages import interact, until
from benchmarks.payments import real_file

FIRST_METRIC = "[role=tabpanel] [data-testid=stMetricValue]"
REPEATS = 3


def work_through(page: Page, url: str, file: Path | None) -> None:
    def button(name: str) -> partial[None]:
        return partial(page.get_by_role("button", name=name).click)

    def type_amount(amount: int) -> None:
        page.locator("[role=tabpanel] input").first.fill(str(amount))
        page.keyboard.press("Enter")

    page.goto(f"{url}/payments")
    if file:
        upload = partial(page.locator("input[type=file]").first.set_input_files, file)
        until("Upload to guessed columns", upload, page.get_by_text("Train a model"))
    train = button("Train a model" if file else "Or train on")
    until("Train to evaluation", train, page.get_by_text("What drives the model"))
    for tab, shown in (("Threshold", "Alerts per day"), ("What if", "Its history is")):
        until(f"Open {tab}", page.get_by_role("tab", name=tab).click, page.get_by_text(shown))
    amounts = [partial(type_amount, amount) for amount in (900, 20, 500)]
    interact(page, "What if: another amount", FIRST_METRIC, list(amounts))
    page.get_by_role("tab", name="Threshold").click()
    page.get_by_role("slider").focus()
    presses = [partial(page.keyboard.press, key) for key in ("End", "Home", "End")]
    interact(page, "Move the threshold", FIRST_METRIC, list(presses))
    page.keyboard.press("Home")
    until("Score to results", button("Score these"), page.get_by_text("Review the cases"))
    until("Open the desk", button("Review the cases"), page.get_by_text("A larger dot"))
    interact(page, "Next case", "h3", [button("Skip")] * REPEATS)


def main(names: list[str]) -> None:
    files = {"sample": None, "handbook": real_file("handbook_transactions.parquet")}
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1100})
        page.set_default_timeout(150_000)
        with running_app(Path(folder)) as (url, _):
            for name in names or files:
                heading(f"The Payments page: {name}", "Step", "Seconds")
                work_through(page, url, files[name])


if __name__ == "__main__":
    main(sys.argv[1:])

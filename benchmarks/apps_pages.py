"""How long the Apps page takes to answer, on IFLYTEK's descriptions."""

import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.browser import chromium, click_row, running_app
from benchmarks.common import heading
from benchmarks.pages import interact, until
from benchmarks.texts import real_text

FIRST_APP = "[data-testid=stExpander] summary"
VIEWS = {"Topics": "typical apps", "Misfits": "but reads like", "Concepts": "Top apps"}


def work_through(page: Page, url: str) -> None:
    page.goto(f"{url}/apps")
    upload = partial(
        page.locator("input[type=file]").set_input_files, real_text("iflytek_apps.csv")
    )
    until("Upload to preview", upload, page.get_by_text("Kept:"))
    start = page.get_by_role("button", name="Find concepts").click
    until("Find concepts", start, page.get_by_text("Click a point"))
    page.locator(".scatterlayer .point").last.wait_for()
    for view, text in VIEWS.items():
        until(
            f"First opening of {view}",
            page.get_by_role("radio", name=view).click,
            page.get_by_text(text),
        )
    interact(page, "Another concept", FIRST_APP, [partial(click_row, page, n) for n in (2, 4, 6)])
    search = page.get_by_role("radio", name="Search").click
    until("First opening of Search", search, page.get_by_text("Closest in meaning"))
    box = page.get_by_label("A word, a phrase")

    def ask(phrase: str) -> None:
        box.fill(phrase)
        box.press("Enter")

    interact(page, "A search", FIRST_APP, [partial(ask, text) for text in ("借钱", "修图", "打车")])


def main() -> None:
    heading("The Apps page", "Step", "Seconds")
    with (
        chromium() as browser,
        tempfile.TemporaryDirectory() as folder,
        running_app(Path(folder)) as (url, _),
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.set_default_timeout(120_000)
        work_through(page, url)


if __name__ == "__main__":
    main()

"""The team's pages on six million trips and 100,000 cases, with one reviewer and with eight."""

import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.common import heading, row
from benchmarks.history import write_month
from benchmarks.stopwatch import Stopwatch
from retrace import Workspace
from retrace.api.rules import latest_days
from retrace.settings.cases import TRIPS
from retrace.trips.rule_source import StoredTrips, sample_for_review
from tests.support.browser import chromium, running_app

CASES, REVIEWERS, REPEATS = 100_000, 8, 5
PACE_MS = 15_000
KEEP_DECIDING = """([first, pace]) => setTimeout(() => setInterval(
    () => document.querySelector("[class*=st-key-fraud] button")?.click(), pace), first)"""


def fill(folder: Path) -> None:
    """The last day's replays lead the queue. The other cases are a random sample."""
    fleet = Workspace(folder / "month").fleet()
    fleet.scan(folder / "day.parquet")
    queue = fleet.queue()
    days = latest_days(queue.fleet, TRIPS, None, None)
    sample_for_review(StoredTrips(queue.fleet, False), days, CASES - len(queue.cases()), seed=0)


def desk_of(browser: Browser, name: str, url: str) -> Page:
    page = browser.new_page()
    page.context.add_cookies([{"name": "retrace_reviewer", "value": name, "url": url}])
    page.set_default_timeout(60_000)
    page.goto(f"{url}/review")
    page.get_by_role("button", name="Fraud").first.wait_for()
    return page


def tour(page: Page, drivers: list[str]) -> dict[str, list[float]]:
    watch = Stopwatch(page)
    watch.open("Queue", "open cases")
    watch.open("Desk", "Legitimate")
    for _ in range(REPEATS):
        watch.find("button", "Fraud").click(trial=True)  # Until it is enabled.
        watch.click("The next case", "button", "Fraud")
    watch.open("Search")
    watch.enter("A search that finds nothing", page.get_by_role("textbox"), "a", "b", "c")
    watch.enter("A driver's profile", page.get_by_role("textbox"), *drivers)
    watch.open("Rules", "Backtest")
    watch.click("A month's backtest", "button", "Backtest", "Hits a day")
    watch.open("Overview", "Backlog")
    return watch.seconds


def measure(folder: Path) -> None:
    cases = Workspace(folder / "month").cases()
    drivers = cases["driver_id"].unique()[-2 * REPEATS :].to_pylist()
    with chromium() as browser, running_app(folder / "month") as (url, _):
        alone = tour(page := desk_of(browser, "Timed", url), drivers[:REPEATS])
        colleagues = [desk_of(browser, f"Colleague {n}", url) for n in range(REVIEWERS - 1)]
        for number, colleague in enumerate(colleagues):
            colleague.evaluate(KEEP_DECIDING, [number * PACE_MS // len(colleagues), PACE_MS])
        page.wait_for_timeout(PACE_MS)
        together = tour(page, drivers[REPEATS:])
    heading(f"{len(cases):,} cases, median seconds", "Step", "Alone", f"{REVIEWERS} reviewers")
    for step in alone:
        row(step, *(f"{statistics.median(it[step]):.2f}" for it in (alone, together)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (write_month, fill, measure):
            part(Path(scratch))

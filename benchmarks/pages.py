"""How long the browser takes to show the answer to each interaction."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Locator, Page

from benchmarks.browser import chromium, click_row, running_app
from benchmarks.common import compile_all, heading, real_trips, row, timed

SECOND_METRIC = "[data-testid=stElementContainer]:nth-child(2) [data-testid=stMetricValue]"
SETTLE_MS = 1_500
FIRST_DRAW_MS = 6_000  # With no graphics card, a first map takes seconds to compile its shaders.
# Times inside the page, from the user's input to the frame after the text has changed.
WATCH = """selector => {
    const text = () => document.querySelector(selector)?.textContent, before = text();
    let started;
    for (const kind of ["pointerdown", "keydown"])
        addEventListener(kind, event => started ??= event.timeStamp, {capture: true, once: true});
    window.answered = new Promise(resolve => {
        const look = () => requestAnimationFrame(
            text() && text() !== before ? () => resolve(performance.now() - started) : look);
        look();
    });
}"""


def interact(page: Page, what: str, selector: str, actions: list[Callable[[], object]]) -> None:
    """Report how long the text at `selector` takes to change after each action."""
    seconds = []
    page.wait_for_timeout(FIRST_DRAW_MS)
    for action in actions:
        page.wait_for_timeout(SETTLE_MS)
        page.evaluate(WATCH, selector)
        action()
        seconds.append(page.evaluate("window.answered") / 1000)
    row(what, f"{statistics.median(seconds):.2f} (slowest {max(seconds):.2f})")


def until(what: str, action: Callable[[], object], shown: Locator) -> None:
    def wait() -> None:
        action()
        shown.first.wait_for()

    row(what, f"{timed(wait)[1]:.1f}")


def first_start(page: Page, folder: Path) -> None:
    started = time.perf_counter()
    with running_app(folder / "new", {"NUMBA_CACHE_DIR": str(folder / "kernels")}) as (url, _):
        demo = page.get_by_role("button", name="Start the demo")
        until("Opening the page to first paint", partial(page.goto, url), demo)
        row("Command to first paint", f"{time.perf_counter() - started:.1f}")
        demo.click()
        page.get_by_test_id("stMetricValue").first.wait_for()
        row("Command to demo results, nothing compiled", f"{time.perf_counter() - started:.1f}")


def pair_list(page: Page, url: str) -> None:
    page.goto(f"{url}/trips")
    upload = partial(page.locator("input[type=file]").set_input_files, real_trips("san_francisco"))
    until("San Francisco: upload to preview", upload, page.get_by_text("usable trips"))
    page.get_by_text("Or list the trips").click()
    start = page.get_by_role("button", name="Find similar trips").click
    until("San Francisco: pair list", start, page.get_by_text("shared cells"))
    step = partial(page.get_by_role("slider").press, "ArrowRight")
    interact(page, "Threshold slider", SECOND_METRIC, [step] * 7)
    legend = "[data-testid=stCaptionContainer]:has(strong)"
    interact(page, "Row click", legend, [partial(click_row, page, row) for row in range(1, 8)])


def desk(page: Page, url: str) -> None:
    page.goto(f"{url}/trips")
    files = [real_trips("san_francisco"), real_trips("san_francisco_replays")]
    page.locator("input[type=file]").set_input_files(files)
    page.get_by_text("454,768 usable trips").wait_for()
    review = page.get_by_role("button", name="Review the cases")
    until("San Francisco: scan", page.get_by_role("button", name="Scan for fraud").click, review)
    until("Opening the desk", review.click, page.get_by_text("Minutes into"))
    page.get_by_placeholder("Your name").fill("Benchmark")
    page.get_by_role("heading", level=3).click()
    interact(page, "Verdict to next case", "h3", [partial(page.keyboard.press, "f")] * 9)


def lab(page: Page, url: str) -> None:
    until(
        "San Francisco: opening Tuning",
        partial(page.goto, f"{url}/tuning"),
        page.get_by_text("Estimated from"),
    )
    step = partial(page.get_by_role("slider", name="Hash tables").press, "ArrowLeft")
    interact(page, "Hash table slider", SECOND_METRIC, [step] * 7)
    page.get_by_role("tab", name="Sweep").click()
    until(
        "Sweep",
        page.get_by_role("button", name="Run the sweep").click,
        page.get_by_text("Apply it"),
    )
    until(
        "Opening Nearest, which builds its index",
        partial(page.goto, f"{url}/nearest"),
        page.get_by_text("shared cells"),
    )


def main() -> None:
    compile_all()
    heading("In the browser", "Interaction", "Seconds")
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.set_default_timeout(120_000)
        first_start(page, Path(folder))
        with running_app(Path(folder) / "workspace") as (url, _):
            pair_list(page, url)
            desk(page, url)
            lab(page, url)


if __name__ == "__main__":
    main()

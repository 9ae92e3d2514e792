"""Times what a user does in the browser, from their input to the frame that shows the answer."""

import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Locator, Page

from tests.support.browser import click_row, open_page

PAUSE_MS = 1_500
# Answered: the script has run and ended, the text is there, and every element has been drawn.
WATCH = """([text, reruns]) => {
    const has = selector => document.querySelector(selector);
    const app = has("[data-testid=stApp]");
    let started, ran = !reruns;
    for (const kind of ["pointerdown", "keydown", "change"])
        addEventListener(kind, event => started ??= event.timeStamp, {capture: true, once: true});
    const observer = new MutationObserver(() => ran ||= started !== undefined);
    observer.observe(app, {attributeFilter: ["data-test-script-state"]});
    const done = () => started && ran && app.dataset.testScriptState === "notRunning"
        && !has("[data-testid=stSkeleton], [data-testid=stPlotlyChart]:not(:has(.main-svg))")
        && document.body.textContent.includes(text);
    window.answered = new Promise((resolve, reject) => {
        const end = () => (observer.disconnect(), resolve(performance.now() - started));
        // During a job, looking at every frame would take processor time from it.
        const look = () => done() ? requestAnimationFrame(end)
            : performance.now() - started > 200000 ? reject(`No answer with "${text}"`)
            : setTimeout(look, performance.now() - started > 2000 ? 100 : 10);
        look();
    });
}"""


def seconds_to_answer(
    page: Page, action: Callable[[], object], shown: str = "", reruns: bool = True
) -> float:
    page.evaluate(WATCH, [shown, reruns])
    action()
    return float(page.evaluate("window.answered")) / 1000


class Stopwatch:
    """Each step waits for its answer, and for the text `shown` if one is given."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.seconds: dict[str, list[float]] = {}

    def step(
        self, what: str, action: Callable[[], object], shown: str = "", reruns: bool = True
    ) -> None:
        self.page.wait_for_timeout(PAUSE_MS)
        self.record(what, seconds_to_answer(self.page, action, shown, reruns))

    def record(self, what: str, seconds: float) -> None:
        self.seconds.setdefault(what, []).append(seconds)

    def find(self, role: str, name: str) -> Locator:
        return self.page.get_by_role(role, name=name).first  # type: ignore[arg-type]

    def click(self, what: str, role: str, name: str, shown: str = "") -> None:
        self.step(what, self.find(role, name).click, shown)

    def open(self, page_name: str, shown: str = "") -> None:
        self.step(f"Open {page_name}", lambda: open_page(self.page, page_name), shown)

    def press(self, what: str, target: Locator, *keys: str) -> None:
        for key in keys:
            self.step(what, lambda key=key: target.press(key))  # type: ignore[misc]

    def enter(self, what: str, box: Locator, *texts: str) -> None:
        for text in texts:
            box.fill(text)
            self.press(what, box, "Enter")

    def tick_rows(self, what: str, *rows: int) -> None:
        for row in rows:
            self.step(what, lambda row=row: click_row(self.page, row))  # type: ignore[misc]

    def upload(self, what: str, file: Path, shown: str, box: int = 0) -> None:
        chooser = self.page.locator("input[type=file]").nth(box)
        self.step(what, lambda: chooser.set_input_files(file), shown)

    def export(self, what: str, button: str) -> None:
        """Until the file is on the disk."""
        self.page.wait_for_timeout(PAUSE_MS)
        self.find("button", button).focus()
        started = time.perf_counter()
        with self.page.expect_download() as download:
            self.page.keyboard.press("Enter")
        download.value.path()
        self.record(what, time.perf_counter() - started)

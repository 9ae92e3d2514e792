"""From choosing a file of trips in the browser to its preview, and the clicks that follow."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.browser import chromium, running_app
from benchmarks.common import heading, load, real_trips
from benchmarks.pages import until

WARM_UP_MS = 20_000  # Spark starts behind the first page, and takes both cores meanwhile.


def main() -> None:
    load("porto")  # Fills the kernel cache, as any first run does.
    heading("Uploading trips", "Step", "Seconds")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(Path(folder)) as (url, _),
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 1100})
        page.goto(f"{url}/trips")
        page.wait_for_timeout(WARM_UP_MS)
        for city in ("san_francisco", "porto"):
            page.goto(f"{url}/trips")
            (chooser := page.locator("input[type=file]")).wait_for(state="attached")
            upload = partial(chooser.set_input_files, real_trips(city))
            until(f"{city}: upload to preview", upload, page.get_by_text("usable trips"))
            page.wait_for_timeout(4_000)
            clear = page.get_by_role("button", name="Clear value").nth(1).click
            until(f"{city}: another column", clear, page.get_by_text("Your choices"))


if __name__ == "__main__":
    main()

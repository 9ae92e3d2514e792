"""From choosing a file of trips in the browser to its preview."""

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
        upload = partial(
            page.locator("input[type=file]").set_input_files, real_trips("san_francisco")
        )
        page.goto(f"{url}/trips")
        page.locator("input[type=file]").wait_for(state="attached")
        until("San Francisco: upload to preview", upload, page.get_by_text("usable trips"))


if __name__ == "__main__":
    main()

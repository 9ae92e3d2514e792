import io
import re

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
from PIL import Image
from playwright.sync_api import expect

from retrace.io import export
from retrace.io.charts import BLUE, ORANGE, rgba
from tests.builders import trip
from tests.support.browser import click_row, running_app

ROAD = [(0, 0), (2000, 500), (2500, 3000)]
MARKUP = "![x](http://127.0.0.2/x.png) <b>"


def both_routes_are_drawn(page):
    for _ in range(60):
        picture = Image.open(io.BytesIO(page.get_by_test_id("stDeckGlJsonChart").screenshot()))
        pixels = np.asarray(picture.convert("RGBA"))
        if all((pixels == rgba(colour)).all(axis=2).sum() > 400 for colour in (BLUE, ORANGE)):
            return True
        page.wait_for_timeout(500)
    return False


def test_upload_run_refresh_click_a_pair_and_export(page, url, tmp_path):
    trips = [trip("a", ROAD), trip("b", ROAD), trip(MARKUP, [*ROAD, (2500, 3500)])]
    export.write(pa.Table.from_pylist(trips), tmp_path / "trips.csv")
    page.goto(f"{url}/trips")
    page.locator("input[type=file]").first.set_input_files(tmp_path / "trips.csv")
    expect(page.get_by_text("3 usable trips")).to_be_visible()
    page.get_by_text("Or list the trips").click()
    page.get_by_role("button", name="Find similar trips").dblclick(delay=60)
    expect(page).to_have_url(re.compile(r"/trips\?(job|run)="))
    page.reload()
    expect(page.get_by_text("━ b")).to_be_visible()

    click_row(page, 1)
    expect(page.locator("strong", has_text="x.png) <b>")).to_be_visible()
    page.reload()
    expect(page.locator("strong", has_text="x.png) <b>")).to_be_visible()
    assert both_routes_are_drawn(page)
    expect(page.get_by_role("button", name="Download as CSV", include_hidden=True)).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert page.evaluate("url => fetch(url).then(got => got.status)", download.value.url) == 204
    assert pyarrow.csv.read_csv(download.value.path())["trip_b"].to_pylist() == [
        "b",
        MARKUP,
        MARKUP,
    ]

    page.get_by_role("slider").press("Home")
    expect(page).to_have_url(re.compile("from=0.05"))
    page.reload()
    page.get_by_role("button", name="Run again from 0.05").click()
    expect(page).not_to_have_url(re.compile("job=|from="))
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Name of this run").fill("*Loose*")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="*Loose*")).to_be_visible()
    page.get_by_role("button", name="Stored runs").click()
    expect(page.get_by_text(re.compile(r"Lowest similarity:\W+0\.7"))).to_have_count(1)
    page.get_by_role("button", name="Similar trips in trips.csv").click()
    expect(page.get_by_role("slider")).to_have_value("0.7")


def test_the_app_listens_on_loopback_only(url):
    port = int(url.rpartition(":")[2])
    sockets = [s for child in psutil.Process().children() for s in child.net_connections()]
    assert {s.laddr.ip for s in sockets if s.laddr.port == port} == {"127.0.0.1"}


def test_a_street_map_is_fetched_only_once_it_is_switched_on(page, url, tmp_path):
    style = "http://127.0.0.1:9/style.json"
    page.route(style, lambda route: route.fulfill(json={"version": 8, "sources": {}, "layers": []}))
    export.write(pa.Table.from_pylist([trip("a", ROAD)]), tmp_path / "trips.csv")
    page.goto(f"{url}/trips")
    page.locator("input[type=file]").set_input_files(tmp_path / "trips.csv")
    page.get_by_role("button", name="Map").click()
    page.get_by_label("Style URL").fill(style)
    page.keyboard.press("Enter")
    expect(page.get_by_text("This contacts 127.0.0.1")).to_be_visible()
    with page.expect_request(style):
        page.get_by_text("Add a street map").click()


def test_a_bad_file_gets_a_message(page, url, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\nc,d\n")
    page.goto(f"{url}/trips")
    page.locator("input[type=file]").set_input_files(tmp_path / "bad.csv")
    expect(page.get_by_text("No GPS positions were found")).to_be_visible()


def test_a_job_outlives_a_refresh_and_can_be_cancelled(page, tmp_path):
    # With nothing compiled yet, the job is slow enough to catch.
    with running_app(tmp_path / "workspace", {"NUMBA_CACHE_DIR": str(tmp_path)}) as (url, _):
        page.goto(f"{url}/trips")
        page.get_by_role("button", name="Or try a simulated city").click()
        page.wait_for_url("**/trips?job=*")
        page.reload()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("Cancelled. No run was stored.")).to_be_visible()

"""A team on one server, signed in through a local OpenID Connect provider."""

import re
import sys
from contextlib import ExitStack
from functools import partial

import pytest
import trustme
from playwright.sync_api import expect

from retrace.io import export
from retrace.settings.trips import DemoSettings
from retrace.store.folders import WorkspaceFolder
from retrace.trips.simulator.fleet import simulate_fleet
from tests.support.browser import free_port, open_page, serving, shared_app

SETTINGS = """
users = ["*@example.com"]
operators = ["ana@example.com"]
[oidc]
server_metadata_url = "http://127.0.0.1:{provider}/.well-known/openid-configuration"
client_id = "retrace"
client_secret = "between us"
[tls]
certificate = "{pem}"
key = "{pem}"
"""
TEAM = [f"{name}@example.com" for name in ("ana", "bo", "cy", "di", "ed")]


@pytest.fixture(scope="module")
def start_app(browser, tmp_path_factory):
    folder, port, provider = tmp_path_factory.mktemp("provider"), free_port(), free_port()
    pem = folder / "server.pem"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    arguments = [str(provider), str(folder), f"https://127.0.0.1:{port}"]
    with serving([sys.executable, "-m", "tests.browser.identity_provider", *arguments], provider):
        yield partial(shared_app, settings=SETTINGS.format(provider=provider, pem=pem), port=port)


@pytest.fixture
def new_browser(browser):
    with ExitStack() as stack:

        def start():
            context = stack.enter_context(browser.new_context(ignore_https_errors=True))
            context.set_default_timeout(90_000)
            # Five sets of maps and charts, drawn with no graphics card, would take minutes.
            context.route(re.compile("DeckGlJsonChart|PlotlyChart"), lambda route: route.abort())
            return context.new_page()

        yield start


def sign_in(page, url, name):
    assert page.goto(url).status == 401
    page.get_by_role("link", name="Sign in").click()
    page.get_by_placeholder("Email").fill(name)
    page.keyboard.press("Enter")
    return page


def button(page, name):
    return page.get_by_role("button", name=name).first


def test_nothing_is_reachable_before_sign_in_even_after_a_restart(start_app, new_browser, tmp_path):
    with start_app(tmp_path) as url:
        ana = sign_in(new_browser(), f"{url}/storage?a=b%26c", TEAM[0])
        with ana.expect_download() as download:
            button(ana, "Export all verdicts").click()
        assert ana.url == f"{url}/storage?a=b%26c"
        cookies = {cookie["name"]: cookie for cookie in ana.context.cookies()}
        assert cookies["_streamlit_user"]["secure"]
        file = download.value.url
        assert ana.request.get(file).headers["cache-control"] == "no-store"

        stranger = new_browser()
        assert stranger.request.get(file).status == 401
        assert stranger.request.put(f"{url}/_stcore/upload_file/a/b").status == 401
        sign_in(stranger, url, "eve@example.net")
        expect(stranger.get_by_text("not among this server's users")).to_be_visible()
        assert stranger.request.get(file).status == 403

        unchecked = sign_in(new_browser(), url, "unchecked@example.com")
        expect(unchecked.get_by_text("oidc.trust_email = true")).to_be_visible()
        assert unchecked.request.get(file).status == 403

        open_page(ana, "Account")
        expect(ana.get_by_text("As an operator")).to_be_visible()
        button(ana, "Sign out").click()
        expect(ana.get_by_text("Sign in to continue")).to_be_visible()
        sign_in(ana, f"{url}/account", TEAM[0])
        button(ana, "Sign out").wait_for()
        ana.goto("about:blank")

    with start_app(tmp_path):
        assert ana.goto(f"{url}/review").status == 401
        socket = """url => new Promise(resolve => Object.assign(new WebSocket(url), {
            onopen: () => resolve("open"), onerror: () => resolve("refused")}))"""
        assert ana.evaluate(socket, f"{url}/_stcore/stream") == "refused"


def test_five_people_run_cancel_and_review_at_once(start_app, new_browser, tmp_path):
    export.write(simulate_fleet(DemoSettings(1000, seed=3)), week := tmp_path / "week.parquet")
    with start_app(tmp_path) as url:
        pages = [sign_in(new_browser(), f"{url}/trips", name) for name in TEAM]
        *others, ed = pages
        for page in others:
            page.locator("input[type=file]").set_input_files(week)
            button(page, "Scan for fraud").wait_for()

        workspace = WorkspaceFolder(tmp_path / "workspace")
        with workspace.changing():  # No job can store anything, so all five are running at once.
            for page in others:
                button(page, "Scan for fraud").click()
                button(page, "Cancel").wait_for()
            button(ed, "Or try a simulated city").click()
            button(ed, "Cancel").wait_for()
            with others[1].context.new_page() as onlooker:
                onlooker.goto(ed.url)
                expect(onlooker.get_by_text("The job of ed@")).to_be_visible()
                expect(button(onlooker, re.compile("Cancel|Stop"))).to_be_hidden()
            button(ed, "Cancel").click()
            expect(ed.get_by_text("Cancelling")).to_be_visible()
        expect(ed.get_by_text("Cancelled. No run was stored.")).to_be_visible()
        for page in others:
            button(page, "Review the cases").wait_for()

        opened = set()
        for page in pages:
            open_page(page, "Desk")
            opened.add(page.get_by_role("heading", name="Trip T").inner_text())
        assert len(opened) == len(TEAM)  # Each is handed a case that nobody else has open.
        for page, name in zip(pages, TEAM, strict=True):
            expect(page.get_by_placeholder("Your name")).to_have_count(0)
            page.get_by_placeholder("Note").fill(name)
            button(page, "Fraud").click()
        for page in pages:
            expect(page.get_by_text("as fraud.")).to_be_visible()

    verdicts = workspace.verdicts.current()
    assert sorted(verdicts.reviewer) == TEAM
    assert verdicts.reviewer.tolist() == verdicts.note.tolist()
    assert len(workspace.runs.newest_first()) == len(TEAM) - 1

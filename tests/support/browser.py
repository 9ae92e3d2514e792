"""The real app in a real browser, for the benchmarks and the tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

ROW_PX = 33
MENUS = {
    "Analysis": "Trips Payments Apps Recommend Nearest Tuning",
    "Administration": "Engine Storage Account",
}
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


def find_chromium() -> str | None:
    names = [os.environ.get("RETRACE_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(
    command: list[str], port: int, environment: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server until the block ends, entering it once the port is open."""
    with subprocess.Popen(
        command, env={**os.environ, **(environment or {})}, stdout=subprocess.DEVNULL
    ) as process:
        try:
            deadline = time.monotonic() + 90
            while not _is_open(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command} did not open port {port}")
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_app(
    workspace: Path, environment: Mapping[str, str] | None = None, port: int | None = None
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    port = port or free_port()
    options = ["--no-browser", "--port", str(port), "--workspace", str(workspace)]
    with serving([sys.executable, "-m", "retrace", *options], port, environment) as process:
        yield f"http://127.0.0.1:{port}", process


@contextmanager
def shared_app(folder: Path, settings: str, port: int | None = None) -> Iterator[str]:
    """`settings` are the operator's file, but for its `url`. The workspace is in `folder`."""
    port = port or free_port()
    url = f"{'https' if '[tls]' in settings else 'http'}://127.0.0.1:{port}"
    (folder / "server.toml").touch(0o600)
    (folder / "server.toml").write_text(f'url = "{url}"\n{settings}')
    with running_app(folder / "workspace", {"RETRACE_CONFIG": str(folder / "server.toml")}, port):
        yield url


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        switches = [*SOFTWARE_WEBGL, LOOPBACK_ONLY]
        yield playwright.chromium.launch(executable_path=find_chromium(), args=switches)


def click_row(page: Page, row: int) -> None:
    """A table is a canvas, so its rows are found by position."""
    table = page.get_by_test_id("stDataFrame").first
    table.click(position={"x": 16, "y": ROW_PX * (row + 1.5)})


def open_page(page: Page, name: str) -> None:
    """By the menu, so that the tab keeps its session."""
    header = page.get_by_test_id("stHeader")
    if section := next((it for it, names in MENUS.items() if name in names.split()), None):
        header.get_by_text(section, exact=True).click()
    links = page.get_by_test_id("stTopNavDropdownLink" if section else "stTopNavLink")
    links.filter(has_text=name, visible=True).click()

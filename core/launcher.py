"""Starts the web app, on loopback only, with Spark warming up behind it."""

import os
import runpy
import subprocess
import sys
import threading
from argparse import Namespace
from pathlib import Path

import streamlit as st

FIRST_PAINT_S = 2.5  # Spark starts after this, so that it does not slow the first page.
PACKAGE = Path(__file__).parent
APP = next(path for path in (PACKAGE / "web/app.py", PACKAGE.parent / "app.py") if path.exists())


def launch(options: Namespace) -> None:
    os.environ.update(RETRACE_SPARK=options.spark, RETRACE_WORKSPACE=str(options.workspace))
    # Streamlit looks for its settings and the pages beside the script that it believes is running.
    sys.argv = [str(APP)]
    sys.path.insert(0, str(APP.parent))
    subprocess.Popen(["nice", sys.executable, "-P", "-m", "core.trips.scan.warm_up"])
    threading.Timer(FIRST_PAINT_S, _warm_up).start()
    config = {"server.address": "127.0.0.1", "server.headless": options.no_browser}
    if options.port:
        config["server.port"] = options.port
    # Given a function rather than a script, Streamlit never runs a page without its frame.
    st.App(runpy.run_path(str(APP))["main"]).run(config=config)


def _warm_up() -> None:
    from core.services import services

    services().engine.warm_up()

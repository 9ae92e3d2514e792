"""Starts the web app, on loopback only, with Spark warming up behind it."""

import os
import runpy
import subprocess
import sys
import threading
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import streamlit as st

from core.errors import RetraceError

FIRST_PAINT_S = 2.5  # Spark starts after this, so that it does not slow the first page.
PACKAGE = Path(__file__).parent
APP = next(path for path in (PACKAGE / "web/app.py", PACKAGE.parent / "app.py") if path.exists())


def launch(options: Namespace) -> None:
    os.environ.update(RETRACE_SPARK=options.spark, RETRACE_WORKSPACE=str(options.workspace))
    # Streamlit looks for its settings and the pages beside the script that it believes is running.
    sys.argv = [str(APP)]
    sys.path.insert(0, str(APP.parent))
    subprocess.Popen([sys.executable, "-P", "-m", "core.trips.scan.warm_up"])
    timer = threading.Timer(FIRST_PAINT_S, _warm_up)
    timer.daemon = True
    timer.start()
    config = {"server.address": "127.0.0.1", "server.headless": options.no_browser}
    if options.port:
        config["server.port"] = options.port
    # Given a function rather than a script, Streamlit never runs a page without its frame.
    st.App(runpy.run_path(str(APP))["main"]).run(config=config)


def _warm_up() -> None:
    """Spark's first job takes seconds longer than any other, so get it over with."""
    import pyarrow as pa

    from core.engine.parcels import Parcels
    from core.lsh.blocks import pair_up
    from core.services import services

    with suppress(RetraceError):  # The first real job reports it.
        rows = pa.table({"low": [0, 0], "high": [0, 0], "row": [0, 1]})
        pair_up(Parcels.of(services().engine, rows), lambda rows, _task: rows)

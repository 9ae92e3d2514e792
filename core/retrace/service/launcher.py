"""Starts the service."""

import logging
import os
import socket
import threading
import time

import uvicorn

from retrace import Workspace
from retrace.api.live import Live
from retrace.errors import SettingError
from retrace.service.batching import loggable
from retrace.service.routes import create_app

TOKEN = "RETRACE_API_TOKEN"
MOST_CONNECTIONS, STOPPING_S = 1_000, 10
logger = logging.getLogger("retrace")


def serve(
    workspace: Workspace, fleet: str, threshold: float, host: str, port: int, app_url: str
) -> None:
    """Returns once the process is told to stop, and the requests under way are answered."""
    if not (token := os.environ.get(TOKEN, "").strip()):
        raise SettingError(
            f"Set {TOKEN} to a long random secret, such as `openssl rand -hex 32` prints. "
            "Callers send it as a bearer token."
        )
    live = Live(workspace, workspace.fleet(fleet).name, threshold)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except (OSError, OverflowError) as error:
        raise SettingError(f"Cannot listen on {host}, port {port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    live.warn_if_new()
    # uvicorn would log each path, and the text of an unexpected error. Either may hold anything.
    config = uvicorn.Config(
        create_app(live, token, app_url),
        access_log=False,
        log_level="critical",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=STOPPING_S,
        server_header=False,
    )
    threading.Thread(target=_keep_delivering, args=[live], daemon=True).start()
    logger.info("Scoring for the fleet %s on http://%s:%s", fleet, host, listener.getsockname()[1])
    uvicorn.Server(config).run([listener])


def _keep_delivering(live: Live) -> None:
    while True:
        time.sleep(1)
        try:
            live.deliver_if_due()
        except Exception as error:  # What waits is safe in the journal, and is tried again.
            logger.warning("%s", loggable(error))

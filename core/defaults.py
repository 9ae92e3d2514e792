"""Where Retrace runs and keeps its files, unless an option says otherwise."""

import os
from pathlib import Path

from platformdirs import user_data_path


def spark_url() -> str:
    return os.environ.get("RETRACE_SPARK") or "local[*]"


def workspace_folder() -> Path:
    return Path(os.environ.get("RETRACE_WORKSPACE") or user_data_path("retrace"))

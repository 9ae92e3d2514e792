"""Download buttons. The file is made only when one is pressed."""

from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import streamlit as st

from retrace.api.views.files import to_csv

MOST_EXPORTED = 5_000_000
"""The most rows of a table that is made for a download."""
Look = Literal["secondary", "tertiary"]


def download(
    label: str, make: Callable[[], str | bytes], name: str, look: Look = "secondary", key: str = ""
) -> None:
    mime = f"text/{name.rpartition('.')[2]}"
    st.download_button(
        label,
        make,
        name,
        mime,
        key or name,
        on_click="ignore",
        type=look,
        icon=":material/download:",
    )


def download_csv(
    label: str, make: Callable[[], pa.Table], name: str, look: Look = "secondary", key: str = ""
) -> None:
    download(label, lambda: to_csv(make()), f"{name}.csv", look, key)

"""Uploading a table, for any tool."""

from zoneinfo import available_timezones

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.files.tables import RawTable, read_table
from core.files.values import Spelling
from pages.widgets.text import plain_errors

DATES = {None: "Tell from the file", True: "Day first", False: "Month first"}
DECIMALS = {None: "Tell from the file", ".": "Point", ",": "Comma"}
TIMEZONES = sorted(available_timezones())


def upload_table(label: str, key: str) -> RawTable | None:
    """The same object on every rerun, until the upload changes."""
    upload = st.file_uploader(label, key=key)
    with plain_errors():
        return read_upload(upload.file_id, upload) if upload else None


def ask_spelling(key: str) -> Spelling:
    day_first = st.selectbox(
        "Dates such as 2/6/13", DATES, format_func=DATES.__getitem__, key=f"dates {key}"
    )
    decimal = st.selectbox(
        "Decimal mark", DECIMALS, format_func=DECIMALS.__getitem__, key=f"mark {key}"
    )
    timezone = st.selectbox(
        "Time zone of times without one", TIMEZONES, None, placeholder="UTC", key=f"zone {key}"
    )
    return Spelling(decimal, day_first, timezone)


@st.cache_resource(ttl="1h", scope="session", show_spinner="Reading the file")
def read_upload(file_id: str, _upload: UploadedFile) -> RawTable:
    return read_table(_upload.name, _upload.getvalue())

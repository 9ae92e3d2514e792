"""Uploading a table, for any tool."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar
from zoneinfo import available_timezones

import pyarrow as pa
import pyarrow.compute as pc
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.widgets.common.findings import show_findings
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain, plain_errors
from retrace.api.views.files import (
    SEPARATORS,
    SHOWN,
    RawTable,
    Source,
    findings_by_cause,
    listing,
    read_sources,
    values,
)
from retrace.settings.reading import DATE_ORDERS, DECIMAL_MARKS, ReadOptions

Choice = TypeVar("Choice")
Made = TypeVar("Made")
KINDS = "CSV or other text, Excel, Parquet, JSON or JSON Lines. For a folder, upload it as a zip."
DETECTED = "Tell from the file"
TIMEZONES = {zone: zone for zone in sorted(available_timezones())}
LABELS = {name: declared.label for name, declared in ReadOptions.declared().items()}
PARSE_OPTIONS = {
    "dates": (DATE_ORDERS, DETECTED),
    "decimal": (DECIMAL_MARKS, DETECTED),
    "timezone": (TIMEZONES, "UTC"),
}
PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CHARACTERS = 5, 40, 200


def upload_table(label: str, key: str) -> RawTable | None:
    """One or more files as a table. The same object on every rerun, until something changes."""
    uploads = st.file_uploader(label, key=key, accept_multiple_files=True, help=KINDS)
    if not uploads:
        return None
    bar = st.container(horizontal=True, vertical_alignment="center")
    summary = bar.empty()
    with bar, st.popover("File options", icon=":material/tune:", type="tertiary"):
        options = ask_file_options(uploads)
        preview = st.empty()
    with plain_errors():
        raw = read_uploads(read_sources, uploads, options, key)
    summary.caption(f"{len(raw.table):,} rows, read as {plain(raw.format)}.")
    with preview:
        show_first_rows(raw)
    if len(raw.rejected):
        show_findings(findings_by_cause(raw.rejected, "cause", "Left out"), key)
    return raw


def read_uploads(
    read: Callable[[Iterable[Source], ReadOptions], Made],
    uploads: Sequence[UploadedFile],
    options: ReadOptions,
    key: str,
) -> Made:
    return until_changed(
        f"read {key}",
        ([upload.file_id for upload in uploads], options),
        lambda: read((Source(upload.name, upload.getvalue()) for upload in uploads), options),
        f"Reading {listing((upload.name for upload in uploads), 2)}",
    )


def until_changed(key: str, inputs: object, make: Callable[[], Made], doing: str) -> Made:
    """Only the last result is kept for each key, so a replaced file's memory is freed."""
    slot = _slot(key)
    if not slot or slot[0] != inputs:
        slot.clear()
        with st.spinner(plain(doing)):
            slot[:] = inputs, make()
    return slot[1]


@st.cache_resource(ttl="1h", scope="session", show_spinner=False)
def _slot(key: str) -> list[Any]:
    return []


def ask_file_options(uploads: Sequence[UploadedFile]) -> ReadOptions:
    """Asks how to read these uploads. The answers start afresh with the next upload."""
    key = uploads[0].file_id
    separators = {mark: name.capitalize() for mark, name in SEPARATORS.items()}
    headers = {True: "Names the columns", False: "Holds data"}
    left, right = st.columns(2)
    with left:
        encoding = choose(LABELS["encoding"], SHOWN, f"encoding {key}")
        header = choose(LABELS["header"], headers, f"header {key}")
    with right:
        separator = choose(LABELS["separator"], separators, f"separator {key}")
        sheet = ask(ReadOptions, "sheet", placeholder="The longest", key=f"sheet {key}")
    return ReadOptions(encoding, separator, header, sheet)


def ask_parse_options(key: str, remembered: Mapping[str, Any] | None = None) -> ReadOptions:
    """`remembered` is what `Mappings.recall` gave. The page's choices then take its place."""
    kept = remembered or {}
    chosen: dict[str, Any] = {
        option: choose(LABELS[option], choices, f"{option} {key}", kept.get(option), otherwise)
        for option, (choices, otherwise) in PARSE_OPTIONS.items()
    }
    return ReadOptions(**chosen, forget=remembered is not None)


def hold(key: str, at_first: object) -> None:
    """Give a widget its first value, and then its own again on every run.

    The browser is told only of a value that this run has set. If it has not yet drawn the widget
    when a second run arrives, it would show a blank one and send that back as the user's choice.
    """
    st.session_state[key] = st.session_state.get(key, at_first)


def choose(
    label: str,
    choices: Mapping[Choice, str],
    key: str,
    at_first: Choice | None = None,
    otherwise: str = DETECTED,
) -> Choice | None:
    """A choice that can be left open, or cleared."""
    hold(key, at_first if at_first in choices else None)
    return st.selectbox(label, choices, None, choices.__getitem__, key, placeholder=otherwise)


def ask_list(label: str, at_first: Iterable[str] = (), **look: Any) -> list[str]:
    typed = st.text_input(f"{label}, with commas between", ", ".join(at_first), **look)
    return [entry.strip() for entry in typed.split(",") if entry.strip()]


def show_first_rows(raw: RawTable) -> None:
    head = raw.table[:PREVIEW_ROWS]
    cells = {
        name: pc.utf8_slice_codeunits(values.to_text(head[name]), 0, PREVIEW_CHARACTERS)
        for name in head.column_names[:PREVIEW_COLUMNS]
    }
    st.dataframe(pa.table(cells), hide_index=True, placeholder="", alt="The file's first rows")

"""Uploading trips: the guessed columns, a chance to correct them, and a preview."""

from collections import defaultdict

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.files.headers import listing
from core.files.tables import RawTable, read_table
from core.trips.columns import Reading, guess_columns
from core.trips.dataset import Dataset, load_trips
from core.trips.maps import Backdrop, many_routes
from core.trips.roles import ROLES
from core.trips.streets import View
from pages.widgets.drawing import show_map, street_map_switch
from pages.widgets.files import ask_spelling
from pages.widgets.findings import show_findings
from pages.widgets.text import plain, plain_errors

PREVIEW_ROUTES = 12
ORDERS = {None: "Longitude first, if it can be", False: "Longitude first", True: "Latitude first"}


def upload_trips() -> Dataset | None:
    uploads = st.file_uploader(
        "CSV or Parquet files, with a row per trip or a row per GPS fix", accept_multiple_files=True
    )
    if not uploads:
        return None
    columns, preview = st.columns(2, gap="medium")
    with columns, plain_errors():
        alike: dict[tuple[str, ...], list[UploadedFile]] = defaultdict(list)
        for upload in uploads:
            alike[tuple(read_upload(upload.file_id, upload).table.column_names)].append(upload)
        readings: dict[str, Reading] = {}
        for headers, group in alike.items():
            st.subheader(f"Columns of {plain(listing((u.name for u in group), 2))}", anchor=False)
            reading = _ask(read_upload(group[0].file_id, group[0]), key=str(headers))
            readings |= {upload.file_id: reading for upload in group}
    with preview, plain_errors():
        dataset = _load(
            repr(readings), [(read_upload(u.file_id, u), readings[u.file_id]) for u in uploads]
        )
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            st.subheader(f"{len(dataset.usable):,} usable trips", anchor=False)
            style_url = street_map_switch()
        backdrop = Backdrop(dataset.traces, View.of_busiest_city(dataset.traces), style_url)
        routes = many_routes(dataset.usable[:PREVIEW_ROUTES], backdrop.view)
        show_map(backdrop.deck(routes), "The first uploaded trips")
        show_findings(dataset.findings)
    return dataset


def upload_other_trips() -> Dataset | None:
    upload = st.file_uploader("Pair them only with the trips of another file (optional)")
    return (
        _load(upload.file_id, [(read_upload(upload.file_id, upload), Reading())])
        if upload
        else None
    )


def _ask(raw: RawTable, key: str) -> Reading:
    guess, headers = guess_columns(raw.table, {}), raw.table.column_names
    roles = {}
    slots = st.columns(3)
    for position, (name, role) in enumerate(ROLES.items()):
        chosen = slots[position % 3].selectbox(
            role.label,
            ["", *headers],
            headers.index(guess[name]) + 1 if name in guess else 0,
            format_func=lambda header: header or "None",
            key=f"{name} {key}",
        )
        roles[name] = chosen
    with st.expander("Dates, decimals, order and clock"):
        lat_first = st.selectbox(
            "Points of a route", ORDERS, format_func=ORDERS.__getitem__, key=f"order {key}"
        )
        spelling = ask_spelling(key)
        every_s = st.number_input(
            "Seconds between fixes, if a route has no times", 0.1, 3600.0, None, key=f"gap {key}"
        )
        st.caption(f"Read as {plain(raw.format)}.")
    return Reading(roles, lat_first, spelling, every_s)


@st.cache_resource(max_entries=2, scope="session", show_spinner="Cleaning the trips")
def _load(key: str, _files: list[tuple[RawTable, Reading]]) -> Dataset:
    return load_trips(_files)


@st.cache_resource(ttl="1h", scope="session", show_spinner="Reading the file")
def read_upload(file_id: str, _upload: UploadedFile) -> RawTable:
    return read_table(_upload.name, _upload.getvalue())

"""Uploading trips: the guessed columns, a chance to correct them, and a preview."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

import pyarrow.compute as pc
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.widgets.common.drawing import show_map, street_map_switch
from pages.widgets.common.files import (
    TIMEZONES,
    ask_file_options,
    ask_parse_options,
    choose,
    hold,
    read_uploads,
    show_first_rows,
    until_changed,
)
from pages.widgets.common.findings import show_findings
from pages.widgets.common.remembered import mappings_of, show_recalled
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain, plain_errors
from retrace.api.views.files import RawTable, is_unnamed, read_groups, signature
from retrace.api.views.trips import (
    OPTIONS,
    ROLES,
    Backdrop,
    Dataset,
    Reading,
    View,
    guess_columns,
    holding_trips,
    load_trips,
    many_routes,
    rivals,
    settle,
    traces_of,
)
from retrace.errors import RetraceError, UnclearError
from retrace.settings.reading import ReadOptions
from retrace.settings.trips import (
    COORDINATES,
    DISTANCE_UNITS,
    DURATION_UNITS,
    ORDERS,
    POSITION_UNITS,
    TripColumns,
)

PREVIEW_ROUTES, PREVIEW_TRIPS = 12, 50_000
UNITS = {"distance_unit": DISTANCE_UNITS, "duration_unit": DURATION_UNITS}
KINDS = (
    "CSV or other text, Excel, Parquet, JSON, GeoJSON, GeoPackage, FlatGeobuf, GPX, KML or PLT. "
    "For a folder or a Shapefile, upload a zip."
)


@dataclass(frozen=True)
class Form:
    """The choices for the files that have one set of columns, by the names of the options."""

    raw: RawTable
    key: str
    guess: dict[str, str]
    recalled: dict[str, Any]
    """What was remembered when the files were read, and so not chosen for them."""
    serial: UUID = field(default_factory=uuid4)
    """Tells this reading of the files from one with other file options."""

    @classmethod
    def of(cls, raw: RawTable, key: str) -> "Form":
        return cls(raw, f"{key} {signature(raw)}", _guess(raw), mappings_of("trips").recall(raw))

    def start(self) -> None:
        """Choices not made yet begin as remembered, or else as guessed."""
        kept = mappings_of("trips").recall(self.raw)
        spelled = {name.casefold(): name for name in self.raw.table.column_names}
        kept |= {role: spelled.get(kept[role].casefold(), "") for role in ROLES if role in kept}
        for option in OPTIONS:
            hold(self.key_of(option), (self.guess | kept).get(option) or None)

    def key_of(self, option: str) -> str:
        return f"{option} {self.key}"

    @property
    def changes(self) -> dict[str, Any]:
        choices = {option: st.session_state[self.key_of(option)] for option in OPTIONS}
        choices |= {role: choices[role] or "" for role in self.guess}  # Cleared means none.
        return {name: made for name, made in choices.items() if made != self.guess.get(name)}

    @property
    def reading(self) -> Reading:
        return Reading.of(self.guess | self.changes)

    def answer(self, option: str, answer: str | None) -> None:
        st.session_state[self.key_of(option)] = answer

    def forget(self) -> None:
        mappings_of("trips").remember(self.raw, {})
        self.recalled.clear()
        for option in OPTIONS:
            self.answer(option, self.guess.get(option) or None)


def upload_trips() -> Dataset | None:
    uploads = st.file_uploader(
        "Files with a row per trip or a row per GPS fix", accept_multiple_files=True, help=KINDS
    )
    if not uploads:
        return None
    columns, preview = st.columns(2, gap="medium")
    with columns:
        above = st.container()
        with st.expander("Encoding, separator, header and sheet"):
            options = ask_file_options(uploads)
        with above, plain_errors():
            forms = _forms(uploads, options, "trips")
            for form in forms:
                _ask(form)
    with preview:
        dataset = _load(forms, "trips")
        _preview(dataset)
    return dataset


def upload_other_trips(
    label: str = "Pair them only with the trips of other files (optional)", key: str = "against"
) -> Dataset | None:
    """Read as remembered or guessed, with a question only where one is needed."""
    uploads = st.file_uploader(label, accept_multiple_files=True, help=KINDS)
    if not uploads:
        return None
    with plain_errors():
        forms = _forms(uploads, ReadOptions(), key)
    return _load(forms, key)


def _forms(uploads: Sequence[UploadedFile], options: ReadOptions, key: str) -> list[Form]:
    def read(*arguments: Any) -> list[Form]:
        tables = holding_trips(read_groups(*arguments))
        return [Form.of(raw, f"{key} {uploads[0].file_id}") for raw in tables]

    forms = read_uploads(read, uploads, options, key)
    for form in forms:
        form.start()
    return forms


def _guess(raw: RawTable) -> dict[str, str]:
    """A role that needs a question is left out."""
    try:
        return dict(settle(raw, Reading()).roles)
    except RetraceError:
        roles = guess_columns(raw, {})
        unsure = {*rivals(raw, roles)}
        if is_unnamed(roles.get("lon", "")):
            unsure |= {"lon", "lat"}
        return {role: roles.get(role, "") for role in ROLES if role not in unsure}


def _ask(form: Form) -> None:
    st.subheader(f"Columns of {plain(form.raw.name)}", anchor=False)
    st.caption(f"{len(form.raw.table):,} rows, read as {plain(form.raw.format)}.")
    names = list(ROLES)
    usual, further = names[: names.index("pickup-lon")], names[names.index("pickup-lon") :]
    _ask_roles(form, usual)
    with st.expander("Two ends, billing and device", any(map(form.guess.get, further))):
        _ask_roles(form, further)
        for name, units in UNITS.items():
            choose(TripColumns.declared()[name].label, units, form.key_of(name), None, "Guessed")
    with st.expander("Dates, decimals, coordinates and clock"):
        ask_parse_options(form.key)
        choose("The two numbers of a point", ORDERS, form.key_of("order"))
        choose("Coordinates", COORDINATES, form.key_of("coordinates"), None, COORDINATES["wgs84"])
        ask(TripColumns, "crs", value=None, placeholder="The file's own", key=form.key_of("crs"))
        unit = TripColumns.declared()["position_unit"]
        choose(unit.label, POSITION_UNITS, form.key_of("position_unit"))
        ask(
            TripColumns,
            "fix_every",
            min_value=0.001,
            max_value=3600.0,
            key=form.key_of("fix_every"),
        )
    with st.expander("First rows"):
        show_first_rows(form.raw)


def _ask_roles(form: Form, names: Sequence[str]) -> None:
    headers = {name: name for name in form.raw.table.column_names}
    slots = st.columns(3)
    for position, name in enumerate(names):
        with slots[position % 3]:
            blank = "None" if name in form.guess else "Open"
            choose(ROLES[name].label, headers, form.key_of(name), None, blank)


def _load(forms: Sequence[Form], key: str) -> Dataset:
    """Ends the page with a question or an error, unless the files can be read."""

    def load() -> Dataset:
        dataset = load_trips([(form.raw, form.reading) for form in forms])
        for form in forms:
            mappings_of("trips").remember(form.raw, form.changes)
        return dataset

    for form in forms:
        made = form.changes.items()
        kept = {n: c for n, c in made if str(form.recalled.get(n)).casefold() == str(c).casefold()}
        show_recalled("trips", form.raw, kept, form.forget)
        if form.changes and not kept:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(f"Your choices for {plain(form.raw.name)} apply to files like it.")
                st.button("Forget", form.key_of("forget"), on_click=form.forget, type="tertiary")
    with plain_errors():
        try:
            inputs = [(form.serial, form.changes) for form in forms]
            dataset = until_changed(f"load {key}", inputs, load, "Cleaning the trips")
        except UnclearError as question:
            _put(question, next(form for form in forms if form.raw.name == question.file))
            st.stop()
    return dataset


def _put(question: UnclearError, form: Form) -> None:
    st.info(plain(question.doubt), icon=":material/help:")
    key = form.key_of("answer")
    with st.container(horizontal=True):
        for answer, meaning in question.answers.items():
            given = question.option, answer
            st.button(plain(meaning), f"{key} {answer}", on_click=form.answer, args=given)
    if not question.answers:
        st.selectbox(
            "Time zone of the times without one",
            TIMEZONES,
            None,
            key=key,
            on_change=lambda: form.answer(question.option, st.session_state[key]),
        )
    show_first_rows(form.raw)


def _preview(dataset: Dataset) -> None:
    usable = pc.is_null(dataset.trips["set_aside"])
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"{pc.sum(usable).as_py():,} usable trips", anchor=False, width="stretch")
        style_url = street_map_switch()
    first = pc.index(usable, True).as_py()
    shown = dataset.trips.slice(first, PREVIEW_TRIPS)
    city = traces_of(shown)
    backdrop = Backdrop(city, View.of_busiest_city(city), style_url)
    routes = shown[:1000].filter(pc.field("set_aside").is_null())[:PREVIEW_ROUTES]
    show_map(backdrop.deck(many_routes(routes, backdrop.view)), "The first uploaded trips")
    show_findings(dataset.findings)

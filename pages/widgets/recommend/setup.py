"""Before a run: the other files, the guessed columns, and the settings."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from pages.widgets.common.files import (
    ask_list,
    ask_parse_options,
    choose,
    until_changed,
    upload_table,
)
from pages.widgets.common.findings import show_findings
from pages.widgets.common.jobs import action_bar
from pages.widgets.common.locations import ask_headers, readable
from pages.widgets.common.remembered import mappings_of, recall
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain
from pages.widgets.recommend.jobs import start_training
from retrace.api.views.files import Location, ParseOptions, RawTable, signature
from retrace.api.views.recommend import (
    KIND,
    MOST_ATTRIBUTES,
    Log,
    Reading,
    attribute_names,
    columns,
    read_log,
)
from retrace.settings.base import Setting
from retrace.settings.reading import ReadOptions
from retrace.settings.recommend import (
    AIMS,
    ITEM_ROLES,
    LOG_ROLES,
    USER_ROLES,
    InteractionColumns,
    RecommendSettings,
)


def set_up(raw: RawTable) -> None:
    kept, key = recall(KIND, raw)
    guess = columns.guess_log(raw.table, kept)
    own = _ask_roles(raw, LOG_ROLES, guess)
    roles, uploads = dict(own), []
    left, right = st.columns(2, gap="medium")
    with left:
        if users := upload_table("Users with attributes (optional)", "users"):
            uploads.append(users)
            users = columns.with_known_headers(users)
            roles |= _ask_roles(users, USER_ROLES, columns.guess_users(users.table, {}))
    with right:
        if items := upload_table("Items with titles and categories (optional)", "items"):
            uploads.append(items)
            items = columns.with_known_headers(items)
            guessed = columns.guess_items(items.table, {})
            # Left as guessed, "None" still lets columns of flags stand in for the categories.
            asked = _ask_roles(items, ITEM_ROLES, guessed)
            roles |= {role: name for role, name in asked.items() if name or role in guessed}
    headers = (users.table.column_names if users else []) + raw.table.column_names
    likely = attribute_names(raw, users, Reading(roles))
    attributes = left.multiselect(
        "Attributes of users",
        list(dict.fromkeys(headers)),
        likely,
        max_selections=MOST_ATTRIBUTES,
        key=f"attributes {headers} {likely}",
    )
    with right:
        liked_from = _ask_liked_from() if own["rating"] and not own["label"] else None
    with st.expander("Dates and decimals"):
        parse_options = ParseOptions.of(vars(ask_parse_options(key, kept)))
    reading = Reading(roles, attributes, parse_options, liked_from)
    read = partial(read_log, raw, users, items, reading)
    log = until_changed("log", (raw, uploads, reading), read, "Joining the files")
    st.markdown(plain(log.summary))
    if findings := log.findings:
        show_findings(findings, "log")
    with action_bar(), st.container(horizontal=True, vertical_alignment="bottom"):
        go = st.button("Train and recommend", type="primary", icon=":material/recommend:")
        settings = _ask_settings(log)
    if go:
        unaided = columns.guess_log(raw.table, {})
        corrected = {role: name for role, name in own.items() if name != unaided.get(role, "")}
        mappings_of(KIND).remember(raw, corrected | parse_options.options())
        start_training(log.name, log, settings)


def set_up_location(log: Location, out: Location | None) -> None:
    left, right = st.columns(2)
    users = left.text_input("Users with attributes (optional)", placeholder="Path or table")
    items = right.text_input("Items with titles (optional)", placeholder="Path or table")
    others = {"users": readable(users), "items": readable(items)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        go = st.button("Train and recommend", type="primary", icon=":material/recommend:")
        settings, (named, reading) = _ask_settings(None), _ask_reading()
    if go:
        start_training(log, log, settings, **others, columns=named, reading=reading, out=out)


def _ask_reading() -> tuple[InteractionColumns, ReadOptions]:
    with st.popover("Columns and dates"):
        roles = ask_headers(InteractionColumns)
        attributes = ask_list("Attributes of users", placeholder="Guessed")
        liked_from, parse_options = _ask_liked_from(), ask_parse_options("location")
    return InteractionColumns(**roles, attribute=attributes, liked_from=liked_from), parse_options


def _ask_liked_from() -> float | None:
    label = InteractionColumns.declared()["liked_from"].label
    return st.number_input(label, value=None, placeholder="Every rating counts")


def _ask_roles(
    raw: RawTable, roles: Mapping[str, Setting], guess: Mapping[str, str]
) -> dict[str, str]:
    headers, key = {name: name for name in raw.table.column_names}, signature(raw)
    chosen = {}
    for slot, (name, role) in zip(st.columns(len(roles)), roles.items(), strict=True):
        with slot:
            header = choose(role.label, headers, f"{name} {key}", guess.get(name), "None")
        chosen[name] = header or ""
    return chosen


def _ask_settings(log: Log | None) -> RecommendSettings:
    """A log at a URL is not known until the job runs."""
    with st.popover("Settings", icon=":material/tune:"):
        top = ask(RecommendSettings, "top")
        usual = str(RecommendSettings(top).candidates_for(len(log.users))) if log else "Automatic"
        candidates = ask(RecommendSettings, "candidates", min_value=top, placeholder=usual)
        aims = list(AIMS) if not log or (log.shape.timed and not log.shape.segments) else ["any"]
        aim = st.radio("Predict", aims, format_func=AIMS.__getitem__)
    return RecommendSettings(top, candidates, aim)

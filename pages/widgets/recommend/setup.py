"""Before a run: the other files, the guessed columns, and the settings."""

from collections.abc import Mapping

import streamlit as st

from core.files.findings import findings_by_cause
from core.files.mappings import signature
from core.files.raw import RawTable
from core.recommend import columns
from core.recommend.candidates import MOST_CANDIDATES
from core.recommend.log import Log
from core.recommend.reading import MOST_ATTRIBUTES, Reading, attribute_names, read_log
from core.recommend.roles import ITEM_ROLES, LOG_ROLES, USER_ROLES, Role
from core.recommend.run import KIND
from core.recommend.settings import Settings
from pages.widgets.files import ask_spelling, choose, mappings_of, upload_table
from pages.widgets.findings import show_findings
from pages.widgets.recommend.jobs import start_training
from pages.widgets.text import plain

AIMS = {"any": "What users take at any time", "next": "What users take next"}


def set_up(raw: RawTable) -> None:
    kept, key = mappings_of(KIND).recall(raw), signature(raw)
    guess = columns.guess_log(raw.table, kept)
    own = _ask_roles(raw, LOG_ROLES, guess)
    roles = dict(own)
    left, right = st.columns(2, gap="medium")
    with left:
        if users := upload_table("Users with attributes (optional)", "users"):
            users = columns.with_known_headers(users)
            roles |= _ask_roles(users, USER_ROLES, columns.guess_users(users.table, {}))
    with right:
        if items := upload_table("Items with titles and categories (optional)", "items"):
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
    liked_from = None
    if own["rating"] and not own["label"]:
        liked_from = right.number_input(
            "Lowest rating that counts as a click", value=None, placeholder="Every rating counts"
        )
    with st.expander("Dates and decimals"):
        spelling = ask_spelling(key, kept)
    log = _read(raw, users, items, Reading(roles, attributes, spelling, liked_from))
    st.markdown(plain(log.summary))
    if len(log.rejected):
        show_findings(findings_by_cause(log.rejected, "cause", "Left out"), "log")
    with st.bottom, st.container(horizontal=True, vertical_alignment="bottom"):
        go = st.button("Train and recommend", type="primary", icon=":material/recommend:")
        settings = _ask_settings(log)
    if go:
        unaided = columns.guess_log(raw.table, {})
        corrected = {role: name for role, name in own.items() if name != unaided.get(role, "")}
        mappings_of(KIND).remember(raw, corrected | spelling.options())
        start_training(log, settings)


def _ask_roles(
    raw: RawTable, roles: Mapping[str, Role], guess: Mapping[str, str]
) -> dict[str, str]:
    headers, key = {name: name for name in raw.table.column_names}, signature(raw)
    chosen = {}
    for slot, (name, role) in zip(st.columns(len(roles)), roles.items(), strict=True):
        with slot:
            header = choose(role.label, headers, f"{name} {key}", guess.get(name), "None")
        chosen[name] = header or ""
    return chosen


def _ask_settings(log: Log) -> Settings:
    with st.popover("Settings", icon=":material/tune:"):
        top = st.number_input("Items for each user", 1, MOST_CANDIDATES, Settings.top)
        usual = str(Settings(top).candidates_for(len(log.users)))
        candidates = st.number_input("Candidates", top, MOST_CANDIDATES, None, placeholder=usual)
        aims = list(AIMS) if log.shape.timed and not log.shape.segments else ["any"]
        aim = st.radio("Predict", aims, format_func=AIMS.__getitem__)
    return Settings(top, candidates, aim)


def _read(raw: RawTable, users: RawTable | None, items: RawTable | None, reading: Reading) -> Log:
    """Only when a file or a choice has changed."""
    files = [file and file.lines for file in (raw, users, items)]
    last = st.session_state.get("recommend log")
    if (
        not last
        or last[1] != reading
        or any(a is not b for a, b in zip(last[0], files, strict=True))
    ):
        with st.spinner("Joining the files"):
            last = files, reading, read_log(raw, users, items, reading)
        st.session_state["recommend log"] = last
    return last[2]

"""Data too large to upload: Spark reads it from a folder or table that the operator lists."""

import streamlit as st

from core.access import access
from core.engine.places import TABLE, Place, path_or_place
from core.errors import RetraceError
from core.trips.columns import Reading
from core.trips.in_place import Source
from core.trips.roles import ROLES
from core.trips.runs import TripRun
from pages.widgets.access import is_operator
from pages.widgets.files import ask_spelling
from pages.widgets.text import plain


def ask_places(example_output: str) -> tuple[Place, Place | None] | None:
    """What to read, and where to write all the results."""
    listed = [*access().folders, *(TABLE + table for table in access().tables)]
    if not listed:
        st.caption(
            "No folder or table may be read from the browser yet. The operator lists them under "
            "`folders` and `tables` in the file given to `retrace --config`."
        )
        return None
    typed = st.text_input(
        "Path or table", placeholder=listed[0], help="A file, a folder, FOLDER/*.csv or table:NAME"
    ).strip()
    st.caption(f"You can read from {plain(', '.join(listed))}.")
    out = is_operator() and st.text_input(
        "Where Spark writes all the results (optional)",
        placeholder=f"s3a://bucket/{example_output} or table:NAME",
    )
    return (readable(typed), _output(out.strip()) if out else None) if typed else None


def ask_source() -> tuple[Source, Place | None] | None:
    """The same for trips, with their columns."""
    if not (places := ask_places("scores.parquet")):
        return None
    with st.popover("Columns and dates"):
        slots = st.columns(3)
        roles = {
            name: slots[position % 3].text_input(role.label, placeholder="Guessed").strip()
            for position, (name, role) in enumerate(ROLES.items())
        }
        spelling = ask_spelling("in place")
    reading = Reading({name: column for name, column in roles.items() if column}, spelling=spelling)
    return Source([places[0]], reading), places[1]


def readable(typed: str) -> Place:
    if typed.startswith(TABLE):
        return Place(TABLE + access().readable_table(typed.removeprefix(TABLE)))
    return Place(access().readable_path(typed))


def _output(typed: str) -> Place:
    if not isinstance(place := path_or_place(typed), Place):
        raise RetraceError(
            "Write the output as a URL, such as file:///data/out.csv, or table:NAME."
        )
    return place


def explain_in_place(run: TripRun, kept: str) -> None:
    if run.is_in_place:
        say_in_place("trips", kept, run.stored.facts["in_place"]["output"])


def say_in_place(what: str, kept: str, output: str | None) -> None:
    rest = f"All the results are in {plain(output)}." if output else "No output was asked for."
    st.info(f"Spark read these {what} in place, so this run keeps only {kept}. {rest}")

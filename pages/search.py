import streamlit as st

from pages.widgets.common.fleets import fleet_bar
from pages.widgets.common.text import plain
from pages.widgets.review.profile import show_profile

fleet, _ = fleet_bar("Search", "Look up any trip, person or case. No fleet has any yet.")
wanted = st.text_input(
    "Id",
    placeholder="The id of a trip, driver, rider, device, payment, card or case",
    label_visibility="collapsed",
    icon=":material/search:",
    key="id",
    bind="query-params",
).strip()
if not wanted:
    st.stop()
if not (results := {f"{it.role} {n}": it for n, it in enumerate(fleet.search(wanted))}):
    st.info(
        f"Nothing in the fleet {plain(fleet.name)} has the id {plain(wanted)}. It must be exact."
    )
    st.stop()

keys = sorted(results, key=lambda key: results[key].role != st.query_params.get("as"))
if len(results) > 1:
    label = "Several things have this id"
    keys = [
        st.radio(
            label,
            keys,
            format_func=lambda key: plain(results[key].role.capitalize()),
            horizontal=True,
        )
    ]
if (found := results[keys[0]]).rows is None:
    query = {"fleet": fleet.name, "case": found.id}
    st.page_link(
        "pages/review.py", label="Open this case", icon=":material/gavel:", query_params=query
    )
else:
    show_profile(fleet, found)

import streamlit as st

TOOLS = {
    "trips": (
        "Trips",
        "route",
        "Upload GPS traces, scan them for replays, or list similar routes.",
    ),
    "review": ("Review", "gavel", "Work through the flagged trips and record a verdict on each."),
    "nearest": ("Nearest", "near_me", "Look up the trips that are most like a given one."),
    "tuning": ("Tuning", "tune", "See what hash tables and thresholds do before you run them."),
}

st.title("Retrace", anchor=False)
st.markdown("Tell a replayed GPS trace from an honest trip on the same road, and see why.")

with st.container(border=True):
    st.subheader("See it work", anchor=False)
    st.markdown("Scan a week of taxi trips in a **simulated** city, with planted replays.")
    if st.button("Start the demo", type="primary", icon=":material/play_arrow:"):
        # Imported late, so that the first page never waits for the numerical libraries.
        from pages.widgets.trip_jobs import open_demo

        open_demo()

for column, (page, (title, icon, purpose)) in zip(
    st.columns(len(TOOLS), border=True), TOOLS.items(), strict=True
):
    column.page_link(f"pages/{page}.py", label=f"**{title}**", icon=f":material/{icon}:")
    column.markdown(purpose)

import streamlit as st

st.title("Retrace")
st.markdown("Find the trips that retrace another trip, and see why.")

with st.container(border=True):
    st.subheader("See it work")
    st.markdown(
        "A week of taxi trips in a **simulated** city, with honest commuters and planted replays."
    )
    if st.button("Start the demo", type="primary", icon=":material/play_arrow:"):
        from pages.widgets.trip_jobs import start_demo

        st.switch_page("pages/trips.py", query_params={"job": start_demo().id})

st.page_link("pages/trips.py", label="**Trips**", icon=":material/route:")
st.caption("Upload GPS traces, and list the trips whose routes overlap, on a map.")

import time

import pyarrow as pa
import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.links import linked
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain_errors
from pages.widgets.trips.datasets import choose_dataset
from pages.widgets.trips.pairs import choose_pair, show_pair
from pages.widgets.trips.upload import upload_other_trips
from retrace.api.views.app import services
from retrace.api.views.trips import Dataset, TripIndex
from retrace.settings.similarity import SearchSettings
from retrace.settings.trips import Grid

STORED, UPLOADED = SOURCES = "A stored trip", "An uploaded trip"
MOST_OFFERED = 5_000


@st.cache_resource(max_entries=2, show_spinner="Indexing the trips")
def index_of(dataset_id: str, _dataset: Dataset) -> TripIndex:
    index = TripIndex(_dataset, Grid(), services().store)
    # The first search builds what the others need.
    index.neighbours(_dataset.trips.slice(index.example_row, 1), SearchSettings())
    return index


def choose_trip(trips: pa.Table, label: str) -> pa.Table:
    if len(trips) == 1:
        return trips
    rows = trips.select(["row", "trip_id", "driver_id"])[:MOST_OFFERED].to_pylist()
    names = [
        f"Row {row + 1}: {trip_id}" + f", driver {driver}" * bool(driver)
        for row, trip_id, driver in map(dict.values, rows)
    ]
    chosen = st.selectbox(label, names, width=460, **linked("which", names[0]))
    return trips.slice(names.index(chosen), 1)


dataset = choose_dataset("Nearest trips", "Look up the trips most like a given one.")
with plain_errors():
    index = index_of(dataset.id, dataset)
bar = st.container(horizontal=True, vertical_alignment="bottom")
source = bar.segmented_control("Look up", SOURCES, default=STORED, required=True)
with bar:
    if source == STORED:
        trip_id = st.text_input("Trip id", placeholder=index.example_id, **linked("trip", ""))
    top = ask(SearchSettings, "top", max_value=1000, width=140, **linked("top", SearchSettings.top))

with plain_errors():
    if source == STORED:
        trips = index.find(trip_id.strip() or index.example_id)
        trip = choose_trip(trips, f"{len(trips):,} trips have this id. Which one?")
    elif upload := upload_other_trips("A file with the trip to look up", "nearest"):
        trip = choose_trip(upload.usable, "Which of its trips?")
    else:
        st.stop()
    started = time.perf_counter()
    found = index.neighbours(trip, SearchSettings(top))
st.caption(
    f"Searched {len(dataset.usable):,} trips in {1000 * (time.perf_counter() - started):.0f} ms."
)
if not len(found.rows):
    st.info("No trip shares a cell with this one.")
    st.stop()

listing = index.listing(trip, found)
table, routes = st.columns(2, gap="medium")
with table:
    chosen = choose_pair(listing, key=f"near {trip['key'][0]} {dataset.id} {top}")
    download_csv("Export CSV", lambda: listing, "nearest-trips")
with routes:
    show_pair(dataset, [trip, dataset.trips.slice(found.rows[chosen], 1)], index.grid)

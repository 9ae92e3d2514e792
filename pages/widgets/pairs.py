"""The pair list: its settings, and a finished run."""

from dataclasses import replace

import streamlit as st

from core.files.export import to_csv
from core.lsh.banding import MAX_HASHES_PER_TABLE, MAX_TABLES
from core.lsh.join import MIN_THRESHOLD, JoinSettings
from core.trips.cells import MAX_CELL_M, MIN_CELL_M, Grid
from core.trips.figures import similarity_histogram
from core.trips.maps import HEIGHT_PX, Backdrop, shared_cells, two_routes
from core.trips.pairs import PairRun, PairSettings
from core.trips.streets import View
from pages.widgets.drawing import show_chart, show_map, street_map_switch
from pages.widgets.findings import show_findings
from pages.widgets.jobs import go_to
from pages.widgets.text import plain
from pages.widgets.trip_jobs import start_pairs

PAGE_ROWS = 200
SIMILARITY_HELP = "Of the map cells that either trip passes, the share that both pass (Jaccard)."


def ask_pair_settings() -> PairSettings:
    usual = PairSettings()
    left, middle, right = st.columns(3, gap="medium", vertical_alignment="center")
    threshold = left.slider(
        "Lowest similarity", MIN_THRESHOLD, 1.0, usual.join.threshold, help=SIMILARITY_HELP
    )
    cell_m = middle.number_input(
        "Cell size (m)", MIN_CELL_M, MAX_CELL_M, int(usual.grid.cell_m), 50
    )
    directed = right.toggle("Only trips that go the same way", usual.grid.directed)
    methods = ["Hashing, by recall", "Hashing, by hand", "Exact"]
    method = left.selectbox("Method", methods)
    join = JoinSettings(threshold, exact=method == "Exact")
    if method == methods[0]:
        percent = middle.number_input("Pairs to find, at least (%)", 50.0, 99.99, 100 * join.recall)
        join = replace(join, recall=percent / 100)
        right.caption(f"{join.banding.tables} tables of {join.banding.hashes_per_table} hashes")
    elif method == methods[1]:
        tables = middle.number_input("Hash tables", 1, MAX_TABLES, join.banding.tables)
        hashes = right.number_input(
            "Hashes per table", 1, MAX_HASHES_PER_TABLE, join.banding.hashes_per_table
        )
        join = replace(join, tables=tables, hashes_per_table=hashes)
        right.caption(f"Finds {join.banding.recall(threshold):.1%} of the pairs at the threshold.")
    return PairSettings(Grid(cell_m, directed), join)


@st.fragment
def show_pairs(run: PairRun) -> None:
    headline = st.container(horizontal=True)
    control, chart = st.columns(2, gap="medium", vertical_alignment="center")
    lowest = run.settings.join.threshold
    threshold = control.slider(
        "Lowest similarity", MIN_THRESHOLD, 1.0, lowest, key=run.stored.id, help=SIMILARITY_HELP
    )
    if threshold < lowest:
        control.info(f"This run kept only the pairs from {lowest:.2f} up.")
        if control.button(f"Run again from {threshold:.2f}", type="primary"):
            settings = replace(run.settings, join=replace(run.settings.join, threshold=threshold))
            go_to(job=start_pairs(run.dataset, settings).id)
    count = run.count_pairs(threshold)
    headline.metric("Trips compared", f"{run.stored.facts['compared']:,}", border=True)
    headline.metric("Similar pairs", f"{count:,}", border=True)
    headline.metric("Trips in a pair", f"{run.count_paired_trips(threshold):,}", border=True)
    headline.metric("Run time", f"{run.stored.facts['seconds']:.1f} s", border=True)
    with chart:
        show_chart(
            similarity_histogram(*run.histogram(), threshold), "Pairs by similarity", "pairs"
        )
    if count:
        _browse(run, count)
    else:
        st.info("No two trips are this similar. Lower the threshold to see more.")
    show_findings(run.findings)


@st.fragment
def _browse(run: PairRun, count: int) -> None:
    table, routes = st.columns(2, gap="medium")
    with table:
        rows = st.container()
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            first = (st.pagination(-(-count // PAGE_ROWS), max_visible_pages=5) - 1) * PAGE_ROWS
            st.download_button(
                "Export CSV",
                lambda: to_csv(run.listing(0, count)),
                "similar-trips.csv",
                "text/csv",
                on_click="ignore",
                icon=":material/download:",
            )
        listing = run.listing(first, min(count, first + PAGE_ROWS))
        selected = rows.dataframe(
            listing.select(["trip_a", "trip_b", "similarity"]),
            height=HEIGHT_PX,
            column_config={
                "trip_a": "Trip A",
                "trip_b": "Trip B",
                "similarity": st.column_config.ProgressColumn("Similarity", format="%.2f"),
            },
            key=f"pairs {run.stored.id} {first} {len(listing)}",
            on_select="rerun",
            selection_mode="single-row-required",
            alt="Similar trips, the most similar first",
        )
    pair = listing.slice(selected.selection.rows[0], 1).to_pylist()[0]
    with routes:
        canvas = st.container()
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            st.caption(
                f":blue[**━ {plain(pair['trip_a'])}**]  :orange[**━ {plain(pair['trip_b'])}**]  \n"
                "○ start, ● end, :green[■ shared cells]"
            )
            style_url = street_map_switch()
        with canvas:
            positions = (pair["row_a"] - 1, pair["row_b"] - 1)
            trips, view = (
                run.dataset.trips.take(positions),
                View.of_trips(run.dataset.traces, positions),
            )
            layers = shared_cells(trips, run.settings.grid, view) + two_routes(trips, view)
            show_map(Backdrop(run.dataset.traces, view, style_url).deck(layers), "Both routes")

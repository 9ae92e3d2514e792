"""The pair list: its settings, and a finished run."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import streamlit as st

from pages.widgets.common.downloads import MOST_EXPORTED, download_csv
from pages.widgets.common.drawing import show_chart, show_map, street_map_switch
from pages.widgets.common.findings import show_findings
from pages.widgets.common.links import choose_row, linked
from pages.widgets.common.locations import say_partial
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain
from pages.widgets.trips.jobs import start_pairs
from retrace.api.views.similarity import MIN_THRESHOLD, Estimator, JoinPlan
from retrace.api.views.trips import (
    HEIGHT_PX,
    WAYS_OUT,
    Backdrop,
    Dataset,
    PairRun,
    PairSettings,
    View,
    shared_cells,
    similarity_histogram,
    traces_of,
    two_routes,
)
from retrace.settings.similarity import JoinSettings
from retrace.settings.trips import Grid

PAGE_ROWS = 200
LEGEND = "○ start, ● end, :green[■ shared cells]"
SIMILARITY_HELP = "Of the map cells that either trip passes, the share that both pass (Jaccard)."


def ask_similarity(usual: float, **look: Any) -> float:
    return st.slider("Lowest similarity", MIN_THRESHOLD, 1.0, usual, help=SIMILARITY_HELP, **look)


def ask_pair_settings() -> PairSettings:
    usual = PairSettings()
    left, middle, right = st.columns(3, gap="medium", vertical_alignment="center")
    with left:
        threshold = ask_similarity(usual.join.threshold)
    with middle:
        cell_m = ask(Grid, "cell_m", step=50.0, format="%g")
    with right:
        directed = ask(Grid, "directed", help=None)
    methods = ["Hashing, by recall", "Hashing, by hand", "Exact"]
    method = left.selectbox("Method", methods)
    join = JoinPlan(threshold, exact=method == "Exact")
    if method == methods[0]:
        percent = middle.number_input("Pairs to find, at least (%)", 50.0, 99.99, 100 * join.recall)
        join = replace(join, recall=percent / 100)
        right.caption(join.method)
    elif method == methods[1]:
        with middle:
            tables = ask(JoinSettings, "tables", value=join.banding.tables)
        with right:
            hashes = ask(JoinSettings, "hashes_per_table", value=join.banding.hashes_per_table)
        join = replace(join, tables=tables, hashes_per_table=hashes)
        right.caption(f"Finds {join.banding.recall(threshold):.1%} of the pairs at the threshold.")
    return PairSettings(Grid(cell_m, directed), join)


def estimator_of(dataset: Dataset, settings: PairSettings) -> Estimator:
    return _estimator(dataset.id, settings.grid, settings.against_from, dataset)


@st.cache_resource(max_entries=12, show_spinner="Sampling the trips")
def _estimator(
    dataset_id: str, grid: Grid, against_from: int | None, _dataset: Dataset
) -> Estimator:
    return PairSettings(grid, against_from=against_from).estimator(_dataset)


def rounded_pairs(estimator: Estimator, plan: JoinPlan) -> str:
    """The one figure for a pair list's size. From a sample, it has two digits."""
    pairs, is_sampled = estimator.pairs(plan), len(estimator.sample) < estimator.total_rows
    return f"{int(float(f'{pairs:.2g}')) if is_sampled else pairs:,}"


def offer_pairs(label: str, dataset: Dataset, settings: PairSettings) -> None:
    """The button that starts a pair list, below the size that it would have."""
    estimator, plan = estimator_of(dataset, settings), settings.join
    if too_many := estimator.spectrum.count(plan.threshold) > plan.max_pairs:
        st.warning(f"Over {plan.max_pairs:,} pairs are this similar, too many to list. {WAYS_OUT}.")
    else:
        st.caption(f"There will be about {rounded_pairs(estimator, plan)} pairs.")
    if st.button(label, disabled=too_many, icon=":material/compare_arrows:"):
        start_pairs(dataset, settings)


@st.fragment
def show_pairs(run: PairRun) -> None:
    headline = st.container(horizontal=True)
    if whole := run.stored.metadata.get("in_place"):
        kept = "the trips that are in a pair"
        if whole["pairs"] > len(run.pairs):
            kept = f"the {len(run.pairs):,} most similar of the {whole['pairs']:,} pairs"
        say_partial("trips", kept, whole["output"])
    control, chart = st.columns(2, gap="medium", vertical_alignment="center")
    lowest = run.settings.join.threshold
    with control:
        threshold = ask_similarity(lowest, **linked("from", lowest))
    if threshold < lowest:
        control.info(f"This run kept only the pairs from {lowest:.2f} up.")
        lower = replace(run.settings, join=replace(run.settings.join, threshold=threshold))
        if run.is_complete:
            with control:
                offer_pairs(f"Run again from {threshold:.2f}", run.dataset, lower)
    count = run.count_pairs(threshold)
    headline.metric("Trips compared", f"{run.stored.metadata['compared']:,}", border=True)
    headline.metric("Similar pairs", f"{count:,}", border=True)
    headline.metric("Trips in a pair", f"{run.count_paired_trips(threshold):,}", border=True)
    headline.metric("Run time", f"{run.stored.metadata['seconds']:.1f} s", border=True)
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
            page = st.pagination(-(-count // PAGE_ROWS), max_visible_pages=5, **linked("page", 1))
            first = (page - 1) * PAGE_ROWS
            if count <= MOST_EXPORTED:
                download_csv("Export CSV", lambda: run.listing(slice(count)), "similar-trips")
        if count > MOST_EXPORTED:
            st.caption(
                f"The browser exports up to {MOST_EXPORTED:,} pairs. Raise the lowest similarity, "
                "or write them all with `retrace trips pairs`."
            )
        with rows:
            listing = run.listing(slice(first, min(count, first + PAGE_ROWS)))
            chosen = first + choose_pair(
                listing, key=f"pairs {run.stored.id} {first} {len(listing)}"
            )
    with routes:
        trips = [run.dataset.trips.slice(run.pairs[side][chosen].as_py(), 1) for side in "ab"]
        show_pair(run.dataset, trips, run.settings.grid)


def choose_pair(listing: pa.Table, key: str) -> int:
    return choose_row(
        listing.select(["trip_a", "trip_b", "similarity"]),
        key,
        height=HEIGHT_PX,
        column_config={
            "trip_a": "Trip A",
            "trip_b": "Trip B",
            "similarity": st.column_config.ProgressColumn("Similarity", format="%.2f"),
        },
        alt="Similar trips, the most similar first",
    )


def show_pair(city: Dataset, pair: list[pa.Table], grid: Grid) -> None:
    trips, canvas = pa.concat_tables(pair), st.container()
    first, second = map(plain, trips["trip_id"])
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        st.caption(f":blue[**━ {first}**]  :orange[**━ {second}**]  \n{LEGEND}")
        backdrop = Backdrop(city.traces, View.of(traces_of(trips)), street_map_switch())
    with canvas:
        layers = shared_cells(trips, grid, backdrop.view) + two_routes(trips, backdrop.view)
        show_map(backdrop.deck(layers), "Both routes")

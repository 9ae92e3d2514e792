import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.links import linked, show_tabs
from pages.widgets.common.settings import ask
from pages.widgets.trips import tuning
from pages.widgets.trips.compare_runs import compare_runs
from pages.widgets.trips.datasets import choose_dataset
from pages.widgets.trips.pairs import ask_similarity, estimator_of, offer_pairs
from retrace.api.views.app import services
from retrace.api.views.similarity import JoinPlan
from retrace.api.views.trips import PairSettings, against_from, hash_trips
from retrace.settings.similarity import MAX_HASHES_PER_TABLE, JoinSettings
from retrace.settings.trips import Grid

CELL_SIZES_M = [25, 50, 100, 150, 200, 300, 500, 1000]

dataset = choose_dataset("Tuning", "See what a setting of the similarity search finds and costs.")
usual = PairSettings()
banding, cell_m = usual.join.banding, int(usual.grid.cell_m)

controls, results = st.columns([1, 3], gap="medium")
with controls:
    threshold = ask_similarity(usual.join.threshold, **linked("similarity", usual.join.threshold))
    exact = ask(JoinSettings, "exact", **linked("exact", False))
    tables = st.slider(
        "Hash tables",
        1,
        tuning.MAX_SLIDER_TABLES,
        banding.tables,
        help="More miss fewer pairs, and cost more.",
        disabled=exact,
        **linked("tables", banding.tables),
    )
    hashes = st.slider(
        "Hashes per table",
        1,
        MAX_HASHES_PER_TABLE,
        banding.hashes_per_table,
        help="More turn away more unlike pairs.",
        disabled=exact,
        **linked("hashes", banding.hashes_per_table),
    )
    grid = Grid(
        st.select_slider("Cell size (m)", CELL_SIZES_M, cell_m, **linked("cell", cell_m)),
        ask(Grid, "directed", help=None, **linked("directed", usual.grid.directed)),
    )
    plan = JoinPlan(threshold, exact=exact, tables=tables, hashes_per_table=hashes)
    settings = PairSettings(grid, plan, against_from(dataset.id, services().store))
    estimator = estimator_of(dataset, settings)
    if settings.against_from:
        st.caption("Each pair has one trip from each of the two inputs.")
    offer_pairs("List the pairs", dataset, settings)
    if not exact:
        download_csv(
            "Export hash values", lambda: hash_trips(dataset.trips, settings), "hashes", "tertiary"
        )

views = {
    "Curve": lambda: tuning.show_curve(estimator, plan),
    "Sweep": lambda: tuning.show_sweep(estimator, threshold, f"{dataset.id} {grid}"),
    "Largest buckets": lambda: tuning.show_buckets(estimator, plan, dataset),
    "Compare runs": lambda: compare_runs(dataset),
    "Vector hashes": lambda: tuning.show_vector_curve(plan),
}
show_tabs(views, results)

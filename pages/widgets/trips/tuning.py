"""The views of the tuning page."""

import pandas as pd
import streamlit as st

from pages.widgets.common.drawing import show_chart, show_map, street_map_switch
from pages.widgets.common.links import choose_row, linked
from pages.widgets.common.text import plain_errors
from pages.widgets.trips.pairs import rounded_pairs
from retrace.api.views.similarity import (
    MAX_SWEPT_TABLES,
    Cosine,
    Estimator,
    Euclidean,
    Family,
    Hamming,
    JoinPlan,
    Trial,
    cheapest,
    exact_is_as_fast,
    figures,
)
from retrace.api.views.trips import HEIGHT_PX, Backdrop, Dataset, View, many_routes, traces_of

MAX_SLIDER_TABLES = 2 * MAX_SWEPT_TABLES
BUCKET_ROUTES = 40
VECTOR_CURVES: dict[str, tuple[Family, float, str]] = {
    "Euclidean": (Euclidean(1, width=1.0), 2.0, "Distance, in bucket widths"),
    "Cosine": (Cosine(1), 2.0, "Cosine distance"),
    "Hamming": (Hamming(100), 100.0, "Bits that differ (%)"),
}


def show_curve(estimator: Estimator, plan: JoinPlan) -> None:
    recall = estimator.recall(plan)
    with (metrics := st.container(horizontal=True)):
        st.metric(
            "Expected recall",
            f"{recall:.1%}",
            border=True,
            help="The share of the pairs wanted that is found.",
        )
        st.metric(
            "Candidates",
            estimator.candidates(plan) // 1,
            format="compact",
            border=True,
            help="Pairs that share a rare cell." if plan.exact else "Pairs that share a bucket.",
        )
        st.metric("Pairs", rounded_pairs(estimator, plan), border=True)
    x_title = "Similarity (share of cells in common)"
    if plan.exact:
        curve = figures.exact_step(plan.threshold, x_title)
    else:
        curve = figures.s_curve(plan.family, plan.banding, 1.0, x_title)
    curve = figures.over_spectrum(curve, estimator.spectrum, plan.threshold)
    show_chart(curve, "The chance of finding a pair, over this dataset's pairs", "curve")
    # Last, because the first projection has to time this machine.
    metrics.metric(
        "Join time",
        f"{estimator.seconds(plan):,.2f} s",
        border=True,
        help="On one core, without Spark's overhead.",
    )
    st.caption(_estimated_from(estimator))


def show_sweep(estimator: Estimator, threshold: float, key: str) -> None:
    st.markdown("Tries many settings, and names the quickest that finds this share of the pairs.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        look = linked("recall", 99.0, width=180)
        recall = st.number_input("Recall wanted (%)", 50.0, 99.99, 99.0, **look) / 100
        key = f"sweep {key} {threshold} {recall}"
        if st.button("Run the sweep", icon=":material/science:"):
            with st.spinner("Trying settings against the exact answer"), plain_errors():
                st.session_state[key] = estimator.sweep(threshold, recall)
    if trials := st.session_state.get(key):
        best = cheapest(trials, recall)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"Cheapest: **{best.banding or 'the exact join'}**, with recall {best.recall:.1%}."
            )
            st.button("Apply it", type="primary", on_click=_apply, args=[best])
        if exact_is_as_fast(trials, recall):
            st.info(
                "On this dataset the exact join is about as fast as hashing, and misses nothing."
            )
        show_chart(
            figures.recall_against_time(trials, best, recall), "Recall against time", "sweep"
        )
    st.caption(_estimated_from(estimator))


def show_buckets(estimator: Estimator, plan: JoinPlan, dataset: Dataset) -> None:
    if not (buckets := estimator.largest_buckets(plan)):
        st.info("No two sampled trips share a bucket.")
        return
    st.markdown("Every two trips in a bucket are compared, so the time goes to roads like these.")
    sizes = pd.DataFrame(map(estimator.bucket_size, buckets), columns=["Trips", "Pairs to check"])
    table, routes = st.columns([1, 2], gap="medium")
    with table:
        chosen = choose_row(
            sizes,
            f"buckets {dataset.id} {len(buckets)}",
            height=HEIGHT_PX,
            column_config=dict.fromkeys(
                ["Trips", "Pairs to check"], st.column_config.NumberColumn(format="localized")
            ),
            alt="The largest buckets",
        )
    trips = dataset.trips.take(buckets[chosen][:BUCKET_ROUTES])
    with routes:
        canvas, view = st.container(), View.of(traces_of(trips))
        backdrop = Backdrop(dataset.traces, view, street_map_switch())
        with canvas:
            show_map(backdrop.deck(many_routes(trips, view)), "The trips of one bucket")
    st.caption(_estimated_from(estimator))


def show_vector_curve(plan: JoinPlan) -> None:
    if plan.exact:
        st.info("The exact join uses no hashes. Switch it off to see their curves.")
        return
    banding, look = plan.banding, linked("distance", "Cosine")
    name = st.segmented_control("Distance", VECTOR_CURVES, default="Cosine", required=True, **look)
    family, largest, x_title = VECTOR_CURVES[name]
    show_chart(
        figures.s_curve(family, banding, largest, x_title),
        f"The S-curve for {name} distance",
        "vectors",
    )
    st.caption(f"With {banding}. Use these on your own table with `retrace vectors`.")


def _apply(trial: Trial) -> None:
    st.session_state.exact = trial.banding is None
    if trial.banding:
        st.session_state.update(tables=trial.banding.tables, hashes=trial.banding.hashes_per_table)


def _estimated_from(estimator: Estimator) -> str:
    if len(estimator.sample) == estimator.total_rows:
        return f"Estimated from all {estimator.total_rows:,} trips."
    sampled, total = len(estimator.sample), estimator.total_rows
    return f"Estimated from a sample of {sampled:,} of the {total:,} trips."

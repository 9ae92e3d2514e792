"""Two stored pair lists of one dataset, side by side."""

import numpy as np
import pandas as pd
import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.links import linked
from retrace.api.views.app import services
from retrace.api.views.storage import StoredFolder
from retrace.api.views.trips import Dataset, PairRun, PairSettings, gained_and_lost


def compare_runs(dataset: Dataset) -> None:
    stored = services().store.runs.newest_first("pairs")
    runs = {run.id: run for run in stored if run.metadata["dataset"] == dataset.id}
    if len(runs) < 2:
        st.info(
            "List the pairs of this dataset with two different settings, then compare them here."
        )
        return
    names = {_name(run): run for run in runs.values()}
    before, after = (
        names[column.selectbox(label, names, at, **linked(label.lower(), list(names)[at]))]
        for column, label, at in zip(st.columns(2), ("Before", "After"), (1, 0), strict=True)
    )
    old, new, gained, lost = _compared(before.id, after.id, dataset)
    st.table(pd.DataFrame({"Before": _facts(old), "After": _facts(new)}), alt="The two runs")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Pairs gained", f"{len(gained):,}", border=True)
        download_csv("Gained", lambda: new.listing(gained), "pairs-gained")
        st.metric("Pairs lost", f"{len(lost):,}", border=True)
        download_csv("Lost", lambda: old.listing(lost), "pairs-lost")


@st.cache_resource(max_entries=2, show_spinner="Comparing")
def _compared(
    before: str, after: str, _dataset: Dataset
) -> tuple[PairRun, PairRun, np.ndarray, np.ndarray]:
    old, new = (PairRun(services().store.runs.get(run), _dataset) for run in (before, after))
    return old, new, *gained_and_lost(old, new)


def _name(run: StoredFolder) -> str:
    join = PairSettings.of_run(run).join
    name = run.metadata.get("title") or f"From {join.threshold:.2f}, {join.method}"
    return f"{name} ({run.id})"


def _facts(run: PairRun) -> dict[str, str]:
    grid, join = run.settings.grid, run.settings.join
    return {
        "Lowest similarity": f"{join.threshold:.2f}",
        "Method": join.method,
        "Cells": f"{grid.cell_m:g} m, {'one way' if grid.directed else 'either way'}",
        "Run time": f"{run.stored.metadata['seconds']:.1f} s",
        "Pairs": f"{len(run.pairs):,}",
    }

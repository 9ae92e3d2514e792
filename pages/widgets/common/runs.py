"""The top of a tool's page: its title, and the way to its stored runs."""

from collections.abc import Iterable

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from pages.widgets.common.jobs import KINDS_OF_RUN, go_to
from pages.widgets.common.preload import preload_charts
from pages.widgets.common.remembered import show_recalled_for
from pages.widgets.common.text import plain, plain_errors
from pages.widgets.common.title import title_bar
from retrace.api.views.app import services
from retrace.api.views.storage import MAX_TITLE_CHARS, StoredFolder, differences

NAMES = {kind: name for kinds in KINDS_OF_RUN.values() for kind, name in kinds.items()}
_AUDIT_STAMP = [0]
BADGES = {"simulated": "Simulated data", "model_written": "Model-written sample"}


def require_run(page: StreamlitPage) -> None:
    """End any page whose run has been deleted, though a cache may still hold it."""
    _drop_deleted_data(services().store.audit.stamp)
    if (run_id := st.query_params.get("run")) and run_id not in services().store.runs:
        title_bar(page.title)
        st.info(
            "This run is not stored. If it was deleted, its cases and their verdicts were kept."
        )
        st.button("Continue", on_click=st.query_params.from_dict, args=[{}], type="primary")
        st.stop()


def _drop_deleted_data(stamp: int) -> None:
    """Whoever deletes or erases anything, in any process, leaves an entry in the audit trail."""
    if _AUDIT_STAMP[0] != stamp:
        _AUDIT_STAMP[0] = stamp
        st.cache_resource.clear()


def run_name(run: StoredFolder) -> str:
    usual = f"{NAMES.get(run.metadata['kind'], 'Run on')} {run.metadata['name']}"
    return run.metadata.get("title") or usual


def badged(title: str, run: StoredFolder) -> str:
    badges = (f":gray-badge[{badge}]" for fact, badge in BADGES.items() if run.metadata.get(fact))
    return " ".join([plain(title), *badges, *[":gray-badge[Dry run]"] * bool(run.held)])


def run_bar(page: str, title: str, purpose: str) -> str | None:
    """The run that the URL names, whose name then stands in for the page's title."""
    if run_id := st.query_params.get("run"):
        run = services().store.runs.get(run_id)
        bar = title_bar(badged(run_name(run), run))
    else:
        bar = title_bar(title, purpose)
    with bar:
        if not run_id:
            preload_charts()
        elif not run.held:
            _offer_renaming(run)
        offer_runs(KINDS_OF_RUN[page], run_id)
        if run_id and st.button("New upload", icon=":material/upload:"):
            go_to()
    if run_id and (output := run.metadata.get("output")):
        st.info(f"The results were written to {plain(output)}.")
    if run_id:
        show_recalled_for(run_id)
    return run_id


def offer_runs(kinds: Iterable[str], shown: str | None, label: str = "Stored runs") -> None:
    listing = st.popover(label, key=f"runs {shown}", on_change="rerun", icon=":material/history:")
    if listing.open:
        runs = services().store.runs.newest_first(*kinds)
        listing.caption(f"{len(runs):,} stored")
        for run, differs in zip(runs, differences(runs), strict=True):
            name = f"{plain(run_name(run))}, {run.created:%d %b %H:%M:%S} UTC"
            entry = listing.container(gap=None)
            if entry.button(name, f"open {run.id}", type="tertiary", disabled=run.id == shown):
                go_to(run=run.id)
            if differs:
                entry.caption(plain(differs))


def _offer_renaming(run: StoredFolder) -> None:
    title = run.metadata.get("title") or ""
    with st.popover("Rename", icon=":material/edit:", key=f"rename {run.id} {title}"):
        typed = st.text_input(
            "Name of this run",
            title,
            MAX_TITLE_CHARS,
            key=f"name {run.id} {title}",
            placeholder="Named after its data",
            width=320,
        )
    if " ".join(typed.split()) != title:
        with plain_errors():
            services().workspace.rename_run(run.id, typed)
        st.rerun()

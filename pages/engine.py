from contextlib import suppress

import streamlit as st

from pages.widgets.common.access import is_operator
from pages.widgets.common.jobs import list_jobs
from pages.widgets.common.text import plain, plain_errors, show_error
from pages.widgets.common.title import title_bar
from retrace.api.engine import version_mismatch
from retrace.api.views.app import Address, defaults, services
from retrace.api.views.storage import Worker, inspect_workers, size_of
from retrace.errors import describe

KINDS = {
    "embedded": "Embedded Spark",
    "standalone": "Standalone cluster",
    "connect": "Spark Connect",
    "yarn": "YARN",
    "kubernetes": "Kubernetes",
}
engine, jobs = services().engine, services().jobs


@st.fragment(run_every=1.5)
def show_connection() -> None:
    details = {}
    with suppress(Exception):  # It may be lost at any moment.
        if engine.is_alive():
            details = {"Kind": KINDS[engine.address.kind], **size_of(engine)}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(engine.address), anchor=False, width="content")
        if details:
            st.badge("Connected", icon=":material/check:", color="green")
        elif engine.is_starting:
            st.badge("Starting", icon=":material/sync:", color="orange")
        else:
            st.badge("Not connected", icon=":material/link_off:", color="gray")
            if st.button("Connect again", type="tertiary"):
                engine.warm_up()
    if failure := engine.failure:
        show_error(failure)
    with st.container(horizontal=True):
        for label, value in details.items():
            st.metric(label, value, border=True)
    st.subheader("Running jobs", anchor=False)
    list_jobs()


def show_workers(workers: list[Worker]) -> None:
    for worker in workers:
        size = f"{worker.cores} cores, {worker.memory_bytes / 1e9:.0f} GB"
        if worker.lacks:
            lacking = plain(", ".join(worker.lacks))
            st.warning(f"**{plain(worker.host)}** ({size}) lacks {lacking}. Run there:")
            st.code(worker.remedy, language="sh", wrap_lines=True)
        else:
            st.success(f"**{plain(worker.host)}** ({size}) has all that Retrace needs.")


def offer_check() -> None:
    st.subheader("Workers", anchor=False)
    st.caption("Retrace sends them its own code. They need its libraries.")
    if st.button("Check the workers", icon=":material/stethoscope:"):
        try:
            with st.spinner("Asking the workers"):
                if mismatch := version_mismatch(engine):
                    st.warning(plain(mismatch))
                workers = inspect_workers(engine)
        except Exception as error:
            show_error(engine.address.redact(describe(error)))
        else:
            show_workers(workers)


def offer_switch() -> None:
    st.subheader("Switch", anchor=False)
    if not is_operator():
        st.caption("Only an operator can change the engine.")
        return
    if settings := engine.address.shown_settings:
        st.code("\n".join(map("=".join, settings.items())), language=None, wrap_lines=True)
    with st.form("switch", clear_on_submit=True, border=False):
        url = st.text_input("Address", placeholder="spark://host:7077, sc://host:15002 or yarn")
        token = st.text_input("Token, for Spark Connect", type="password", autocomplete="off")
        lines = st.text_area("Spark settings, one a line", placeholder="spark.executor.memory=4g")
        with st.container(horizontal=True):
            remote = st.form_submit_button("Connect", type="primary", icon=":material/link:")
            embedded = st.form_submit_button("Use embedded Spark", icon=":material/computer:")
    st.caption("This replaces the address and all settings, for everyone, until the app restarts.")
    if remote or embedded:
        with plain_errors():
            chosen = defaults.parse_settings(lines.splitlines())
            address = Address(defaults.EMBEDDED if embedded else url.strip(), chosen)
            jobs.switch_engine(address.with_token(token.strip()))
        st.rerun()


title_bar("Engine")
if not (engine.is_ready or engine.failure):
    engine.warm_up()
show_connection()
workers_column, switch_column = st.columns(2, gap="large")
with workers_column:
    offer_check()
with switch_column:
    offer_switch()

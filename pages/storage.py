import shutil

import streamlit as st

from pages.widgets.common.access import is_operator
from pages.widgets.common.downloads import download_csv
from pages.widgets.common.title import title_bar
from pages.widgets.storage.actions import say_outcome, size_text
from pages.widgets.storage.fleets import show_fleets
from pages.widgets.storage.people import show_audit, show_erasure
from pages.widgets.storage.runs import HEADINGS, show_items, total
from retrace.api.views.app import services
from retrace.api.views.storage import storage

workspace = services().workspace
items, fleets = storage.inventory(workspace.store), workspace.fleets().to_pandas()
with title_bar("Storage"):
    download_csv("Export all verdicts", workspace.verdicts, "verdicts")
with st.container(horizontal=True):
    st.metric(f"Fleets ({len(fleets):,})", size_text(fleets["bytes"].sum()), border=True)
    for sort, heading in HEADINGS.items():
        these = [item for item in items if item.sort == sort]
        st.metric(f"{heading} ({len(these):,})", total(these), border=True)
    st.metric("Free on the disk", size_text(shutil.disk_usage(workspace.path).free), border=True)
say_outcome()
if not is_operator():
    st.caption("Only an operator can delete, withdraw or erase anything.")

views = {
    "Datasets and runs": lambda: show_items(items),
    "Fleets": lambda: show_fleets(fleets),
    "Erase a person": show_erasure,
    "Audit trail": show_audit,
}
tabs = st.tabs(list(views), key="storage tab", on_change="rerun")
for tab, view in zip(tabs, views.values(), strict=True):
    if tab.open:
        with tab:
            view()

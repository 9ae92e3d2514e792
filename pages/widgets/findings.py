"""What cleaning met, with the rows to download."""

from functools import partial

import streamlit as st

from core.files.export import to_csv
from core.trips.dataset import Finding


def show_findings(findings: list[Finding]) -> None:
    if not findings:
        st.caption("Cleaning found nothing to drop or set aside.")
        return
    label = f"Cleaning: {len(findings)} {'finding' if len(findings) == 1 else 'findings'}"
    with st.expander(label, icon=":material/mop:"):
        for finding in findings:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"{finding.what}: **{finding.count:,}** ({finding.action.lower()})")
                st.download_button(
                    "Rows",
                    partial(to_csv, finding.rows),
                    f"{finding.what.lower().replace(' ', '-')}.csv",
                    "text/csv",
                    key=finding.what,
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:",
                )

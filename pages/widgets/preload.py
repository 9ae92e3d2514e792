"""Work that the browser can do while its user waits for a job."""

from pathlib import Path

import streamlit as st

SCRIPTS = Path(st.__file__).parent / "static/static/js"


def preload_charts() -> None:
    """A tab's first chart or map would otherwise stall for a second on 8 MB of JavaScript."""
    scripts = [*SCRIPTS.glob("PlotlyChart.*.js"), *SCRIPTS.glob("DeckGlJsonChart.*.js")]
    imports = "".join(f"import('/static/js/{script.name}');" for script in scripts)
    st.html(f"<script>{imports}</script>", unsafe_allow_javascript=True)

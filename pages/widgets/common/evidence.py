"""Draws text, tables and charts that come as plain data."""

import streamlit as st

from pages.widgets.common.drawing import show_chart
from pages.widgets.common.text import plain
from retrace.api.views.cases import Chart, Evidence, Table, Text, chart_figure


def show_evidence(piece: Evidence, key: str) -> None:
    """A map needs its streets, so whoever has those draws it."""
    if isinstance(piece, Chart):
        alt = f"{piece.y_title} by {piece.x_title.lower() or 'day'}"
        show_chart(chart_figure(piece), alt, f"{piece.y_title} {key}")
    elif isinstance(piece, Table):
        columns = {
            name: st.column_config.Column(help=it) for name, it in piece.explanations.items()
        }
        st.dataframe(
            piece.rows, hide_index=True, column_config=columns, placeholder="", alt="The figures"
        )
    elif isinstance(piece, Text):
        st.caption(plain(piece.text))

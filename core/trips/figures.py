"""Charts about trips. Each function returns a figure and touches no page."""

import numpy as np
import plotly.graph_objects as go

from core.palette import BLUE, GREY


def chart(traces: list[go.Bar | go.Scatter], x_title: str, y_title: str, height: int) -> go.Figure:
    layout = {
        "xaxis": {"title": x_title},
        "yaxis": {"title": y_title},
        "height": height,
        "margin": {"l": 0, "r": 0, "t": 10, "b": 0},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "bargap": 0.08,
    }
    return go.Figure(traces, layout)


def similarity_histogram(floors: np.ndarray, counts: np.ndarray, threshold: float) -> go.Figure:
    """`counts[i]` pairs have a similarity from `floors[i]` up to the next floor."""
    bars = go.Bar(
        x=floors,
        y=counts,
        marker_color=np.where(floors >= threshold, BLUE, GREY),
        hovertemplate="%{y:,} pairs from %{x:.2f}<extra></extra>",
    )
    return chart([bars], "Similarity (share of cells in common)", "Pairs", 170)

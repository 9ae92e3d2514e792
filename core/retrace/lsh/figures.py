"""Charts of what hash settings do."""

import numpy as np
import plotly.graph_objects as go

from retrace.io.charts import BLUE, GREEN, GREY, ORANGE, chart
from retrace.lsh.banding import Banding
from retrace.lsh.estimate import STEPS, Spectrum
from retrace.lsh.family import Family
from retrace.lsh.tuning import Trial


def s_curve(family: Family, banding: Banding, largest: float, x_title: str) -> go.Figure:
    measures = np.linspace(0, largest, 201)
    chances = banding.recall(family.agreement(measures))
    return _curve(measures, chances, "Chance that a pair is compared", x_title)


def exact_step(threshold: float, x_title: str) -> go.Figure:
    """The exact join lists every pair from the threshold up, and no other."""
    similarities, chances = np.array([0, threshold, threshold, 1]), np.array([0, 0, 1, 1])
    return _curve(similarities, chances, "Chance that a pair is listed", x_title)


def _curve(measures: np.ndarray, chances: np.ndarray, name: str, x_title: str) -> go.Figure:
    line = go.Scatter(
        x=measures,
        y=100 * chances,
        name=name,
        mode="lines",
        line={"color": ORANGE, "width": 3},
        hovertemplate="%{y:.1f}% at %{x:.2f}<extra></extra>",
    )
    return chart([line], x_title, "Chance (%)", 340).update_yaxes(
        range=[0, 102], tickmode="linear", dtick=20
    )


def over_spectrum(curve: go.Figure, spectrum: Spectrum, threshold: float) -> go.Figure:
    """Put a dataset's own pairs behind an S-curve."""
    wanted, floors = spectrum.above(threshold), np.arange(STEPS + 1) / STEPS
    for name, pairs, colour in (
        ("Other pairs", spectrum.pairs - wanted, GREY),
        ("Pairs wanted", wanted, BLUE),
    ):
        shown = pairs > 0
        curve.add_bar(
            x=floors[shown],
            y=pairs[shown].round(),
            name=name,
            marker_color=colour,
            yaxis="y2",
            opacity=0.6,
        )
    pairs_axis = {"title": "Pairs", "type": "log", "side": "right", "showgrid": False, "dtick": 1}
    return curve.update_layout(yaxis2=pairs_axis, yaxis_overlaying="y2", barmode="overlay")


def recall_against_time(trials: list[Trial], best: Trial, recall: float) -> go.Figure:
    groups = [
        ("Hashing", [trial for trial in trials if trial.banding], GREY, "circle"),
        ("Exact join", trials[:1], GREEN, "square"),
        ("Cheapest that is enough", [best], ORANGE, "star"),
    ]
    points = [
        go.Scatter(
            x=[trial.projected_s for trial in members],
            y=[100 * trial.recall for trial in members],
            text=[
                f"{trial.banding or 'Exact'}; {trial.sample_s:.2f} s on the sample"
                for trial in members
            ],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 9 if symbol == "circle" else 14},
            hovertemplate="%{text}<extra></extra>",
        )
        for name, members, colour, symbol in groups
    ]
    figure = chart(
        points, "Projected processor time on all rows (s)", "Recall on the sample (%)", 340
    )
    return figure.add_hline(100 * recall, line={"color": BLUE, "dash": "dot"}).update_xaxes(
        rangemode="tozero"
    )

"""Charts of a scan. Plotly reads labels as HTML, so users' text is escaped."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from retrace.arrays.ragged import Ragged
from retrace.cases.evidence import Map
from retrace.cases.report import LINES
from retrace.io.charts import BLUE, GREEN, GREY, ORANGE, chart
from retrace.trips.geometry import Traces, traces_of, unwrapped
from retrace.trips.scan.drivers import DRIVER, Ring
from retrace.trips.streets import View, street_picture

MAX_RING_LINKS = 80


def map_figure(evidence: Map, streets: Traces) -> go.Figure:
    """A map that needs no server and no network. Its streets are drawn from other traces."""
    offsets, lon, lat, _ = traces = traces_of(evidence.drawn)
    view = View.of(traces)
    east, north = Ragged(offsets, unwrapped(lon, view.lon)), Ragged(offsets, lat)
    lines = [
        go.Scatter(
            x=east.row(trip),
            y=north.row(trip),
            name=escape("".join(evidence.names[trip : trip + 1])),
            showlegend=trip < min(2, len(evidence.names)),
            mode="lines",
            line=LINES[min(trip, 1)],
        )
        for trip in reversed(range(len(evidence.drawn)))
    ]
    left, bottom, right, top = bounds = view.bounds(scale=1.2)
    figure = chart(lines, "Longitude", "Latitude", 560)
    figure.add_layout_image(
        source=street_picture(streets, bounds),
        **{
            "xref": "x",
            "yref": "y",
            "x": left,
            "y": top,
            "sizex": right - left,
            "sizey": top - bottom,
        },
        sizing="stretch",
        layer="below",
    )
    figure.update_xaxes(range=[left, right], showgrid=False)
    stretch = (right - left) / (top - bottom)
    return figure.update_yaxes(
        range=[bottom, top], showgrid=False, scaleanchor="x", scaleratio=stretch
    )


def ring_graph(ring: Ring) -> go.Figure:
    """People on a circle. An arrow runs from whose trace it was to who reused it."""
    links = ring.links.head(MAX_RING_LINKS)
    people = pd.Index(sorted({*links.giver, *links.taker}))
    places = pd.Series(np.exp(2j * np.pi * np.arange(len(people)) / len(people)), people)
    is_driver, takes = people.str.startswith(DRIVER), people.isin(links.taker)
    roles = [
        ("Driver with flagged trips", takes, ORANGE, "circle"),
        ("Driver who was only copied", is_driver & ~takes, BLUE, "square"),
        ("Rider on flagged trips", ~is_driver, GREEN, "diamond"),
    ]
    nodes = [
        go.Scatter(
            x=places[chosen].to_numpy().real,
            y=places[chosen].to_numpy().imag,
            text=people[chosen].map(escape),
            name=name,
            mode="markers+text",
            textposition=np.where(
                places[chosen].to_numpy().imag < -0.1, "bottom center", "top center"
            ),
            marker={"color": colour, "size": 20, "symbol": symbol},
            hoverinfo="text",
        )
        for name, chosen, colour, symbol in roles
    ]
    arrows = [
        {
            **{
                "x": places[link.taker].real,
                "y": places[link.taker].imag,
                "axref": "x",
                "ayref": "y",
            },
            **{
                "ax": places[link.giver].real,
                "ay": places[link.giver].imag,
                "standoff": 12,
                "startstandoff": 12,
            },
            **{
                "text": "",
                "arrowhead": 2,
                "arrowcolor": GREY,
                "arrowwidth": min(4, 1 + link.trips / 2),
            },
        }
        for link in links[links.giver != links.taker].itertuples()
    ]
    axis = {"visible": False, "range": [-1.4, 1.4]}
    return chart(nodes, "", "", 380).update_layout(
        annotations=arrows, xaxis=axis, yaxis=axis, showlegend=True
    )

"""Evidence as one HTML file that opens anywhere, with no network. Users' text is escaped."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from retrace.cases.evidence import Chart, Evidence, Map, Table, Text
from retrace.io.charts import BLUE, GREY, ORANGE, chart

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>
  body {{ font: 15px/1.5 sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }}
  table {{ border-collapse: collapse }}
  th, td {{ text-align: left; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #ddd }}
</style>
<h1>{title}</h1>
{body}
</html>"""
# For the subject, its match and a third trip. The first is thinner and drawn on top, so that both
# show where they coincide.
LINES = [
    {"color": ORANGE, "width": 2},
    {"color": BLUE, "width": 5},
    {"color": GREY, "width": 1.5, "dash": "dot"},
]


def page(title: str, body: str) -> str:
    return PAGE.format(title=escape(title), body=body)


def parts_of(
    sections: Mapping[str, Sequence[Evidence]], draw_map: Callable[[Map], go.Figure] | None = None
) -> str:
    """Each section under its heading, if it has one."""
    parts, has_script = [], False
    for heading, pieces in sections.items():
        parts += [f"<h2>{escape(heading)}</h2>"] * bool(heading)
        for piece in pieces:
            if isinstance(piece, Text):
                parts.append(f"<p>{escape(piece.text)}</p>")
            elif isinstance(piece, Table):
                parts.append(piece.rows.to_html(index=False, border=0, na_rep=""))
            elif (
                figure := chart_figure(piece)
                if isinstance(piece, Chart)
                else draw_map and draw_map(piece)
            ):
                figure.update_layout(template="plotly_white")
                parts.append(figure.to_html(full_html=False, include_plotlyjs=not has_script))
                has_script = True
    return "\n".join(parts)


def chart_figure(evidence: Chart) -> go.Figure:
    lines = [
        go.Scatter(x=evidence.x, y=y, name=escape(name), mode="lines", line=line)
        for (name, y), line in zip(evidence.lines.items(), cycle(LINES))
    ]
    return chart(lines[::-1], evidence.x_title, evidence.y_title, 230)


def timeline_figure(rows: pd.DataFrame, threshold: float) -> go.Figure:
    """A profile's trips or payments by `time` and `amount`. Flagged ones stand out."""
    is_flagged, has_amounts = rows.probability >= threshold, rows.amount.notna().any()
    points = [
        go.Scatter(
            x=some.time if rows.time.notna().any() else some.index + 1,
            y=some.amount if has_amounts else 100 * some.probability.fillna(0),
            text=(some.id + " " + some.kinds.astype(object).fillna("")).map(escape),
            name=name,
            mode="markers",
            marker={"color": colour, "size": size},
            hovertemplate="%{text}<extra></extra>",
        )
        for name, some, colour, size in (
            ("Not flagged", rows[~is_flagged], BLUE, 6),
            ("Flagged", rows[is_flagged], ORANGE, 10),
        )
    ]
    return chart(points, "", "Amount" if has_amounts else "Fraud probability (%)", 220)

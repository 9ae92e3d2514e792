"""A case as one HTML file that opens anywhere, with no network."""

from html import escape

import pandas as pd

from retrace.cases.evidence import Evidence, Map, Table, Text
from retrace.cases.standing import FiledSignal
from retrace.trips.geometry import Traces
from retrace.trips.scan.figures import chart_figure, map_figure

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>
  body {{ font: 15px/1.5 sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }}
  table {{ border-collapse: collapse }}
  th, td {{ text-align: left; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #ddd }}
</style>
<h1>{title}</h1>
<p><b>Fraud probability {probability:.1%}.</b> {reasons}</p>
{evidence}
<h2>Verdicts</h2>{verdicts}
</html>"""


def case_report(
    title: str,
    signal: FiledSignal,
    evidence: list[Evidence],
    streets: Traces,
    verdicts: pd.DataFrame | None,
) -> str:
    """`streets` are the traces from which a map's background is drawn."""
    parts, has_script = [], False
    for piece in evidence:
        if isinstance(piece, Text):
            parts.append(f"<p>{escape(piece.text)}</p>")
        elif isinstance(piece, Table):
            parts.append(piece.rows.to_html(index=False, border=0))
        else:
            figure = map_figure(piece, streets) if isinstance(piece, Map) else chart_figure(piece)
            figure.update_layout(template="plotly_white")
            parts.append(figure.to_html(full_html=False, include_plotlyjs=not has_script))
            has_script = True
    history = "<p>None yet.</p>"
    if verdicts is not None and len(verdicts):
        shown = verdicts[["at", "reviewer", "verdict", "note"]].fillna("taken back")
        history = shown.to_html(index=False, border=0)
    return PAGE.format(
        title=escape(title),
        probability=min(0.999, signal.score),
        reasons=escape(signal.reason),
        evidence="\n".join(parts),
        verdicts=history,
    )

"""The review queue, verdicts, and evidence as plain data."""

from retrace.api.profiles import MOST_DAYS, Found, Profile
from retrace.cases import queue
from retrace.cases.evidence import Chart, Evidence, Map, Table, Text
from retrace.cases.fleet_queue import FILTERED, FleetQueue, ages_days, narrowed
from retrace.cases.queue import CLOSED, SUPPRESSED, UNFLAGGED, subjects_of
from retrace.cases.report import chart_figure, timeline_figure
from retrace.cases.rules import Backtest
from retrace.cases.standing import PAYMENT, SIMULATED, FiledCase, FiledSignal
from retrace.cases.verdicts import CLAIM_S, FRAUD, LEGITIMATE, UNSURE, VERDICTS, Subject
from retrace.cases.work import SETTABLE

__all__ = [
    "CLAIM_S",
    "CLOSED",
    "FILTERED",
    "FRAUD",
    "LEGITIMATE",
    "MOST_DAYS",
    "PAYMENT",
    "SETTABLE",
    "SIMULATED",
    "SUPPRESSED",
    "UNFLAGGED",
    "UNSURE",
    "VERDICTS",
    "Backtest",
    "Chart",
    "Evidence",
    "FiledCase",
    "FiledSignal",
    "FleetQueue",
    "Found",
    "Map",
    "Profile",
    "Subject",
    "Table",
    "Text",
    "ages_days",
    "chart_figure",
    "narrowed",
    "queue",
    "subjects_of",
    "timeline_figure",
]

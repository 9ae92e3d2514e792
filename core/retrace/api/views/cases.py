"""The review queue, verdicts, and evidence as plain data."""

from retrace.cases import queue
from retrace.cases.evidence import Chart, Evidence, Map, Table
from retrace.cases.queue import CLOSED, subjects_of, with_verdicts
from retrace.cases.standing import PAYMENT, SIMULATED, FiledCase, FiledSignal
from retrace.cases.verdicts import CLAIM_S, FRAUD, LEGITIMATE, UNSURE, VERDICTS, Subject

__all__ = [
    "CLAIM_S",
    "CLOSED",
    "FRAUD",
    "LEGITIMATE",
    "PAYMENT",
    "SIMULATED",
    "UNSURE",
    "VERDICTS",
    "Chart",
    "Evidence",
    "FiledCase",
    "FiledSignal",
    "Map",
    "Subject",
    "Table",
    "queue",
    "subjects_of",
    "with_verdicts",
]

"""The review queue, verdicts, and evidence as plain data."""

from retrace.cases import queue
from retrace.cases.evidence import Chart, Evidence, Map, Table
from retrace.cases.queue import subjects_of, with_verdicts
from retrace.cases.verdicts import CLAIM_S, FRAUD, LEGITIMATE, UNSURE, VERDICTS, Subject
from retrace.cases.queue import CLOSED
from retrace.cases.standing import PAYMENT, SIMULATED, FiledCase, FiledSignal

__all__ = ['CLAIM_S', 'FRAUD', 'LEGITIMATE', 'UNSURE', 'VERDICTS', 'Chart', 'Evidence', 'Map', 'Subject', 'Table', 'queue', 'subjects_of', 'with_verdicts', 'CLOSED', 'PAYMENT', 'SIMULATED', 'FiledCase', 'FiledSignal']

"""Retrace finds fraud in GPS trips and payments, and explains it.

import retrace

workspace = retrace.Workspace()
run = workspace.fleet("main").scan("trips.csv")
run.scores.to_pandas()
"""

import logging

from retrace.api.workspace import Workspace
from retrace.engine.sqlite import load_sqlite
from retrace.errors import (
    ConflictError,
    DamagedError,
    EngineError,
    InputError,
    MissingError,
    RetraceError,
    SettingError,
    UnclearError,
)
from retrace.settings.cases import Condition, ListEntry, QueueFilter, Rule
from retrace.settings.payments import PaymentColumns, PaymentDemoSettings, TrainSettings
from retrace.settings.reading import ReadOptions
from retrace.settings.recommend import InteractionColumns, RecommendSettings
from retrace.settings.similarity import JoinSettings, SearchSettings, VectorColumns
from retrace.settings.text import ConceptSettings, TextColumns, TextSettings, WordSettings
from retrace.settings.trips import DemoSettings, Grid, ScanSettings, TripColumns

__version__ = "0.1.0"
__all__ = [
    "ConceptSettings",
    "Condition",
    "ConflictError",
    "DamagedError",
    "DemoSettings",
    "EngineError",
    "Grid",
    "InputError",
    "InteractionColumns",
    "JoinSettings",
    "ListEntry",
    "MissingError",
    "PaymentColumns",
    "PaymentDemoSettings",
    "QueueFilter",
    "ReadOptions",
    "RecommendSettings",
    "RetraceError",
    "Rule",
    "ScanSettings",
    "SearchSettings",
    "SettingError",
    "TextColumns",
    "TextSettings",
    "TrainSettings",
    "TripColumns",
    "UnclearError",
    "VectorColumns",
    "WordSettings",
    "Workspace",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
load_sqlite()

"""Users' text stays text: Streamlit reads labels and messages as Markdown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

import streamlit as st

from retrace.errors import RetraceError, reworded
from retrace.settings import all_declared

OTHER_CONTROLS = {
    "customers": "Join a table of customers",
    "history": "Path or table",
    "join": "Join on",
    "spark_conf": "Spark settings",
}


def plain(text: object) -> str:
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    # Links, icons and dashes are recognised after unescaping, so an invisible joiner breaks them.
    return re.sub(r"(\\[:@]|www|\\-(?=\\[->]))", "\\1\N{WORD JOINER}", escaped)


def in_controls(message: object) -> str:
    """Markdown for a message, with each setting named by its control."""
    labels = {name: declared.label for name, declared in all_declared().items()} | OTHER_CONTROLS
    return plain(reworded(str(message), {name: f"“{label}”" for name, label in labels.items()}))


def show_error(message: object) -> None:
    st.error(in_controls(message), icon=":material/error:")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show what the user can put right, and end the page there."""
    try:
        yield
    except RetraceError as error:
        show_error(error)
        st.stop()


def percent(probability: float) -> str:
    if 0 < probability < 0.01:
        return f"{100 * probability:.2g}%" if probability >= 0.0001 else "under 0.01%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def exact_percent(probability: float) -> str:
    """To three digits, however small."""
    return f"{Decimal(f'{100 * probability:.3g}'):f}%"

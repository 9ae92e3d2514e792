"""Shows descriptions as text, with words highlighted."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import streamlit as st

from pages.widgets.common.links import choose_row, set_parameter
from pages.widgets.common.text import plain
from retrace.api.views.text import MAX_CHARS

OPENING_CHARS, LINKED_CHARS, SHOWN_CHARS = 40, 500, 5000
ROW_PX, TABLE_PX = 33, 465


def marked(stretches: Iterable[tuple[str, bool]]) -> str:
    """Markdown in which the stretches that say so are highlighted."""
    pieces = []
    for text, lit in stretches:
        shown = f":orange-background[{plain(text)}]" if lit and text.strip() else plain(text)
        pieces += [" " * text.startswith(" "), shown, " " * text.endswith(" ")]
    # The joiner keeps a highlight apart from a letter or a colon just before it.
    return "\N{WORD JOINER}".join(pieces)


def show_text(text: str, words: Iterable[str] = ()) -> None:
    longest_first = sorted(filter(None, words), key=len, reverse=True)
    pattern = "|".join(map(re.escape, longest_first)) or "(?!)"
    stretches = re.split(f"(?<![a-z])({pattern})(?![a-z])", text[:SHOWN_CHARS], flags=re.I)
    st.markdown(marked((stretch, n % 2 == 1) for n, stretch in enumerate(stretches)))


def show_document(row: Mapping[str, Any], words: Iterable[str] = ()) -> None:
    with st.container(border=True):
        st.markdown(f"**{plain(row['name'])}** {_category(row)}")
        if row["id"] != row["name"]:
            st.caption(plain(row["id"]))
        show_text(row["description"], words)


def list_documents(listing: pa.Table, measure: str, words: Iterable[str] = ()) -> None:
    if not len(listing):
        st.caption("No app is like that.")
    with st.container(gap="xxsmall"):
        for row in listing.to_pylist():
            name, opening = plain(row["name"]), plain(row["description"][:OPENING_CHARS])
            label = f"`{row[measure]:.2f}` **{name}** {_category(row)} :gray[{opening}…]"
            with st.expander(label):
                st.caption(plain(row["id"]))
                show_text(row["description"], words)


def ask_text(label: str, example: str, name: str, **look: Any) -> str:
    """A short text is kept in the URL. A whole description would make it too long to open."""
    at_first = st.query_params.get(name, example)
    key = f"{name} {st.query_params.get('run')}"
    text = st.text_input(label, at_first, key=key, **look)[:MAX_CHARS]
    set_parameter(name, text if text != example and len(text) <= LINKED_CHARS else None)
    return text


def choose_from(table: pa.Table, key: str, **columns: Any) -> int:
    height = min(TABLE_PX, ROW_PX * (len(table) + 1) + 3)
    return choose_row(table, key, height=height, column_config=columns)


def _category(row: Mapping[str, Any]) -> str:
    return f":gray-badge[{plain(row['category'])}]" if row["category"] else ""

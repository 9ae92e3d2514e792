"""Charts and maps, and the one switch that lets them contact another host."""

from urllib.parse import urlsplit

import plotly.graph_objects as go
import pydeck
import streamlit as st

from pages.widgets.common.text import plain
from retrace.api.views.trips import HEIGHT_PX


def street_map_switch() -> str | None:
    """The style URL to draw under the trips, if the user has asked for one."""
    shade = pydeck.map_styles.CARTO_DARK if st.context.theme.type == "dark" else None
    with st.popover("Map", icon=":material/map:", type="tertiary"):
        own = st.text_input(
            "Style URL",
            placeholder="CARTO, unless you give your own",
            key="style_url",
            persist_state="session",
        )
        url = own.strip() or shade or pydeck.map_styles.CARTO_LIGHT
        wanted = st.toggle("Add a street map", key="street_map", persist_state="session")
        st.caption(f"This contacts {plain(urlsplit(url).netloc)}, which learns where you look.")
    return url if wanted else None


def show_chart(figure: go.Figure, alt: str, key: str) -> None:
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt, key=key)


def show_map(deck: pydeck.Deck, alt: str, key: str = "map") -> None:
    st.pydeck_chart(deck, height=HEIGHT_PX, alt=alt, key=key)

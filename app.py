"""Navigation and the page frame."""

from pathlib import Path

import streamlit as st

# A Material icon in the browser tab would be fetched from Google.
LOGO = str(Path(__file__).parent / "data/logo.svg")


def main() -> None:
    st.set_page_config("Retrace", page_icon=LOGO, layout="wide")
    st.logo(LOGO)
    pages = [
        st.Page("pages/home.py", title="Home", icon=":material/home:", default=True),
        st.Page("pages/trips.py", title="Trips", icon=":material/route:"),
        st.Page("pages/review.py", title="Review", icon=":material/gavel:"),
        st.Page("pages/nearest.py", title="Nearest", icon=":material/near_me:"),
        st.Page("pages/tuning.py", title="Tuning", icon=":material/tune:"),
    ]
    st.navigation(pages, position="top").run()


if __name__ == "__main__":
    main()

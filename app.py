"""Navigation and the page frame."""

from pathlib import Path

import streamlit as st

from pages.widgets.common.access import account_pages, require_sign_in, user_name
from pages.widgets.common.text import plain_errors
from retrace.api.views.app import Jobs, load_libraries

# A Material icon in the browser tab would be fetched from Google.
LOGO = str(Path(__file__).parent / "data/logo.svg")


def main() -> None:
    st.set_page_config("Retrace", page_icon=LOGO, layout="wide")
    require_sign_in()
    Jobs.current_user = staticmethod(user_name)
    st.logo(LOGO)
    pages = [
        st.Page("pages/home.py", title="Home", icon=":material/home:", default=True),
        st.Page("pages/trips.py", title="Trips", icon=":material/route:"),
        st.Page("pages/payments.py", title="Payments", icon=":material/credit_card:"),
        st.Page("pages/review.py", title="Review", icon=":material/gavel:"),
        st.Page("pages/apps.py", title="Apps", icon=":material/apps:"),
        st.Page("pages/recommend.py", title="Recommend", icon=":material/recommend:"),
        st.Page("pages/nearest.py", title="Nearest", icon=":material/near_me:"),
        st.Page("pages/tuning.py", title="Tuning", icon=":material/tune:"),
        st.Page("pages/engine.py", title="Engine", icon=":material/memory:"),
        st.Page("pages/storage.py", title="Storage", icon=":material/database:"),
    ]
    page = st.navigation(pages + account_pages(), position="top")
    with plain_errors():
        if page.url_path:  # The home page alone does not wait for the numerical libraries.
            load_libraries()
            from pages.widgets.common.runs import require_run

            require_run(page)
        page.run()


if __name__ == "__main__":
    main()

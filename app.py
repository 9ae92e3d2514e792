"""Navigation and the page frame."""

from pathlib import Path

import streamlit as st

from pages.widgets.common.access import account_pages, require_sign_in, user_name
from pages.widgets.common.text import plain_errors
from retrace.api.views.app import Jobs, load_libraries

# A Material icon in the browser tab would be fetched from Google.
LOGO = str(Path(__file__).parent / "data/logo.svg")
# By who uses them. The pages of the review desk stay in view, since a team is on them all day.
MENU = {
    "": [
        ("home", "Home", "home"),
        ("cases", "Queue", "inbox"),
        ("review", "Desk", "gavel"),
        ("search", "Search", "search"),
        ("rules", "Rules", "rule"),
        ("overview", "Overview", "monitoring"),
    ],
    "Analysis": [
        ("trips", "Trips", "route"),
        ("payments", "Payments", "credit_card"),
        ("apps", "Apps", "apps"),
        ("recommend", "Recommend", "recommend"),
        ("nearest", "Nearest", "near_me"),
        ("tuning", "Tuning", "tune"),
    ],
    "Administration": [("engine", "Engine", "memory"), ("storage", "Storage", "database")],
}


def main() -> None:
    st.set_page_config("Retrace", page_icon=LOGO, layout="wide")
    require_sign_in()
    Jobs.current_user = staticmethod(user_name)
    st.logo(LOGO)
    sections = {
        section: [
            st.Page(
                f"pages/{name}.py", title=title, icon=f":material/{icon}:", default=name == "home"
            )
            for name, title, icon in pages
        ]
        for section, pages in MENU.items()
    }
    sections["Administration"] += account_pages()
    page = st.navigation(sections, position="top")
    with plain_errors():
        if page.url_path:  # The home page alone does not wait for the numerical libraries.
            load_libraries()
            from pages.widgets.common.runs import require_run

            require_run(page)
        page.run()


if __name__ == "__main__":
    main()

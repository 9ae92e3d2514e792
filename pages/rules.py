import streamlit as st

from pages.widgets.common.fleets import fleet_bar
from pages.widgets.review.lists import show_lists
from pages.widgets.review.names import ask_name
from pages.widgets.review.rules import show_rules

fleet, bar = fleet_bar("Rules", "Write rules and lists for a fleet. There is no fleet yet.")
with bar:
    ask_name()
rules, lists = st.tabs(["Rules", "Lists"], key="tab", on_change="rerun")
if rules.open:
    with rules:
        show_rules(fleet)
if lists.open:
    with lists:
        show_lists(fleet)

"""Building a rule from columns and scores, trying it on the history, and saving it."""

from functools import partial

import pandas as pd
import streamlit as st

from pages.widgets.common.text import plain, show_error
from pages.widgets.review.work import act
from retrace.api.fleets import Fleet
from retrace.api.views.cases import Backtest
from retrace.errors import RetraceError
from retrace.settings.cases import (
    COLUMNS,
    LIVE,
    LONGEST_NAME,
    OFF,
    OPERATORS,
    ROLES,
    SHADOW,
    Condition,
    Rule,
)

EXAMPLE = Rule("Many tiny trips", [Condition("length_m", "<", 500)], "driver_id", 15)
SAVES = {SHADOW: "Run in shadow", LIVE: "Go live", OFF: "Turn off"}
MOST_CONDITIONS = 6
HEADERS = {"days": "Days run", "saved": "Saved (UTC)"}


def show_rules(fleet: Fleet) -> None:
    current = fleet.queue().fleet.rules.current().set_index("name")
    chosen = st.selectbox("Rule", current.index, None, placeholder="A new rule", width=320)
    with st.container(border=True):
        rule = _ask_rule(current.rule[chosen] if chosen else EXAMPLE, f"{fleet.name} {chosen}")
    if rule:
        st.markdown(f"**{plain(rule)}.**")
        tried = st.session_state.get("backtest", (None, None))
        is_tried = tried[0] == (fleet.name, rule)
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Backtest", type="primary", icon=":material/history:"):
                st.session_state.backtest = (fleet.name, rule), fleet.rules.backtest(rule)
                st.rerun()
            for mode, label in SAVES.items():
                save = partial(
                    act, fleet.rules.save, rule, mode, done=f"The rule {rule.name} is {mode}."
                )
                is_possible = {LIVE: is_tried, OFF: rule.name in current.index}.get(mode, True)
                st.button(label, on_click=save, disabled=not is_possible)
            st.caption(
                "A live rule opens cases from the next delivery on. In shadow it only counts."
            )
        if is_tried:
            _show_backtest(tried[1])
    if len(versions := fleet.rules.versions().to_pandas()):
        st.subheader("All versions", anchor=False)
        versions["saved"] = versions.saved.str[:16].str.replace("T", " ")
        shown = versions[["name", "version", "mode", "rule", "days", "hits", "author", "saved"]][
            ::-1
        ]
        st.dataframe(
            shown.rename(columns=lambda it: HEADERS.get(it, it.capitalize())),
            hide_index=True,
            alt="The rules' versions",
        )


def _ask_rule(start: Rule, key: str) -> Rule | None:
    with st.container(horizontal=True):
        name = st.text_input("Name", start.name, LONGEST_NAME, f"name {key}", width=300)
        about = st.selectbox(
            "About",
            COLUMNS,
            list(COLUMNS).index(start.about),
            str.capitalize,
            f"about {key}",
            width=140,
        )
        columns, key = COLUMNS[about], f"{key} {about}"
        roles = [role for role in ROLES if role in columns]
        at = roles.index(start.per) if start.per in roles else None
        per = st.selectbox(
            "Count per",
            roles,
            at,
            ROLES.__getitem__,
            f"per {key}",
            placeholder="Each one hits",
            width=170,
        )
        more_than = st.number_input(
            "More than, in a day",
            0,
            None,
            start.more_than,
            key=f"more {key}",
            disabled=not per,
            width=170,
        )
    given = [each for each in start.conditions if about == start.about]
    typed: list[tuple[str, str, str]] = []
    for place in range(MOST_CONDITIONS):
        if condition := _ask_condition(
            given[place] if place < len(given) else None, columns, f"{key} {place}"
        ):
            typed.append(condition)
        elif place >= len(given):
            break
    try:
        return Rule(name, [Condition(*each) for each in typed], per, more_than * bool(per), about)
    except RetraceError as error:
        show_error(error)
        return None


def _ask_condition(
    start: Condition | None, columns: dict[str, str], key: str
) -> tuple[str, str, str] | None:
    """An empty column leaves the condition out."""
    with st.container(horizontal=True):
        at = list(columns).index(start.column) if start else None
        st.session_state.setdefault(f"column {key}", None if at is None else list(columns)[at])
        column = st.selectbox(
            "Column",
            columns,
            None,
            columns.__getitem__,
            f"column {key}",
            placeholder="Add a condition",
            width=300,
            label_visibility="collapsed",
        )
        if not column:
            return None
        operators = [it for it in OPERATORS if column not in ROLES or it in ("=", "!=")]
        at = operators.index(start.operator) if start and start.operator in operators else 0
        operator = st.selectbox(
            "Comparison",
            operators,
            at,
            OPERATORS.__getitem__,
            f"operator {key} {column in ROLES}",
            width=140,
            label_visibility="collapsed",
        )
        value = (
            ""
            if not start
            else start.value
            if isinstance(start.value, str)
            else f"{start.value:.10g}"
        )
        typed = st.text_input(
            "Value",
            value,
            key=f"value {key}",
            placeholder="Value",
            width=170,
            label_visibility="collapsed",
        )
    return column, operator, typed.strip()


def _show_backtest(result: Backtest) -> None:
    if result.by_day.empty:
        st.info("The fleet has no dated days to try this on.")
        return
    decided = f"{result.fraud:,} fraud and {result.legitimate:,} legitimate."
    with st.container(horizontal=True):
        st.metric(f"Hits in {len(result.by_day):,} days", f"{result.hits:,}", border=True)
        st.metric("Hits a day", f"{result.by_day.mean():,.1f}", border=True)
        st.metric("Already flagged", f"{result.already_flagged:,}", border=True)
        precision = "No verdicts" if result.precision is None else f"{result.precision:.0%}"
        st.metric("Precision on past verdicts", precision, border=True, help=decided)
    if result.hits:
        chart, examples = st.columns([2, 1], gap="medium")
        chart.bar_chart(result.by_day, x_label="", y_label="Hits", height=240)
        latest = pd.DataFrame({"Day": result.examples.day, "Latest hits": result.examples.id})
        examples.dataframe(latest, hide_index=True, height=240, alt="The latest hits")

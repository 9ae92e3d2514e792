"""A stored run: one user's list, history and funnel, the rules, and the held-out figures."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import streamlit as st

from pages.widgets.common.downloads import MOST_EXPORTED, download_csv
from pages.widgets.common.links import linked
from pages.widgets.common.tables import WRAPPING_ROW_PX, probability_column
from pages.widgets.common.text import plain
from pages.widgets.recommend.jobs import start_rules
from pages.widgets.recommend.panels import edit_rules, show_funnel, show_history, show_quality
from retrace.api.views.recommend import Recommender, RecommendRun, Users

LISTED_USERS, LISTED_VALUES = 1_000, 200
MOST_ROWS_SHOWN = 10


def show_run(run: RecommendRun) -> None:
    lists, rules_tab, quality = st.tabs(["Lists", "Rules", "Quality"], **linked("tab", "Lists"))
    with rules_tab:
        rules = edit_rules(run)
        changed = rules != run.recommender.rules
        whom = "the sample" if run.is_sample else "everyone"
        if changed and st.button(f"Apply to {whom}", type="primary"):
            start_rules(run, rules)
    with quality:
        show_quality(run)
    with lists:
        _show_user(run, replace(run.recommender, rules=rules) if changed else run.recommender)


@st.fragment
def _show_user(run: RecommendRun, recommender: Recommender) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        user = _ask_user(run)
        usual, has_new = run.settings.top, bool(recommender.stage.is_new.any())
        top = st.number_input("Top", 1, recommender.limit, usual, width=120, **linked("top", usual))
        only_new = has_new and st.toggle("Only new items", **linked("new", False))
        if recommender is run.recommender:
            _offer_export(run, top, only_new)
        elif st.button("Apply the rules to export", icon=":material/rule:"):
            start_rules(run, recommender.rules)
    if user is None:
        cause = "That user is not in the sample" if run.is_sample else "There is no such user"
        st.info(f"{cause}, so this is the list for a newcomer with no attributes.")
        user = run.described({})
    if len(found := recommender.recommend(user, top, only_new)):
        _show_list(found)
        st.caption(run.meaning)
    elif only_new:
        st.info("No new item is among this user's candidates.")
    else:
        st.info("Nothing is left to recommend: every item is already seen or ruled out.")
    history, funnel = st.columns([3, 2], gap="large")
    with history:
        show_history(user, recommender)
    with funnel:
        show_funnel(recommender.funnel(user), len(found))


def _offer_export(run: RecommendRun, top: int, only_new: bool) -> None:
    if top > run.settings.top and top * len(run.users) > MOST_EXPORTED:
        st.caption(
            f"The browser exports up to {MOST_EXPORTED:,} rows. Ask for fewer, or write them all "
            "with `retrace recommend`."
        )
        return
    label = "Export the sample" if run.is_sample else "Export all"
    download_csv(label, lambda: run.recommendations(top, only_new), "recommendations")


def _ask_user(run: RecommendRun) -> Users | None:
    users, noun = run.users, "Segment" if run.recommender.stage.shape.segments else "User"
    if users.attributes:
        ways = [f"Pick a {noun.lower()}", "Describe one"]
        look = linked("for", ways[0])
        if st.segmented_control("For", ways, default=ways[0], required=True, **look) == ways[1]:
            return run.described(
                {name: _ask(name, cells) for name, cells in users.attributes.items()}
            )
    first = users.ids[0].as_py()
    if len(users) <= LISTED_USERS:
        look = linked("user", first, accept_new_options=True, width=240)
        return run.find(st.selectbox(noun, users.ids.to_pylist(), **look) or first)
    label = f"{noun}: type any of the {len(users):,} ids"
    return run.find(st.text_input(label, first, width=280, **linked("user id", first)) or first)


def _ask(name: str, column: pa.Array) -> str | float | None:
    label, look = plain(name.capitalize()), linked(f"with {name}", None)
    if column.type != pa.string():
        return st.number_input(label, value=None, step=1.0, format="%g", width=130, **look)
    counts = column.drop_null().value_counts()
    commonest = np.argsort(-counts.field("counts").to_numpy(), kind="stable")[:LISTED_VALUES]
    options = counts.field("values").take(commonest).sort().to_pylist()
    return st.selectbox(label, options, None, placeholder="Unknown", width=150, **look)


def _show_list(found: pa.Table) -> None:
    titled = found["title"].null_count < len(found)
    st.dataframe(
        found,
        hide_index=True,
        column_order=["rank", "item_id", *["title"] * titled, "probability", "reason"],
        column_config={
            "rank": st.column_config.NumberColumn("#", width=36),
            "item_id": st.column_config.Column("Item", width=90),
            "title": st.column_config.Column("Title", width=260),
            "probability": probability_column("Probability"),
            "reason": st.column_config.Column("Why", width=580),
        },
        height="content" if len(found) <= MOST_ROWS_SHOWN else WRAPPING_ROW_PX * MOST_ROWS_SHOWN,
        row_height=WRAPPING_ROW_PX,
        placeholder="",
        alt="The recommended items",
    )

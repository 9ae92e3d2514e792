"""What stands around a user's list."""

import pyarrow as pa
import pyarrow.compute as pc
import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.text import plain
from retrace.api.views.files import listing
from retrace.api.views.recommend import (
    EFFECTS,
    Funnel,
    Recommender,
    RecommendRun,
    Rule,
    Users,
    read_rules,
    rules_table,
)
from retrace.errors import RetraceError

HISTORY_ROWS = 200
MEASURES = {
    "nDCG": "1 if the hidden items come first, 0 if none is in the top 10",
    "Precision": "The share of a top 10 that was hidden",
    "Recall": "The share of a user's hidden items that is in their top 10",
    "Coverage": "The share of the catalogue that is in anyone's top 10",
    "AUC": "The chance that a chosen item scores above a candidate that was not chosen",
}


def show_history(user: Users, recommender: Recommender) -> None:
    shape = recommender.stage.shape
    st.subheader("History", anchor=False)
    known = {name: column[0].as_py() for name, column in user.attributes.items()}
    details = [
        f"{name} {value if isinstance(value, str) else format(value, '.12g')}"
        for name, value in known.items()
        if value is not None
    ]
    if not len(user.item):
        cause = "Nothing counts as seen by a segment" if shape.segments else "There is none"
        basis = f"popularity and on {', '.join(details)}" if details else "popularity alone"
        st.markdown(plain(f"{cause}, so the list rests on {basis}."))
        return
    seen = f"{len(user.item):,} seen" + ", the latest first" * shape.timed
    st.caption(plain(" · ".join([*details, seen])))
    items = recommender.items.take(user.item[::-1][:HISTORY_ROWS])
    table = {
        "Item": pc.coalesce(items["title"], items["id"]),
        "Categories": pc.binary_join(items["categories"], ", "),
    }
    if shape.kind == "clicks":
        table["Liked" if shape.has_likes else "Clicked"] = user.chosen[::-1][:HISTORY_ROWS].copy()
    elif shape.kind == "ratings":
        table["Rating"] = user.value[::-1][:HISTORY_ROWS].copy()
    st.dataframe(pa.table(table), hide_index=True, height=250, placeholder="", alt="Seen items")


def show_funnel(funnel: Funnel, listed: int) -> None:
    st.subheader("Funnel", anchor=False)
    steps = {
        "In the catalogue": funnel.catalogue,
        "Not yet seen": funnel.unseen,
        "Allowed by the rules": funnel.allowed,
        "Candidates": sum(funnel.by_source.values()),
        "On the list": listed,
    }
    for step, count in steps.items():
        st.progress(count / funnel.catalogue, f"{step}: **{count:,}**")
    sources = (f"{source.lower()} {count:,}" for source, count in funnel.by_source.items())
    st.caption(f"Candidates by source: {', '.join(sources)}.")


def edit_rules(run: RecommendRun) -> tuple[Rule, ...]:
    """The rules as edited, or the stored ones while the table has a mistake."""
    stored = run.recommender
    if not run.categories:
        st.info("Rules speak of categories, and these items have none. Add a file of items.")
        return stored.rules
    st.markdown(
        "For users with these values, **add** the categories' popular items to the candidates, "
        "offer **only** them, or **never** offer them. The lists follow at once."
    )
    edited = st.data_editor(
        rules_table(stored.rules).to_pandas(),
        num_rows="dynamic",
        hide_index=True,
        column_config={
            "attribute": st.column_config.SelectboxColumn(
                "Attribute (empty for everyone)", options=list(run.users.attributes)
            ),
            "values": "Values, such as 18-24, <18 or cook, nurse",
            "effect": st.column_config.SelectboxColumn("Effect", options=EFFECTS, default="add"),
            "categories": "Categories, with commas between",
        },
        placeholder="",
        key=f"rules {run.stored.id}",
    )
    st.caption(f"Categories: {plain(listing(run.categories, 60))}.")
    try:
        rules = read_rules(pa.Table.from_pandas(edited), run.users, stored.items)
    except RetraceError as error:
        st.error(f"{plain(error)} The stored rules still apply.", icon=":material/error:")
        return stored.rules
    download_csv("Rules for the command line", lambda: rules_table(rules), "rules", "tertiary")
    return rules


def show_quality(run: RecommendRun) -> None:
    if not (figures := run.evaluation):
        st.info("The log is too small to hold any rows out, so the lists have not been judged.")
        return
    for slot, (name, meaning) in zip(st.columns(len(MEASURES)), MEASURES.items(), strict=True):
        ours, popular = figures["model"][name], figures["popularity"][name]
        with slot.container(border=True):
            st.metric(name, f"{ours:.3f}", f"{ours - popular:+.3f}", help=meaning)
            st.caption(f"Popularity alone: {popular:.3f}")
    st.caption(
        f"From {figures['lists']:,} lists of 10, and {figures['positives']:,} hidden choices of "
        "users whom the model was not trained on. Rules play no part in these figures."
    )
    if run.doubt:
        st.warning(run.doubt)

"""What a reviewer does to cases besides deciding them, and a case's trail."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
import streamlit as st

from pages.widgets.common.downloads import download
from pages.widgets.common.text import plain
from pages.widgets.review.names import reviewer
from retrace.api.views.app import services
from retrace.api.views.cases import FRAUD, SETTABLE
from retrace.errors import RetraceError
from retrace.settings.cases import APPEALED, DECIDED, NOBODY

SHOWN_ACTS = 3


def act(work: Callable[..., object], *arguments: object, done: str, **options: object) -> None:
    """A button's callback. It acts in the reviewer's name, and says what came of it."""
    try:
        work(*arguments, by=reviewer(), **options)
    except RetraceError as error:
        st.toast(plain(error), icon=":material/error:", duration="long")
    else:
        st.toast(plain(done), icon=":material/check:")


def offer_work(case_ids: Sequence[str], key: str) -> None:
    """Buttons that take, assign or set the state of these cases."""
    desk, count = services().workspace.desk, len(case_ids)
    what, none = "the case" if count == 1 else f"{count:,} cases", not count
    take = partial(act, desk.take, case_ids, done=f"You have {what}.")
    st.button("Take", f"take {key}", on_click=take, icon=":material/front_hand:", disabled=none)
    panel = st.popover("Assign", key=f"assign {key}", on_change="rerun", disabled=none)
    if panel.open:
        with panel.form(f"owner {key}", border=False):
            st.selectbox(
                "To", [*desk.reviewers(), NOBODY], key=f"to {key}", accept_new_options=True
            )
            st.form_submit_button("Assign it", on_click=_assign, args=(case_ids, key, what))
    panel = st.popover("Set state", key=f"set {key}", on_change="rerun", disabled=none)
    if panel.open:
        for state in SETTABLE:
            change = partial(
                _closing,
                f"set {key}",
                desk.set_state,
                case_ids,
                state,
                done=f"Set {what} to {state}.",
            )
            panel.button(state.capitalize(), f"{state} {key}", on_click=change, type="tertiary")


def show_work(case_id: str, case: pd.Series) -> None:
    """The row above a case: who has it, what can be done to it, and what was."""
    desk = services().workspace.desk
    with st.container(horizontal=True, vertical_alignment="center"):
        facts = [f"**{case.state.capitalize()}**"]
        facts += [f"with {plain(case.owner)}"] * pd.notna(case.owner)
        facts += [f"opened {case.opened:%d %b %Y}"] if pd.notna(case.opened) else []
        facts += [f"amount {case.amount:,.2f}"] * pd.notna(case.amount)
        st.markdown(", ".join(facts), width="stretch")
        offer_work([case_id], case_id)
        panel = st.popover(
            "Trail", key=f"trail {case_id}", on_change="rerun", icon=":material/forum:"
        )
        if panel.open:
            with panel:
                _show_trail(case_id)
        if case.verdict == FRAUD and case.state == DECIDED:
            with (
                st.popover("Appeal", key=f"appeal {case_id}", on_change="rerun"),
                st.form(f"grounds {case_id}", border=False),
            ):
                st.text_area("What the accused says", key=f"said {case_id}")
                st.form_submit_button("Record the appeal", on_click=_appeal, args=[case_id])
        download("Letter", partial(desk.letter, case_id), f"letter-{case_id}.html", "tertiary")
    if case.seen or pd.notna(case.owner):
        acts = desk.trail(case_id).to_pandas().query("by != 'Retrace'")
        notes = {APPEALED: "Legitimate upholds this appeal, and fraud rejects it."}
        notes["open"] = (
            "It is open again: new evidence has come, or its verdict was taken back."
            * bool(case.seen)
        )
        lines = [*map(_line, acts[::-1][:SHOWN_ACTS].itertuples()), notes.get(case.state, "")]
        st.info("  \n".join(filter(None, lines)), icon=":material/history:")


def _show_trail(case_id: str) -> None:
    trail = services().workspace.desk.trail(case_id).to_pandas()
    st.markdown("  \n".join(map(_line, trail.itertuples())))
    with st.form(f"comment {case_id}", clear_on_submit=True, border=False):
        st.text_area("Comment", key=f"text {case_id}")
        st.form_submit_button("Add the comment", on_click=_comment, args=[case_id])


def _line(entry: pd.Series) -> str:
    what = entry.what[0].upper() + entry.what[1:]
    text = entry.text if isinstance(entry.text, str) else ""
    return f"**{plain(what)}**, " + plain(f"{entry.by}, {entry.at:%Y-%m-%d %H:%M} UTC. {text}")


def _closing(panel: str, work: Callable[..., object], *arguments: object, done: str) -> None:
    st.session_state[panel] = False
    act(work, *arguments, done=done)


def _assign(case_ids: Sequence[str], key: str, what: str) -> None:
    owner = st.session_state[f"to {key}"] or NOBODY
    assign, done = services().workspace.desk.assign, f"Assigned {what} to {owner}."
    _closing(f"assign {key}", assign, case_ids, owner * (owner != NOBODY), done=done)


def _comment(case_id: str) -> None:
    text = st.session_state[f"text {case_id}"]
    act(services().workspace.desk.comment, case_id, text, done="The comment is saved.")


def _appeal(case_id: str) -> None:
    grounds, appeal = st.session_state[f"said {case_id}"], services().workspace.desk.appeal
    _closing(f"appeal {case_id}", appeal, case_id, grounds, done="The appeal is recorded.")

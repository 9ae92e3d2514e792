"""The review desk, for any kind of case: a queue, verdicts, and how precise the flags have been."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.text import plain, show_error
from pages.widgets.review.names import reviewer
from pages.widgets.review.presses import TOOLBAR_KEY, guard_toolbar, release_toolbar, verdict_key
from pages.widgets.review.session import Visit, desk_session
from retrace.api.views.app import services
from retrace.api.views.cases import CLAIM_S, FRAUD, LEGITIMATE, UNSURE, FleetQueue, Subject
from retrace.api.views.cases import queue as desk
from retrace.errors import ConflictError, RetraceError

BUTTONS = {
    FRAUD: ("F", ":material/gavel:"),
    LEGITIMATE: ("L", ":material/check:"),
    UNSURE: ("U", ":material/help:"),
}
SKIP_KEY, UNDO_KEY = "N", "Z"
QUEUE_ROWS = 500
SHOWN_REFUSALS = 3


def review(
    source: FleetQueue,
    cases: pd.DataFrame,
    queue: pd.DataFrame,
    is_chosen: bool,
    show_case: Callable[[pd.DataFrame, str], None],
) -> None:
    """`queue` is those of the `cases` that pass the filters.

    Unless it `is_chosen` by owner, state or people, it leaves out what is with somebody else.
    """
    queue = queue if is_chosen else desk.for_reviewer(queue, reviewer())
    subject = st.query_params.get("case")
    if subject and subject not in cases.index:  # It may be one that was never flagged.
        cases = pd.concat(
            [cases, FleetQueue(source.fleet, services().store.verdicts, only=[subject]).cases()]
        )
    if subject and subject not in cases.index:
        st.warning("There is no such case here.")
    if subject not in cases.index:
        subject = desk.next_case(queue, None, _taken(cases))
    if subject:
        st.query_params["case"] = subject
    visit = desk_session().open(subject, int(cases.seen[subject]) if subject else 0)
    _toolbar(
        cases, queue, visit, partial(_advance, source, desk.upcoming(queue, subject, QUEUE_ROWS))
    )
    if visit.problem:
        show_error(visit.problem)
    if subject:
        _hold(subject)
        show_case(cases, subject)
        release_toolbar(visit.key)
    else:
        st.success(
            "No case is waiting. Each in this queue is decided, on hold, or with somebody else."
        )


def record(subjects: list[Subject], verdict: str, then: Callable[[], None]) -> None:
    """A button's callback. `subjects` are as the reviewer saw them, and `then` follows a save."""
    tab = desk_session()
    try:
        ids = services().store.verdicts.record(subjects, verdict, tab.note(), reviewer())
    except ConflictError as error:
        way_out = "Decide again to overrule." if len(subjects) == 1 else "Try again for the rest."
        tab.end_visit(f"{error} {way_out}", keep_note=True)
    except RetraceError as error:
        tab.report(str(error))
    else:
        tab.undo.append(ids)
        what = subjects[0].label if len(subjects) == 1 else f"{len(subjects)} cases"
        tab.news = f"Saved: {what} as {verdict}."
        tab.end_visit()
        then()


def show_precision(cases: pd.DataFrame, simulated: bool) -> None:
    st.dataframe(
        desk.precision_by_band(cases)
        .rename(columns=str.capitalize)
        .rename_axis("Fraud probability"),
        column_config={"Precision": st.column_config.NumberColumn(format="percent")},
        placeholder="",
        alt="Verdicts by probability band",
    )
    st.caption("Precision is the share of fraud among the cases marked fraud or legitimate.")
    download_csv(
        "Export all verdicts as labels",
        partial(desk.labels, services().store.verdicts, simulated),
        "verdicts",
    )


def _toolbar(
    cases: pd.DataFrame, queue: pd.DataFrame, visit: Visit, advance: Callable[[], None]
) -> None:
    tab = desk_session()
    with st.container(horizontal=True, vertical_alignment="center", key=TOOLBAR_KEY):
        for verdict, (key, icon) in BUTTONS.items():
            st.button(
                verdict.capitalize(),
                key=verdict_key(verdict, visit.key),
                on_click=_decide,
                args=(cases, visit, verdict, advance),
                type="primary" if verdict == FRAUD else "secondary",
                icon=icon,
                shortcut=key,
                disabled=not visit.subject,
            )
        st.text_input(
            "Note",
            key=visit.note_key,
            placeholder="Note for the verdict (optional)",
            label_visibility="collapsed",
        )
        skip = partial(_skip, advance)
        st.button("Skip", on_click=skip, shortcut=SKIP_KEY, disabled=not visit.subject)
        st.button("Undo", on_click=_undo, shortcut=UNDO_KEY, disabled=not tab.undo)
        waiting = desk.are_waiting(queue).sum()
        listing = st.popover(
            f"Queue ({waiting:,})", key="queue", on_change="rerun", icon=":material/list:"
        )
        if listing.open:
            with listing:
                _show_queue(queue)
    with st.container(gap=None):
        st.caption(plain(tab.news))
        verdict_keys = [key for key, _ in BUTTONS.values()]
        guard_toolbar(visit.key, visit.follows_press, verdict_keys, [SKIP_KEY, UNDO_KEY])


def _show_queue(queue: pd.DataFrame) -> None:
    shown = queue.iloc[(~desk.are_waiting(queue)).to_numpy().argsort(kind="stable")[:QUEUE_ROWS]]

    def open_selected() -> None:
        for row in st.session_state.queue_rows.selection.rows:
            st.query_params["case"] = shown.index[row]
            st.session_state.queue = False

    st.dataframe(
        shown[["label", "probability", "kind", "verdict"]].rename(columns=str.capitalize),
        width=560,
        hide_index=True,
        column_config={
            "Label": "Case",
            "Probability": st.column_config.ProgressColumn(format="percent"),
        },
        placeholder="",
        key="queue_rows",
        on_select=open_selected,
        selection_mode="single-row",
        alt="The queue, undecided cases first",
    )


@st.fragment(run_every=CLAIM_S / 3)
def _hold(subject: str) -> None:
    services().store.verdicts.claim(_tab(), subject, reviewer())
    if subject in (others := _open_elsewhere()):
        st.warning(f"{plain(others[subject] or 'Somebody else')} also has this case open.")


def _decide(cases: pd.DataFrame, visit: Visit, verdict: str, advance: Callable[[], None]) -> None:
    if desk_session().is_open(visit):
        (subject,) = desk.subjects_of(cases.loc[[visit.subject]])
        as_opened = replace(subject, seen=visit.seen)
        record([as_opened], verdict, advance)


def _skip(advance: Callable[[], None]) -> None:
    desk_session().end_visit()
    advance()


def _advance(source: FleetQueue, upcoming: list[str]) -> None:
    cases = source.cases()
    rows = cases.index.get_indexer(upcoming)
    fresh = cases[["status"]].iloc[rows[rows >= 0]]
    st.query_params["case"] = desk.next_case(fresh, None, _taken(cases)) or ""


def _undo() -> None:
    tab = desk_session()
    if not tab.undo:
        return
    try:
        undone = services().store.verdicts.undo(tab.undo[-1], reviewer())
    except RetraceError as error:
        tab.report(str(error))
        return
    asked = len(tab.undo.pop())
    refusals = " ".join(undone.refusals[:SHOWN_REFUSALS])
    if not undone.subjects:
        tab.news = "Nothing was taken back."
        tab.report(refusals)
        return
    several = f"{len(undone.subjects)} of {asked} verdicts were taken back."
    tab.news = several if asked > 1 else "The last verdict was taken back."
    tab.end_visit(refusals)
    st.query_params["case"] = undone.subjects[0]


def _taken(cases: pd.DataFrame) -> list[str]:
    """A colleague who only looks at a case does not keep it from its owner."""
    return [case for case in _open_elsewhere() if cases.owner.get(case) != reviewer()]


def _open_elsewhere() -> dict[str, str]:
    return services().store.verdicts.open_elsewhere(_tab(), reviewer())


def _tab() -> str:
    return str(st.session_state.setdefault("browser tab", secrets.token_hex(8)))

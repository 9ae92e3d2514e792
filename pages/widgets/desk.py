"""The review desk, for any kind of case: a queue, verdicts, and how precise the flags have been."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote, unquote

import pandas as pd
import streamlit as st

from core.errors import RetraceError
from core.services import services
from core.workspace import desk
from core.workspace.verdicts import CLAIM_S, FRAUD, LEGITIMATE, UNSURE, Subject
from pages.widgets.access import user_name
from pages.widgets.downloads import download_csv
from pages.widgets.text import plain

BUTTONS = {
    FRAUD: ("F", ":material/gavel:"),
    LEGITIMATE: ("L", ":material/check:"),
    UNSURE: ("U", ":material/help:"),
}
QUEUE_ROWS = 500
NAME_COOKIE = "retrace_reviewer"
YEAR_S = 365 * 24 * 3600


@dataclass
class Sitting:
    """What this tab has done on one run. Undo never reaches a verdict on another."""

    undo: list[list[int]] = field(default_factory=list)
    news: str = "A verdict saves at once and opens the next case."


def reviewer_name() -> str:
    """Asks for a name where nobody signs in. A cookie keeps it, as a link must not pass it on."""
    if user_name():
        return user_name()
    label = "Your name"
    with st.container(width=170, gap=None):
        name = st.text_input(
            label,
            _remembered_name(),
            key="reviewer",
            placeholder=label,
            label_visibility="collapsed",
            icon=":material/person:",
            persist_state="session",
            max_chars=80,
        ).strip()
        if name or _remembered_name():
            cookie = f"{NAME_COOKIE}={quote(name)}; max-age={YEAR_S}; path=/; samesite=lax"
            st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)
    return name


def review(cases: pd.DataFrame, queue: pd.DataFrame, show_case: Callable[[str], None]) -> None:
    """`cases` have their verdicts; `queue` is those that pass the filters."""
    subject = st.query_params.get("case")
    if subject and subject not in cases.index:
        st.warning("This run has no such case.")
    if subject not in cases.index:
        subject = desk.next_case(queue, None, _open_elsewhere())
    if subject:
        st.query_params["case"] = subject
    _toolbar(cases, queue, subject)
    if problem := st.session_state.pop("problem", None):
        st.error(plain(problem), icon=":material/error:")
    if subject:
        _hold(subject)
        if cases.seen[subject]:
            _show_history(subject)
        show_case(subject)
    else:
        st.success("No case is waiting. Each in this queue is decided, or open at another desk.")


def record(subjects: list[Subject], verdict: str, then: Callable[[], None] = lambda: None) -> None:
    """A button's callback. `subjects` are as they stood when the button was drawn."""
    note = st.session_state.get("note", "")
    try:
        ids = services().workspace.verdicts.record(subjects, verdict, note, _reviewer())
    except RetraceError as error:
        st.session_state.problem = str(error)
        return
    _sitting().undo.append(ids)
    what = subjects[0].label if len(subjects) == 1 else f"{len(subjects)} cases"
    st.session_state.note, _sitting().news = "", f"Saved: {what} as {verdict}."
    then()


def show_precision(cases: pd.DataFrame, prefix: str) -> None:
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
        partial(desk.labels, services().workspace.verdicts, prefix),
        "verdicts",
    )


def _toolbar(cases: pd.DataFrame, queue: pd.DataFrame, subject: str | None) -> None:
    advance = partial(_advance, queue, subject)
    subjects = desk.subjects_of(cases.loc[[subject] if subject else []])
    with st.container(horizontal=True, vertical_alignment="center"):
        for verdict, (key, icon) in BUTTONS.items():
            st.button(
                verdict.capitalize(),
                # A key of its own, so that a double press cannot decide the next case unseen.
                key=f"{verdict} {subject}",
                on_click=record,
                args=(subjects, verdict, advance),
                type="primary" if verdict == FRAUD else "secondary",
                icon=icon,
                shortcut=key,
                disabled=not subject,
            )
        st.text_input(
            "Note",
            key="note",
            placeholder="Note for the verdict (optional)",
            label_visibility="collapsed",
        )
        st.button("Skip", on_click=advance, shortcut="N", disabled=not subject)
        st.button("Undo", on_click=_undo, shortcut="Z", disabled=not _sitting().undo)
        waiting = queue.verdict.isna().sum()
        listing = st.popover(
            f"Queue ({waiting:,})", key="queue", on_change="rerun", icon=":material/list:"
        )
        if listing.open:
            with listing:
                _show_queue(queue)
    st.caption(plain(_sitting().news))


def _show_queue(queue: pd.DataFrame) -> None:
    shown = queue.sort_values("verdict", na_position="first", kind="stable").head(QUEUE_ROWS)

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


def _show_history(subject: str) -> None:
    entries = [
        f"**{entry.verdict.capitalize() if isinstance(entry.verdict, str) else 'Taken back'}**, "
        + plain(f"{entry.reviewer}, {entry.at[:16].replace('T', ' ')} UTC. {entry.note}")
        for entry in services().workspace.verdicts.history(subject).head(3).itertuples()
    ]
    st.info("  \n".join(entries), icon=":material/history:")


@st.fragment(run_every=CLAIM_S / 3)
def _hold(subject: str) -> None:
    services().workspace.verdicts.claim(_tab(), subject, _reviewer())
    if subject in (others := _open_elsewhere()):
        st.warning(f"{plain(others[subject] or 'Somebody else')} also has this case open.")


def _advance(queue: pd.DataFrame, subject: str | None) -> None:
    fresh = desk.with_verdicts(queue, services().workspace.verdicts)
    st.query_params["case"] = desk.next_case(fresh, subject, _open_elsewhere()) or ""


def _undo() -> None:
    try:
        subjects = services().workspace.verdicts.undo(_sitting().undo.pop(), _reviewer())
    except RetraceError as error:
        st.session_state.problem = str(error)
    else:
        st.query_params["case"] = subjects[0]
        _sitting().news = "The last verdict was taken back."


def _open_elsewhere() -> dict[str, str]:
    return services().workspace.verdicts.open_elsewhere(_tab(), _reviewer())


def _reviewer() -> str:
    return user_name() or str(st.session_state.get("reviewer", "")).strip()


def _remembered_name() -> str:
    return unquote(st.context.cookies.get(NAME_COOKIE, ""))


def _sitting() -> Sitting:
    return st.session_state.setdefault(f"sitting {st.query_params.get('run')}", Sitting())


def _tab() -> str:
    return str(st.session_state.setdefault("tab", secrets.token_hex(8)))

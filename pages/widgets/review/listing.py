"""The queue as a table, from which cases are opened, or worked on in bulk."""

import pandas as pd
import streamlit as st
from streamlit.elements.arrow import DataframeSelectionState

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.tables import probability_column
from pages.widgets.common.text import plain
from pages.widgets.review.filters import ask_filters, linked_filters
from pages.widgets.review.work import act, offer_work
from retrace.api.fleets import Fleet
from retrace.api.views.app import services
from retrace.api.views.cases import VERDICTS, Subject, ages_days, narrowed, subjects_of
from retrace.settings.cases import DECIDED, OPEN

SHOWN_ROWS = 500
MONEY = "%,.2f"
COLUMNS = {
    "label": "Case",
    "subject": "On",
    "kinds": "Kind",
    "driver_id": "Driver",
    "probability": probability_column("Fraud probability"),
    "amount": st.column_config.NumberColumn("Amount", format=MONEY),
    "expected_loss": st.column_config.NumberColumn(
        "Expected loss", format=MONEY, help="The chance that it is fraud, times its amount."
    ),
    "state": "State",
    "owner": "Owner",
    "verdict": "Verdict",
    "age": st.column_config.NumberColumn("Days open", format="%d"),
}


def case_table(cases: pd.DataFrame, key: str, **look: object) -> DataframeSelectionState:
    shown = cases.assign(age=ages_days(cases).where(cases.status == OPEN) // 1)[list(COLUMNS)]
    return st.dataframe(  # type: ignore[call-overload]
        shown.dropna(axis=1, how="all"),
        hide_index=True,
        column_config=COLUMNS,
        placeholder="",
        key=key,
        on_select="rerun",
        alt="Cases",
        **look,
    ).selection


def show_queue(fleet: Fleet) -> None:
    source = fleet.queue()
    cases = source.cases()
    with st.container(horizontal=True):
        wanted = ask_filters(cases, width=165)
    status = DECIDED if wanted.state == DECIDED else OPEN
    queue = narrowed(cases[cases.status == status], wanted)
    with st.container(horizontal=True, vertical_alignment="center"):
        first = f" The first {SHOWN_ROWS} are listed." * (len(queue) > SHOWN_ROWS)
        counted = f"**{len(queue):,} {status} case{'s' * (len(queue) != 1)}**, "
        counted += f"worth {queue.amount.abs().sum():,.0f}."
        st.markdown(counted + first, width="stretch")
        download_csv(
            "Export", lambda: fleet.workspace.cases(status, wanted, fleet=fleet.name), "cases"
        )
        if st.button("Review these", type="primary", icon=":material/gavel:", disabled=queue.empty):
            st.switch_page(
                "pages/review.py",
                query_params=linked_filters()
                | ({"case": queue.index[0]} if status == DECIDED else {}),
            )
    if queue.empty:
        st.info(
            "No case passes these filters." if len(linked_filters()) > 1 else "No case is open."
        )
        return
    # A tick is a row number, so the rows stay as they are for as long as any is ticked.
    key = f"listed {fleet.name} {wanted} {st.session_state.get('bulk acts', 0)}"
    is_held = key in st.session_state and st.session_state[key]["selection"]["rows"]
    listed = st.session_state.listed = st.session_state.listed if is_held else queue[:SHOWN_ROWS]
    tools = st.container(horizontal=True, vertical_alignment="center")
    now = cases.reindex(listed.index).fillna(listed[["label", "kinds"]])
    ticked = listed.iloc[case_table(now, key, height=520)["rows"]]
    with tools:
        if st.button("Open", icon=":material/open_in_new:", disabled=ticked.empty):
            st.switch_page(
                "pages/review.py", query_params=linked_filters() | {"case": ticked.index[0]}
            )
        offer_work(list(ticked.index), "ticked")
        _offer_verdicts(subjects_of(ticked))
        st.caption(f"{len(ticked):,} ticked." if len(ticked) else "Tick cases to work on them.")
    st.caption(plain(source.weighing))


def _offer_verdicts(subjects: list[Subject]) -> None:
    """`subjects` are as they were listed, so a colleague's later verdict is never overruled."""

    def record(verdict: str, by: str) -> None:
        st.session_state["bulk acts"] = st.session_state.get("bulk acts", 0) + 1
        services().store.verdicts.record(subjects, verdict, st.session_state["bulk note"], by)

    def decide(verdict: str) -> None:
        st.session_state["bulk"] = False
        act(record, verdict, done=f"Marked {len(subjects):,} as {verdict}.")

    panel = st.popover("Decide", key="bulk", on_change="rerun", disabled=not subjects)
    if panel.open and subjects:
        with panel.form(
            f"bulk verdict {hash(tuple(it.key for it in subjects))}",
            border=False,
            enter_to_submit=False,
        ):
            st.text_input("Note (optional)", key="bulk note")
            with st.container(horizontal=True):
                for verdict in VERDICTS:
                    st.form_submit_button(
                        f"All {len(subjects):,} {verdict}", on_click=decide, args=[verdict]
                    )

"""Uploading payments: the guessed roles, a chance to correct them, and what will be left out."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

import streamlit as st

from pages.widgets.common.files import (
    ask_list,
    ask_parse_options,
    show_first_rows,
    until_changed,
    upload_table,
)
from pages.widgets.common.fleets import ask_fleet
from pages.widgets.common.jobs import action_bar
from pages.widgets.common.locations import ask_headers
from pages.widgets.common.remembered import recall
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain, plain_errors
from pages.widgets.payments.jobs import start_training
from retrace.api.views.files import (
    Location,
    ParseOptions,
    RawTable,
    find_header,
    listing,
)
from retrace.api.views.payments import (
    BY_CHOICE,
    LEAK,
    Layout,
    guess_columns,
    join_customers,
    survey,
)
from retrace.settings.payments import PaymentColumns, TrainSettings

ROLES = {role: declared.label for role, declared in PaymentColumns.roles().items()}


def upload_payments(label: str, key: str) -> RawTable | None:
    """Asks for payments, and joins their customers' table if that is uploaded too."""
    if not (raw := upload_table(label, f"payments {key}")):
        return None
    with st.expander("Join a table of customers (optional)", icon=":material/group:"):
        if not (customers := upload_table("A row for each customer", f"customers {key}")):
            return raw
        on = st.text_input(
            "Join on", placeholder="The column that both have, or OURS=THEIRS", key=f"on {key}"
        )
    with plain_errors():
        join = partial(join_customers, raw, customers, on)
        return until_changed("joined", (raw, customers, on), join, "Joining the customers")


def offer_training(raw: RawTable) -> None:
    remembered, key = recall("fraud", raw)
    show_first_rows(raw)
    columns, training = st.columns([3, 2], gap="medium")
    with columns:
        choices = _ask_roles(raw, remembered, key)
        with st.expander("Labels, dates and decimals"):
            words = ask_list(
                "Labels that mean fraud",
                remembered.get("fraud_value", []),
                placeholder="Tell from the file",
                key=f"words {key}",
            )
            parse_options = ask_parse_options(key, remembered)
        choices = replace(choices, fraud_value=words)
    with plain_errors():
        with training:
            settings = _ask_settings(has_time=bool(choices.time))
        look = partial(survey, raw.table, choices, ParseOptions.of(vars(parse_options)))
        layout = until_changed(
            "layout", (raw, choices, parse_options), look, "Checking the columns"
        )
    show_left_out(layout)
    with action_bar():
        _offer_start(raw.name, raw, settings, columns=choices, reading=parse_options)


def offer_training_on_location(place: Location, _out: Location | None) -> None:
    with st.popover("Columns and dates"):
        roles = ask_headers(PaymentColumns)
        choices = PaymentColumns(
            **roles,
            entity=ask_list("Cards, terminals or devices", placeholder="Guessed"),
            ignore=ask_list("Columns to leave out"),
            fraud_value=ask_list("Labels that mean fraud", placeholder="Guessed"),
        )
        parse_options = ask_parse_options("location")
    settings = _ask_settings(has_time=True)

    _offer_start(place, place, settings, columns=choices, reading=parse_options)


def _offer_start(name: object, payments: object, settings: TrainSettings, **options: Any) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pressed = st.button("Train a model", type="primary", icon=":material/model_training:")
        fleet = ask_fleet()
    if pressed:
        start_training(name, payments, settings, fleet=fleet, **options)


def show_left_out(layout: Layout) -> None:
    for cause in dict.fromkeys(layout.left_out.values()):
        names = listing(name for name, why in layout.left_out.items() if why == cause)
        if cause == LEAK:
            st.warning(f"Left out, as it {cause}: {plain(names)}.", icon=":material/leak_remove:")
        elif cause != BY_CHOICE:
            st.caption(f"Left out, as it {cause}: {plain(names)}.")


def _ask_roles(raw: RawTable, remembered: Mapping[str, Any], key: str) -> PaymentColumns:
    headers, names = raw.table.column_names, {field.name for field in fields(PaymentColumns)}
    known = PaymentColumns(**{name: remembered[name] for name in names & set(remembered)})
    with plain_errors():
        look = partial(guess_columns, raw.table, known)
        guess = until_changed("guess", (raw, known), look, "Guessing the columns")
    chosen = {}
    for slot, (role, label) in zip(st.columns(len(ROLES)), ROLES.items(), strict=True):
        guessed = guess.clock if role == "time" and guess.clock else getattr(guess, role)
        chosen[role] = slot.selectbox(
            label,
            ["", *headers],
            headers.index(guessed) + 1 if guessed else 0,
            format_func=lambda header: header or "None",
            key=f"{role} {key}",
        )
    entities = st.multiselect(
        "Cards, terminals or devices, each with a history",
        headers,
        guess.entities,
        key=f"entities {key}",
        disabled=not chosen["time"],
    )
    left, right = st.columns(2)
    ignore, keep = (
        slot.multiselect(
            label, headers, [find_header(headers, name) for name in usual], key=f"{label} {key}"
        )
        for slot, label, usual in (
            (left, "Leave out", known.ignore),
            (right, "Keep, whatever Retrace thinks", known.keep),
        )
    )
    entities = entities if chosen["time"] else []
    return PaymentColumns(**chosen, entity=entities or [""], ignore=ignore, keep=keep)


def _ask_settings(has_time: bool) -> TrainSettings:
    left, right = st.columns(2)
    with left:
        method = ask(TrainSettings, "method")
    if not has_time:
        st.caption("Without a time there is no history, and the rows are split at random.")
        return TrainSettings(method=method)
    with left:
        first = ask(TrainSettings, "train_from", placeholder="The first row")
    with right:
        delay = ask(TrainSettings, "label_delay") or "0"
        last = ask(TrainSettings, "train_until", placeholder="The last row")
    return TrainSettings(delay, first, last, method)

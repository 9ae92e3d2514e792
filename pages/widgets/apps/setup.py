"""From a table to a job: columns, cleaning and words. An upload has a live preview of each."""

from collections import Counter
from dataclasses import replace
from functools import partial

import streamlit as st

from pages.widgets.apps.jobs import JobSettings, start
from pages.widgets.apps.settings import JOBS
from pages.widgets.common.access import is_operator
from pages.widgets.common.downloads import download_csv
from pages.widgets.common.drawing import show_chart
from pages.widgets.common.files import until_changed
from pages.widgets.common.jobs import action_bar
from pages.widgets.common.locations import ask_headers
from pages.widgets.common.remembered import recall
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain
from retrace.api.views.files import Location, RawTable, to_utf_8
from retrace.api.views.text import (
    CAUSES,
    LICENCE,
    PARTS_OF_SPEECH,
    Cleaning,
    Corpus,
    Dictionary,
    Hanlp,
    Recipe,
    funnel,
    funnel_chart,
    guess_columns,
)
from retrace.settings.text import TextColumns, TextSettings

LABELS = {role: declared.label for role, declared in TextColumns.roles().items()}
PREVIEW_CHARS = 400


def set_up(raw: RawTable) -> None:
    rules, preview = st.columns(2, gap="medium")
    with rules:
        roles = _ask_columns(raw)
        corpus = until_changed("corpus", (raw, roles), lambda: Corpus.of(raw, roles), "Reading")
        recipe = _ask_recipe(corpus.categories)
    with preview:
        clean = partial(recipe.cleaning.apply, corpus)
        rows, dropped = until_changed("cleaned", (corpus, recipe.cleaning), clean, "Cleaning")
        st.subheader(f"{len(rows):,} usable descriptions", anchor=False)
        show_chart(funnel_chart(funnel(len(rows), dropped)), "Rows left after each rule", "funnel")
        if len(dropped):
            download_csv("Dropped rows", lambda: dropped, "dropped-rows", "tertiary")
        _preview_words(recipe, rows["text"][0].as_py()[:PREVIEW_CHARS] if len(rows) else "")
    with action_bar():
        if settings := _ask_job():
            start(raw.name, raw, settings, words=recipe, columns=TextColumns(**roles))


def set_up_location(place: Location, out: Location | None) -> None:
    with st.container(horizontal=True):
        with st.popover("Columns"):
            columns = TextColumns(**ask_headers(TextColumns))
        with st.popover("Cleaning and words"), st.container(width=520):
            recipe = _ask_recipe(None)
    if settings := _ask_job():
        start(place, place, settings, words=recipe, columns=columns, out=out)


def _ask_job() -> JobSettings | None:
    """The settings of the job whose button was pressed."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        slot = st.container(horizontal=True, width="content")
        with st.popover("Settings", icon=":material/settings:"):
            jobs = {label: ask() for label, ask in JOBS.values()}
    pressed = [
        settings
        for number, (label, settings) in enumerate(jobs.items())
        if slot.button(label, type="secondary" if number else "primary")
    ]
    return pressed[0] if pressed else None


def _ask_recipe(categories: list[str] | None) -> Recipe:
    """Where the categories are not known, they can be typed."""
    classic = ask(TextSettings, "classic")
    recipe = Recipe.classic() if classic else Recipe()
    cleaning, words = st.tabs(["Cleaning", "Words"])
    with cleaning:
        recipe = replace(recipe, cleaning=_ask_cleaning(recipe.cleaning, categories))
    with words:
        return _ask_words(recipe)


def _ask_columns(raw: RawTable) -> dict[str, str]:
    guess = guess_columns(raw.table, recall("text", raw)[0])
    headers = ["", *raw.table.column_names]
    return {
        role: slot.selectbox(
            label, headers, headers.index(guess.get(role, "")), lambda name: name or "None"
        )
        for slot, (role, label) in zip(st.columns(len(LABELS)), LABELS.items(), strict=True)
    }


def _ask_cleaning(preset: Cleaning, categories: list[str] | None) -> Cleaning:
    return Cleaning(
        ask(TextSettings, "min_chars", width=160),
        st.checkbox("Drop descriptions with no Chinese", preset.chinese_only),
        tuple(
            st.multiselect(
                "Keep only these categories",
                categories or [],
                placeholder="All",
                accept_new_options=categories is None,
            )
        ),
        st.checkbox("Strip markup, links and changelogs", preset.strip_boilerplate),
    )


def _ask_words(preset: Recipe) -> Recipe:
    neural = st.radio("Chinese segmenter", ["Dictionary", "HanLP"], horizontal=True) == "HanLP"
    segmenter = _ask_hanlp() if neural else _ask_dictionary()
    tags = st.multiselect(
        "Chinese parts of speech to keep",
        PARTS_OF_SPEECH,
        list(preset.words.tags),
        PARTS_OF_SPEECH.__getitem__,
    )
    left, right = st.columns(2)
    own = left.text_area("Words never to cut or drop", height=80)
    stop = right.text_area("More words to drop", height=80)
    kept = replace(preset.words, tags="".join(tags))
    return replace(preset, segmenter=segmenter, words=kept).with_words(own, stop)


def _ask_dictionary() -> Dictionary:
    uploads = st.file_uploader("HanLP 1.x dictionaries (optional)", accept_multiple_files=True)
    texts = (to_utf_8(upload.name, upload.getvalue(), None)[0] for upload in uploads)
    return Dictionary(b"\n".join(texts).decode())


def _ask_hanlp() -> Hanlp:
    model = Hanlp()
    if is_operator():  # Loading a model runs code that its folder names.
        left, right = st.columns(2)
        model = Hanlp(
            left.text_input("Tokenizer: a pretrained name or a folder", model.tokenizer),
            right.text_input("Tagger: a pretrained name or a folder", model.tagger),
        ).located()
    if model.downloads:
        st.caption(LICENCE)
        return replace(model, licence_accepted=st.checkbox("I accept that licence"))
    return model


def _preview_words(recipe: Recipe, example: str) -> None:
    text = st.text_area("Try the word rules on a text", example, max_chars=PREVIEW_CHARS)
    with st.spinner("Loading the segmenter"):
        words = recipe.explain(text)
    kept = CAUSES[0]
    marked = (
        f":blue-background[{plain(word)}]" if cause == kept else f":gray[~~{plain(word)}~~]"
        for word, cause in words
    )
    st.markdown(" ".join(marked))
    causes = Counter(cause for _, cause in words)
    st.caption(" · ".join(f"{cause}: {causes[cause]}" for cause in CAUSES if causes[cause]))

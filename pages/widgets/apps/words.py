"""Similar words and analogies."""

import streamlit as st

from pages.widgets.apps.reading import ask_text
from pages.widgets.common.downloads import download, download_csv
from pages.widgets.common.drawing import show_chart
from retrace.api.views.text import WordRun, word_map

TOP = 15


def show_words(run: WordRun) -> None:
    vectors = run.vectors
    with st.container(horizontal=True, vertical_alignment="bottom"):
        plus = ask_text("Words like", run.example, "like", width=240).split()
        analogy = "For 'man is to king as woman is to what?', ask for king woman, unlike man."
        minus = ask_text(
            "But unlike (for an analogy)", "", "unlike", help=analogy, width=240
        ).split()
        st.space("stretch")
        download("Word vectors", vectors.to_text, "word2vec.txt")
        download_csv("Document vectors", run.document_vectors, "document-vectors")
    if not plus:
        return
    found = vectors.similar(plus, minus, TOP)
    left, right = st.columns([1, 2], gap="medium")
    similarity = st.column_config.ProgressColumn("Similarity", format="%.2f", max_value=1)
    columns = {"word": st.column_config.TextColumn("Word"), "similarity": similarity}
    left.dataframe(found, hide_index=True, height=440, column_config=columns)
    with right:
        figure = word_map(vectors, plus + minus, found["word"].to_pylist())
        show_chart(figure, "The asked words among their neighbours", "words")
    st.caption("{:,} words, each with {} dimensions.".format(*vectors.vectors.shape))

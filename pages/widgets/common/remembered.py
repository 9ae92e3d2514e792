"""Choices that were remembered from another file: shown where they apply, and beside the result."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from pages.widgets.common.text import plain
from retrace import Workspace
from retrace.api.views.app import services
from retrace.api.views.files import Mappings, RawTable, Recalled, signature, watching_recalls
from retrace.api.views.storage import Run
from retrace.settings import all_declared


def mappings_of(tool: str) -> Mappings:
    return Mappings(services().store.folder, tool)


def recall(tool: str, raw: RawTable) -> tuple[dict[str, Any], str]:
    """What is remembered for this table, and a key for its widgets that forgetting changes."""
    kept = mappings_of(tool).recall(raw)
    show_recalled(tool, raw, kept)
    return kept, f"{signature(raw)} {st.session_state.get('times forgotten', 0)}"


def show_recalled(
    tool: str, raw: RawTable, choices: Mapping[str, Any], reset: Callable[[], None] | None = None
) -> None:
    """`reset` puts the page's widgets back to their guesses."""
    recalled = mappings_of(tool).recalled(raw, choices)
    st.session_state.setdefault("recalled", {})[recalled.mapping] = recalled
    if choices:
        _show(recalled, "Remembered from a file with the same columns", reset)


def noting_recalls(work: Callable[[Workspace], Run]) -> Callable[[Workspace], Run]:
    """The same job, whose run can then say which remembered choices it was read with."""
    shown, folder = [*st.session_state.get("recalled", {}).values()], services().store.folder

    def noted(workspace: Workspace) -> Run:
        with watching_recalls() as in_job:
            run = work(workspace)
        on_page = [each for each in shown if each.choices and each.file in run.name]
        Recalled.note_for_run(folder, run.id, [*on_page, *in_job])
        return run

    return noted


def show_recalled_for(run_id: str) -> None:
    for recalled in Recalled.of_run(services().store.folder, run_id):
        _show(recalled, "Read with choices remembered from a file with the same columns")


def _show(recalled: Recalled, lead: str, reset: Callable[[], None] | None = None) -> None:
    def forget() -> None:
        recalled.forget(services().store.folder)
        st.session_state["times forgotten"] = st.session_state.get("times forgotten", 0) + 1
        if reset:
            reset()

    choices = "; ".join(_in_words(name, choice) for name, choice in recalled.choices.items())
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f":material/history: {lead}. {plain(choices)}.", width="stretch")
        if recalled.is_kept(services().store.folder):
            st.button("Forget", f"forget {recalled.mapping} {recalled.file}", on_click=forget)
        else:
            st.caption("Forgotten. Run the file again to read it without them.", width="content")


def _in_words(name: str, choice: Any) -> str:
    declared = all_declared().get(name.replace("-", "_"))
    meanings = declared.choices if declared and isinstance(declared.choices, Mapping) else {}
    said = ", ".join(choice) if isinstance(choice, list | tuple) else meanings.get(choice, choice)
    return f"{name.replace('_', ' ').replace('-', ' ').capitalize()}: {said or 'none'}"

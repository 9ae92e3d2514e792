"""What one browser tab has seen and done at the review desk."""

import secrets
from dataclasses import dataclass, field

import streamlit as st


def _token() -> str:
    return secrets.token_hex(4)


@dataclass
class Visit:
    """One case as it stood when this tab opened it. A rerun of the page does not change that."""

    subject: str | None
    seen: int
    """The id of the case's latest entry when it was opened, or 0."""
    follows_press: bool
    """Whether a button of the desk opened it, so that the same button may be pressed again."""
    note_key: str
    problem: str = ""
    key: str = field(default_factory=_token)
    """Part of each button's key, so that a late press reaches no other case."""


@dataclass
class DeskSession:
    """What this tab has done on one fleet or run. Undo never reaches a verdict on another."""

    undo: list[list[int]] = field(default_factory=list)
    news: str = "A verdict saves at once and opens the next case."
    visit: Visit | None = None
    _ended: bool = False
    _next_note_key: str = ""
    _next_problem: str = ""

    def open(self, subject: str | None, seen: int) -> Visit:
        """The visit to this case: the one in progress, or else a new one."""
        if not self.visit or self._ended or self.visit.subject != subject:
            note_key = self._next_note_key or f"note {_token()}"
            self.visit = Visit(subject, seen, self._ended, note_key, self._next_problem)
            self._ended, self._next_note_key, self._next_problem = False, "", ""
        return self.visit

    def is_open(self, visit: Visit) -> bool:
        return visit is self.visit and not self._ended

    def end_visit(self, problem: str = "", keep_note: bool = False) -> None:
        """The next visit starts from the verdicts as they then stand, and shows `problem`."""
        self._ended, self._next_problem = True, problem
        self._next_note_key = self.visit.note_key if self.visit and keep_note else ""

    def report(self, problem: str) -> None:
        """Show a problem for as long as the visit in progress lasts."""
        if self.visit:
            self.visit.problem = problem

    def note(self) -> str:
        return str(st.session_state.get(self.visit.note_key, "")) if self.visit else ""


def desk_session() -> DeskSession:
    return st.session_state.setdefault(
        f"sitting {st.query_params.get('run')} {st.query_params.get('fleet')}", DeskSession()
    )

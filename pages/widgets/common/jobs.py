"""A background job on a page. Its id is in the URL, so a refresh finds it again."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets.common.access import is_operator, user_name
from pages.widgets.common.remembered import noting_recalls
from pages.widgets.common.text import plain, show_error
from retrace import Workspace
from retrace.api.views.app import Job, services
from retrace.api.views.storage import Run

KINDS_OF_RUN = {
    "trips": {"scan": "Scan of", "pairs": "Similar trips in"},
    "payments": {"fraud model": "Model of", "payment scores": "Scores of"},
    "apps": {"concepts": "Concepts in", "clones": "Clones in", "word vectors": "Word vectors of"},
    "recommend": {"recommend": "Recommendations from"},
}
"""The runs that each page shows, and how each is named before its data's name."""
DOUBLE_CLICK_S = 1.5


@dataclass
class _LastStart:
    """The job that a browser tab started last. Two runs of its script can overlap."""

    job: Job | None = None
    shown_at: float | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def repeated_by(self, title: str) -> Job | None:
        """That job, if its button was pressed again before the user could see it start."""
        if not self.job or self.job.title != title or self.job.state in ("failed", "cancelled"):
            return None
        is_seen = self.shown_at and time.monotonic() - self.shown_at > DOUBLE_CLICK_S
        return None if is_seen else self.job


def go_to(**query: str) -> None:
    st.query_params.from_dict(query)
    st.rerun()


def start_job(page: str, title: str, work: Callable[[Workspace], Run]) -> None:
    """Run it in the background, and follow it on that page, above any run that is open."""
    shared, last, query = services(), _last_start(), {}
    if run_id := st.query_params.get("run"):
        if run_id not in shared.store.runs:  # A fragment reruns without the frame, which says so.
            st.rerun()
        if shared.store.runs.get(run_id).metadata["kind"] in KINDS_OF_RUN[page]:
            query["run"] = run_id
    work = noting_recalls(work)
    with last.lock:
        if not (job := last.repeated_by(title)):
            last.shown_at = None
            last.job = job = shared.jobs.start(
                title, lambda progress: work(shared.workspace.reporting_to(progress)).id
            )
    st.switch_page(f"pages/{page}.py", query_params=query | {"job": job.id})


def follow_job() -> DeltaGenerator:
    """Show the job that the URL names, and open its run when it finishes.

    Returns the place for the rest of the page. During a job it is folded away but still drawn, so
    that the upload and the choices are there if the job fails or is cancelled.
    """
    job, notices = _followed(), st.container()
    if job and job.state == "running":
        with notices:
            _progress(job)
        return st.expander("Set up another job")
    with notices:
        _say_outcome(job)
    return st.container()


def action_bar() -> DeltaGenerator:
    """A bar for a job's start button, which stays in view unless the form is folded."""
    job = _followed()
    return st.container() if job and job.state == "running" else st.bottom.container()


def _followed() -> Job | None:
    job, last = services().jobs.get(st.query_params.get("job", "")), _last_start()
    if job and job is last.job:
        last.shown_at = last.shown_at or time.monotonic()
    return job


def _last_start() -> _LastStart:
    return st.session_state.setdefault("last start", _LastStart())


def _say_outcome(job: Job | None) -> None:
    if job and job.result:
        _open(job.result)
    elif job and job.state == "failed":
        show_error(job.message)
    elif job:
        st.info("Cancelled. No run was stored.", icon=":material/cancel:")
    elif "job" in st.query_params:
        st.info("The app has restarted since that job. If it finished, it is under stored runs.")
    for other in services().jobs.running():
        label = f"Still running: {plain(other.title)}"
        if other.owner == user_name() and st.button(label, key=other.id, icon=":material/sync:"):
            go_to(job=other.id)


def _open(run_id: str) -> None:
    """On its own tool's page, whichever page the job was followed on."""
    runs = services().store.runs
    if run_id not in runs:  # The page frame says that it was deleted.
        go_to(run=run_id)
    kind = runs.get(run_id).metadata["kind"]
    page = next(page for page, kinds in KINDS_OF_RUN.items() if kind in kinds)
    st.switch_page(f"pages/{page}.py", query_params={"run": run_id})


def list_jobs() -> None:
    """Everyone's running jobs."""
    if not (running := services().jobs.running()):
        st.caption("None.")
    for job in running:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.progress(job.done, f"**{plain(job.title)}**{_whose(job)}: {_state(job)}")
            _offer_cancel(job)


@st.fragment(run_every=0.3)
def _progress(job: Job) -> None:
    if job.state != "running":
        st.rerun()
    with st.container(border=True):
        st.subheader(plain(job.title), anchor=False)
        st.progress(job.done, _state(job))
        st.caption(f"You can leave or refresh this page. The job{_whose(job)} carries on.")
        _offer_cancel(job)


def _state(job: Job) -> str:
    return f"{plain(job.message)} ({time.monotonic() - job.started:.0f} s)"


def _whose(job: Job) -> str:
    return f" of {plain(job.owner)}" if job.owner else ""


def _offer_cancel(job: Job) -> None:
    is_mine = job.owner == user_name()
    if is_mine or is_operator():
        label = "Cancel" if is_mine else f"Stop the job{_whose(job)}"
        st.button(label, f"cancel {job.id}", on_click=job.cancel, icon=":material/cancel:")

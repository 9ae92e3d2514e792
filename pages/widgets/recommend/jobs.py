"""Starts the recommender's jobs, and reopens their runs."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.engine.jobs import Progress
from core.engine.session import Engine
from core.errors import RetraceError
from core.recommend import sample
from core.recommend.log import Log
from core.recommend.rules import Rule
from core.recommend.run import KIND, RecommendRun, apply_rules, recommend_all
from core.recommend.settings import Settings
from core.services import services
from core.workspace.store import Workspace


def start_training(log: Log, settings: Settings, rules: tuple[Rule, ...] = ()) -> None:
    _start(f"Recommending from {log.name}", partial(recommend_all, log, rules, settings))


def open_sample() -> None:
    start_training(sample.sample_log(sample.SampleSettings()), Settings(), sample.RULES)


def start_rules(run: RecommendRun, rules: tuple[Rule, ...]) -> None:
    _start("Applying the rules to everyone", partial(apply_rules, run, rules))


def _start(title: str, work: Callable[[Engine, Workspace, Progress], RecommendRun]) -> None:
    shared = services()
    job = shared.jobs.start(
        title, lambda progress: work(shared.engine, shared.workspace, progress).stored.id
    )
    st.switch_page("pages/recommend.py", query_params={"job": job.id})


@st.cache_resource(max_entries=2, show_spinner="Opening the run")
def open_run(run_id: str) -> RecommendRun:
    stored = services().workspace.runs.get(run_id)
    if stored.facts["kind"] != KIND:
        raise RetraceError("That run belongs to another page.")
    return RecommendRun(stored)

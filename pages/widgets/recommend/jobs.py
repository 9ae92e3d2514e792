"""Starts the recommender's jobs, and reopens their runs."""

from functools import partial

import streamlit as st

from core.engine.jobs import Progress, wait_for_spark
from core.engine.places import Place
from core.engine.session import Engine
from core.errors import RetraceError
from core.recommend import sample
from core.recommend.log import Log
from core.recommend.reading import Reading
from core.recommend.rules import Rule
from core.recommend.run import KIND, RecommendRun, apply_rules, recommend_all
from core.recommend.settings import Settings
from core.recommend.sources import Sources
from core.services import services
from core.workspace.store import Workspace
from pages.widgets.jobs import start_job


def start_training(log: Log, settings: Settings, rules: tuple[Rule, ...] = ()) -> None:
    start_job(
        "recommend", f"Recommending from {log.name}", partial(recommend_all, log, rules, settings)
    )


def start_in_place(
    places: tuple[Place, Place | None, Place | None],
    reading: Reading,
    settings: Settings,
    out: Place | None,
) -> None:
    """`places` are those of the log, the users and the items."""

    def work(engine: Engine, workspace: Workspace, progress: Progress) -> RecommendRun:
        wait_for_spark(engine, progress, 0.01)
        if out:
            out.check_free(engine.spark)
        progress(0.02, "Reading the log")
        with Sources.of(*places, engine).opened(reading, engine) as log:
            return recommend_all(log, (), settings, engine, workspace, progress, out)

    start_job("recommend", f"Recommending from {places[0]}", work)


def open_sample() -> None:
    start_training(sample.sample_log(sample.SampleSettings()), Settings(), sample.RULES)


def start_rules(run: RecommendRun, rules: tuple[Rule, ...]) -> None:
    start_job("recommend", "Applying the rules", partial(apply_rules, run, rules))


@st.cache_resource(max_entries=2, show_spinner="Opening the run")
def open_run(run_id: str) -> RecommendRun:
    stored = services().workspace.runs.get(run_id)
    if stored.facts["kind"] != KIND:
        raise RetraceError("That run belongs to another page.")
    return RecommendRun(stored)

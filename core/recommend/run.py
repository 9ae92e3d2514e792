"""Trains, recommends to everyone on Spark, and stores both."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from core.engine.jobs import Progress, wait_for_spark
from core.engine.parcels import Parcels
from core.engine.session import Engine
from core.errors import RetraceError
from core.learn.model import Model
from core.recommend.log import Log, Users, categories_of
from core.recommend.recommender import Recommender
from core.recommend.rules import Rule, rules_table
from core.recommend.settings import Settings
from core.recommend.stage_one import StageOne
from core.recommend.training import train
from core.workspace.store import Stored, Workspace

KIND = "recommend"
MOST_ROWS = 20_000_000
TRUSTED_POSITIVES = 100
MEANINGS = {
    "clicks": "The probability is the chance of a click if the item is shown.",
    "segments": "The probability is the chance that one choice by such a user is this item.",
    "interactions": (
        "The log has no refusals, so candidates that a user did not take were sampled as "
        "negatives. The probability is the chance that the user takes the item while their "
        "history grows by a quarter. It is not a click rate."
    ),
}


@dataclass(frozen=True)
class RecommendRun:
    stored: Stored

    @property
    def settings(self) -> Settings:
        return Settings(**self.stored.facts["settings"])

    @property
    def evaluation(self) -> dict[str, Any] | None:
        return self.stored.facts["evaluation"]

    @property
    def doubt(self) -> str | None:
        if self.evaluation and (positives := self.evaluation["positives"]) < TRUSTED_POSITIVES:
            return f"Only {positives} positives were held out, so these figures owe much to chance."
        return None

    @property
    def meaning(self) -> str:
        shape = self.stored.facts["stage"]["shape"]
        unlabelled = "segments" if shape["segments"] else "interactions"
        unchecked = " The log is too small to hold any rows out, so it is only a rough guide."
        meaning = MEANINGS["clicks" if shape["kind"] == "clicks" else unlabelled]
        return meaning + unchecked * (self.evaluation is None)

    @cached_property
    def users(self) -> Users:
        return Users.from_table(self.stored.table("users"))

    @cached_property
    def recommender(self) -> Recommender:
        stored = self.stored
        return Recommender(
            stored.table("items").combine_chunks(),
            StageOne.from_stored(stored.facts["stage"], stored.table("stage")),
            Model.from_table(stored.table("model")),
            stored.facts["candidates"],
            tuple(Rule(**row) for row in stored.table("rules").to_pylist()),
        )

    @cached_property
    def categories(self) -> list[str]:
        return categories_of(self.recommender.items)

    def recommendations(self) -> pa.Table:
        return self.stored.table("recommendations")

    def find(self, user_id: str) -> Users | None:
        position = pc.index(self.users.ids, user_id.strip()).as_py()
        return self.users.one(position) if position >= 0 else None

    def described(self, attributes: dict[str, str | float | None]) -> Users:
        """Someone with no history. Attributes may be left out."""
        columns = {
            name: pa.array([attributes.get(name)], column.type)
            for name, column in self.users.attributes.items()
        }
        return Users.without_history(pa.array(["described"]), columns)


def recommend_all(
    log: Log,
    rules: tuple[Rule, ...],
    settings: Settings,
    engine: Engine,
    workspace: Workspace,
    progress: Progress,
) -> RecommendRun:
    if (rows := len(log.users) * min(settings.top, len(log.items))) > MOST_ROWS:
        raise RetraceError(
            f"{len(log.users):,} lists would have {rows:,} rows, and the limit is {MOST_ROWS:,}. "
            "Ask for shorter lists (--top)."
        )
    if settings.aim == "next" and (log.shape.segments or not log.shape.timed):
        raise RetraceError("What comes next needs user ids and times. Name them, or drop --aim.")
    engine.warm_up()
    recommender, evaluation = train(log, settings, engine, progress)
    facts = {
        "name": log.name,
        "simulated": log.simulated,
        "settings": asdict(settings),
        "evaluation": evaluation,
        "rows": len(log.users.item),
    }
    with_rules = replace(recommender, rules=rules)
    return _serve(with_rules, log.audience, facts, engine, workspace, progress)


def apply_rules(
    run: RecommendRun,
    rules: tuple[Rule, ...],
    engine: Engine,
    workspace: Workspace,
    progress: Progress,
) -> RecommendRun:
    """A new run with the same model, which rules play no part in."""
    wait_for_spark(engine, progress, 0.1)
    facts = {name: fact for name, fact in run.stored.facts.items() if name != "created"}
    with_rules = replace(run.recommender, rules=rules)
    return _serve(with_rules, run.users, facts, engine, workspace, progress)


def _serve(
    recommender: Recommender,
    users: Users,
    facts: dict[str, Any],
    engine: Engine,
    workspace: Workspace,
    progress: Progress,
) -> RecommendRun:
    progress(0.75, f"Recommending to {len(users):,} users")
    top, everyone = facts["settings"]["top"], users.to_table()
    # A fresh copy holds none of what is derived and cached, so less travels to the workers.
    bare = replace(recommender, stage=replace(recommender.stage))
    parcels = Parcels.of(engine, everyone).flat_map(
        lambda number, table: ((number, lists) for lists in bare.in_batches(table, top))
    )
    lists = parcels.collect()
    progress(0.95, "Storing the run")
    stage_facts, stage = recommender.stage.to_stored()
    full = pc.sum(pc.equal(lists["rank"], top), min_count=0).as_py()
    own = {"kind": KIND, "stage": stage_facts, "candidates": recommender.limit}
    tables = {
        "users": everyone,
        "items": recommender.items,
        "stage": stage,
        "model": recommender.model.to_table(),
        "rules": rules_table(recommender.rules),
        "recommendations": lists,
    }
    return RecommendRun(workspace.runs.add(facts | own | {"short": len(users) - full}, tables))

"""Trains, recommends to everyone, and stores both."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import THREADS, Batches
from retrace.engine.jobs import Progress, wait_for_spark
from retrace.engine.session import Engine
from retrace.errors import RetraceError
from retrace.io.outputs import Output, write
from retrace.learn.model import Model
from retrace.recommend.log import Log, Users, categories_of
from retrace.recommend.recommender import Recommender
from retrace.recommend.rows import drawn
from retrace.recommend.rules import Rule, rules_table
from retrace.recommend.stage_one import StageOne
from retrace.recommend.training import train
from retrace.settings.recommend import RecommendSettings
from retrace.store.folders import WorkspaceFolder
from retrace.store.runs import Run, extent_metadata

KIND = "recommend"
MOST_ROWS, KEPT_USERS = 20_000_000, 100_000
BY_USER = [("user_id", "ascending"), ("rank", "ascending")]
TRUSTED_POSITIVES = 100
MEANINGS = {
    "clicks": "The probability is the chance of a click if the item is shown.",
    "likes": "The probability is the chance of a rating of {:g} or more, if the user rates it.",
    "segments": "The probability is the chance that one choice by such a user is this item.",
    "interactions": (
        "The log has no refusals, so candidates that a user did not take were sampled as "
        "negatives. The probability is the chance that the user takes the item while their "
        "history grows by a quarter. It is higher for active users."
    ),
}


class RecommendRun(Run):
    """A trained recommender, and the lists that it made."""

    @property
    def settings(self) -> RecommendSettings:
        return RecommendSettings(**self.stored.metadata["settings"])

    @property
    def evaluation(self) -> dict[str, Any] | None:
        return self.stored.metadata["evaluation"]

    @property
    def doubt(self) -> str | None:
        if self.evaluation and (positives := self.evaluation["positives"]) < TRUSTED_POSITIVES:
            return f"Only {positives} positives were held out, so these figures owe much to chance."
        return None

    @property
    def meaning(self) -> str:
        shape = self.stored.metadata["stage"]["shape"]
        unlabelled = "segments" if shape["segments"] else "interactions"
        unchecked = " The log is too small to hold any rows out, so it is only a rough guide."
        meaning = MEANINGS["clicks" if shape["kind"] == "clicks" else unlabelled]
        if shape["kind"] == "clicks" and (liked_from := shape.get("liked_from")) is not None:
            meaning = MEANINGS["likes"].format(liked_from)
        return meaning + unchecked * (self.evaluation is None)

    @property
    def left_out(self) -> dict[str, int]:
        """The rows of a large log that were left out, by cause."""
        return self.stored.metadata.get("left_out", {})

    @property
    def is_sample(self) -> bool:
        """Whether the run keeps only some of the users."""
        in_place = self.stored.metadata.get("in_place")
        return bool(in_place and in_place["kept"] < in_place["users"])

    @property
    def extent(self) -> str | None:
        """What the run keeps, and where the rest is, if Spark read the log or wrote the lists."""
        if not (in_place := self.stored.metadata.get("in_place")):
            return None
        users, taught, kept, output = (in_place[n] for n in ("users", "taught", "kept", "output"))
        rows = self.stored.metadata["rows"]
        sentences = [
            f"The model learnt from {taught:,} of the log's {rows:,} rows." * (taught < rows),
            f"This run keeps an even sample of {kept:,} of the {users:,} users, and their lists."
            if self.is_sample
            else f"This run keeps all {users:,} users and their lists.",
            f"Spark wrote everyone's list to {output}." if output else "",
            "No list was made for the others." * (self.is_sample and not output),
        ]
        return " ".join(filter(None, sentences))

    @cached_property
    def users(self) -> Users:
        return Users.from_table(self.stored.table("users"))

    @cached_property
    def recommender(self) -> Recommender:
        stored = self.stored
        return Recommender(
            stored.table("items").combine_chunks(),
            StageOne.from_stored(stored.metadata["stage"], stored.table("stage")),
            Model.from_table(stored.table("model")),
            stored.metadata["candidates"],
            tuple(Rule(**row) for row in stored.table("rules").to_pylist()),
        )

    @cached_property
    def categories(self) -> list[str]:
        return categories_of(self.recommender.items)

    def recommendations(self, top: int | None = None, only_new: bool = False) -> pa.Table:
        """Each user's list, the most probable item first.

        Lists that are longer than the run's own, or hold only new items, are made on the spot.
        """
        length = top or self.settings.top
        if length <= self.settings.top and not only_new:
            return self.stored.table("recommendations").filter(pc.field("rank") <= length)
        users, recommender = Batches.of(self.users.to_table(), THREADS), self.recommender
        return users.flat_map(
            lambda number, some: (
                (number, lists) for lists in recommender.in_batches(some, length, only_new)
            )
        ).collect()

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
    settings: RecommendSettings,
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    out: Output | None = None,
) -> RecommendRun:
    """Trains, and writes every user's list to `out`. Of too many lists, the run keeps a sample."""
    counts, length = log.counts, min(settings.top, len(log.items))
    is_whole = not log.on_spark and counts.users * length <= MOST_ROWS
    if settings.aim == "next" and (log.shape.segments or not log.shape.timed):
        raise RetraceError("What comes next needs user ids and times. Name them, or drop `aim`.")
    recommender, evaluation = train(log, settings, progress)
    wait_for_spark(engine, progress, 0.75)
    metadata: dict[str, Any] = {
        "name": log.name,
        "simulated": log.simulated,
        "settings": asdict(settings),
        "evaluation": evaluation,
        "rows": counts.rows,
    }
    recommender, kept = replace(recommender, rules=rules), log.audience
    if not is_whole:
        share = min(KEPT_USERS, MOST_ROWS // length) / counts.users
        kept = kept.take(np.flatnonzero(drawn(kept.ids, share)))
        sizes = {"users": counts.users, "taught": len(log.users.item), "kept": len(kept)}
        metadata["in_place"] = sizes | {"output": out and str(out)}
    if log.on_spark:
        metadata["left_out"] = {found.what: found.count for found in log.findings}
    if is_whole or not out:
        return _serve(recommender, kept, metadata, engine, workspace, progress, out)
    progress(0.75, f"Recommending to {counts.users:,} users")
    everyone = log.on_spark.audience if log.on_spark else Batches.of(log.audience.to_table())
    lists, ids, top = (
        _lists(recommender, everyone, settings.top, engine).cache(),
        kept.ids,
        settings.top,
    )
    own = lists.map(lambda part: part.filter(pc.is_in(part["user_id"], ids))).collect()
    full = lists.map(lambda part: _last_of_full_lists(part, top)).count()
    progress(0.9, f"Writing to {out}")
    write(lists, out, engine, lambda some: some.sort_by(BY_USER))
    progress(0.95, "Storing the run")
    own = own.sort_by(BY_USER)
    return _store(recommender, kept, own, metadata | {"short": counts.users - full}, workspace)


def apply_rules(
    run: RecommendRun,
    rules: tuple[Rule, ...],
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
) -> RecommendRun:
    """A new run with the same model, which rules play no part in, for the users that it keeps."""
    wait_for_spark(engine, progress, 0.1)
    metadata = {
        name: fact for name, fact in run.stored.metadata.items() if name not in ("created", "title")
    }
    if in_place := metadata.get("in_place"):
        metadata["in_place"] = in_place | {"output": None}
    with_rules = replace(run.recommender, rules=rules)
    return _serve(with_rules, run.users, metadata, engine, workspace, progress)


def _serve(
    recommender: Recommender,
    users: Users,
    metadata: dict[str, Any],
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    out: Output | None = None,
) -> RecommendRun:
    progress(0.75, f"Recommending to {len(users):,} users")
    top = metadata["settings"]["top"]
    lists = _lists(recommender, Batches.of(users.to_table()), top, engine).collect()
    if out:
        write(lists, out, engine)
    metadata = metadata | extent_metadata(True, out)
    progress(0.95, "Storing the run")
    short = len(users) - len(_last_of_full_lists(lists, top))
    return _store(recommender, users, lists, metadata | {"short": short}, workspace)


def _lists(recommender: Recommender, users: Batches, top: int, engine: Engine) -> Batches:
    # A fresh copy holds none of what is derived and cached, so less travels to the workers.
    users, bare = users.distribute(engine), replace(recommender, stage=replace(recommender.stage))
    shared = (lambda: recommender) if users.is_local else engine.share(bare)
    return users.flat_map(
        lambda number, table: ((number, lists) for lists in shared().in_batches(table, top))
    )


def _last_of_full_lists(lists: pa.Table, top: int) -> pa.Table:
    return lists.filter(pc.field("rank") == top)


def _store(
    recommender: Recommender,
    users: Users,
    lists: pa.Table,
    metadata: dict[str, Any],
    workspace: WorkspaceFolder,
) -> RecommendRun:
    stage_metadata, stage = recommender.stage.to_stored()
    own = {"kind": KIND, "stage": stage_metadata, "candidates": recommender.limit}
    own["rules"] = [asdict(rule) for rule in recommender.rules]
    tables = {
        "users": users.to_table(),
        "items": recommender.items,
        "stage": stage,
        "model": recommender.model.to_table(),
        "rules": rules_table(recommender.rules),
        "recommendations": lists,
    }
    return RecommendRun(workspace.runs.add(metadata | own, tables))

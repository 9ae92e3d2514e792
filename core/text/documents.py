"""Descriptions cleaned and cut into tokens: what every job on text starts from, and stores."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.engine.jobs import Progress, wait_for_spark
from core.engine.parcels import Parcels
from core.engine.session import Engine
from core.errors import RetraceError
from core.text.cleaning import UNSAMPLED, WORDLESS, Cleaning, count_causes, dropped_for, funnel
from core.text.corpus import Corpus
from core.words.dictionary import Dictionary
from core.words.filtering import CAUSES, WordFilter
from core.words.neural import Hanlp
from core.words.segmenting import segment
from core.workspace.store import Stored, Workspace

WORD_CACHE = "segmented texts"
LISTED_WORD = re.compile(r"[^\s,;\uff0c\uff1b\u3001]+")


@dataclass(frozen=True)
class Recipe:
    """How a description becomes tokens, and how those are weighed."""

    cleaning: Cleaning = field(default_factory=Cleaning)
    segmenter: Dictionary | Hanlp = field(default_factory=Dictionary)
    words: WordFilter = field(default_factory=WordFilter)
    plain_weights: bool = False

    @classmethod
    def classic(cls) -> "Recipe":
        cleaning = Cleaning(chinese_only=True, strip_boilerplate=False)
        words = WordFilter("agnv", min_chars=2, latin=False)
        return cls(cleaning, words=words, plain_weights=True)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Recipe":
        def part(name: str) -> dict[str, Any]:
            return {key: tuple(v) if isinstance(v, list) else v for key, v in saved[name].items()}

        cleaning, segmenter, words = part("cleaning"), part("segmenter"), part("words")
        kind = Hanlp if "tagger" in segmenter else Dictionary
        return cls(
            Cleaning(**cleaning), kind(**segmenter), WordFilter(**words), saved["plain_weights"]
        )

    def with_words(self, own_words: str, stop_words: str) -> "Recipe":
        """Both are lists as people type them."""
        own, stop = (tuple(LISTED_WORD.findall(text)) for text in (own_words, stop_words))
        words = replace(self.words, own_words=own, stop_words=self.words.stop_words + stop)
        return replace(self, segmenter=replace(self.segmenter, own_words=own), words=words)

    def tokens(self, text: str) -> pa.ListArray:
        """One phrase or new description, in this process."""
        return self.words.tokens(self._segment(text))

    def explain(self, text: str) -> list[tuple[str, str]]:
        """Each word of a text, and whether it is kept or why it is not."""
        segmented = self._segment(text)
        causes = [CAUSES[cause] for cause in self.words.causes(segmented)]
        return list(zip(segmented["words"][0].as_py(), causes, strict=True))

    def check(self) -> None:
        """A bad model or dictionary fails here, and not on a worker."""
        self.segmenter.tag(["词"])

    def with_tokens(
        self, rows: pa.Table, segmented: pa.Table, dropped: pa.Table
    ) -> tuple[pa.Table, pa.Table]:
        """The rows with their `tokens`. Those that have none join the dropped ones."""
        rows = rows.append_column("tokens", self.words.tokens(segmented))
        wordless = pc.list_value_length(pc.field("tokens")) == 0
        more = dropped_for(WORDLESS, rows.filter(wordless))
        return rows.filter(~wordless), pa.concat_tables([dropped, more])

    def _segment(self, text: str) -> pa.Table:
        return segment(self.cleaning.strip(pa.array([text])).to_pylist(), self.segmenter)


@dataclass(frozen=True)
class Documents:
    name: str
    model_written: bool
    recipe: Recipe
    rows: pa.Table
    """The corpus's columns, and `tokens`."""
    dropped: pa.Table

    @classmethod
    def of_run(cls, stored: Stored) -> "Documents":
        rows = stored.table("descriptions")
        recipe = Recipe.from_dict(stored.table("recipe").to_pylist()[0])
        name, model_written = stored.facts["name"], stored.facts["model_written"]
        return cls(name, model_written, recipe, rows, stored.table("dropped"))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def total(self) -> int:
        """With the usable descriptions that stayed on Spark."""
        return len(self) + count_causes(self.dropped)[UNSAMPLED]

    @cached_property
    def tokens(self) -> pa.ListArray:
        return self.rows["tokens"].combine_chunks()

    @cached_property
    def digest(self) -> str:
        """The same for runs on the same documents."""
        lists = (pc.binary_join(self.rows[name], "\0") for name in ("tokens", "categories"))
        lines = pc.binary_join_element_wise(
            *self.rows.select(["id", "title", "text"]), *lists, "\n"
        )
        return hashlib.sha256("\n".join(lines.to_pylist()).encode()).hexdigest()[:16]

    def listing(self, positions: np.ndarray, **columns: object) -> pa.Table:
        """Documents as users see them, with further columns."""
        rows = self.rows.select(["id", "title", "categories", "text"]).take(positions)
        named = {"id": rows["id"], "name": rows["title"]}
        named["category"] = pc.binary_join(rows["categories"], ", ")
        return pa.table(named | columns | {"description": rows["text"]})

    def store(
        self, workspace: Workspace, facts: Mapping[str, Any], tables: Mapping[str, pa.Table]
    ) -> Stored:
        own = {"name": self.name, "model_written": self.model_written, "documents": self.digest}
        # A recipe can hold a whole dictionary, which is too much for the facts.
        recipe = pa.Table.from_pylist([asdict(self.recipe)])
        shared = {"descriptions": self.rows, "dropped": self.dropped, "recipe": recipe}
        return workspace.runs.add(own | dict(facts), shared | dict(tables))


def prepare(
    corpus: Corpus, recipe: Recipe, engine: Engine, workspace: Workspace, progress: Progress
) -> Documents:
    engine.warm_up()
    progress(0.05, f"Cleaning {len(corpus.rows):,} descriptions")
    rows, dropped = recipe.cleaning.apply(corpus)
    check_any_left(len(rows), dropped)
    recipe.check()
    wait_for_spark(engine, progress, 0.1)
    progress(0.2, f"Cutting {len(rows):,} descriptions into words")
    if isinstance(segmenter := recipe.segmenter, Hanlp):
        segmented = _segment_new_texts(rows["text"], segmenter, engine, workspace)
    else:
        segmented = _segment(rows["text"], segmenter, engine)
    rows, dropped = recipe.with_tokens(rows, segmented, dropped)
    check_any_left(len(rows), dropped)
    return Documents(corpus.name, corpus.model_written, recipe, rows, dropped)


def check_any_left(count: int, dropped: pa.Table) -> None:
    if not count:
        causes = "; ".join(list(funnel(0, dropped))[1:])
        raise RetraceError(f"No description is left ({causes}). Check the column and the rules.")


def _segment(texts: pa.ChunkedArray, segmenter: Dictionary | Hanlp, engine: Engine) -> pa.Table:
    def kernel(rows: pa.Table) -> pa.Table:
        return segment(rows["text"].to_pylist(), segmenter).append_column("row", rows["row"])

    numbered = pa.table({"text": texts, "row": np.arange(len(texts))})
    return Parcels.of(engine, numbered).map(kernel).collect().sort_by("row").drop_columns("row")


def _segment_new_texts(
    texts: pa.ChunkedArray, model: Hanlp, engine: Engine, workspace: Workspace
) -> pa.Table:
    """A neural model is slow enough that no text should meet it twice."""
    earlier = workspace.indexes.newest_first(WORD_CACHE)
    known = [item.table("words") for item in earlier if item.facts["model"] == model.fingerprint]
    new = pa.table({"text": pc.unique(texts)})
    for table in known:
        new = new.join(table.select(["text"]), "text", join_type="left anti")
    if len(new):
        known.append(_segment(new["text"], model, engine).append_column("text", new["text"]))
        facts = {"kind": WORD_CACHE, "name": "Words from HanLP", "model": model.fingerprint}
        workspace.indexes.add(facts, {"words": known[-1]})
    words = pa.concat_tables(known)
    return words.take(pc.index_in(texts, words["text"].combine_chunks()))

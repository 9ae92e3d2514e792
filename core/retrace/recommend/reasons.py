"""Why an item is on a list: the two families of features that raised its probability most."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from retrace.arrays.ragged import Ragged
from retrace.learn.model import Model
from retrace.recommend.features import family_of
from retrace.recommend.matrix_products import largest_terms, pulled
from retrace.recommend.stage_one import Batch

NOTHING_STANDS_OUT = "The best of the remaining candidates"
LEAST_LOG_ODDS = 0.1


def explain(
    batch: Batch, lists: Ragged, features: pa.Table, model: Model, items: pa.Table
) -> pa.Array:
    """A family speaks only where its sentence is true, and null otherwise."""
    stage, item = batch.stage, lists.values
    sentences = _about_attributes(batch, lists) | _about_history(batch, lists, items)
    statistics = stage.statistics
    sentences["popularity"] = _if(
        statistics.chosen[item] > statistics.chosen.mean(), "Widely chosen"
    )
    has_clicks = stage.shape.kind == "clicks" and not stage.shape.has_likes
    praise = "Often clicked when shown" if has_clicks else "Highly rated"
    sentences["quality"] = _if(statistics.mean_value[item] > statistics.group_value[-1], praise)
    sentences["none"] = pa.repeat(NOTHING_STANDS_OUT, len(item))

    families = np.array([family_of(name) for name in model.encoder.columns])
    credit = model.contributions(features) @ (families[:, None] == np.array(list(sentences)))
    credit[~np.array([said.is_valid() for said in sentences.values()], bool).T] = -np.inf
    credit[:, -1] = -np.finfo(float).max
    first, second = np.argsort(-credit, axis=1, kind="stable")[:, :2].T
    reasons, also = (pc.choose(family, *sentences.values()) for family in (first, second))
    worth_saying = credit[np.arange(len(credit)), second] > LEAST_LOG_ODDS
    reasons = pc.if_else(worth_saying, pc.binary_join_element_wise(reasons, also, ". "), reasons)
    return pc.if_else(stage.is_new[item], _joined("New. ", reasons), reasons)


def _about_attributes(batch: Batch, lists: Ragged) -> dict[str, pa.Array]:
    if not batch.groups.size:
        return {}
    statistics, labels = batch.stage.statistics, pa.array(batch.stage.attribute_groups.labels)
    groups, sentences = batch.groups[lists.owners], {}
    for family, lifts, opening in (
        ("attribute", statistics.item_lift, "Chosen more than usual by users with "),
        ("attribute words", statistics.content_lift, "Its title or category suits users with "),
    ):
        lift = lifts[groups, lists.values[:, None]]
        keenest = groups[np.arange(len(groups)), lift.argmax(axis=1)]
        sentences[family] = _joined(
            opening, labels.take(pa.array(keenest, mask=lift.max(axis=1) <= 0))
        )
    return sentences


def _about_history(batch: Batch, lists: Ragged, items: pa.Table) -> dict[str, pa.Array]:
    stage, everything = batch.stage, batch.history["all"]

    def naming(opening: str, positions: np.ndarray) -> pa.Array:
        named = items.select(["title", "id"]).take(pa.array(positions, mask=positions < 0))
        return _joined(opening, pc.coalesce(*named.columns).combine_chunks())

    def shares(terms: sparse.csr_array) -> np.ndarray:
        return pulled(everything @ terms, terms, lists) > 0

    alike = largest_terms(everything, stage.links.alike, lists)
    near = largest_terms(batch.history.get("lately", everything), stage.links.near, lists)
    return {
        "history": naming("Goes with ", alike),
        "recent": naming("Often chosen along with their recent ", near),
        "title": _if(shares(stage.content.words), "Its title shares words with their choices"),
        "category": _if(shares(stage.content.categories), "In a category that they choose"),
    }


def _if(holds: np.ndarray, sentence: str) -> pa.Array:
    return pc.if_else(holds, sentence, pa.scalar(None, pa.string()))


def _joined(opening: str, endings: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(opening, endings, "")

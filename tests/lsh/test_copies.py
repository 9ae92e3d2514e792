import numpy as np
import pyarrow as pa
import pytest

from retrace import Workspace
from retrace.arrays.dense import to_column
from retrace.lsh.copies import MOST_COPIES, content_hashes
from retrace.lsh.jaccard import Jaccard
from retrace.settings.similarity import JoinSettings
from tests.builders import as_dict, sets_of

CLOSE = JoinSettings(threshold=0.1, exact=True)


def points(prefix, *places):
    ids = [f"{prefix}{number}" for number in range(len(places))]
    return pa.table({"id": ids, "vector": to_column(np.array(places, float))})


def test_only_equal_items_hash_alike():
    rng = np.random.default_rng(0)
    sets = [frozenset(rng.integers(12, size=rng.integers(5)).tolist()) for _ in range(2000)]
    hashes = content_hashes(sets_of(sets), Jaccard()).tolist()
    assert len(set(zip(sets, hashes, strict=True))) == len(set(sets)) == len(set(hashes))


@pytest.mark.parametrize("spark", [None, pytest.param("local[2]", marks=pytest.mark.slow)])
def test_each_copy_in_a_large_group_is_listed_once_beside_the_first(tmp_path, spark):
    table = points("p", (9, 9), *[(0.0, 1), (-0.0, 1)] * 3000, (0, 1.0625), *[(5, 5)] * 3)
    found = Workspace(tmp_path, spark).vectors.pairs(table, "euclidean", CLOSE).table
    small_group = [("p6002", "p6003"), ("p6002", "p6004"), ("p6003", "p6004")]
    assert len(found) == 6003
    assert as_dict(found) == (
        {("p1", f"p{number}"): 0 for number in range(2, 6001)}
        | {("p1", "p6001"): 0.0625}
        | dict.fromkeys(small_group, 0)
    )


def test_against_another_input_every_copy_keeps_a_partner_there(tmp_path):
    many = MOST_COPIES + 1
    ours = points("a", *[(1, 1)] * many, *[(2, 2)] * many)
    theirs = points("b", (2, 2), *[(1, 1)] * many)
    found = Workspace(tmp_path).vectors.pairs(ours, "euclidean", CLOSE, against=theirs).table
    assert sorted(zip(found["id_a"].to_pylist(), found["id_b"].to_pylist(), strict=True)) == sorted(
        [(f"a{number}", "b1") for number in range(many)]
        + [("a0", f"b{number}") for number in range(2, many + 1)]
        + [(f"a{many + number}", "b0") for number in range(many)]
    )

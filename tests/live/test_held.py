import numpy as np
import pyarrow as pa
import pytest

from retrace.live import held as module
from retrace.live.held import Held
from retrace.store.mapped import load_mapped, save_mapped

SCHEMA = pa.schema({"lasting_key": "int64", "who": "string", "row": "int64"})


@pytest.mark.parametrize("seed", range(4))
def test_lookups_agree_with_a_plain_list_however_the_rows_came(seed, monkeypatch, tmp_path):
    monkeypatch.setattr(module, "SMALL_ROWS", 4)
    monkeypatch.setattr(module, "FULL_ROWS", 200)
    random, held, people = np.random.default_rng(seed), Held(SCHEMA, ["who"]), []
    for size in random.choice([1, 1, 1, 3, 40], 120):
        who = [f"p{n}" if n else None for n in random.integers(0, 9, size)]
        keys = len(people) + np.arange(size)
        held.add(pa.table({"lasting_key": keys, "who": pa.array(who, pa.string())}), len)
        people += who
    gone = random.choice(len(people), 30).tolist()
    held.replaced.update(held.having("lasting_key", pa.chunked_array([gone])).tolist())
    save_mapped(held, "stamp", path := tmp_path / "indexes/held")
    assert 1 < len(held.segments) < 12
    for each in (held, load_mapped("stamp", path)):
        found = each.take(each.having("who", pa.chunked_array([["p1", None, "p7", "nobody"]])))
        wanted = [at for at, who in enumerate(people) if who in ("p1", "p7") and at not in gone]
        assert found["lasting_key"].to_pylist() == wanted


def test_a_mapped_file_of_another_stamp_or_cut_short_counts_as_missing(tmp_path):
    save_mapped({"a": np.arange(1000)}, "one", path := tmp_path / "indexes/file")
    assert load_mapped("one", path)["a"].sum() == 499_500
    assert load_mapped("other", path) is None
    path.write_bytes(path.read_bytes()[:5000])
    assert load_mapped("one", path) is None

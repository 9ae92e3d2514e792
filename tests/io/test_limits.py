"""Small files that unpack to far more than the limits are refused before they are unpacked."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from retrace.errors import InputError
from retrace.io.tables import read_table
from tests.io.writers import as_parquet, workbook

MEMORY_BYTES, CPU_SECONDS = 2**30, 30
READ_UNDER_CAPS = f"""
import os, pathlib, resource, sys, threading, time, psutil
from retrace.errors import InputError
from retrace.io.tables import read_path

def watch():  # A cap on addresses would count what the allocators merely reserve.
    while psutil.Process().memory_info().rss < {MEMORY_BYTES}:
        time.sleep(0.01)
    os._exit(9)

resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
threading.Thread(target=watch, daemon=True).start()
for path in sys.argv[1:]:
    try:
        print(read_path(pathlib.Path(path)).table.shape)
    except InputError as error:
        print(error)
"""


def repeated(text, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])


def lines(records):
    return "\n".join(map(json.dumps, records)).encode()


def large_files():
    long = repeated("x" * 2**20, 50_000)
    in_lists = pa.ListArray.from_arrays(np.arange(0, 50_001, 1000, dtype=np.int32), long)
    wide = [[f"c{at}" for at in range(20)], *[["x" * 32_000] * 20] * 5_000]
    return {
        "dictionary.parquet": (as_parquet(pa.table({"a": long}), store_schema=False), "4,000 MB"),
        "categories.parquet": (as_parquet(pa.table({"a": long})), "4,000 MB"),
        "lists.parquet": (as_parquet(pa.table({"a": in_lists}), store_schema=False), "4,000 MB"),
        "shared.xlsx": (workbook({"data": wide}), "1,000 MB"),
        "objects.jsonl": ((b'{"a":' * 400 + b"1" + b"}" * 400 + b"\n") * 5_000, "32 deep"),
        "arrays.jsonl": ((b'{"a":' + b"[" * 400 + b"]" * 400 + b"}\n") * 5_000, "32 deep"),
        "abyss.jsonl": ((b'{"a":' * 99_999 + b"1" + b"}" * 99_999 + b"\n") * 2, "32 deep"),
        "fields.jsonl": (
            lines({f"a{n % 150}": {f"b{n // 150 % 120}": 1}} for n in range(60_000)),
            "mostly empty cells",
        ),
    }


def test_a_small_file_that_unpacks_past_a_limit_is_refused_within_caps(tmp_path):
    files = large_files()
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", READ_UNDER_CAPS, *files]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for message, (name, (_, limit)) in zip(said.splitlines(), files.items(), strict=True):
        assert name in message
        assert limit in message


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY"])
def test_texts_are_measured_as_decoded_whichever_way_parquet_shortens_them(encoding, monkeypatch):
    table = pa.table({"text": ["x" * 2**12] * 1_000})
    content = as_parquet(table, use_dictionary=not encoding, column_encoding=encoding)
    assert read_table("texts", content).table == table
    monkeypatch.setattr("retrace.io.limits.MAX_TOTAL_MB", 3)
    with pytest.raises(InputError, match="texts, unpacked, is over the limit"):
        read_table("texts", content)


def test_lists_of_objects_whose_keys_are_data_stay_text():
    records = [{"tags": [{f"tag{n}": 1}]} for n in range(3_000)]
    assert read_table("a.jsonl", lines(records)).table["tags"][7].as_py() == '[{"tag7": 1}]'

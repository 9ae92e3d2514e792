"""A URL gives the rows that the same files give as an upload, also when Spark parses them."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from retrace import ReadOptions, RetraceError, Workspace
from retrace.engine.frames import partition_by_number
from retrace.errors import describe
from retrace.io import inputs, values

NAMES = "id,name\n1,王芳在北京市开出租车\n2,李明是上海的一位司机\n"
ROWS = pa.table({"id": [1, 2], "fare": [7.5, 9.0]})
TIMES = pd.to_datetime(["2026-03-02 08:00:00.25", "1969-07-20 20:17:40.00"]).as_unit("ns")
FOLDERS = {
    "no endings": {"part-0": "id,fare\n1,7\n", "part-1": "id,fare\n2,9\n", "_SUCCESS": ""},
    "odd names": {"a [1] 100%20.csv": "id\n1\n", "王/b+{c,d}#.csv": "id\n2\n", "README.md": "Hi"},
    "other columns": {"a.csv": "id,fare\n1,7\n", "b.csv": "Fare;id;tip\n9;2;1\n", "c.csv": "id\n"},
    "encodings": {"a.csv": NAMES.encode("gbk"), "b.csv": NAMES.encode("utf-8-sig")},
    "Shift JIS": {"a.csv": "id,name\n1,東京のタクシー①\n2,さくら交通の運転手\n".encode("cp932")},
    "partitions": {"city=a%2Fb/day=01/a.csv": "id,fare\n1,7\n"},
    "late GBK": {"a.csv": (NAMES[:8] + "0,none\n" * 999 + NAMES[8:]).encode("gbk")},
    "UTF-16": {"a.txt": "id\tname\r\n1\tAna\r\n2\tRui\r\n".encode("utf-16")},
    "quotes": {"a.csv.gz": gzip.compress(b',id,note\r\n0,1,"a ""b""\n2,3,c"\r\n1,2,d\\\r\n')},
    "no header": {"a.csv": "1,7.5,3\n2,9.5,3\n", "b.csv": "3,1.5,3\n4,2.5,3\n"},
    "JSON Lines": {"a.json": '{"id": 1, "car": {"plate": "A"}}\n{"id": 2, "tip": 1.5}\n'},
    "other Parquet columns": {
        "a.parquet": ROWS.drop_columns("fare"),
        "b.parquet": ROWS.append_column("tip", [[1, 2]]),
    },
    "a codec's ending": {"a.parquet.gz": ROWS},
    "other Parquet types": {"a.parquet": ROWS, "b.parquet": ROWS.set_column(0, "id", [["a", "b"]])},
}


def write(folder, files):
    for name, content in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            (pyarrow.orc if name.endswith(".orc") else pq).write_table(content, file)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
    return f"file://{folder}"


def rows(data, engine, **options):
    """As text, in any order of rows and columns."""
    found = []
    for each in inputs.read_tables(data, ReadOptions(**options), engine):
        table = each.whole().table
        texts = {name.lower(): values.to_text(table[name]) for name in table.column_names}
        for row in pa.table(texts).to_pylist():
            found.append(json.dumps({k: v for k, v in row.items() if v}, sort_keys=True))
    return sorted(found)


@pytest.mark.slow
@pytest.mark.parametrize("files", FOLDERS.values(), ids=FOLDERS)
def test_spark_parses_the_rows_of_an_upload(spark_engine, all_large, tmp_path, files):
    url = write(tmp_path, files)
    assert rows(url, spark_engine) == rows(tmp_path, spark_engine) != []


def test_spark_fetches_files_whatever_their_names(spark_engine, tmp_path):
    url = write(tmp_path / "_export", FOLDERS["odd names"])
    assert rows(url, spark_engine) == ['{"id": "1"}', '{"id": "2"}']


@pytest.mark.parametrize(
    ("name", "content"),
    [("part-0", "id\n1\n"), ("part-0", pa.table({"id": [1]})), ("a.orc", pa.table({"id": [1]}))],
)
def test_partition_folders_are_columns(spark_engine, all_large, tmp_path, name, content):
    url = write(tmp_path, {f"driver=007/{name}": content, f"_temporary/0/{name}": content})
    assert rows(url, spark_engine) == ['{"driver": "007", "id": "1"}']


def test_nanosecond_timestamps_stay_times_and_long_ids_stay_ids(spark_engine, all_large, tmp_path):
    table = pa.table(
        {
            "id": [1772438400250000001, 2],
            "local.time": TIMES,
            "utc": TIMES.tz_localize("UTC"),
            "fixes": pa.array([[{"t": time, "n": 1}] for time in TIMES]).cast(
                pa.list_(pa.struct({"t": pa.timestamp("ns"), "n": pa.int64()}))
            ),
        }
    )
    found = inputs.read(write(tmp_path, {"a.parquet": table}), ReadOptions(), spark_engine)
    assert found.whole().table.to_pylist() == table.to_pylist()


@pytest.mark.parametrize("line", ["3,4,5,6", "3,4"])
def test_a_malformed_line_fails_whichever_columns_are_used(
    spark_engine, all_large, tmp_path, monkeypatch, line
):
    monkeypatch.setattr(inputs, "HEAD_ROWS", 5)
    url = write(tmp_path, {"a.csv": "id,fare,tip\n" + "1,2,3\n" * 500 + line})

    def read_ids():
        table = inputs.read(url, ReadOptions(), spark_engine)
        return table.split(lambda raw, _: [raw.table], 1, ["id"])[0].collect()

    with pytest.raises(Exception, match=r"MALFORMED|does not fit") as failure:
        read_ids()
    assert "does not fit its header" in describe(failure.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("Trips of May\nid,fare\n1,7\n2,9\n", "Remove any title"), (b"PK\x03\x04", "as Parquet")],
)
def test_what_spark_would_misread_is_refused(spark_engine, all_large, tmp_path, content, cause):
    with pytest.raises(RetraceError, match=cause):
        rows(write(tmp_path, {"a": content}), spark_engine)


@pytest.mark.parametrize("lister", ["engine", "spark_engine"])
@pytest.mark.parametrize(
    ("kind", "log", "data", "named"),
    [
        ("Delta", "_delta_log/0.json", "a.parquet", "t,1"),
        ("Delta", "_delta_log/0.json", "day=1/hour=2/a.parquet", "t,1/day=1/*/*.parquet"),
        ("Delta", "_delta_log/0.json", "a.parquet", ""),
        ("Iceberg", "metadata/v1.metadata.json", "data/day=1/a.parquet", "t,1"),
        ("Iceberg", "metadata/v1.metadata.json", "data/a.parquet", "t,1/data"),
        ("Hudi", ".hoodie/hoodie.properties", "a.parquet", "t,1"),
    ],
)
def test_the_files_of_a_table_are_refused(request, tmp_path, lister, kind, log, data, named):
    write(tmp_path / "t,1", {log: "{}", data: ROWS})
    with pytest.raises(RetraceError, match=f"{kind} table.*table:NAME"):
        rows(f"file://{tmp_path}/{named}", request.getfixturevalue(lister))


def test_a_table_that_would_end_with_the_process_is_refused_before_the_job(tmp_path):
    with pytest.raises(RetraceError, match="no metastore"):
        Workspace(tmp_path).fleet().scan(tmp_path / "unread.csv", out="table:scores")


@pytest.mark.parametrize("count", [1, 2, 7, 253])
def test_each_number_gets_a_partition_of_its_own(spark_engine, count):
    numbers = spark_engine.spark.range(count, numPartitions=1).selectExpr("int(id) as number")
    placed = partition_by_number(numbers, count, "number")
    found = np.array(placed.selectExpr("number", "spark_partition_id()").collect())
    assert found.tolist() == [[number, number] for number in range(count)]

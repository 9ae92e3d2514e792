"""Writing to a URL never deletes a file that Retrace did not write."""

import pyarrow.parquet as pq
import pytest

from retrace.errors import RetraceError
from retrace.io.locations import Location

NAMES = ["out.parquet", "o[2].parquet", "o{a,b}.parquet", "o\\*?.parquet", "o 1%20.parquet"]


def url(path):
    return Location(f"file://{path}")


def keep(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("keep me")
    return file


def three_rows(spark_engine, meanwhile=None):
    """Rows to write. A worker calls `meanwhile` while Spark is writing them."""

    def run(batches):
        meanwhile()
        yield from batches

    rows = spark_engine.spark.range(3, numPartitions=1)
    return rows.mapInArrow(run, rows.schema) if meanwhile else rows


@pytest.mark.parametrize(
    "file",
    [
        "out.parquet",
        "_out.parquet/keep.txt",
        *(f"out.parquet/{name}" for name in ("_notes.txt", ".notes", ".git/HEAD", "_SUCCESS")),
        "out.parquet/day/_notes.txt",
        "out.parquet/_temporary/0/part-0",
        *(f"{name}/{inside}" for name in NAMES for inside in ("keep.txt", "_notes.txt")),
        "d[1]/out.parquet/keep.txt",
    ],
)
def test_an_output_that_holds_any_file_is_refused(spark_engine, tmp_path, file):
    kept = keep(tmp_path / file)
    out = url(tmp_path / (file.partition(".parquet")[0] + ".parquet"))
    with pytest.raises(RetraceError, match="exists already"):
        out.write(three_rows(spark_engine))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [kept]
    assert kept.read_text() == "keep me"


def test_a_file_with_a_hidden_name_is_not_replaced(spark_engine, tmp_path):
    kept = keep(tmp_path / "_out.parquet")
    with pytest.raises(RetraceError):
        url(kept).write(three_rows(spark_engine))
    assert kept.read_text() == "keep me"


@pytest.mark.parametrize("name", NAMES)
def test_the_name_of_an_output_is_not_a_pattern(spark_engine, tmp_path, name):
    others = [keep(tmp_path / other / "keep.txt") for other in ("o2.parquet", "oa.parquet")]
    url(tmp_path / name).write(spark_engine.spark.range(3, numPartitions=2))
    assert len(pq.read_table(tmp_path / name)) == 3
    assert all(file.exists() for file in others)


def test_a_file_that_arrives_after_the_last_check_is_kept(spark_engine, tmp_path, monkeypatch):
    check_free = Location.check_free

    def check_and_lose_the_race(place, spark):
        check_free(place, spark)
        keep(tmp_path / "out.parquet/keep.txt")

    monkeypatch.setattr(Location, "check_free", check_and_lose_the_race)
    with pytest.raises(RetraceError, match="Something else wrote"):
        url(tmp_path / "out.parquet").write(three_rows(spark_engine))
    assert (tmp_path / "out.parquet/keep.txt").read_text() == "keep me"


def test_a_failed_write_keeps_what_arrived_meanwhile(spark_engine, tmp_path):
    notes = tmp_path / "out.parquet/_notes.txt"

    def arrive_and_fail():
        notes.write_text("keep me")
        raise OSError("No space left on device")

    with pytest.raises(RetraceError, match="disk is full"):
        url(notes.parent).write(three_rows(spark_engine, arrive_and_fail))
    assert list(notes.parent.iterdir()) == [notes]


def test_a_failed_write_can_be_run_again(spark_engine, tmp_path):
    out = tmp_path / "out.parquet"
    with pytest.raises(RetraceError, match="division by zero"):
        url(out).write(three_rows(spark_engine, lambda: 1 / 0))
    url(out).write(three_rows(spark_engine))
    assert len(pq.read_table(out)) == 3


def test_a_new_table_does_not_replace_the_files_in_its_folder(spark_engine, tmp_path):
    kept = keep(tmp_path / "scores/_notes.txt")
    spark_engine.spark.sql(f"CREATE DATABASE outputs LOCATION '{tmp_path}'")
    try:
        with pytest.raises(RetraceError, match="already exists"):
            Location("table:outputs.scores").write(three_rows(spark_engine))
        assert kept.read_text() == "keep me"
    finally:
        spark_engine.spark.sql("DROP DATABASE outputs CASCADE")

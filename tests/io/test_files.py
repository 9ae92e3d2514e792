import csv

import numpy as np
import pyarrow as pa
import pytest

from retrace.errors import RetraceError
from retrace.io import export
from retrace.io.tables import read_table
from retrace.io.values import ParseOptions, to_numbers, to_seconds


@pytest.mark.parametrize(
    "written",
    [
        ["1234.5", "-2"],
        ["$1,234.50", "($2)"],
        ["$1,234.50", "$(2.00)"],
        ["1.234,50 €", "2-"],
        ["EUR 1 234,5", "\N{MINUS SIGN}2"],
    ],
)
def test_numbers_are_read_as_people_write_them(written):
    np.testing.assert_equal(
        to_numbers(pa.array([*written, "n/a", ""])), [1234.5, -2, np.nan, np.nan]
    )


def test_valid_utf_8_is_never_read_as_anything_else():
    text = "id,a\nx1,\N{MINUS SIGN}1.5\nJosé,\N{MINUS SIGN}7.25\n"
    assert read_table("short.csv", text.encode()).table["id"].to_pylist() == ["x1", "José"]


def test_a_comma_that_could_be_either_is_not_guessed():
    with pytest.raises(RetraceError, match="`decimal`"):
        to_numbers(pa.array(["1,234"]))
    assert to_numbers(pa.array(["1,234"]), decimal=",") == [1.234]


def test_exported_text_stays_text_in_a_spreadsheet():
    content = export.to_csv(pa.table({"id": ["=1+1", "@x", "-5", "-a+b", "司机", None]}))
    rows = list(csv.reader(content.decode().splitlines()))
    assert rows == [["\ufeffid"], ["'=1+1"], ["'@x"], ["-5"], ["'-a+b"], ["司机"], []]


@pytest.mark.parametrize("name", ["trips.csv", "out.txt", "missing/out.csv", "logs/day.csv"])
def test_an_output_that_would_fail_or_destroy_the_input_is_refused_first(tmp_path, name):
    (tmp_path / "logs").mkdir()
    with pytest.raises(RetraceError):
        export.check_destination(tmp_path / name, [tmp_path / "trips.csv", tmp_path / "logs"])


def test_an_exported_header_stays_text_and_in_its_column():
    content = export.to_csv(pa.table({"=a": [1], 'b,"c"': [2]}))
    assert list(csv.reader(content.decode().splitlines())) == [["'=a", 'b,"c"'], ["1", "2"]]


@pytest.mark.parametrize(
    "written",
    [
        "2023-11-14T22:13:00Z",
        "2023/11/14 22:13",
        "14.11.2023 22:13:00",
        "11/14/23 10:13 PM",
        "14-Nov-2023 22:13",
        "Tue, 14 Nov 2023 22:13:00 GMT",
        "2023-11-15 06:13:00 GMT+8",
        "2023年11月14日 22时13分00秒",
        "2023/11/14 下午10:13:00",
        "20231114221300",
        "1699999980000",
    ],
)
def test_times_are_read_as_people_write_them(written):
    seconds = to_seconds(pa.array([written, written, ""]), ParseOptions())
    np.testing.assert_equal(seconds, [1_699_999_980, 1_699_999_980, np.nan])


def test_what_cells_show_counts_for_more_than_what_was_said_of_another_file():
    assert to_numbers(pa.array(["1.5", "1.500", "2,25"]), decimal=",").tolist() == [1.5, 1500, 2.25]
    days = to_seconds(pa.array(["1/2/1970", "1/13/1970"]), ParseOptions(day_first=True)) / 86_400
    assert days.tolist() == [1, 12]


def test_dates_that_may_begin_with_the_year_are_not_guessed():
    written = pa.array(["24/01/05", "24/01/20", "24/02/03"])
    with pytest.raises(RetraceError, match="`dates` year-first"):
        to_seconds(written, ParseOptions())
    seconds = to_seconds(written, ParseOptions(year_first=True))
    assert str(seconds.astype("datetime64[s]")[0]) == "2024-01-05T00:00:00"


def test_a_spreadsheets_day_numbers_are_dates_unless_seconds_are_expected():
    written = pa.array(["45322", "45322.25"])
    assert to_seconds(written, ParseOptions()).tolist() == [1_706_659_200, 1_706_680_800]
    assert to_seconds(written, ParseOptions(day_numbers=False)).tolist() == [45322, 45322.25]


@pytest.mark.parametrize("numbers", [1, 3])
def test_day_numbers_and_written_dates_may_share_a_column(numbers):
    written = pa.array(["45322.25"] * numbers + ["2024-01-31 06:00"] * 2)
    assert set(to_seconds(written, ParseOptions())) == {1_706_680_800}


def test_a_csv_written_in_parts_is_the_same(monkeypatch):
    table = pa.table({"id": ["a", "=b", "é", None, "e"], "vector": [[0.5, 1]] * 5})
    whole = export.to_csv(table)
    monkeypatch.setattr(export, "PART_ROWS", 2)
    assert export.to_csv(table) == whole

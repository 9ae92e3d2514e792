import csv

import numpy as np
import pyarrow as pa
import pytest

from core.errors import RetraceError
from core.files import export
from core.files.tables import read_table
from core.files.values import to_numbers


@pytest.mark.parametrize(
    "written",
    [
        ["1234.5", "-2"],
        ["$1,234.50", "($2)"],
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
    with pytest.raises(RetraceError, match="--decimal"):
        to_numbers(pa.array(["1,234"]))
    assert to_numbers(pa.array(["1,234"]), decimal=",") == [1.234]


def test_exported_text_stays_text_in_a_spreadsheet():
    content = export.to_csv(pa.table({"id": ["=1+1", "@x", "-5", "-a+b", "司机", None]}))
    rows = list(csv.reader(content.decode().splitlines()))
    assert rows == [["\ufeffid"], ["'=1+1"], ["'@x"], ["-5"], ["'-a+b"], ["司机"], []]


@pytest.mark.parametrize("name", ["trips.csv", "out.txt", "missing/out.csv"])
def test_an_output_that_would_fail_or_destroy_the_input_is_refused_first(tmp_path, name):
    with pytest.raises(RetraceError):
        export.check_destination(tmp_path / name, [tmp_path / "trips.csv"])

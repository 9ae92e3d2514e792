import csv
import gzip
import json
import random
import zipfile
from datetime import datetime, time

import numpy as np
import pandas as pd
import pytest

from retrace.errors import RetraceError
from retrace.io import limits
from retrace.io.mappings import Mappings
from retrace.io.sources import Source, sources_at
from retrace.io.tables import read_path, read_sources, read_table
from retrace.io.values import to_text
from retrace.settings.reading import ReadOptions
from tests.io.writers import as_csv, as_parquet, workbook, zipped

HEADER = ["id", "name", "amount"]
ROWS = [["007", "João, Jr", "1.5"], ["1372636858620000589", '张 "三"', "20"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def cells(raw):
    return [
        list(row) for row in zip(*(to_text(c).to_pylist() for c in raw.table.columns), strict=True)
    ]


def read(text, **options):
    content = text.encode() if isinstance(text, str) else text
    return read_sources([Source("file", content)], ReadOptions(**options))


CSV = as_csv([HEADER, *ROWS])
SAVED = {
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t"),
    "all quoted": as_csv([HEADER, *ROWS], delimiter=";", quoting=csv.QUOTE_ALL),
    "spaces before quotes": CSV.replace(b',"', b', "'),
    "a comma ends each row": CSV.replace(b"\r\n", b",\r\n"),
    "a comma ends each row of data": as_csv([HEADER, *([*row, ""] for row in ROWS)]),
    "a title of two cells": b"Exported,2024-01-31,\r\n" + CSV,
    "a row of units": as_csv([HEADER, ["", "", "EUR"], *ROWS]),
    "two files joined": as_csv([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "gzip": gzip.compress(CSV),
    "zip": zipped({"a/1.csv": as_csv([HEADER, ROWS[0]]), "a/2.json": json.dumps(RECORDS[1:])}),
    "zip from a Mac": zipped({"a.csv": CSV, "__MACOSX/._a.csv": b"\0", ".DS_Store": b"\0"}),
    "Parquet": as_parquet(RECORDS),
    "Excel": workbook({"data": [["Report"], [], HEADER, *ROWS]}),
    "Excel over two sheets": workbook({"1": [HEADER, ROWS[0]], "2": [HEADER, ROWS[1]]}),
    "JSON": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "JSON in an envelope": json.dumps({"ok": True, "result": {"items": RECORDS}}).encode(),
    "JSON by column": json.dumps(
        {name: {str(n): row[name] for n, row in enumerate(RECORDS)} for name in HEADER}
    ).encode(),
    "JSON split": json.dumps({"columns": HEADER, "data": ROWS}).encode(),
    "JSON with a schema": pd.DataFrame(RECORDS).to_json(orient="table").encode(),
    "Spark's folder": zipped(
        {f"t/amount={row[2]}/part.csv": as_csv([HEADER[:2], row[:2]]) for row in ROWS}
        | {"t/_temporary/0/amount=3/part.csv": as_csv([HEADER[:2], ["3", "uncommitted"]])}
    ),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(how):
    raw = read(SAVED[how])
    assert (raw.table.column_names, cells(raw)) == (HEADER, ROWS)


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("rows", [1, 2_000])
def test_utf_16_is_known_by_its_mark_in_any_script(order, rows):
    text = "\ufeffid\tname\r\n" + "1\t王小明的出租车🚕\r\n" * rows
    assert cells(read(text.encode(f"utf-16-{order}"))) == [["1", "王小明的出租车🚕"]] * rows


@pytest.mark.parametrize("seed", range(20))
def test_random_text_comes_back_from_any_separator(seed):
    rng = random.Random(seed)
    rows = [
        [
            str(n),
            "a" + "".join(rng.choices('ab é中,;|"\n', k=rng.randrange(12))) + "z",
            str(rng.random()),
        ]
        for n in range(rng.randrange(2, 30))
    ]
    assert cells(read(as_csv([HEADER, *rows], delimiter=rng.choice(",;|\t")))) == rows


@pytest.mark.parametrize(
    "text",
    [
        "1|24|M|technician|85711\n2|53|F|other|94043\n3|23|M|writer|T8H1N",
        "1|Toy (1995)|01-Jan-1995||http://a.b/c|0|1\n2|Eye, The (1995)|01-Jan-1995||http://a.b|1|0",
        'com.a.b\tA game, with cats\t[{level: 1, name: "x"}]\nc.d\tMaps\t[{level: 2, name: "y"}]',
        "1::Toy Story (1995)::Animation|Comedy\n2::Jumanji (1995)::Adventure|Fantasy",
        "37.75134 -122.39488 0 1213084687\n  37.75136   -122.39527 1 1213084659 ",
        "ann,red\nbob,blue\ncy,red",
    ],
)
def test_a_file_with_no_header_keeps_its_first_row(text):
    raw = read(text)
    assert len(raw.table) == len(text.splitlines())
    assert raw.table.column_names[:2] == ["column 1", "column 2"]


@pytest.mark.parametrize("header", [[], ["text"], ["App description"]])
@pytest.mark.parametrize(
    "texts",
    [
        ["离线地图。", "夜里的手电筒。", "记账软件。", "养猫,养狗。", "看书,只要1,000元。"],
        [
            "Maps, even when you are offline.",
            "Fast, and free for all to use!",
            "Cats, and dogs too.",
        ],
        ["A game with cats, dogs, and mice.", "A torch for the dark of night", "Maps; fast, free."],
    ],
)
def test_commas_in_a_single_column_of_text_separate_nothing(header, texts):
    for content in ("\n".join(header + texts), as_csv([text] for text in header + texts)):
        assert cells(read(content)) == [[text] for text in texts]


@pytest.mark.parametrize("separator", "\t,")
def test_a_stray_quote_is_text_and_swallows_no_row(separator):
    texts = ['"Never closed', "plain", '"Quoted" start', 'a 5" screen', '"Again']
    texts += ['a size of 12"'] * (separator == "\t")
    rows = [[str(n), text] for n, text in enumerate(texts)]
    assert cells(read("\n".join(map(separator.join, [["id", "text"], *rows])))) == rows


@pytest.mark.parametrize(("name", "encoding"), [("João", "cp1252"), ("张三", "gbk")])
def test_one_name_among_many_numbers_is_enough_to_tell_the_encoding(name, encoding):
    rows = "1,Li,2.5\n" * 9000
    raw = read(f"id,name,amount\n{rows}2,{name},3\n{rows}".encode(encoding))
    assert raw.table["name"][9000].as_py() == name


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("shift_jis", "駅までの道を案内します"),
        ("gbk", " ".join(f"粤B{letter}{number}" for letter in "ABCDEF" for number in range(99))),
        (
            "big5",
            "這個程式可以幫助您找到前往車站的路線並隨時叫計程車 提供今天的天氣和氣溫 "
            "記錄每日的收入與支出 讓家庭理財更輕鬆 夜間也能使用手電筒照亮回家的道路 "
            "閱讀各種書籍雜誌",
        ),
        ("cp1252", "Zoë paid €5 in São João"),
    ],
    ids=range(4),
)
def test_the_encoding_is_told_from_the_text(encoding, text):
    assert cells(read(f"id,text\n1,{text}\n".encode(encoding))) == [["1", text]]


@pytest.mark.parametrize("seed", range(12))
def test_valid_csv_is_read_as_written_whatever_its_texts_look_like(seed):
    rng = random.Random(seed)
    lines = [
        "",
        "",
        "NOTE:",
        "* maps, offline; free | fast",
        '"Best app", they say',
        "1,2,3",
        "a\tb",
    ]
    paragraphs = ("\n".join(rng.choices(lines, k=rng.randrange(400))) for _ in range(30))
    rows = [[str(n), f"About\n{text}."] for n, text in enumerate(paragraphs)]
    assert cells(read(as_csv([["id", "text"], *rows], delimiter=",;|\t"[seed % 4]))) == rows


@pytest.mark.parametrize("separator", "\t;")
def test_lists_of_one_length_are_not_cut_at_their_commas(separator):
    rows = [[f"a{n}", "1.5,2.5,3.5,4.5,5.5"] for n in range(50)]
    assert cells(read(as_csv([["id", "vector"], *rows], delimiter=separator))) == rows


def test_every_row_that_is_skipped_is_listed_with_its_line():
    raw = read("Sales,,\nExported today\n\nid,a,b\n1,2,3\nid,a,b\n4,5\n6,7,8\nTotal,9,11\n")
    assert raw.rejected.sort_by("line").select(["line", "cause"]).to_pydict() == {
        "line": [1, 2, 6, 7, 9],
        "cause": [
            *["Rows above the table"] * 2,
            "Repeated headers",
            "Rows with too many or too few cells",
            "A row of totals",
        ],
    }


def test_with_no_header_a_sparse_first_row_is_data():
    assert [row[0] for row in cells(read("1,,,\n2,5,6,7\n3,5,6,8\n4,5,6,9"))] == [*"1234"]


def test_whole_ids_that_pandas_made_floats_keep_their_digits():
    ids = [{"id": 123456789012.0}, {"id": float("nan")}, {"id": 0.5}]
    assert cells(read(as_parquet(ids))) == [["123456789012"], [None], ["0.5"]]


def test_options_override_what_is_detected():
    raw = read(
        "Иван;a,b\nЮлий;c,d".encode("cp1251"), encoding="cp1251", separator=",", header=False
    )
    assert cells(raw) == [["Иван;a", "b"], ["Юлий;c", "d"]]


def test_a_workbooks_numbers_and_times_are_written_out_and_other_sheets_are_named():
    rows = [["n", "at", "clock"], [123456789012345, datetime(2023, 11, 14, 22, 13), time(3, 4)]]
    content = workbook({"notes": [["read me"]], "data": rows})
    raw = read(content)
    assert cells(raw) == [["123456789012345", "2023-11-14 22:13:00", "03:04:00"]]
    assert raw.rejected["file"].to_pylist() == ["file/notes"]
    with pytest.raises(RetraceError, match="notes, data"):
        read(content, sheet="other")


def test_json_keeps_long_ids_flattens_objects_and_counts_bad_lines():
    raw = read('{"id": 9372636858620000589, "by": {"a": 1}}\n{"id": \n\n{"id": 1.5, "x": "y"}\n')
    assert raw.table.column_names == ["id", "by.a", "x"]
    assert cells(raw) == [["9372636858620000589", "1", None], ["1.5", None, "y"]]
    assert (raw.lines.tolist(), raw.rejected["line"].to_pylist()) == ([1, 4], [2])


def test_a_folder_is_one_table_whose_rows_know_their_file(tmp_path):
    files = {"a.csv": "id,n\n1,2\n3\n", "b.csv": "N,ID\n5,4\n", "c.csv": "id,n\n", "README": "Hi"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    raw = read_path(tmp_path)
    assert cells(raw) == [["1", "2"], ["4", "5"]]
    assert raw.row_ids().to_pylist() == [f"{tmp_path.name}/{name}.csv:2" for name in "ab"]
    account = raw.noting(raw.reject(np.array([False, True]), "Odd")).rejected.to_pylist()
    assert [(row["file"].split("/")[1], row["line"], row["content"]) for row in account] == [
        ("a.csv", 3, "3"),
        ("README", None, None),
        ("c.csv", None, None),
        ("b.csv", 2, "4,5"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.csv": "a,b\n1,2", "b.csv": "a,c\n1,2"}), "different tables"),
        (zipped({"t/1.csv": CSV, "t/_delta_log/0.json": "{}"}), "Delta"),
        (zipped({"README.md": "Hi"}), "no data files"),
        (zipped({"a.csv": CSV})[:-30], "damaged"),
        (gzip.compress(CSV)[:-9], "damaged"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))), "too deep"),
        (b"\xd0\xcf\x11\xe0 and no more", "no workbook"),
        (b'[{"a": 1}, {"a": }]', "not valid JSON"),
        (b"<?xml version='1.0'?><html/>", "not GPX"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "text, Excel or Parquet"),
        (b" \n\n", "empty"),
    ],
    ids=range(11),
)
def test_an_unusable_file_gets_a_message_that_names_the_cause(content, cause):
    with pytest.raises(RetraceError, match=cause):
        read(content)


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_MB * 2**20 + 1)
    with pytest.raises(RetraceError, match="limit of 2,000 MB"):
        next(sources_at([tmp_path]))
    with pytest.raises(RetraceError, match=r"A row .* 16 MB"):
        read(CSV + b"1,2," + b"x" * 2**25)
    with pytest.raises(RetraceError, match="column XFD and row 9,002"):
        read(workbook({"data": [HEADER, *[[]] * 9000, [None] * 16_383 + ["stray"]]}))
    monkeypatch.setattr(limits, "MAX_FILE_MB", 1)
    for packed in (gzip.compress(bytes(2**21)), zipped({"a": bytes(2**21)}, zipfile.ZIP_DEFLATED)):
        with pytest.raises(RetraceError, match="unpacked, is over the limit"):
            read(packed)


def test_a_mapping_is_recalled_only_by_the_same_tool_for_the_same_columns(tmp_path):
    mappings = Mappings(tmp_path, "trips")
    mappings.remember(read("a,b\n1,2"), {"id": "a", "driver": "", "rider": None})
    mappings.remember(read("1,2.5\n2,3.5"), {"id": "column 1"})
    assert mappings.recall(read_table("other", b"B;A\n3;4")) == {"id": "a", "driver": ""}
    assert mappings.recall(read("7,1.25\n7,1.5")) == {"id": "column 1"}
    assert mappings.recall(read("a,c\n1,2")) == mappings.recall(read("2.5,1\n3.5,2")) == {}
    assert Mappings(tmp_path, "fraud").recall(read("a,b\n1,2")) == {}


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("recommend/ml-100k/u.item", (1682, 24)),
        ("recommend/ml-100k/u.user", (943, 5)),
        ("recommend/ml-100k/u.data", (100_000, 4)),
        ("text/iflytek_apps.csv", (10_426, 4)),
    ],
)
def test_no_row_of_a_real_table_is_lost(real_data, name, shape):
    assert read_path(real_data / name).table.shape == shape

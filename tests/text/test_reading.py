import pyarrow as pa
import pytest

from retrace.errors import RetraceError
from retrace.io.raw import RawTable
from retrace.io.tables import read_table
from retrace.text.cleaning import Cleaning, funnel
from retrace.text.corpus import Corpus


def corpus_of(chosen=None, **columns):
    return Corpus.of(RawTable.of("apps", pa.table(columns)), chosen or {})


def stripped(text):
    return Cleaning().strip(pa.array([text]))[0].as_py()


def test_three_columns_with_no_header_and_unquoted_keys_are_read():
    listed = '[{level: 1, name: "金融理财"},{level: 2, name: "%s"}]'
    lines = [
        f'com.a.loan\t"小额贷款, 三分钟到账, 利息低"\t{listed % "借贷"}',
        f"com.b.book\t随手记下每一笔收入和支出\t{listed % '记账'}",
    ]
    rows = Corpus.of(read_table("apps.txt", "\n".join(lines).encode()), {}).rows
    assert rows["id"].to_pylist() == ["com.a.loan", "com.b.book"]
    assert rows["text"][0].as_py() == "小额贷款, 三分钟到账, 利息低"
    assert rows["categories"].to_pylist() == [["金融理财", "借贷"], ["金融理财", "记账"]]


@pytest.mark.parametrize(
    "cell",
    [
        "A|B",
        "A; B",
        '["A", "B"]',
        ["A", "B"],
        [{"name": "A"}, {"name": "B"}],
        "[{'name': 'A'}, {name: B}]",
    ],
)
def test_categories_are_read_in_any_usual_spelling(cell):
    assert corpus_of(text=["x"], category=[cell]).categories == ["A", "B"]


def test_a_category_typed_in_another_way_is_the_same_category():
    corpus = corpus_of(text=[*"abcd"], category=["loans", "Loans", "Loans", "LOANS."])
    assert corpus.categories == ["Loans"]


def test_two_long_columns_with_no_usual_name_are_asked_about():
    columns = {"one": ["a long text here"], "two": ["a long text there"]}
    with pytest.raises(RetraceError, match="`text`"):
        corpus_of(**columns)
    assert corpus_of({"text": "two"}, **columns).rows["id"].to_pylist() == ["1"]


def test_the_funnel_counts_each_row_under_the_first_rule_that_it_breaks():
    texts = [
        None,
        " ",
        "坏掉的?????文字在这里出现了",
        "English only here",
        "太短",
        "一段足够长的中文应用描述",
    ]
    corpus = corpus_of(text=[*texts, texts[-1]], category=[*"aaaaaab"])
    rows, dropped = Cleaning(chinese_only=True, categories=("a",)).apply(corpus)
    assert rows["line"].to_pylist() == [6]
    assert funnel(len(rows), dropped) == {
        "Read": 7,
        "Blank: 2 removed": 5,
        "Garbled: 1 removed": 4,
        "No Chinese: 1 removed": 3,
        "Too short: 1 removed": 2,
        "Another category: 1 removed": 1,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<b>Fast</b><br/>loans &amp; <a href="x">more</a>', "Fast loans & more"),
        ("Rates < 5% and > 2%", "Rates < 5% and > 2%"),
        ("Track your spending.\nWhat's new:\nBug fixes", "Track your spending."),
        ("See what's new in the markets today", "See what's new in the markets today"),
        ("随手记下每一笔收入和支出更新内容修复问题", "随手记下每一笔收入和支出"),
        ("更新内容修复了记账时的闪退问题", "更新内容修复了记账时的闪退问题"),
        ("Reads your feeds. Release notes: see them for any app.", None),
        ("A tool to write release notes: add items, then export them.", None),
        (
            "Track spending.\nChangelog:\n1.2 Faster\n\nNo ads at all.",
            "Track spending. No ads at all.",
        ),
        ("海量小说免费阅读每天更新内容还能离线下载并优化排版", None),
        ("订阅你喜欢的作者和专栏更新内容第一时间送达", None),
        ("随手记下每一笔收入和支出更新内容1.可以记外币", "随手记下每一笔收入和支出"),
        ("详见https://example.com/a?b=1或写信给help@example.com咨询", "详见 或写信给 咨询"),
    ],
)
def test_markup_and_boilerplate_go_and_the_rest_stays(text, expected):
    assert stripped(text) == (expected or text)

"""Strips markup and store boilerplate from descriptions, and drops those of no use."""

import html
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.io.findings import findings_by_cause
from retrace.io.values import Column
from retrace.settings.text import TextSettings
from retrace.text.corpus import Corpus, category_key
from retrace.text.words.segmenting import HAN

MAX_CHARS = 100_000
MALFORMED, WORDLESS, UNSAMPLED = "Malformed row", "No word kept", "Left on Spark"
RULES = [
    "Blank",
    "Garbled",
    "No Chinese",
    "Too short",
    f"Over {MAX_CHARS:,} characters",
    "Another category",
]
TAG = r"(?is)<(?:script|style)\b.*?</(?:script|style)>|<!--.*?-->|</?[a-z][a-z0-9]*(?:\s[^<>]*)?/?>"
ADDRESS = r"(?i)(?:https?://|www\.)[!#-&*-~]+|[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
# A changelog is a heading that a version, a numbered list or a word for a change follows. It ends
# with its paragraph. Stores glue the Chinese heading to the text, so the words before it must tell
# "is updated daily" from a heading: that mention is matched first, and kept.
CHINESE_HEADING = "(?:更新内容|更新日志|更新说明|新版变化)"
MENTION = (
    "(?:每[天日周月]|天天|实时|及时|随时|定[期时]|持续|不断|自动|同步|查看|了解|获取|推送|[会将的])"
    + CHINESE_HEADING
)
CHINESE_START = (
    rf"{CHINESE_HEADING}(?:[:\x{{ff1a}}\s]*(?:[1一][.、,\x{{ff0c}}]|v\d|\d+\.\d)|"
    r"(?:[^,\x{ff0c}。、][^。]{0,40}?)?"
    r"(?:修[复正改]|优化|新增|增加|提升|改[进善]|升级|解决|适配|更新了|版本|bug))"
)
ENGLISH_START = (
    r"(?:what['\x{2019}]?s new|change ?log|release notes|recent changes)[ *]*(?::|\r?\n)[\s*•#-]*"
    r"(?:v?\d+\.\d|bug\b|"
    r"(?:version|bug ?fix|fix|add|improve|update|minor|initial)(?:e?s|e?d|ments)?\b)"
)
SENTENCE_START = r"(?:^|[.!?。\n]|  )[ *#]*"
CHANGELOG = rf"(?is)({MENTION})|(?:{CHINESE_START}|({SENTENCE_START}){ENGLISH_START}).*?(\n\s*\n|$)"
GARBLED = r"\?{5}|\x{fffd}{3}|锟斤拷"


@dataclass(frozen=True)
class Cleaning:
    min_chars: int = TextSettings.min_chars
    chinese_only: bool = False
    categories: tuple[str, ...] = ()
    """If there are any, a description must have one of them."""
    strip_boilerplate: bool = True

    def apply(self, corpus: Corpus) -> tuple[pa.Table, pa.Table]:
        """The cleaned rows, and the place, `id` and `cause` of each dropped one."""
        rows = corpus.rows
        text = self.strip(rows["text"])
        length = pc.utf8_length(text).to_numpy()
        breaches = [
            length == 0,
            _matching(text, GARBLED),
            self.chinese_only & ~_matching(text, f"[{HAN}]"),
            length < self.min_chars,
            length > MAX_CHARS,
            ~self._in_categories(rows["categories"]),
        ]
        broken = np.select(breaches, range(len(RULES)), -1)
        unread = corpus.malformed
        dropped = [dropped_for(MALFORMED, unread.append_column("id", pa.nulls(len(unread), "str")))]
        dropped += [dropped_for(cause, rows.filter(broken == n)) for n, cause in enumerate(RULES)]
        cleaned = rows.set_column(rows.column_names.index("text"), "text", text)
        return cleaned.filter(broken < 0), pa.concat_tables(dropped)

    def strip(self, text: Column) -> Column:
        text = text.fill_null("")
        if self.strip_boilerplate:
            text = pc.replace_substring_regex(text, TAG, " ")
            text = pa.array(map(html.unescape, text.to_pylist()), pa.string())
            body = pc.replace_substring_regex(text, CHANGELOG, r"\1\2\3")
            # Where the changelog is all there is, it is better than nothing.
            text = pc.if_else(pc.less(pc.utf8_length(body), self.min_chars), text, body)
            text = pc.replace_substring_regex(text, ADDRESS, " ")
        return pc.utf8_trim_whitespace(pc.binary_join(pc.utf8_split_whitespace(text), " "))

    def _in_categories(self, categories: Column) -> np.ndarray:
        if not (wanted := set(map(category_key, self.categories))):
            return np.ones(len(categories), bool)
        lists = categories.to_pylist()
        return np.array([not wanted.isdisjoint(map(category_key, own)) for own in lists], bool)


def dropped_for(cause: str, rows: pa.Table) -> pa.Table:
    return rows.select(["file", "line", "id"]).append_column("cause", pa.repeat(cause, len(rows)))


def funnel(kept: int, dropped: pa.Table) -> dict[str, int]:
    """The rows read, and those left after each rule that removed any."""
    counts = count_causes(dropped)
    left = kept + counts.total()
    steps = {"Read": left}
    for cause in filter(counts.get, [MALFORMED, *RULES, WORDLESS, UNSAMPLED]):
        left -= counts[cause]
        steps[f"{cause}: {counts[cause]:,}" + " removed" * (cause != UNSAMPLED)] = left
    return steps


def count_causes(dropped: pa.Table) -> Counter[str]:
    return Counter({found.what: found.count for found in findings_by_cause(dropped, "cause", "")})


def _matching(text: Column, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))

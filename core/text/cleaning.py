"""Strips markup and store boilerplate from descriptions, and drops those of no use."""

import html
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.files.values import Column
from core.text.corpus import Corpus
from core.words.segmenting import HAN

MAX_CHARS = 100_000
MALFORMED = "Malformed row"
TAG = r"(?is)<(?:script|style)\b.*?</(?:script|style)>|<!--.*?-->|</?[a-z][a-z0-9]*(?:\s[^<>]*)?/?>"
ADDRESS = r"(?i)(?:https?://|www\.)[!#-&*-~]+|[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
# An English heading must end in a colon or a line: "see what's new in town" is no changelog.
CHANGELOG = (
    r"(?is)(?:更新内容|更新日志|更新说明|新版变化|"
    r"(?:what['\x{2019}]?s new|change ?log|release notes|recent changes)[ *]*(?::|\r?\n)).*"
)
GARBLED = r"\?{5}|\x{fffd}{3}|锟斤拷"


@dataclass(frozen=True)
class Cleaning:
    min_chars: int = 11
    chinese_only: bool = False
    categories: tuple[str, ...] = ()
    """If there are any, a description must have one of them."""
    strip_boilerplate: bool = True

    def apply(self, corpus: Corpus) -> tuple[pa.Table, pa.Table]:
        """The cleaned rows, and the place, `id` and `cause` of each dropped one."""
        rows = corpus.rows
        text = self.strip(rows["text"])
        length = pc.utf8_length(text).to_numpy()
        rules = {
            "Blank": length == 0,
            "Garbled": _matching(text, GARBLED),
            "No Chinese": self.chinese_only & ~_matching(text, f"[{HAN}]"),
            "Too short": length < self.min_chars,
            f"Over {MAX_CHARS:,} characters": length > MAX_CHARS,
            "Another category": ~self._in_categories(rows["categories"]),
        }
        broken = np.select(list(rules.values()), range(len(rules)), -1)
        unread = corpus.malformed
        dropped = [dropped_for(MALFORMED, unread.append_column("id", pa.nulls(len(unread), "str")))]
        dropped += [dropped_for(cause, rows.filter(broken == n)) for n, cause in enumerate(rules)]
        cleaned = rows.set_column(rows.column_names.index("text"), "text", text)
        return cleaned.filter(broken < 0), pa.concat_tables(dropped)

    def strip(self, text: Column) -> Column:
        text = text.fill_null("")
        if self.strip_boilerplate:
            text = pc.replace_substring_regex(text, TAG, " ")
            text = pa.array(map(html.unescape, text.to_pylist()), pa.string())
            body = pc.replace_substring_regex(text, CHANGELOG, "")
            # Where the changelog is all there is, it is better than nothing.
            text = pc.if_else(pc.less(pc.utf8_length(body), self.min_chars), text, body)
            text = pc.replace_substring_regex(text, ADDRESS, " ")
        return pc.utf8_trim_whitespace(pc.binary_join(pc.utf8_split_whitespace(text), " "))

    def _in_categories(self, categories: Column) -> np.ndarray:
        wanted = set(self.categories)
        return np.array([not wanted or bool(wanted & set(own)) for own in categories.to_pylist()])


def dropped_for(cause: str, rows: pa.Table) -> pa.Table:
    return rows.select(["file", "line", "id"]).append_column("cause", pa.repeat(cause, len(rows)))


def funnel(kept: int, dropped: pa.Table) -> dict[str, int]:
    """The rows read, and those left after each rule that removed any."""
    left = kept + len(dropped)
    steps = {"Read": left}
    for entry in pc.value_counts(dropped["cause"]).to_pylist():
        left -= entry["counts"]
        steps[f"{entry['values']}: {entry['counts']:,} removed"] = left
    return steps


def _matching(text: Column, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))

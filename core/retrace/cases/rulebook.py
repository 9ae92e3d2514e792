"""A fleet's rules, with every version of each."""

import json
from dataclasses import asdict, dataclass

import pandas as pd

from retrace.cases.verdicts import now, required_name
from retrace.errors import SettingError
from retrace.settings.cases import MODES, Condition, Rule
from retrace.store.database import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS rules (
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    definition TEXT NOT NULL,
    mode TEXT NOT NULL,
    author TEXT NOT NULL,
    saved TEXT NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE TABLE IF NOT EXISTS rule_hits (
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    day INTEGER NOT NULL,
    hits INTEGER NOT NULL,
    PRIMARY KEY (name, version, day)
);
"""
VERSIONS = """
SELECT rules.*, count(day) AS days, coalesce(sum(hits), 0) AS hits
FROM rules LEFT JOIN rule_hits USING (name, version) GROUP BY name, version ORDER BY name, version
"""


@dataclass(frozen=True)
class Rulebook:
    database: Database

    def versions(self) -> pd.DataFrame:
        """Each with its `rule`, `mode` and `author`, and its `hits` on the `days` that it ran."""
        versions = self.database.read(VERSIONS)
        return versions.assign(rule=[_rule(text) for text in versions.pop("definition")])

    def current(self) -> pd.DataFrame:
        return self.versions().drop_duplicates("name", keep="last")

    def save(self, rule: Rule, mode: str, by: str) -> int:
        """Returns the version. Saving what already stands adds none."""
        if mode not in MODES:
            raise SettingError(f"A rule is {', '.join(MODES)}.")
        definition, by = json.dumps(asdict(rule)), required_name(by)
        with self.database.transaction() as database:
            query = "SELECT * FROM rules WHERE name = ? ORDER BY version DESC"
            latest = database.execute(query, [rule.name]).fetchone()
            if latest and (latest["definition"], latest["mode"]) == (definition, mode):
                return latest["version"]
            version = latest["version"] + 1 if latest else 1
            row = [rule.name, version, definition, mode, by, now()]
            database.execute("INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?)", row)
            return version


def _rule(definition: str) -> Rule:
    saved = json.loads(definition)
    return Rule(**saved | {"conditions": [Condition(**each) for each in saved["conditions"]]})

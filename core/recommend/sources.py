"""The log, the users and the items: each in this process, or at a path or table for Spark."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from core.engine.places import Place
from core.engine.reading import LINE
from core.engine.sampled import Sampled, as_raw
from core.engine.session import Engine
from core.files.raw import RawTable
from core.recommend import columns
from core.recommend.in_place import check_catalogue, read_in_place
from core.recommend.log import Log
from core.recommend.reading import Reading, read_log, settle


@dataclass(frozen=True)
class Sources:
    log: RawTable | Sampled
    users: RawTable | Sampled | None
    items: RawTable | None

    @classmethod
    def of(
        cls,
        log: RawTable | Place,
        users: RawTable | Place | None,
        items: RawTable | Place | None,
        engine: Engine,
    ) -> "Sources":
        return cls(
            Sampled.at(log, engine) if isinstance(log, Place) else log,
            Sampled.at(users, engine) if isinstance(users, Place) else users,
            _catalogue(Sampled.at(items, engine)) if isinstance(items, Place) else items,
        )

    @contextmanager
    def opened(self, reading: Reading, engine: Engine) -> Iterator[Log]:
        """If the log or the users are on Spark, they are joined there."""
        log, users = self.log, self.users
        if isinstance(log, RawTable) and not isinstance(users, Sampled):
            yield read_log(log, users, self.items, reading)
            return
        if isinstance(log, RawTable):
            log = Sampled.of(log, engine)
        if isinstance(users, RawTable):
            users = Sampled.of(columns.with_known_headers(users), engine)
        form = settle(log.sample, users.sample if users else None, reading)
        with read_in_place(form, log, users, self.items) as whole:
            yield whole


def _catalogue(items: Sampled) -> RawTable:
    check_catalogue(items.count, items.sample.name)
    if items.count == len(items.sample.table):
        return items.sample
    return as_raw(items.sample.name, items.parcels.collect().sort_by(LINE))

"""What scoring trips and payments live has in common: retries, keeping up, and committing."""

import hashlib
import json
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import pandas as pd
import pyarrow as pa

import retrace
from retrace.cases.lists import ALLOWED
from retrace.cases.rules import Active
from retrace.cases.standing import BY_RULE, DRIVER, FiledCase, file_cases, retire_signals
from retrace.errors import InputError, RetraceError
from retrace.live.memory import LATEST_DAY, Memory
from retrace.settings.payments import DAY_S
from retrace.store.files import Watch
from retrace.store.fleets import FleetFolder
from retrace.store.history import KEY, ROWS, day_name
from retrace.store.journal import Entry, Row
from retrace.store.mapped import load_mapped, save_mapped
from retrace.store.reading import damage_report

AnyMemory = TypeVar("AnyMemory", bound=Memory)
LIVE = "Live"
"""The name of the file and of the delivery of whatever is scored live."""
# From these sizes on, a history is read again in the background, and is indexed into a file.
BACKGROUND_ROWS, LARGE_ROWS = 5_000, 50_000
logger = logging.getLogger("retrace")


class Judged(NamedTuple):
    """For each item, its reply and the row that it adds, if any. And what follows from them."""

    replies: list[Row]
    rows: list[Row | None]
    added: pa.Table
    cases: list[FiledCase]
    keys: list[int]
    """The items' lasting keys."""
    ended: pd.DataFrame | None = None
    """The signals that no longer hold, as `retire_signals` takes them."""


class LiveScorer(ABC, Generic[AnyMemory]):
    """Any number of threads and processes may each have one for the same fleet."""

    about: str
    history_name: str
    days: int
    """How far a score looks back."""

    def __init__(self, fleet: FleetFolder) -> None:
        self.fleet, self._journal, self._lock = fleet, fleet.journal.open(), threading.Lock()
        self._memory: AnyMemory | None = None
        self._renewal: Future[AnyMemory] | None = None
        self._unindexed: pa.Table | None = None
        self._watch, self._is_warm = Watch(), False

    @abstractmethod
    def empty_memory(self, generation: int) -> AnyMemory: ...

    @abstractmethod
    def name_of(self, item: Row) -> object:
        """Two items with one name may be versions of each other, so are not judged together."""

    @abstractmethod
    def judge(self, memory: AnyMemory, items: Sequence[Row], is_dry: bool) -> Judged: ...

    @abstractmethod
    def examples(self) -> list[Row]:
        """Valid items, dated now."""

    @abstractmethod
    def rule_cases(self, memory: AnyMemory, added: pa.Table) -> list[FiledCase]:
        """Those that the rules and the watch-list open, now that the fleet has these rows."""

    @property
    def memory(self) -> AnyMemory | None:
        """None while the history is being read."""
        return self._memory

    @property
    def is_ready(self) -> bool:
        return self._is_warm and self._memory is not None

    def score(self, items: Sequence[Row], is_dry: bool = False) -> list[Row]:
        """A reply for each valid item. Unless dry, it is in the history when this returns."""
        requests = [digest(self.about, item) for item in items]
        with self._up_to_date() as memory:
            replies = {} if is_dry else self._journal.replies(requests)
            waiting = {
                it: item for it, item in zip(requests, items, strict=True) if it not in replies
            }
            while waiting:
                first = {self.name_of(item): it for it, item in reversed(waiting.items())}
                turn = list(filter(set(first.values()).__contains__, waiting))
                self._index(memory)
                judged = self.judge(memory, [waiting.pop(it) for it in turn], is_dry)
                said = judged.replies if is_dry else self._commit(memory, turn, judged)
                replies |= zip(turn, said, strict=True)
        return [replies[it] | {"case_id": replies[it].get("case_id")} for it in requests]

    def keep_up(self) -> None:
        """Does now what the next score would have to do first."""
        with self._up_to_date() as memory:
            if not self._is_warm:  # Loads the compiled code, so that the first score is not slow.
                try:
                    self.judge(memory, self.examples(), is_dry=True)
                finally:
                    self._is_warm = True

    def check_day(self, memory: AnyMemory, day: int, name: str) -> None:
        if day < memory.first_day:
            held = f"the fleet's {self.about} from {day_name(memory.first_day)} on"
            raise InputError(f"{name}: live scoring holds {held}. Give earlier ones as a file.")

    def _commit(self, memory: AnyMemory, requests: Sequence[bytes], judged: Judged) -> list[Row]:
        """Cases come first. If the journal then fails, the caller is told, and a retry mends it."""
        cases = judged.cases
        if cases or judged.ended is not None or not self.fleet.exists:
            with self.fleet.committing(only_files=judged.ended is None) as database:
                if judged.ended is not None:
                    retire_signals(database, judged.ended)
                file_cases(database, cases)
        if self.active and len(judged.added) and (hits := self.rule_cases(memory, judged.added)):
            with self.fleet.committing(only_files=True) as database:
                file_cases(database, hits)
            cases = [*cases, *hits]
        entries = []
        ids = _case_ids(cases)
        for request, reply, row, key in zip(requests, *judged[:2], judged.keys, strict=True):
            case_id = ids.get(key) or ids.get(reply.get("driver_id") or "")
            case_id = None if reply["reasons"] == ALLOWED else case_id
            entries.append(Entry(request, reply | {"case_id": case_id}, row))
        memory.last_entry = self._journal.add(self.history_name, entries)
        self._unindexed = judged.added
        return [entry.reply for entry in entries]

    def _index(self, memory: AnyMemory) -> None:
        """The last rows are indexed after their reply, which so does not wait for that."""
        if self._unindexed:
            memory.replace_with(self._unindexed)
        self._unindexed = None

    @contextmanager
    def _up_to_date(self) -> Iterator[AnyMemory]:
        """The history is read with the journal open to others, since an erasure may be waiting."""
        with self._lock:
            while True:
                with self.fleet.journal.paused():
                    if (memory := self._memory) and self._catch_up(memory):
                        yield memory
                        break
                self._memory = self._renewal = self._unindexed = memory = None
                self._use(self._read_history(may_reuse=True))
            self._renew(memory)

    def _catch_up(self, memory: AnyMemory) -> bool:
        """False after an erasure or a withdrawal."""
        if memory.generation != self._journal.generation:
            return False
        self._index(memory)
        history = self.fleet.history(self.history_name)
        # The journal is read first, so that no row can pass from it into a delivery unseen.
        waiting, parts = self._journal.waiting(history.name, memory.last_entry), []
        if has_changed := self._watch.has_changed(self.fleet.changed_ns):
            parts = history.parts(memory.first_day, LATEST_DAY)
            # Days that have expired may serve for the minute that it takes to read the rest.
            is_unsaved = memory.is_saved and not self._index_file.exists()
            memory.is_stale |= is_unsaved or not memory.parts <= set(parts)
            self.lists, self.active = self.fleet.lists.entries(), Active.of(self.fleet, self.about)
        if parts or waiting.rows:
            memory.take_in(history, parts, waiting)
        if has_changed:
            self._watch.take_as_seen()
        return True

    def _renew(self, memory: AnyMemory) -> None:
        """Learns again once the history has grown. A large one goes on serving meanwhile."""
        if self._renewal and self._renewal.done():
            try:
                self._use(self._renewal.result())
            except (RetraceError, OSError, MemoryError) as error:
                logger.warning("The fleet's %s could not be read again: %s", self.about, error)
                memory.first_count = len(memory.held)  # It is tried again after more growth.
                memory.is_stale = memory.is_saved = False
            self._renewal = None
        elif (memory.is_stale or memory.is_outgrown) and not self._renewal:
            if len(memory.held) < BACKGROUND_ROWS:
                self._use(self._read_history())
            else:
                self._renewal = (pool := ThreadPoolExecutor(1)).submit(self._read_history)
                pool.shutdown(wait=False)

    def _use(self, memory: AnyMemory) -> None:
        self._memory, self._unindexed, self._watch = memory, None, Watch()
        if memory.damage:
            logger.warning("%s", damage_report(memory.damage))

    def _read_history(self, may_reuse: bool = False) -> AnyMemory:
        history, path = self.fleet.history(self.history_name), self._index_file
        with closing(self.fleet.journal.open()) as journal:
            with self.fleet.journal.paused():
                generation = journal.generation
            stamp = f"{_version_of_code()} {generation} {self.days}"
            saved = load_mapped(stamp, path) if may_reuse else None
            if saved and saved.parts <= set(history.parts()):
                return saved
            parts, waiting = history.parts(), self.fleet.journal.histories().get(history.name, 0)
            is_large = waiting + sum(it.rows for it in parts if it.holds == ROWS) >= LARGE_ROWS
            # No erasure may pass while a file is written that could hold the erased.
            with self.fleet.in_turn() if is_large else nullcontext():
                memory, today = self.empty_memory(generation), int(time.time() // DAY_S)
                memory.fill(history, journal.waiting(history.name), self.days + 2, today + 1)
                if is_large and not memory.damage:
                    memory = _mapped(memory, stamp, path)
        pa.default_memory_pool().release_unused()
        return memory

    @property
    def _index_file(self) -> Path:
        return self.fleet.indexes / self.history_name


def _mapped(memory: AnyMemory, stamp: str, path: Path) -> AnyMemory:
    """The same, but in a file: the next start is quick, and the system pages in what is used."""
    try:
        save_mapped(replace(memory, is_saved=True), stamp, path)
    except OSError as error:
        logger.warning("The live index stays in memory, since it cannot be saved: %s", error)
    return load_mapped(stamp, path) or memory


def digest(about: str, item: Row) -> bytes:
    text = json.dumps([about, item], sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _case_ids(cases: Sequence[FiledCase]) -> dict[int | str, str]:
    """By lasting key, a row's own flagged case or else one that shows it. By id, a driver's."""
    flagged = [case for case in cases if case.signals[0].score >= case.threshold]
    # A rule's case shows only the first of a busy driver's trips.
    ruled = [case for case in flagged if case.signals[0].detector.startswith(BY_RULE)]
    ids: dict[int | str, str] = {it.label: it.case_id for it in ruled if it.subject == DRIVER}
    ids |= {
        shown[KEY]: case.case_id
        for case in flagged
        if case.lasting_key is None
        for shown in case.signals[0].snapshots
    }
    return ids | {it.lasting_key: it.case_id for it in flagged if it.lasting_key is not None}


@cache
def _version_of_code() -> str:
    """An index holds Retrace's own objects, so it is good for one version of the source."""
    files = sorted(Path(retrace.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()

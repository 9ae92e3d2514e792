"""A fleet's stored trips, as rules and the random sample see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from retrace.cases.overview import RANDOM_SAMPLE
from retrace.cases.standing import SAMPLED, TRIP, FiledCase, FiledSignal, Snapshot, file_cases
from retrace.settings.cases import TRIPS
from retrace.store.fleets import FleetFolder
from retrace.store.history import KEY, Reader
from retrace.store.reading import conformed
from retrace.trips.scan.thresholds import ASSUMED_RATE
from retrace.trips.scan.versions import snapshots_of, trip_case, trip_schema

STORED_AS = {"id": "trip_id", "time": "start"}
MEASURES = pa.schema(dict.fromkeys(["length_m", "duration_s"], pa.float32()))


@dataclass(frozen=True)
class StoredTrips:
    fleet: FleetFolder
    simulated: bool
    about: str = TRIPS
    subject: str = TRIP

    def readers(self, days: range) -> list[Reader]:
        history = self.fleet.history(TRIPS)
        return history.readers(history.parts(days.start, days.stop - 1))

    def facts(self, reader: Reader, names: Sequence[str]) -> pa.Table:
        stored = [STORED_AS.get(name, name) for name in names]
        known = pa.unify_schemas([trip_schema(), MEASURES])
        facts = conformed(
            pa.schema(map(known.field, [KEY, *stored])), reader.read(stored or ["key"])
        )
        return facts.rename_columns([KEY, *names])

    def snapshots(self, reader: Reader, keys: np.ndarray) -> list[Snapshot]:
        return snapshots_of(reader.with_keys(keys))

    def case_on(self, signal: FiledSignal) -> FiledCase:
        return trip_case([signal], self.simulated)


def sample_for_review(source: StoredTrips, days: range, count: int, seed: int | None) -> list[str]:
    """Opens a case on each of some trips, drawn evenly from those of these days that have none."""
    random, readers = np.random.default_rng(seed), source.readers(days)
    flagged = source.fleet.cases.ids_by_key(TRIP, flagged=True)
    keys = [
        np.setdiff1d(source.facts(it, [])[KEY], np.array(list(flagged), np.int64)) for it in readers
    ]
    counts = np.array([len(it) for it in keys], np.int64)
    sizes = random.multivariate_hypergeometric(counts, min(count, counts.sum())) if keys else counts
    reason = "No detector flagged this trip. It was drawn at random, to estimate what they miss."
    cases = [
        replace(
            source.case_on(FiledSignal(SAMPLED, RANDOM_SAMPLE, ASSUMED_RATE, reason, [trip])),
            threshold=0.0,
        )
        for reader, own, size in zip(readers, keys, sizes, strict=False)
        for trip in (
            source.snapshots(reader, random.choice(own, size, replace=False)) if size else []
        )
    ]
    with source.fleet.committing() as database:
        file_cases(database, cases)
    return [case.case_id for case in cases]

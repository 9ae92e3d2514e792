"""What the detectors share that learn a fleet's habits: samples, measures and scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.evidence import Map
from retrace.cases.signals import Party, Signal
from retrace.engine.batches import Kernel
from retrace.trips.detectors.base import Detection
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.thresholds import ASSUMED_RATE, FLAGGED

Chosen = Callable[[pa.Table], np.ndarray]
# A sign that more of a delivery's trips show than this is a fault of the export, and no fraud.
WIDESPREAD_SHARE, WIDESPREAD_TRIPS = 0.2, 20


def numbers(trips: pa.Table, name: str) -> np.ndarray:
    """A column in double precision, with NaN for its nulls."""
    return trips[name].to_numpy().astype(float)


def looked_up(values: Mapping[int, float], keys: np.ndarray, otherwise: float) -> np.ndarray:
    if not values:
        return np.full(len(keys), otherwise)
    return np.array([values.get(key, otherwise) for key in keys.tolist()], float)


def is_usable(trips: pa.Table) -> np.ndarray:
    return trips["set_aside"].is_null().to_numpy()


def is_suspect(trips: pa.Table) -> np.ndarray:
    return trips["is_suspect"].to_numpy()


def has_any(names: Sequence[str], trips: pa.Table) -> np.ndarray:
    """Which trips have a value in at least one of these columns."""
    return np.any([trips[name].is_valid().to_numpy() for name in names], axis=0)


def count_trips(fleet: FleetTrips, chosen: Chosen) -> tuple[int, int]:
    """How many of the fleet's trips are chosen, and how many of those are suspects."""

    def count(trips: pa.Table) -> pa.Table:
        mask = chosen(trips)
        return pa.table({"all": [mask.sum()], "suspects": [(mask & is_suspect(trips)).sum()]})

    every, suspects = (pc.sum(each).as_py() for each in fleet.trips.map(count).collect().columns)
    return every, suspects


def map_suspects(fleet: FleetTrips, kernel: Kernel) -> pa.Table:
    """The kernel's results for the batches that hold a suspect. There must be one."""
    return fleet.trips.flat_map(
        lambda number, trips: [(number, kernel(trips))] if is_suspect(trips).any() else []
    ).collect()


def count_by_driver(trips: pa.Table, chosen: np.ndarray) -> pa.Table:
    """For each `driver_id`, the number of the chosen `trips`, and of the `suspects` among them."""
    some = trips.select(["driver_id", "is_suspect"]).filter(chosen)
    counts = some.group_by("driver_id", use_threads=False).aggregate(
        [([], "count_all"), ("is_suspect", "sum")]
    )
    return counts.rename_columns({"count_all": "trips", "is_suspect_sum": "suspects"})


def lots(trips: pa.Table) -> np.ndarray:
    """A number from 0 to 1 for each trip, random but always the same: a key is a hash already."""
    return (trips["key"].to_numpy() & (2**32 - 1)) / 2**32


def in_sample(trips: pa.Table, share: float) -> np.ndarray:
    return lots(trips) < share


def ranking_scores(strength: np.ndarray) -> np.ndarray:
    """Scores that keep the order of trips with no signal. A strength of 1 nearly makes a signal.

    They stay below the score of a trip that nothing could judge, and are tiny for a usual trip.
    """
    return ASSUMED_RATE / (1 + np.exp(8 * (1 - strength.clip(-2, 4))))


def is_widespread(found: int, judged: int) -> bool:
    return found >= WIDESPREAD_TRIPS and found > WIDESPREAD_SHARE * judged


def flagged_rows(signals: Sequence[Signal]) -> dict[int, float]:
    """The trips that these signals flag, each with its highest score."""
    scores: dict[int, float] = {}
    for signal in signals:
        rows = signal.flags if isinstance(signal.subject, Party) else (signal.subject,)
        for row in rows if signal.score >= FLAGGED else ():
            scores[row] = max(signal.score, scores.get(row, 0.0))
    return scores


def yielding_to(earlier: Sequence[Signal], signals: Sequence[Signal]) -> list[Signal]:
    """The same signals, changed so that a trip that is flagged already keeps its kind."""
    taken = flagged_rows(earlier)
    return [
        replace(each, flags=tuple(row for row in each.flags if row not in taken))
        if isinstance(each.subject, Party)
        else replace(each, score=min(each.score, taken.get(each.subject, 1.0)))
        for each in signals
    ]


def not_judged(*notes: str) -> Detection:
    return Detection([], _no_scores, notes=notes)


def _no_scores(trips: pa.Table) -> np.ndarray:
    return np.full(len(trips), np.nan)


def routes_map(trips: pa.Table, names: Sequence[str]) -> list[Map]:
    """A map with no moving cars, of those of the trips that have a route. None if none has."""
    drawn = np.flatnonzero(pc.list_value_length(trips["lon"]).to_numpy() > 1)
    still = np.empty(0), np.empty((len(drawn), 0), complex)
    return (
        [Map(trips.take(drawn), [names[int(each)] for each in drawn], *still)] if len(drawn) else []
    )

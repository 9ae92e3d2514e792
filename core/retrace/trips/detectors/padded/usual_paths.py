"""The model of honest paths: how sharply cars turn at speed, and where the fleet has driven.

It gives each fix the log-likelihood ratio of having been moved, against being where the car was.
A fix is known by the step that ends at it.
"""

from dataclasses import dataclass

import numpy as np

from retrace.trips.detectors.forgery.places import Totals, Visits, shrunk
from retrace.trips.detectors.forgery.steps import Steps, bins_of, compass_points

LANE_M, STREET_M, BLOCK_M, DISTRICT_M = 20.0, 60.0, 150.0, 400.0
GAP_BINS, PACE_BINS, BUSY_BINS, EXCESS_BINS = 9, 10, 9, 13
# The turns, in bins of 20 degrees, at a fix that has been moved by any amount.
MOVED_TURNS = np.array([3, 2.5, 2, 1.5, 1.2, 1, 1, 1, 1]) / 14.2
MOVED_M = (30.0, 400.0)
# Road, heading and speed tell partly the same thing.
ROAD_WEIGHT, HEADING_WEIGHT, SPEED_WEIGHT = 0.7, 0.5, 0.7
FIX_LIMIT, STANDING = 6.0, -0.3
WINDING = 0.15
LOG_COUNTS = np.log2(np.arange(256) + 1).astype(np.int64)


@dataclass(frozen=True)
class RoadMap:
    lanes: Visits
    streets: Visits
    districts: Visits
    blocks: Visits
    headings: Visits
    speeds: Totals
    mean_root_speed: float

    @classmethod
    def of(cls, steps: Steps) -> "RoadMap":
        middles, values = _middles(steps), _root_speeds(steps)
        return cls(
            Visits.of(steps, steps.ends, LANE_M),
            Visits.of(steps, steps.ends, STREET_M),
            Visits.of(steps, steps.ends, DISTRICT_M),
            Visits.of(steps, middles, BLOCK_M),
            Visits.of(steps, middles, BLOCK_M, compass_points(steps.headings)),
            Totals.of(middles, DISTRICT_M, np.zeros(len(steps), np.int8), values),
            float(values[1].mean()),
        )

    def road_cells(self, steps: Steps, moved: np.ndarray | None = None) -> np.ndarray:
        """How many other trips had a fix at the spot, by how many had one in the district."""
        busy = []
        for table in (self.districts, self.lanes, self.streets):
            own = table.slots(steps.ends)
            slots = own if moved is None else table.slots(steps.ends + moved)
            busy.append(LOG_COUNTS[table.by_others(steps, slots, own)])
        return busy[0] * 25 + np.minimum(busy[1], 4) * 5 + np.minimum(busy[2], 4)

    def heading_cells(self, steps: Steps, turned: np.ndarray | None = None) -> np.ndarray:
        """How many other trips passed this way, by how many passed at all."""
        middles = _middles(steps)
        block = self.blocks.slots(middles)
        own = slots = self.headings.slots(middles, compass_points(steps.headings))
        if turned is not None:
            slots = self.headings.slots(middles, compass_points(steps.headings + turned))
        this_way = LOG_COUNTS[self.headings.by_others(steps, slots, own)]
        return LOG_COUNTS[self.blocks.by_others(steps, block, block)] * BUSY_BINS + this_way

    def speed_cells(self, steps: Steps) -> np.ndarray:
        """How much faster than other trips it went, by their speed."""
        values, layers = _root_speeds(steps), np.zeros(len(steps), np.int8)
        count, total = self.speeds.of_others(steps, _middles(steps), layers, values)
        usual = shrunk(total, count, self.mean_root_speed, 4)
        excess = bins_of(2 * (values[1] - usual) + 4, EXCESS_BINS)
        return bins_of(2 * usual - 3, BUSY_BINS) * EXCESS_BINS + excess


@dataclass(frozen=True)
class UsualPaths:
    """The four tables hold log-likelihood ratios."""

    roads: RoadMap
    by_turn: np.ndarray
    by_road: np.ndarray
    by_heading: np.ndarray
    by_speed: np.ndarray

    @classmethod
    def learn(cls, mapped: Steps, fitted: Steps, finer: Steps) -> "UsualPaths":
        """Honest fixes are set against the same fixes, moved and turned at random."""
        roads, rng, moving = RoadMap.of(mapped), np.random.default_rng(0), fitted.is_moving
        turned = rng.uniform(0.4, 2 * np.pi - 0.4, len(fitted))
        moved = np.exp(
            rng.uniform(np.log(MOVED_M[0]), np.log(MOVED_M[1]), len(fitted))
            + 2j * np.pi * rng.random(len(fitted))
        )
        by_road, by_heading = (
            _contrast(cells(fitted)[moving], cells(fitted, change)[moving], columns)
            for cells, change, columns in (
                (roads.road_cells, moved, 25),
                (roads.heading_cells, turned, BUSY_BINS),
            )
        )
        turns = np.concatenate([_turn_cells(each)[each.is_corner] for each in (fitted, finer)])
        by_turn = np.log(MOVED_TURNS / _shares(turns, GAP_BINS * PACE_BINS, MOVED_TURNS, 5))
        speeds = _shares(roads.speed_cells(fitted), BUSY_BINS, np.full(EXCESS_BINS, 1 / 13), 5)
        faster = 2 / 3 * speeds + (np.arange(EXCESS_BINS) >= 4) / (3 * (EXCESS_BINS - 4))
        tables = (by_turn, by_road, by_heading, np.log(faster / speeds))
        return cls(roads, *(table.ravel().astype(np.float32) for table in tables))

    def evidence(self, steps: Steps) -> np.ndarray:
        return self.evidence_of_turns(steps, self._of_places(steps))

    def evidence_of_turns(self, steps: Steps, more: np.ndarray | float = 0.0) -> np.ndarray:
        is_corner = steps.is_corner
        nats = more + self.by_turn[_turn_cells(steps)] * is_corner
        return np.minimum(nats, np.where(is_corner, FIX_LIMIT, STANDING)) * ~steps.last

    def _of_places(self, steps: Steps) -> np.ndarray:
        heading = self.by_heading[self.roads.heading_cells(steps)] * steps.is_moving
        speed = self.by_speed[self.roads.speed_cells(steps)]
        on_the_way = HEADING_WEIGHT * heading + SPEED_WEIGHT * speed
        place = (on_the_way + steps.after(on_the_way)) / 2
        place += ROAD_WEIGHT * self.by_road[self.roads.road_cells(steps)] * steps.is_moving
        # A road that nobody else has taken adds no length as long as it runs straight.
        return np.minimum(place, place * np.minimum(1, _winding(steps) / WINDING))


def _middles(steps: Steps) -> np.ndarray:
    return (steps.starts + steps.ends) / 2


def _root_speeds(steps: Steps) -> np.ndarray:
    return np.array([np.ones_like(steps.gaps_s), np.sqrt(np.minimum(steps.speeds_m_s, 45))])


def _turn_cells(steps: Steps) -> np.ndarray:
    """The turn at each fix, by the longer gap and the lower speed on its two sides."""
    gaps = bins_of(np.log2(np.maximum(steps.gaps_s, steps.after(steps.gaps_s)) / 0.7), GAP_BINS)
    slower = np.minimum(steps.speeds_m_s, steps.after(steps.speeds_m_s))
    paces = bins_of(4 * np.log1p(slower / 3), PACE_BINS)
    turns = bins_of(abs(steps.turns) * (len(MOVED_TURNS) / np.pi), len(MOVED_TURNS))
    return (gaps * PACE_BINS + paces) * len(MOVED_TURNS) + turns


def _winding(steps: Steps) -> np.ndarray:
    """The share of the way that a short cut would save, over 2, 6 or 18 steps round each fix."""
    at, along_m = np.arange(len(steps)), np.cumsum(steps.lengths_m, dtype=float)
    begins, ends = steps.offsets[:-1].repeat(steps.counts), steps.offsets[1:].repeat(steps.counts)
    winding = np.zeros(len(steps), np.float32)
    for reach in (1, 3, 9):
        first, last = np.maximum(at - reach + 1, begins), np.minimum(at + reach, ends - 1)
        way_m = along_m[last] - along_m[first] + steps.lengths_m[first]
        saved = (way_m - abs(steps.ends[last] - steps.starts[first])) / (way_m + 20)
        winding = np.maximum(winding, saved.astype(np.float32))
    return winding


def _shares(cells: np.ndarray, rows: int, prior: np.ndarray, weight: int) -> np.ndarray:
    """How often each cell of a table occurs in its row. A rare row leans on the prior."""
    counts = np.bincount(cells, minlength=rows * prior.shape[-1]).reshape(rows, -1)
    return shrunk(counts, counts.sum(axis=1, keepdims=True), prior, weight)


def _contrast(honest: np.ndarray, changed: np.ndarray, columns: int) -> np.ndarray:
    theirs = _shares(changed, BUSY_BINS, np.full(columns, 1 / columns), 5)
    return np.log(theirs / _shares(honest, BUSY_BINS, theirs, 20))

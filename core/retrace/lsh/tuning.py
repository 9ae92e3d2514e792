"""Tries settings on a sample of sets, and projects what they would do on all of them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from retrace.arrays.ragged import Ragged
from retrace.arrays.tables import replaced
from retrace.errors import RetraceError
from retrace.io.threads import on_all_cores
from retrace.lsh.banding import Banding
from retrace.lsh.estimate import Spectrum, pair_scale, sample_rows
from retrace.lsh.family import table_keys
from retrace.lsh.jaccard import Jaccard, rarest_tokens
from retrace.lsh.join import JoinPlan, join_block, without_empty

# Timed once, and far enough apart to tell the costs of hashing, sorting and checking.
CALIBRATION = [
    (0.7, Banding(4, 32)),
    (0.7, Banding(40, 5)),
    (0.95, Banding(4, 1)),
    (0.9, Banding(1, 8)),
    (0.4, Banding(3, 3)),
    (0.4, Banding(24, 3)),
]
# Past these on the sample, a run would keep a slider waiting, and the formula stands in.
QUICK_PAIRS, QUICK_COLLISIONS = 200_000, 50_000_000
TIMED_CHECKS = 500_000
MAX_SWEPT_TABLES = 64
MAX_SWEPT_PAIRS = 5_000_000
SWEPT_HASHES = (2, 3, 4, 5, 6, 8, 12)
# The exact join counts as no slower if it takes at most this much longer.
AS_FAST_SHARE, AS_FAST_S = 0.25, 0.3


@dataclass(frozen=True)
class Trial:
    """One setting, measured on the sample. The exact join has no banding."""

    banding: Banding | None
    recall: float
    sample_s: float
    projected_s: float


@dataclass(frozen=True)
class Estimator:
    sample: pa.Table
    total_rows: int
    _runs: dict[JoinPlan, tuple[int, float]] = field(default_factory=dict, compare=False)
    """The pairs and the seconds of each join that has been run on the sample."""

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.sample, self.total_rows)

    def recall(self, plan: JoinPlan) -> float:
        """Recall with the join's own hashes, since pairs on one road collide together."""
        if plan.exact:
            return 1.0
        wanted = self.spectrum.count(plan.threshold) / self._growth[-1]
        if (
            not 0 < wanted < QUICK_PAIRS
            or self.spectrum.collisions(plan.banding) / self._growth[-1] > QUICK_COLLISIONS
        ):
            return self.spectrum.recall(plan.threshold, plan.banding)
        return min(1.0, self._run(JoinPlan.by_hand(plan.threshold, plan.banding))[0] / wanted)

    def pairs(self, plan: JoinPlan) -> int:
        """How many pairs the join will list."""
        return round(self.recall(plan) * self.spectrum.count(plan.threshold))

    def candidates(self, plan: JoinPlan) -> float:
        """How many pairs share a bucket. The exact join's buckets are the sets' rarest tokens."""
        if not plan.exact:
            return self.spectrum.candidates(plan.banding)
        offsets, keys = self._keys(plan)
        prefixes = replaced(self._filled, tokens=Ragged(offsets, keys.astype(np.int64)).to_arrow())
        scale = self._growth[-1]
        return float(Spectrum.of(prefixes, len(prefixes)).pairs.sum() * scale) if len(keys) else 0

    def seconds(self, plan: JoinPlan) -> float:
        """The projected processor time of the join, from costs measured on this machine."""
        if not plan.exact:
            return float(self._work(plan.threshold, plan.banding) @ self._unit_costs)
        excess = self.spectrum.count(plan.threshold) / self._growth[-1] / QUICK_PAIRS
        if excess > 2:  # Busy roads: time a part instead.
            part = sample_rows(self.sample, int(len(self.sample) / excess**0.5))
            return Estimator(part, self.total_rows).seconds(plan)
        join_block(self.sample[:100], plan)  # Loading the kernels is not part of it.
        return self._project_exact(plan.threshold, self._run(plan)[1])

    def sweep(self, threshold: float, recall: float) -> list[Trial]:
        """The exact join first, then bandings on both sides of the recall asked for."""
        if self.spectrum.count(threshold) / self._growth[-1] > MAX_SWEPT_PAIRS:
            raise RetraceError("Even the sample has too many pairs to sweep. Raise the threshold.")
        truth, exact_s = self._run(JoinPlan(threshold, exact=True))
        exact = Trial(None, 1.0, exact_s, self._project_exact(threshold, exact_s))

        def trial(banding: Banding) -> Trial:
            found, seconds = self._run(plan := JoinPlan.by_hand(threshold, banding))
            share = found / truth if truth else 1.0
            return Trial(banding, share, seconds, self.seconds(plan))

        return [exact, *on_all_cores(trial, self._swept(threshold, recall))]

    def _swept(self, threshold: float, recall: float) -> Iterator[Banding]:
        for hashes in SWEPT_HASHES:
            options = (Banding(tables, hashes) for tables in range(1, MAX_SWEPT_TABLES))
            enough = next(
                (b for b in options if self.spectrum.recall(threshold, b) >= recall), None
            )
            if enough:
                counts = {max(1, round(enough.tables * share)) for share in (0.5, 1, 1.4)}
                yield from (Banding(tables, hashes) for tables in sorted(counts))

    def largest_buckets(self, plan: JoinPlan, count: int = 10) -> list[np.ndarray]:
        """The sampled rows in each. A bucket that mostly repeats a larger one is passed over."""
        rows, keys = self._filled, self._keys(plan)
        distinct, sizes = np.unique(keys.values, return_counts=True)
        buckets: list[np.ndarray] = []
        largest = distinct[np.argsort(-sizes, kind="stable")[: 40 * count]]
        in_largest = np.isin(keys.values, largest)
        owners, values = keys.owners[in_largest], keys.values[in_largest]
        listed = np.zeros(len(rows), bool)
        for key in largest:
            members = owners[values == key]
            if len(members) > 1 and listed[members].mean() < 0.5 and len(buckets) < count:
                buckets.append(rows["row"].to_numpy()[members])
                listed[members] = True
        return buckets

    def bucket_size(self, rows: np.ndarray) -> tuple[int, int]:
        """Of all rows, how many are in the bucket of these sampled ones, and their pairs."""
        size = round(len(rows) * self._growth[0])
        if "against" not in self.sample.column_names:
            return size, size * (size - 1) // 2
        sides = self.sample["against"].to_numpy()[np.isin(self.sample["row"], rows)]
        theirs = round(sides.sum() * self._growth[0])
        return size, theirs * (size - theirs)

    def _run(self, settings: JoinPlan) -> tuple[int, float]:
        if settings not in self._runs:
            started = time.thread_time()
            self._runs[settings] = (
                len(join_block(self.sample, settings)),
                time.thread_time() - started,
            )
        return self._runs[settings]

    @cached_property
    def _filled(self) -> pa.Table:
        return without_empty(self.sample, Jaccard())

    def _keys(self, plan: JoinPlan) -> Ragged:
        """The buckets of each sampled set that is not empty."""
        sets = Jaccard().items(self._filled)
        if plan.exact:
            return rarest_tokens(sets, plan.threshold) if len(sets.values) else sets
        return Ragged.of_matrix(table_keys(Jaccard(), sets, plan.banding, plan.seed))

    def _work(self, threshold: float, banding: Banding) -> np.ndarray:
        """Rows, hashes, bucket entries, collisions, those past the sketch, and exact checks."""
        entries = self.total_rows * banding.tables
        collisions = [self.spectrum.collisions(banding, lowest) for lowest in (0, threshold - 0.05)]
        checks = self.spectrum.count(threshold - 0.05) * self.spectrum.recall(threshold, banding)
        hashes = entries * banding.hashes_per_table
        return np.array([self.total_rows, hashes, entries, *collisions, checks])

    @cached_property
    def _growth(self) -> np.ndarray:
        """How each kind of work grows from the sample to all rows."""
        rows, pairs = (
            self.total_rows / len(self.sample),
            pair_scale(len(self.sample), self.total_rows),
        )
        return np.array([rows] * 3 + [max(1, pairs)] * 3)

    @cached_property
    def _unit_costs(self) -> np.ndarray:
        from scipy.optimize import nnls  # No command needs it, and it is slow to import.

        work = np.array([self._work(*setting) for setting in CALIBRATION]) / self._growth
        if (excess := work[:, -1].max() / TIMED_CHECKS) > 2:  # Busy roads: time a part instead.
            part = sample_rows(self.sample, int(len(self.sample) / excess**0.5))
            return Estimator(part, self.total_rows)._unit_costs
        join_block(self.sample[:100], JoinPlan(1.0))  # Loading the kernels is not part of it.
        seconds = on_all_cores(lambda each: self._run(JoinPlan.by_hand(*each))[1], CALIBRATION)
        scale = work.max(axis=0) + 1
        return nnls(work / scale, seconds)[0] / scale

    def _project_exact(self, threshold: float, sample_s: float) -> float:
        sizes = np.bincount(self._keys(JoinPlan(threshold, exact=True)).values, minlength=1)
        # A similar pair meets under most of its rarest tokens.
        meetings = sizes.sum() / len(self.sample) * threshold
        checks = self.spectrum.count(threshold - 0.05) / self._growth[-1]
        work = [(sizes * (sizes - 1) / 2).sum(), checks * meetings, checks]
        pairwise_s = min(sample_s, self._unit_costs[-3:] @ work)
        return float((sample_s - pairwise_s) * self._growth[0] + pairwise_s * self._growth[-1])


def cheapest(trials: list[Trial], recall: float) -> Trial:
    """The quickest banding that reached the recall, or else the exact join."""
    enough = [trial for trial in trials if trial.banding and trial.recall >= recall]
    return min(enough, key=lambda trial: trial.projected_s, default=trials[0])


def exact_is_as_fast(trials: list[Trial], recall: float) -> bool:
    return (
        trials[0].projected_s
        <= (1 + AS_FAST_SHARE) * cheapest(trials, recall).projected_s + AS_FAST_S
    )

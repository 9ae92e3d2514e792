"""Traces that copy no earlier trip: those that a simulator invents, and real ones made longer.

Each style takes an honest trace, which it replaces. The `HELD_OUT` styles played no part in the
detectors' development, and are there to measure them on fraud that they have not seen.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from retrace.trips.simulator.disguises import Disguise, Trace, noise

ROAD_POINT_M = 15.0
LIMITS_M_S = np.array([20, 30, 50, 70, 90, 110]) / 3.6
LONGEST_S = 4 * 3_600


def invent(trace: Trace, rng: Generator) -> Trace:
    """The same road, as a GPS simulator drives it. It may take up to a third longer or shorter."""
    return cruise(trace, rng)


def pad(trace: Trace, rng: Generator) -> Trace:
    """The same trip on the same clock, made to measure 30-60% longer."""
    return zigzag(trace, rng)


class _Road:
    """The line that a trace follows, without its stops."""

    def __init__(self, trace: Trace) -> None:
        kept = [0]
        for fix, place in enumerate(trace.places):
            if abs(place - trace.places[kept[-1]]) >= ROAD_POINT_M:
                kept.append(fix)
        self.trace, self.points = trace, trace.part(np.array([*kept, len(trace.places) - 1]))
        self.along_m = _along_m(self.points.places)
        self.mean_m_s = max(3.0, self.along_m[-1] / np.ptp(trace.seconds))
        self.metres = np.linspace(0, self.along_m[-1], int(self.along_m[-1] / 5) + 3)

    def at(self, metres: np.ndarray) -> np.ndarray:
        return np.interp(metres, self.along_m, self.points.places)

    def by_time(self, speeds_m_s: np.ndarray, rng: Generator) -> Trace:
        """Driven with one speed for each second."""
        metres = np.append(0, np.cumsum(speeds_m_s))
        metres = metres[: np.searchsorted(metres, self.along_m[-1]) + 1]
        return self._recorded(np.arange(len(metres)), metres, rng)

    def by_place(self, speeds_m_s: np.ndarray, rng: Generator) -> Trace:
        """Driven with one speed for each of `metres`."""
        seconds = np.cumsum(np.gradient(self.metres) / speeds_m_s)
        return self._recorded(seconds - seconds[0], self.metres, rng)

    def _recorded(self, seconds: np.ndarray, metres: np.ndarray, rng: Generator) -> Trace:
        """On the honest trace's own clock, with up to 6 m of noise."""
        clock = np.append(0, np.cumsum(np.resize(self.trace.gaps_s, int(seconds[-1]) + 1)))
        clock = clock[: max(2, int(np.searchsorted(clock, seconds[-1], "right")))]
        places = self.at(np.interp(clock, seconds, metres))
        return Trace(places + noise(rng, len(clock), rng.uniform(0, 6)), clock)


def _along_m(places: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(abs(np.diff(places))))


def _smooth_noise(rng: Generator, count: int, width: float) -> np.ndarray:
    values = gaussian_filter1d(rng.normal(size=count), width, mode="wrap")
    return values * np.sqrt(2 * np.sqrt(np.pi) * width)


def cruise(trace: Trace, rng: Generator) -> Trace:
    road = _Road(trace)
    return road.by_time(np.full(LONGEST_S, road.mean_m_s * rng.uniform(0.8, 1.3)), rng)


def drifting(trace: Trace, rng: Generator) -> Trace:
    """The speed wanders by 10-30%."""
    road = _Road(trace)
    change = rng.uniform(0.1, 0.3) * _smooth_noise(rng, LONGEST_S, rng.uniform(5, 40))
    return road.by_time(road.mean_m_s * rng.uniform(0.9, 1.3) * np.exp(change), rng)


def traffic(trace: Trace, rng: Generator) -> Trace:
    """It brakes for bends, waits at lights that it places at random, and pulls away gently."""
    road = _Road(trace)
    before, here, after = (road.at(road.metres + shift_m) for shift_m in (-25, 0, 25))
    bend = abs(np.angle((after - here) * np.conj(here - before)))
    speeds = np.minimum(road.mean_m_s * rng.uniform(1.2, 1.7), 5 / (bend + 0.01))
    lights = rng.random(len(speeds)) < 5 / rng.uniform(600, 1_500)
    speeds[lights] = 5 / rng.uniform(10, 45, lights.sum())
    energy = 2 * 1.5 * road.metres  # At 1.5 m/s², the square of the speed grows by this much.
    squared = np.minimum.accumulate(speeds**2 - energy) + energy
    squared = np.minimum.accumulate((squared + energy)[::-1])[::-1] - energy
    return road.by_place(np.sqrt(squared), rng)


def waves(trace: Trace, rng: Generator) -> Trace:
    road = _Road(trace)
    swing = np.sin(2 * np.pi * (np.arange(LONGEST_S) / rng.uniform(60, 300) + rng.random()))
    return road.by_time(road.mean_m_s * (1 + rng.uniform(0.2, 0.6) * swing), rng)


def stop_and_go(trace: Trace, rng: Generator) -> Trace:
    """Runs of 40-150 s, each at a speed of its own, with a halt after each."""
    road, runs = _Road(trace), LONGEST_S // 50
    speeds = np.column_stack([rng.uniform(1.0, 1.6, runs) * road.mean_m_s, np.zeros(runs)])
    lasting_s = np.column_stack([rng.integers(40, 150, runs), rng.integers(10, 40, runs)])
    return road.by_time(gaussian_filter1d(speeds.repeat(lasting_s.ravel()), 3), rng)


def speed_limits(trace: Trace, rng: Generator) -> Trace:
    """Every 500 m, it takes the limit nearest to the speed at which the real car drove there."""
    road = _Road(trace)
    real = np.diff(road.along_m) / np.maximum(1, road.points.gaps_s)
    real = np.interp(road.metres, road.along_m[1:], real)
    stretch = (road.metres // 500).astype(int)
    means = np.bincount(stretch, real) / np.bincount(stretch)
    limits = LIMITS_M_S[abs(means[:, None] - LIMITS_M_S).argmin(axis=1)]
    return road.by_place(limits[stretch] * rng.uniform(0.8, 1), rng)


def erratic(trace: Trace, rng: Generator) -> Trace:
    """A new speed every 5-30 s, anywhere from a third to five thirds of the mean."""
    road, lasting_s = _Road(trace), rng.integers(5, 30)
    speeds = road.mean_m_s * rng.uniform(1 / 3, 5 / 3, LONGEST_S // lasting_s)
    return road.by_time(speeds.repeat(lasting_s), rng)


def borrowed(trace: Trace, rng: Generator) -> Trace:
    """A real car's speeds and stops, but at other places."""
    seconds = np.arange(trace.seconds[0], trace.seconds[-1] + 1)
    speeds = np.diff(np.interp(seconds, trace.seconds, _along_m(trace.places)))
    shifted = np.roll(speeds, int(len(speeds) * rng.uniform(0.25, 0.75)))
    return _Road(trace).by_time(shifted, rng)


def _lengthened(trace: Trace, edit: Callable[[float], Trace], rng: Generator) -> Trace:
    """The edit at the size, in metres, that adds 30-60% to the trace's length."""
    wanted_m, low_m, high_m = _along_m(trace.places)[-1] * rng.uniform(1.3, 1.6), 0.1, 20_000.0
    for _ in range(14):
        size_m = np.sqrt(low_m * high_m)
        is_short = _along_m(edit(size_m).places)[-1] < wanted_m
        low_m, high_m = (size_m, high_m) if is_short else (low_m, size_m)
    return edit(high_m)


def _sideways(trace: Trace, pattern: np.ndarray, rng: Generator) -> Trace:
    """Each fix but the ends is moved to the left in proportion to the pattern."""
    left = 1j * np.exp(1j * np.angle(np.gradient(trace.places)))
    left[[0, -1]] = 0
    return _lengthened(trace, lambda size_m: trace.moved(size_m * pattern * left), rng)


def _inserted(trace: Trace, fixes: np.ndarray, shape: np.ndarray, rng: Generator) -> Trace:
    """After each of these fixes, the car drives a closed shape, and the clock runs on meanwhile."""
    gap_s = np.median(trace.gaps_s)
    step_m = max(1.0, gap_s) * rng.uniform(8, 14)
    turns, along = np.exp(2j * np.pi * rng.random(len(fixes))), _along_m(shape)

    def edit(size_m: float) -> Trace:
        count = max(2, round(size_m * along[-1] / step_m))
        path = size_m * np.interp(np.linspace(0, along[-1], count + 2)[1:-1], along, shape)
        added = (trace.places[fixes, None] + turns[:, None] * path).ravel()
        places = np.insert(trace.places, fixes.repeat(count) + 1, added)
        gaps_s = np.insert(trace.gaps_s, fixes.repeat(count), gap_s)
        return Trace(places, trace.seconds).with_gaps(gaps_s)

    return _lengthened(trace, edit, rng)


def _some_fixes(trace: Trace, count: int, rng: Generator) -> np.ndarray:
    return np.sort(rng.permutation(len(trace.places) - 1)[:count])


def zigzag(trace: Trace, rng: Generator) -> Trace:
    return _sideways(trace, (-1.0) ** np.arange(len(trace.places)), rng)


def weave(trace: Trace, rng: Generator) -> Trace:
    """A wave to either side, 4-10 fixes long."""
    return _sideways(trace, np.sin(np.arange(len(trace.places)) * np.pi / rng.uniform(2, 5)), rng)


def loops(trace: Trace, rng: Generator) -> Trace:
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 40)) - 1
    return _inserted(trace, _some_fixes(trace, int(rng.integers(1, 4)), rng), circle, rng)


def spurs(trace: Trace, rng: Generator) -> Trace:
    """Three to five times, it swings out to one side and back."""
    pattern = np.zeros(len(trace.places))
    pattern[_some_fixes(trace, int(rng.integers(3, 6)), rng)] = 1
    width = max(0.5, 8 / max(1.0, np.median(trace.gaps_s)))
    return _sideways(trace, gaussian_filter1d(pattern, width) * width, rng)


def scatter(trace: Trace, rng: Generator) -> Trace:
    """Every fix is moved sideways by a random amount."""
    return _sideways(trace, rng.uniform(-1, 1, len(trace.places)), rng)


def blocks(trace: Trace, rng: Generator) -> Trace:
    """Twice, it goes round a square that need not be there."""
    return _inserted(trace, _some_fixes(trace, 2, rng), np.array([0, 1, 1 + 1j, 1j, 0]), rng)


def shuttle(trace: Trace, rng: Generator) -> Trace:
    """It runs back and forth along its own road, on the same clock."""
    along_m = _along_m(trace.places)
    swing = np.sin(np.arange(len(along_m)) * np.pi / rng.uniform(1.5, 4))

    def edit(size_m: float) -> Trace:
        return Trace(np.interp(along_m + size_m * swing, along_m, trace.places), trace.seconds)

    return _lengthened(trace, edit, rng)


def bulges(trace: Trace, rng: Generator) -> Trace:
    """Two stretches, each a fifth of the trip, are bent away from the road."""
    progress = np.linspace(0, 1, len(trace.places))
    starts, ways = rng.uniform([0, 0.5], [0.3, 0.8]), np.exp(2j * np.pi * rng.random(2))
    pattern = np.sin(np.pi * (5 * (progress[:, None] - starts)).clip(0, 1)) @ ways
    return _lengthened(trace, lambda size_m: trace.moved(size_m * pattern), rng)


def _named(*styles: Disguise) -> dict[str, Disguise]:
    return {style.__name__.replace("_", " "): style for style in styles}


INVENTED = _named(cruise, drifting, traffic, borrowed)
INVENTED_HELD_OUT = _named(waves, stop_and_go, speed_limits, erratic)
PADDED = _named(zigzag, weave, loops, spurs)
PADDED_HELD_OUT = _named(scatter, blocks, shuttle, bulges)

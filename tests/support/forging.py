"""Replaces trips of a fleet with forged or faulty ones, and scans the result."""

import tempfile
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator
from scipy.signal import lfilter

from retrace import ScanSettings, Workspace
from retrace.trips.geometry import DEGREE_M
from retrace.trips.simulator.disguises import Disguise, Trace, noise

COLUMNS = ["trip_id", "driver_id", "start_time", "fare", "lon", "lat", "t"]
SOURCE_FIXES, SOURCE_M, SOURCE_S, SOURCE_M_S = 15, 2_000, 7_000, 45


def frame_of(trips: pa.Table) -> pd.DataFrame:
    """With an empty `style`, which stands for honest."""
    columns = [name for name in COLUMNS if name in trips.column_names]
    return trips.select(columns).to_pandas().assign(style="")


def trace_of(trip: pd.Series) -> Trace:
    """In metres from its first fix."""
    east = (trip.lon - trip.lon[0]) * np.cos(np.radians(trip.lat[0]))
    return Trace(DEGREE_M * (east + 1j * (trip.lat - trip.lat[0])), trip.t.astype(float))


def with_trace(trip: pd.Series, trace: Trace) -> dict[str, np.ndarray]:
    lon = trip.lon[0] + trace.places.real / DEGREE_M / np.cos(np.radians(trip.lat[0]))
    lat = trip.lat[0] + trace.places.imag / DEGREE_M
    return {"lon": lon.round(6), "lat": lat.round(6), "t": trace.seconds}


def forge(
    fleet: pd.DataFrame,
    styles: Mapping[str, Disguise],
    each: int,
    seed: int,
    fixes: int = SOURCE_FIXES,
) -> pd.DataFrame:
    """Honest trips with so many fixes, 2 km and no wild fix give way to `each` of every style.

    Each gets a driver of its own, so that a change in its duration makes no overlap.
    """
    rng, wanted = np.random.default_rng(seed), list(styles) * each
    columns = {name: fleet[name].tolist() for name in fleet}
    for row in rng.permutation(np.flatnonzero(fleet["style"] == "")):
        if not wanted:
            break
        if len(columns["t"][row]) >= fixes and _suits(trace := trace_of(fleet.iloc[row])):
            style = wanted.pop()
            changes = with_trace(fleet.iloc[row], styles[style](trace, rng))
            for name, value in {**changes, "style": style, "driver_id": f"own {row}"}.items():
                if name in columns:
                    columns[name][row] = value
    return pd.DataFrame(columns)


def _suits(trace: Trace) -> bool:
    steps_m = abs(np.diff(trace.places))
    is_clean = (steps_m <= SOURCE_M_S * trace.gaps_s).all()
    return bool(is_clean and steps_m.sum() >= SOURCE_M and trace.seconds[-1] < SOURCE_S)


def edited(fleet: pd.DataFrame, edit: Disguise) -> pd.DataFrame:
    """Every trace after the same edit."""
    rng = np.random.default_rng(0)
    traces = [with_trace(trip, edit(trace_of(trip), rng)) for _, trip in fleet.iterrows()]
    return fleet.assign(**pd.DataFrame(traces, fleet.index))


def table_of(fleet: pd.DataFrame) -> pa.Table:
    clocks = [np.asarray(seconds, float) for seconds in fleet.t]
    return pa.Table.from_pandas(fleet.drop(columns="style").assign(t=clocks), preserve_index=False)


def scanned(fleet: pd.DataFrame) -> pd.DataFrame:
    """Each trip's scores, with its `style`."""
    with tempfile.TemporaryDirectory() as folder:
        run = Workspace(folder).fleet().scan(table_of(fleet), ScanSettings(history_days=0))
        return run.scores.to_pandas().assign(style=fleet["style"].to_numpy())


def _noisy(spread_m: float, memory: float = 0.0) -> Disguise:
    def edit(trace: Trace, rng: Generator) -> Trace:
        error = noise(rng, len(trace.places), spread_m * np.sqrt(1 - memory**2))
        return trace.moved(lfilter([1], [1, -memory], error))

    return edit


def _wild(count: int) -> Disguise:
    def edit(trace: Trace, rng: Generator) -> Trace:
        error = np.zeros(len(trace.places), complex)
        error[rng.choice(len(error), count)] = noise(rng, count, 600)
        return trace.moved(error)

    return edit


def _towers(trace: Trace, rng: Generator) -> Trace:
    """Towers stand about 500 m apart, and the phone does not always take the nearest."""
    cells = np.round((trace.places + noise(rng, len(trace.places), 150)) / 500)
    aside = np.sin(13 * cells.real + 78 * cells.imag) + 1j * np.sin(4 * cells.real + 8 * cells.imag)
    return Trace(500 * cells + 200 * aside, trace.seconds)


def _rounded(trace: Trace, _rng: Generator) -> Trace:
    return Trace(np.round(trace.places / 30) * 30, trace.seconds)


FAULTS: dict[str, Disguise] = {
    "10 m of noise": _noisy(10),
    "30 m of noise": _noisy(30),
    "40 m of drift": _noisy(40, 0.7),
    "one wild fix": _wild(1),
    "two wild fixes": _wild(2),
    "cell towers": _towers,
    "rounded to 30 m": _rounded,
}
"""What happens to honest trips."""

"""The evidence of one or more trips beside each other: a map, their speeds and a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Chart, Evidence, Map, Table, Text
from retrace.trips.detectors.common import routes_map
from retrace.trips.detectors.wording import distance, duration
from retrace.trips.geometry import traces_of, unwrapped
from retrace.trips.measures import apart_m, places_along, times_s
from retrace.trips.scan.projection import flatten
from retrace.trips.tracks import SECONDS, Tracks, places_at

MAX_MOMENTS = 200
Clock = Callable[[np.ndarray], np.ndarray]


def tracks_of(trips: pa.Table) -> Tracks:
    """A few trips in metres, on one flat map."""
    traces = traces_of(trips)
    return flatten(traces, np.full(len(trips), np.round(traces.lon[0] + 1j * traces.lat[0])))


def one_after_another(trips: pa.Table, names: list[str]) -> list[Evidence]:
    """Two trips with the gap between them, for when their cars cannot be shown moving together."""
    seconds, places = times_s(trips), places_along(trips, 0, 1)
    first, second = np.argsort(seconds[0], kind="stable")
    gap_s = seconds[0, second] - seconds[1, first]
    text = f"The trips overlap for {duration(seconds[1].min() - seconds[0].max())}."
    if gap_s >= 0:
        gap_m = float(apart_m(places[1, first], places[0, second]))
        text = f"The gap is {distance(gap_m)} in a straight line, in {duration(gap_s)}."
    known = trips.select(["trip_id", "driver_id", "rider_id"]).to_pandas().fillna("")
    table = {"": names, "Trip": known.trip_id, "Driver": known.driver_id, "Rider": known.rider_id}
    for name, moments_s in zip(["Start (UTC)", "End (UTC)"], seconds, strict=True):
        table[name] = pd.to_datetime(moments_s, unit="s").strftime("%d %b %H:%M:%S")
    return [Text(text), *routes_map(trips, names), Table(pd.DataFrame(table))]


@dataclass(frozen=True)
class SideBySide:
    trips: pa.Table
    """The subject of a signal, and the trips to show with it."""
    names: list[str]
    clocks: Sequence[Clock] = ()
    """From the subject's seconds to each other trip's. Without one, trips run by the real clock."""

    def evidence(self, more: Mapping[str, tuple[list[str], str]] = {}) -> list[Evidence]:
        """`more` adds columns to the table, each with its cells and what it means."""
        tracks = tracks_of(self.trips)
        own_s = tracks.track(0)[:, SECONDS].astype(float)
        moments_s = np.unique(own_s[:: len(own_s) // MAX_MOMENTS + 1])
        positions, speeds = [], {}
        for trip, name in enumerate(self.names):
            track, seconds = tracks.track(trip), self._seconds(trip, moments_s)
            running = abs(seconds - seconds.clip(track[0, SECONDS], track[-1, SECONDS])) < 3
            places = np.where(running, places_at(track, seconds), np.nan)
            speeds[name] = 3.6 * abs(np.diff(places)) / np.diff(moments_s)
            _, lon, lat, fixes_s = traces_of(self.trips.slice(trip, 1))
            lon = unwrapped(lon, self.trips["lon"][0][0].as_py())
            positions.append(np.interp(seconds, fixes_s, lon + 1j * lat))
        known = self.trips.select(["trip_id", "driver_id", "start"]).to_pandas()
        table = {"": self.names, "Trip": known.trip_id, "Driver": known.driver_id}
        table["Start (UTC)"] = known.start.dt.strftime("%d %b %H:%M")
        table |= {name: pd.Series(cells) for name, (cells, _) in more.items()}
        minutes = (moments_s[1:] + moments_s[:-1]) / 120
        return [
            Map(self.trips, self.names, moments_s, np.array(positions)),
            Chart("Minutes into this trip", "Speed (km/h)", minutes, speeds),
            Table(
                pd.DataFrame(table).fillna(""),
                {name: meaning for name, (_, meaning) in more.items()},
            ),
        ]

    def _seconds(self, trip: int, own_s: np.ndarray) -> np.ndarray:
        if 0 < trip <= len(self.clocks):
            return self.clocks[trip - 1](own_s)
        start_s = self.trips["start"].cast(pa.int64()).fill_null(0).to_numpy() / 1000
        return own_s + start_s[0] - start_s[trip]

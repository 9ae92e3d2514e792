"""The detectors of invented and padded traces, on real fleets with and without planted fraud."""

import sys
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.random import Generator

from benchmarks.common import CITIES, heading, real_trips, row
from retrace import DemoSettings
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.scan.thresholds import FLAGGED
from retrace.trips.simulator import forgeries
from retrace.trips.simulator.disguises import Trace
from retrace.trips.simulator.fleet import simulate_fleet
from tests.support.forging import FAULTS, SOURCE_FIXES, edited, forge, frame_of, scanned, trace_of
from tests.support.planting import average_precision

SEED = 23
NAMES = ("invented", "padded")
STYLES = {
    "invented": (forgeries.INVENTED, forgeries.INVENTED_HELD_OUT),
    "padded": (forgeries.PADDED, forgeries.PADDED_HELD_OUT),
}
PLANTED_SHARE = 0.01  # Of a fleet, for each detector.
cpu_s: dict[str, float] = {}


@cache
def real(name: str) -> pd.DataFrame:
    return frame_of(pq.read_table(real_trips(name)))


def truth_of(city: str) -> pd.DataFrame:
    path = real_trips(f"mixed/{city}").with_name(f"{city}_truth.csv")
    truth = pd.read_csv(path, dtype=str).set_index("trip_id")
    return truth.reindex(real(f"mixed/{city}").trip_id).fillna("").reset_index()


def honest(city: str) -> pd.DataFrame:
    return real(f"mixed/{city}")[truth_of(city).kind == ""].reset_index(drop=True)


def figures(scores: pd.DataFrame, name: str, styles: list[str], among: pd.Series) -> str:
    """Average precision and recall for these styles, against the trips that `among` marks."""
    planted = scores["style"].isin(styles)
    score = scores[f"score_{name}"].fillna(0)
    precision = average_precision(planted[planted | among], score[planted | among])
    return f"{precision:.2f} / {(score[planted] >= FLAGGED).mean():.2f}"


def flags(scores: pd.DataFrame) -> list[int]:
    return [int((scores[f"score_{name}"] >= FLAGGED).sum()) for name in NAMES]


def mixed() -> None:
    heading("The mixed fleets: average precision / recall", "Detector", "Style", *CITIES)
    truths = [truth_of(city) for city in CITIES]
    runs = [
        scanned(real(f"mixed/{city}").assign(style=truth["style"]))
        for city, truth in zip(CITIES, truths, strict=True)
    ]
    for name in NAMES:
        styles = sorted(set(truths[0]["style"][truths[0].kind == name]))
        row(
            name,
            "all",
            *(figures(each, name, styles, ~each["style"].isin(styles)) for each in runs),
        )
        for style in styles:
            row("", style, *(figures(each, name, [style], each["style"] == "") for each in runs))


def own_styles() -> None:
    """Phones and the simulated city have true roads. Forgeries there cut no corners."""
    fleets = {city: (honest(city), 0) for city in CITIES}
    fleets |= {name: (real(f"phones/{name}"), 0) for name in ("joinville", "geolife")}
    city = frame_of(simulate_fleet(DemoSettings(6_000, SEED, 1, replay_share=0)))
    fleets |= {f"simulated, {gap_s} s": (city, gap_s) for gap_s in (15, 60)}
    for held_out, title in enumerate(("Styles used in development", "Held-out styles")):
        runs = [_with_styles(*fleet, held_out) for fleet in fleets.values()]
        heading(f"{title}: average precision / recall", "Detector", "Style", *fleets)
        for name in NAMES:
            styles = list(STYLES[name][held_out])
            for label, some in [("all", styles), *((style, [style]) for style in styles)]:
                cells = [figures(each, name, some, each["style"] == "") for each in runs]
                row(name * (label == "all"), label, *cells)


def _with_styles(fleet: pd.DataFrame, thinned_s: int, held_out: int) -> pd.DataFrame:
    """A trace is invented before it is thinned, and padded afterwards."""
    each = max(4, round(len(fleet) * PLANTED_SHARE / 4))
    fleet = forge(fleet, STYLES["invented"][held_out], each, SEED, SOURCE_FIXES * max(1, thinned_s))
    if thinned_s:
        fleet = edited(
            fleet,
            lambda trace, _: trace.part(
                np.unique(trace.seconds // thinned_s, return_index=True)[1]
            ),
        )
    return scanned(forge(fleet, STYLES["padded"][held_out], each, SEED + 1))


def planners() -> None:
    routes = real("seoul_route_planner")

    def route(_trace: Trace, rng: Generator) -> Trace:
        return trace_of(routes.iloc[rng.integers(len(routes))])

    def on_clock(trace: Trace, rng: Generator) -> Trace:
        planned, gap_s = route(trace, rng), np.median(trace.gaps_s)
        return planned.at(np.arange(0, max(planned.seconds[-1], 2 * gap_s), gap_s))

    styles = {"moved into the city": route, "and on the fleet's clock": on_clock}
    runs = []
    for city in CITIES:
        fleet, some = forge(honest(city), styles, 50, SEED), routes.sample(50, random_state=SEED)
        some = some.assign(style="as they are", trip_id="route " + some.trip_id.astype(str))
        runs.append(scanned(pd.concat([fleet, some], ignore_index=True)))
    heading("50 of a route planner's routes: average precision / recall", "Routes", *CITIES)
    for style in ("as they are", *styles):
        row(style, *(figures(each, "invented", [style], each["style"] == "") for each in runs))


def faults() -> None:
    fleets = {city: (honest(city), 25) for city in CITIES} | {
        "geolife": (real("phones/geolife"), 5)
    }
    runs = [scanned(forge(fleet, FAULTS, each, SEED)) for fleet, each in fleets.values()]
    heading("Honest trips with faults: flagged as invented / padded, of how many", "Fault", *fleets)
    for fault in FAULTS:
        chosen = [each[each["style"] == fault] for each in runs]
        row(fault, *("{} / {} of {}".format(*flags(each), len(each)) for each in chosen))


def real_fleets() -> None:
    for detector in DETECTORS:
        vars(detector)["detect"] = _timed(detector.name, detector.detect)
    scanned(real("porto"))  # It loads the compiled code.
    heading("Nothing planted", "Fleet", "Trips", "Invented", "Padded", "CPU seconds")
    names = (*CITIES, "phones/joinville", "phones/geolife", "seoul_route_planner")
    fleets = {name: real(name) for name in names}
    for trips, gap_s in ((600, 15), (3_000, 1), (6_000, 5), (6_000, 15), (6_000, 60)):
        city = simulate_fleet(DemoSettings(trips, SEED, gap_s, replay_share=0))
        fleets[f"simulated, {gap_s} s" + ", small" * (trips < 1_000)] = frame_of(city)
    for name, fleet in fleets.items():
        scores = scanned(fleet)
        cost = " + ".join(f"{cpu_s[each]:.2f}" for each in NAMES)
        row(name, f"{len(scores):,}", *flags(scores), cost)


def _timed(name: str, detect: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        detection = detect(*arguments)
        cpu_s[name] = time.process_time() - started
        return detection

    return timed


PARTS: Mapping[str, Callable[[], None]] = {
    part.__name__: part for part in (mixed, own_styles, planners, faults, real_fleets)
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

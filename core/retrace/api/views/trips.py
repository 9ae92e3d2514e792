"""What describes trips and their runs: datasets, cases, drivers, maps and charts."""

from retrace.trips.columns import OPTIONS, Reading, settle
from retrace.trips.dataset import Dataset, load_trips
from retrace.trips.figures import similarity_histogram
from retrace.trips.geometry import Traces, traces_of
from retrace.trips.maps import (
    HEIGHT_PX,
    Backdrop,
    cars,
    flagged_routes,
    many_routes,
    one_over_others,
    shared_cells,
    two_routes,
)
from retrace.trips.nearest import TripIndex
from retrace.trips.pairs import (
    WAYS_OUT,
    PairRun,
    PairSettings,
    against_from,
    gained_and_lost,
    hash_trips,
)
from retrace.trips.reading.guessing import guess_columns, rivals
from retrace.trips.reading.joining import holding_trips
from retrace.trips.roles import ROLES
from retrace.trips.scan import figures
from retrace.trips.scan.case import Case
from retrace.trips.scan.drivers import Ring, fare_at_risk, find_rings, rank_drivers
from retrace.trips.scan.history import trips_near
from retrace.trips.scan.period import DAY_MS
from retrace.trips.scan.run import JUDGED, ScanRun
from retrace.trips.scan.thresholds import FLAGGED
from retrace.trips.simulator.fleet import demo_dataset
from retrace.trips.streets import View

__all__ = [
    "DAY_MS",
    "FLAGGED",
    "HEIGHT_PX",
    "JUDGED",
    "OPTIONS",
    "ROLES",
    "WAYS_OUT",
    "Backdrop",
    "Case",
    "Dataset",
    "PairRun",
    "PairSettings",
    "Reading",
    "Ring",
    "ScanRun",
    "Traces",
    "TripIndex",
    "View",
    "against_from",
    "cars",
    "demo_dataset",
    "fare_at_risk",
    "figures",
    "find_rings",
    "flagged_routes",
    "gained_and_lost",
    "guess_columns",
    "hash_trips",
    "holding_trips",
    "load_trips",
    "many_routes",
    "one_over_others",
    "rank_drivers",
    "rivals",
    "settle",
    "shared_cells",
    "similarity_histogram",
    "traces_of",
    "trips_near",
    "two_routes",
]

"""The detectors of fares, farms, detours, devices and impossible schedules.

Real trips are scanned as they are, and with planted fraud. No real set has a meter beside its
traces or a rider beside its dates, so those columns are made up as each table says.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.common import CITIES, heading, real_trips, row
from benchmarks.watched_scan import NAMES, Scan, caught_and_wrong, city, lengths_m, places
from retrace import DemoSettings
from retrace.cases.signals import Party
from retrace.trips.geometry import DEGREE_M
from retrace.trips.measures import apart_m
from retrace.trips.scan.thresholds import FLAGGED
from retrace.trips.simulator.fleet import simulate_fleet

SEED = 17
FOLDER = real_trips("porto").parent


def honest() -> None:
    heading(
        "Nothing planted",
        "Trips of",
        "Trips",
        "Flagged by these",
        "By all",
        "Drivers flagged",
        "Kinds",
    )
    files = [*CITIES, "phones/joinville", "phones/geolife", "tables/nairobi_deliveries"]
    inputs = {name: real_trips(name) for name in files}
    inputs["tables/new_york_fares"] = FOLDER / "tables/new_york_fares.csv"
    inputs["the simulated city"] = simulate_fleet(DemoSettings(replay_share=0))
    for name, trips in inputs.items():
        scan = Scan(trips)
        flagged = scan.scores.fraud_probability >= FLAGGED
        drivers = {party.driver_id for each in NAMES for party in scan.parties(each)}
        kinds = ", ".join(
            f"{n} {kind}" for kind, n in scan.scores.kind[flagged].value_counts().items()
        )
        row(
            name,
            f"{len(flagged):,}",
            scan.flagged(*NAMES).sum(),
            flagged.sum(),
            len(drivers),
            kinds,
        )


def fares() -> None:
    rng = np.random.default_rng(SEED)
    heading("Bills, 3% of them raised", "Trips", "Raised", "Caught", "Others flagged")

    def report(name: str, trips: pd.DataFrame, column: str, factor: float) -> None:
        planted = (rng.random(len(trips)) < 0.03) & (trips[column] > 0).to_numpy()
        scan = Scan(trips.assign(**{column: trips[column] * np.where(planted, factor, 1)}))
        row(name, f"{column} x {factor}", *caught_and_wrong(scan.flagged("fare"), planted))

    york = pd.read_csv(FOLDER / "tables/new_york_fares.csv").drop_duplicates(
        ["medallion", "pickup_datetime"]
    )
    report("New York", york, "fare_amount", 2)
    report("New York, no rate code", york.drop(columns="rate_code"), "fare_amount", 2)
    report("New York, no meter", york.drop(columns="trip_distance"), "fare_amount", 2)
    report("New York, with tips and tolls", york.drop(columns="fare_amount"), "total_amount", 2)
    report("New York", york, "trip_time_in_secs", 1.5)
    for name in CITIES:  # The meter counts the trace as it was recorded, give or take 3%.
        trips = city(name, 8_000)
        trips["billed_km"] = lengths_m(trips) / 1000 * rng.normal(1.03, 0.03, len(trips))
        report(name, trips, "billed_km", 1.5)
    trips = city("phones/joinville")  # The meter sees every fix, and the file only some.
    trips["billed_km"] = lengths_m(trips) / 1000
    for every_s in (15, 60):
        kept = [np.unique(np.append(np.arange(0, len(t), every_s), len(t) - 1)) for t in trips.t]
        thin = {axis: list(map(np.take, trips[axis], kept)) for axis in ("lon", "lat", "t")}
        report(f"Joinville, a fix every {every_s} s", trips.assign(**thin), "billed_km", 1.5)
    # A surge of 1.5-2.5 in a tenth of the hours, which the file does not state.
    trips = city("san_francisco", 20_000)
    hours = pd.factorize(trips.start_time.dt.floor("h"))[0]
    surge = np.where(rng.random(hours.max() + 1) < 0.1, rng.uniform(1.5, 2.5, hours.max() + 1), 1)
    trips["billed_km"] = lengths_m(trips) / 1000
    metered = 3 + 1.5 * trips.billed_km + trips.t.map(np.ptp) / 200
    report(
        "san_francisco, with surges",
        trips.assign(fare=(metered * surge[hours]).round(2)),
        "fare",
        2,
    )


def farm(rng: np.random.Generator, number: int, orders: pd.DataFrame, style: str) -> pd.DataFrame:
    """The orders of a farm by real couriers, at the place of a real order."""
    riders, drivers = {"riders": (3, 1), "ring": (3, 3)}.get(style, (1, 1))
    count = rng.integers(8, 26) * (1 if riders == 1 else 2)
    own = orders.sample(1, random_state=rng).iloc[[0] * count].reset_index(drop=True)
    customer = rng.choice(orders["User Id"].unique()) if style == "known rider" else None
    own["Order No"] = [f"farm {number} {each}" for each in range(count)]
    own["User Id"] = customer or [
        f"farmer {number} {each}" for each in rng.integers(riders, size=count)
    ]
    own["Rider Id"] = rng.choice(rng.choice(orders["Rider Id"].unique(), drivers), count)
    if style != "repeated":
        way = rng.uniform(150, 900, count) * np.exp(2j * np.pi * rng.random(count)) / DEGREE_M
        own["Destination Long"] = own["Pickup Long"] + way.real
        own["Destination Lat"] = own["Pickup Lat"] + way.imag
        own["Distance (KM)"] = 1
    return own.assign(style=style, farm=number)


def farms() -> None:
    rng, orders = (
        np.random.default_rng(SEED),
        pd.read_parquet(real_trips("tables/nairobi_deliveries")),
    )
    styles = ["tiny", "known rider", "riders", "ring", "repeated"]
    trips = pd.concat(
        [orders, *(farm(rng, n, orders, styles[n % 5]) for n in range(50))], ignore_index=True
    )
    scan = Scan(trips.drop(columns=["style", "farm"]))
    heading("Farms planted in Nairobi", "Style", "Farms caught", "Their trips flagged")
    for style, theirs in trips.assign(flagged=scan.flagged("collusion")).groupby("style"):
        caught = theirs.groupby("farm").flagged.mean() > 0.5
        row(style, f"{caught.sum()} of {len(caught)}", f"{theirs.flagged.mean():.2f}")
    planted = trips.dropna(subset="farm")
    real = scan.parties("collusion") - set(map(Party, planted["Rider Id"], planted["User Id"]))
    row("real pairs", len(real), "")


def detours() -> None:
    heading("Detours", "Ranking of", "Positives", "Average precision", "Flagged: planted", "Others")
    truth = pd.read_csv(FOLDER / "mixed/san_francisco_truth.csv").query("kind == 'detour'")
    scan = Scan(real_trips("mixed/san_francisco"))
    scores = pd.Series(scan.detections["detour"].driver_scores)
    cheats, flagged = scores.index.isin(truth.driver_id), scores >= FLAGGED
    precision = average_precision_score(cheats, scores)
    row("Drivers", cheats.sum(), f"{precision:.3f}", flagged[cheats].sum(), flagged[~cheats].sum())
    labels = pd.read_csv(FOLDER / "san_francisco_airport_labels.csv").set_index("trip_id").label
    trips = pd.read_parquet(real_trips("san_francisco"))
    chosen = trips.trip_id.isin(labels.index) | (np.arange(len(trips)) % 15 == 0)
    scores = Scan(trips[chosen]).scores.set_index("trip_id").score_detour[labels.index].fillna(0)
    long = labels.str.contains("detour")
    row("Airport trips", long.sum(), f"{average_precision_score(long, scores):.3f}", "", "")


def devices() -> None:
    """Each of Gojek's orders lends its accuracies and missing altitudes to one of Porto's trips."""
    rng, orders = np.random.default_rng(SEED), pd.read_csv(FOLDER / "tables/gojek_fake_gps.csv")
    trips = city("porto").drop(columns="driver_id")
    trips = trips[trips.t.map(len) >= 20][: len(orders)]
    accuracy, altitude = [], []
    for order, count in zip(orders.itertuples(), trips.t.map(len), strict=True):
        accuracy.append(np.linspace(order.accuracy_min, order.accuracy_max, count))
        heights = 20 + np.linspace(order.altitude_min, order.altitude_max, count) / 100
        altitude.append(
            np.where(
                np.arange(count) < round(count * order.altitude_isnan / order.pings),
                np.nan,
                heights,
            )
        )
    trips, fake = trips.assign(accuracy=accuracy, altitude=altitude), orders.label.to_numpy() == 1
    heading("Gojek's orders", "Fake", "AUC", "Fake flagged", "Others flagged")
    for kept in (np.ones(len(fake), bool), ~fake | (rng.random(len(fake)) < 0.04)):
        scan = Scan(trips[kept])
        auc = roc_auc_score(fake[kept], scan.scores.score_device.fillna(0))
        row(
            f"{fake[kept].mean():.0%}",
            f"{auc:.3f}",
            *caught_and_wrong(scan.flagged("device"), fake[kept]),
        )


def schedules() -> None:
    """A jump puts a trip just after another, of the same driver, that ends 5 km away or more."""
    heading("Impossible schedules", "Trips", "Planted", "Caught", "Others flagged")
    for name in CITIES:
        rng, trips = np.random.default_rng(SEED), city(name, 8_000)
        first, last = (np.array([each[end] for each in places(trips)]) for end in (0, -1))
        ended = trips.start_time + pd.to_timedelta(trips.t.map(np.ptp), "s")
        trips["rider_id"] = [f"r{each}" for each in range(len(trips))]
        free_s = (trips.groupby("driver_id").start_time.shift(-1) - ended).dt.total_seconds()
        hosts = rng.permutation(np.flatnonzero(free_s > 2_400))[:100]
        short = np.flatnonzero(trips.t.map(np.ptp) < 900)
        jumps: dict[int, int] = {}
        for host in hosts:
            far = np.setdiff1d(short[apart_m(first[short], last[host]) > 5_000], [*hosts, *jumps])
            jumps[rng.choice(far)] = host
        moved, before = list(jumps), list(jumps.values())
        away_m = apart_m(first[moved], last[before])
        wait = pd.to_timedelta((away_m / rng.uniform(250, 1_000, len(moved)) * 3.6).round(), "s")
        jumped = trips.copy()
        jumped.loc[moved, "start_time"] = (ended[before] + wait).to_numpy()
        jumped.loc[moved, "driver_id"] = trips.driver_id[before].to_numpy()
        planted = trips.index.isin(moved)
        row(
            name,
            "Jumps at 250-1,000 km/h",
            *caught_and_wrong(Scan(jumped).flagged("overlap"), planted),
        )

        # Another driver's trip, which begins 3 km away or more, gets the rider of a trip under way.
        planted = np.zeros(len(trips), bool)
        taken: set[int] = set()
        for host in rng.permutation(len(trips)):
            during = (trips.start_time > trips.start_time[host]) & (
                trips.start_time < ended[host] - pd.Timedelta("3min")
            )
            during &= (apart_m(first, first[host]) > 3_000) & (apart_m(first, last[host]) > 3_000)
            others = (
                set(
                    np.flatnonzero(during & (trips.t.map(np.ptp) > 180) if during.any() else during)
                )
                - taken
            )
            if others and host not in taken:
                planted[other := min(others)], trips.loc[other, "rider_id"] = True, f"r{host}"
                taken |= {int(host), int(other)}
            if planted.sum() == 100:
                break
        row(name, "Riders in two cars", *caught_and_wrong(Scan(trips).flagged("overlap"), planted))


def replays() -> None:
    """The small scores of trips with no signal must not bury the replays that have none either."""
    heading("Average precision on planted replays", "City", "`score_replay`", "With these")
    for name in CITIES[:2]:
        planted = pd.read_parquet(real_trips(f"{name}_replays")).trip_id
        scores = Scan([real_trips(name), real_trips(f"{name}_replays")]).scores
        scores = scores.dropna(subset="score_replay")
        highest = scores[[f"score_{each}" for each in ("replay", *NAMES)]].max(axis=1)
        is_replay = scores.trip_id.isin(planted)
        row(
            name,
            *(
                f"{average_precision_score(is_replay, each):.4f}"
                for each in (scores.score_replay, highest)
            ),
        )


def cost() -> None:
    """With every column, and with traces only. Stored trips are given as named history."""
    rng, trips = np.random.default_rng(SEED), city("san_francisco", 300_000)
    km = lengths_m(trips) / 1000
    trips = trips.assign(billed_km=km, fare=(3 + 1.5 * km).round(2), accuracy=5.0, mock=False)
    trips["rider_id"], trips["imei"] = rng.integers(100_000, size=len(trips)), trips.driver_id
    Scan(trips[:1_000])
    heading("Seconds of CPU", "Suspects", "Stored trips", *NAMES, "Together")
    bare = trips[["trip_id", "driver_id", "start_time", "lon", "lat", "t"]]
    for label, some in (("", trips), (", traces only", bare)):
        for count, stored in ((5_000, 0), (50_000, 0), (50_000, 250_000)):
            scan = Scan(some[-count:], some[:stored] if stored else None)
            seconds = [scan.cpu_s[name] for name in NAMES]
            row(
                f"{count:,}{label}",
                f"{stored:,}",
                *(f"{each:.2f}" for each in [*seconds, sum(seconds)]),
            )


PARTS = [honest, fares, farms, detours, devices, schedules, replays, cost]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()

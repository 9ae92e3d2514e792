"""Every job that runs on Spark, on small simulated data. Each gives a table to compare."""

import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retrace import PaymentDemoSettings, RecommendSettings, Workspace
from retrace.engine.batches import Batches
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.lsh.join import JoinPlan, join
from retrace.lsh.vectors import Cosine
from retrace.payments.layout import survey
from retrace.payments.sample import simulate_payments
from retrace.payments.scoring import score
from retrace.payments.table import read_payments
from retrace.payments.training import train
from retrace.recommend.run import recommend_all
from retrace.recommend.sample import SampleSettings as LogSettings
from retrace.recommend.sample import sample_log
from retrace.settings.payments import PaymentColumns, TrainSettings
from retrace.settings.text import ConceptSettings
from retrace.settings.trips import DemoSettings, ScanSettings
from retrace.store.folders import WorkspaceFolder
from retrace.text.concepts import find_concepts
from retrace.trips.cleaned import Trips
from retrace.trips.pairs import PairSettings, find_pairs
from retrace.trips.scan.job import scan_trips
from retrace.trips.simulator.fleet import demo_dataset, simulate_fleet
from tests.builders import quietly

CITY = DemoSettings(1200, seed=21, replay_share=0.02)


@cache
def city():
    return demo_dataset(CITY)


def fresh(folder):
    return WorkspaceFolder(Path(tempfile.mkdtemp(dir=folder)))


def on(engine, folder):
    workspace = Workspace(tempfile.mkdtemp(dir=folder))
    workspace.engine = engine
    return workspace


def scan(engine, folder):
    """In two blocks, whose scores would show any other cut."""
    settings = ScanSettings(block_bytes=400_000)
    return scan_trips(Trips.of(city()), settings, engine, fresh(folder), quietly).scores


def pairs(engine, folder):
    return find_pairs(Trips.of(city()), PairSettings(), engine, fresh(folder), quietly).listing()


def vector_pairs(engine, folder):
    family, points = Cosine(4), np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(points.ravel(), 4)
    rows = pa.table({"row": np.arange(len(points)), family.column: vectors})
    return (
        join(Batches.of(rows).distribute(engine), JoinPlan(0.02, family=family))
        .collect()
        .sort_by([("a", "ascending"), ("b", "ascending")])
    )


def scan_from_path_to_path(engine, folder):
    """The one job that needs storage which the workers can reach."""
    storage = Path(tempfile.mkdtemp(dir=folder))
    pq.write_table(simulate_fleet(CITY), storage / "trips.parquet")
    trips, out = ((storage / name).as_uri() for name in ("trips.parquet", "out.parquet"))
    with patch("retrace.io.inputs.LOCAL_BYTES", 0):
        on(engine, folder).fleet().scan(trips, out=out)
    return pq.read_table(storage / "out.parquet").drop_columns("file").sort_by("line")


def concepts(engine, folder):
    """Segmenting, and the matrix products of a corpus that has outgrown the driver."""
    place, settings = (engine, fresh(folder), quietly), ConceptSettings(5, distribute_from=0)
    run = find_concepts(on(engine, folder).text.sample(), settings, *place)
    return pa.table(list(run.vectors.T), list("abcde"))


def payments(engine, folder):
    """Features on Spark, a logistic regression, and scores."""
    raw = RawTable.of("payments", simulate_payments(PaymentDemoSettings(cards=80)))
    given = read_payments(raw, survey(raw.table, PaymentColumns(), ParseOptions()), ParseOptions())
    place = engine, fresh(folder), quietly
    model = train(given, TrainSettings(method="linear"), *place)
    return score(given, model, *place).scores.select(["id", "fraud_probability"])


def recommendations(engine, folder):
    log = sample_log(LogSettings(users=120, items=200, rows=3_000))
    run = recommend_all(log, (), RecommendSettings(candidates=50), engine, fresh(folder), quietly)
    return run.recommendations().select(["user_id", "item_id", "rank", "probability"])


def large_value(engine, folder):
    """Such as the model of a large catalogue, which Spark Connect takes only as a file."""
    numbers = engine.share(np.arange(5_000_000))
    rows = Batches.of(pa.table({"row": [7, 4_999_999]})).distribute(engine)
    return rows.map(lambda table: pa.table({"number": numbers()[table["row"]]})).collect()


TRIPS = (scan, pairs, scan_from_path_to_path)
JOBS = {
    job.__name__: job
    for job in (*TRIPS, vector_pairs, concepts, payments, recommendations, large_value)
}

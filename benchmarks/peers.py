"""Other people's joins, on the same token sets as ours."""

import numpy as np
import pyarrow as pa
from pyspark.ml.feature import CountVectorizer, MinHashLSH
from pyspark.sql import functions as sql
from rensa import RMinHash, RMinHashLSH

from benchmarks.common import timed
from core.engine.session import Engine
from core.lsh.banding import Banding


def spark_join(engine: Engine, sets: pa.Table, threshold: float) -> tuple[int, float]:
    """Pairs and seconds of `MinHashLSH` with 3 tables. Making its vectors is not timed."""
    spark = engine.spark.newSession()
    spark.conf.set("spark.sql.adaptive.enabled", "true")
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "10000")
    words = spark.createDataFrame(sets).select("row", sql.col("tokens").cast("array<string>"))
    words = words.where(sql.size("tokens") > 0).repartition(engine.cores)
    encoder = CountVectorizer(inputCol="tokens", outputCol="vector", binary=True).fit(words)
    vectors = encoder.transform(words).select("row", "vector").cache()
    vectors.count()

    def join() -> int:
        hasher = MinHashLSH(inputCol="vector", outputCol="hashes", numHashTables=3, seed=0)
        # Spark's threshold is an exclusive distance.
        pairs = hasher.fit(vectors).approxSimilarityJoin(vectors, vectors, 1 - threshold + 1e-9)
        return pairs.where("datasetA.row < datasetB.row").count()

    try:
        return timed(join)
    finally:
        vectors.unpersist()


def rensa_candidates(sets: pa.Table, threshold: float, banding: Banding) -> tuple[int, float]:
    """Candidates and seconds of rensa's batch index and query. Its hashing is not timed."""
    count = banding.tables * banding.hashes_per_table
    words = [row for row in sets["tokens"].cast(pa.list_(pa.string())).to_pylist() if row]
    hashes = RMinHash.from_token_sets(words, count, 0)

    def index_and_query() -> int:
        index = RMinHashLSH(threshold, count, banding.tables)
        index.insert_many(hashes)
        chunks = range(0, len(hashes), 10_000)
        found = (index.query_all(hashes[first : first + 10_000]) for first in chunks)
        return int(np.sum([sum(map(len, answers)) for answers in found]) - len(hashes)) // 2

    return timed(index_and_query)

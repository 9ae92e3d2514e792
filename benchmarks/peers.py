"""Other people's joins, on the same token sets as ours."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyarrow as pa
from pyspark.ml.feature import CountVectorizer, MinHashLSH
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql
from rensa import RMinHash, RMinHashLSH

from benchmarks.common import timed
from core.engine.java import java_environment
from core.lsh.banding import Banding


def spark_join(sets: pa.Table, threshold: float) -> tuple[int, float]:
    """Pairs and seconds of a warm `MinHashLSH` with 3 tables. Making its vectors is not timed.

    It gets a JVM of its own, because Retrace's settings are not the ones that suit it.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_in_own_session, sets, threshold).result()


def _in_own_session(sets: pa.Table, threshold: float) -> tuple[int, float]:
    os.environ.update(java_environment(), SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.Builder().master("local[*]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.driver.memory", "6g").getOrCreate()
    _min_hash_join(spark, sets[:5_000], threshold)
    return _min_hash_join(spark, sets, threshold)


def _min_hash_join(spark: SparkSession, sets: pa.Table, threshold: float) -> tuple[int, float]:
    words = spark.createDataFrame(sets).select("row", sql.col("tokens").cast("array<string>"))
    words = words.where(sql.size("tokens") > 0).repartition(spark.sparkContext.defaultParallelism)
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

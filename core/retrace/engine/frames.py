"""What Retrace asks of DataFrames that not every supported release of Spark has a call for."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from retrace.engine.link import is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

SPARK_HASH_SEED = 42


def to_arrow(frame: "DataFrame") -> pa.Table:
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    return _to_arrow_on_spark_3(frame)


def from_arrow(spark: "SparkSession", table: pa.Table) -> "DataFrame":
    """On classic Spark, each of the table's record batches becomes a partition."""
    from pyspark.sql import DataFrame

    if hasattr(DataFrame, "toArrow"):
        return spark.createDataFrame(table)
    return _from_arrow_on_spark_3(spark, table)


def partition_by_number(frame: "DataFrame", count: int, column: str) -> "DataFrame":
    """A partition for each of the numbers below `count`, as `repartitionById` gives from 4.1 on.

    Spark partitions by a hash, so each number is replaced with a key that hashes to it.
    """
    from pyspark.sql import functions
    from sklearn.utils import murmurhash3_32

    candidates = np.arange(64 * count, dtype=np.int32)
    _, keys = np.unique(murmurhash3_32(candidates, SPARK_HASH_SEED) % count, return_index=True)
    return frame.repartition(count, functions.expr(f"array({','.join(map(str, keys))})[{column}]"))


# Spark 3.5 moves Arrow data just as 4.0 does, but its public calls take only pandas.


def _to_arrow_on_spark_3(frame: Any) -> pa.Table:
    from pyspark.sql.pandas.types import to_arrow_schema

    if is_connect(spark := frame.sparkSession):
        return spark.client.to_table(frame._plan.to_proto(spark.client))[0]
    batches = frame._collect_as_arrow()
    return pa.Table.from_batches(batches, None if batches else to_arrow_schema(frame.schema))


def _from_arrow_on_spark_3(spark: Any, table: pa.Table) -> Any:
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.serializers import ArrowStreamSerializer
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    schema = from_arrow_schema(table.schema)
    table = table.cast(to_arrow_schema(schema))
    if is_connect(spark):
        from pyspark.sql.connect import dataframe, plan

        rows: Any = plan.LocalRelation(table, schema.json())
        if table.nbytes >= int(spark.conf.get("spark.sql.session.localRelationCacheThreshold")):
            rows = plan.CachedLocalRelation(spark._cache_local_relation(rows))  # type: ignore[attr-defined]
        return dataframe.DataFrame.withPlan(rows, spark)  # type: ignore[attr-defined]
    jvm = spark._jvm
    batches = spark.sparkContext._serialize_to_jvm(
        table.to_batches(),
        ArrowStreamSerializer(),
        jvm.PythonSQLUtils.readArrowStreamFromFile,
        jvm.ArrowIteratorServer,
    )
    rows = jvm.PythonSQLUtils.toDataFrame(batches, schema.json(), spark._jsparkSession)
    return DataFrame(rows, spark)

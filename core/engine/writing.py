"""Results that Spark writes to a path or table."""

import pyarrow as pa

from core.engine.parcels import Parcels
from core.engine.places import Place
from core.files.export import for_spreadsheets


def write_in_place(results: Parcels, schema: pa.Schema, place: Place) -> None:
    from pyspark.sql.pandas.types import from_arrow_schema

    if place.format == "csv":
        results = results.map(for_spreadsheets)
    results = results.map(lambda table: table.cast(schema))
    place.write(results.rows(from_arrow_schema(schema)))

"""`retrace vectors ...`"""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from core.cli.common import progress_to_stderr, say, settings_from, write
from core.engine.session import Engine
from core.files import export
from core.files.headers import listing
from core.files.tables import read_path
from core.lsh.index import Search
from core.lsh.join import JoinSettings, hash_table
from core.vectors import queries
from core.vectors.table import VectorTable, read_vectors

# Far neighbours hash poorly, and measuring every vector is cheap.
LOST = 0.5


def pairs(options: Namespace) -> None:
    export.check_destination(options.out, [options.file, *options.against])
    engine = Engine(options.spark)
    engine.warm_up()
    table = _load(options.file, options)
    against = _load(options.against[-1], options) if options.against else None
    found = queries.find_pairs(
        table, against, _settings(table, options), engine, progress_to_stderr()
    )
    write(found, "pairs", options.out)


def nearest(options: Namespace) -> None:
    search = settings_from(options, Search, lost=LOST)
    export.check_destination(options.out, [options.file])
    found = queries.find_nearest(_load(options.file, options), options.metric, options.of, search)
    write(found, "neighbours", options.out)


def hash(options: Namespace) -> None:
    export.check_destination(options.out, [options.file])
    table = _load(options.file, options)
    keys = hash_table(queries.as_rows(table.vectors), _settings(table, options))
    write(keys.drop_columns("row").add_column(0, "id", table.ids), "rows of hashes", options.out)


def _load(path: Path, options: Namespace) -> VectorTable:
    raw = read_path(path, options.encoding)
    table = read_vectors(raw, options.metric, options.id, options.column, options.decimal)
    say(f"Read {len(table.ids):,} vectors from {raw.name}: {listing(table.columns, 8)}")
    for cause, count in Counter(table.rejected["cause"].to_pylist()).items():
        say(f"{cause}: {count:,} (left out)")
    return table


def _settings(table: VectorTable, options: Namespace) -> JoinSettings:
    if (threshold := options.threshold) is None:
        threshold = queries.typical_distance(table.vectors, options.metric, rank=1)
        say(f"Using --threshold {threshold:.4g}, the typical distance to the nearest vector")
    family = queries.family_for(options.metric, table.vectors.shape[1], threshold)
    return settings_from(options, JoinSettings, threshold=threshold, family=family)

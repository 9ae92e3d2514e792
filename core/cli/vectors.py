"""`retrace vectors ...`"""

from argparse import Namespace
from pathlib import Path

from core.cli.common import (
    progress_to_stderr,
    read_input,
    remembered,
    say,
    say_rejected,
    settings_from,
    write,
)
from core.engine.session import Engine
from core.files import export
from core.files.headers import listing
from core.lsh.index import Search
from core.lsh.join import JoinSettings, hash_table
from core.vectors import queries
from core.vectors.table import VectorTable, read_vectors

# Far neighbours hash poorly, and measuring every vector is cheap.
LOST = 0.5


def pairs(options: Namespace) -> None:
    export.check_destination(options.out, options.files + options.against)
    engine = Engine(options.spark)
    engine.warm_up()
    table = _load(options.files, options)
    against = _load(options.against, options) if options.against else None
    found = queries.find_pairs(
        table, against, _settings(table, options), engine, progress_to_stderr()
    )
    write(found, "pairs", options.out)


def nearest(options: Namespace) -> None:
    search = settings_from(options, Search, lost=LOST)
    export.check_destination(options.out, options.files)
    found = queries.find_nearest(_load(options.files, options), options.metric, options.of, search)
    write(found, "neighbours", options.out)


def hash(options: Namespace) -> None:
    export.check_destination(options.out, options.files)
    table = _load(options.files, options)
    keys = hash_table(queries.as_rows(table.vectors), _settings(table, options))
    write(keys.drop_columns("row").add_column(0, "id", table.ids), "rows of hashes", options.out)


def _load(paths: list[Path], options: Namespace) -> VectorTable:
    raw = read_input(paths, options)
    with remembered(options, "vectors", raw, ["id", "column"]) as chosen:
        table = read_vectors(raw, chosen.metric, chosen.id, chosen.column, chosen.decimal)
    say(f"Read {len(table.ids):,} vectors from {raw.name}: {listing(table.columns, 8)}")
    say_rejected(table.rejected)
    return table


def _settings(table: VectorTable, options: Namespace) -> JoinSettings:
    if (threshold := options.threshold) is None:
        threshold = queries.typical_distance(table.vectors, options.metric, rank=1)
        say(f"Using --threshold {threshold:.4g}, the typical distance to the nearest vector")
    family = queries.family_for(options.metric, table.vectors.shape[1], threshold)
    return settings_from(options, JoinSettings, threshold=threshold, family=family)

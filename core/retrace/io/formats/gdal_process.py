"""Writes one layer after another of a GIS file to standard output, as Arrow streams.

It runs as a program of its own, because GDAL's list of drivers belongs to a whole process.
"""

import sys

import pyarrow as pa
import pyogrio


def main(path: str) -> None:
    for layer, _ in pyogrio.list_layers(path):
        with pyogrio.open_arrow(path, layer=layer, use_pyarrow=True) as (_, batches):
            schema = batches.schema.with_metadata({"layer": layer})
            with pa.ipc.new_stream(sys.stdout.buffer, schema) as stream:
                for batch in batches:
                    stream.write_batch(batch)


if __name__ == "__main__":
    main(sys.argv[1])

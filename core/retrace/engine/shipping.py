"""Workers share no folder with the app, so a session sends them its code and large values."""

import atexit
import hashlib
import pickle
import re
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retrace.engine.link import is_connect

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# A kernel is part of every request that uses it, and a server takes none above 128 MB.
KERNEL_BYTES = 32 * 2**20
PACKAGE = Path(__file__).parent.parent


@cache
def code_archive() -> Path:
    """Named after its content, so that a worker never takes another version for this one."""
    sources = {
        path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(PACKAGE.rglob("*.py"))
    }
    folder = tempfile.mkdtemp(prefix="retrace-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    version = hashlib.sha256(b"".join(sources.values())).hexdigest()[:16]
    archive = Path(folder) / f"retrace-{version}.zip"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, source in sources.items():
            bundle.writestr(name, source)
    return archive


def ship_code(spark: "SparkSession") -> None:
    if is_connect(spark):
        spark.addArtifacts(str(code_archive()), pyfile=True)
    else:
        spark.sparkContext.addPyFile(str(code_archive()))


def cores_of_server(spark: "SparkSession") -> int:
    """A Connect server does not say, but it would cut a range of numbers into a part for each."""
    (plan,) = spark.sql("EXPLAIN SELECT * FROM range(1)").collect()[0]
    return int(re.findall(r"splits=(\d+)", plan)[0])


def share_through_server(spark: "SparkSession", value: Any) -> Callable[[], Any]:
    """The function that gives the value on a worker. The server keeps a large one as a file."""
    if len(pickled := pickle.dumps(value, pickle.HIGHEST_PROTOCOL)) < KERNEL_BYTES:
        return lambda: value
    with tempfile.TemporaryDirectory(prefix="retrace-") as folder:
        file = Path(folder, f"retrace-{secrets.token_hex(8)}.pickle")
        file.write_bytes(pickled)
        spark.addArtifacts(str(file), file=True)
    return partial(_received, file.name)


def _received(name: str) -> Any:
    from pyspark import SparkFiles

    with Path(SparkFiles.get(name)).open("rb") as file:
        return pickle.load(file)

"""The installed release of Spark, and how to get the one that a cluster runs."""

import os
import sys
from pathlib import Path

from retrace.errors import EngineError, install_command

Release = tuple[int, int]
"""A feature release, such as (3, 5)."""
JAVA_VERSIONS: dict[Release, set[int]] = {
    (3, 5): {17},
    (4, 0): {17, 21},
    (4, 1): {17, 21},
    (4, 2): {17, 21, 25},
    (4, 3): {17, 21, 25},
}
"""The releases that Retrace supports, and the versions of Java that it runs each on."""
OLDEST, NEWEST = min(JAVA_VERSIONS), max(JAVA_VERSIONS)


def release_of(version: str) -> Release:
    major, minor, *_ = version.split(".")
    return int(major), int(minor)


def installed_version() -> str:
    from pyspark import __version__

    return __version__


def installed_release() -> Release:
    return release_of(installed_version())


def check_python() -> None:
    if installed_release() == OLDEST and sys.version_info >= (3, 14):
        raise EngineError(
            "Spark 3.5 cannot send code from Python 3.14 or later. Install Retrace on the Python "
            "that the cluster's workers have."
        )


def _users_home() -> tuple[Path, str] | None:
    """The folder that `SPARK_HOME` names, and its version, if it holds a Spark."""
    home = os.environ.get("SPARK_HOME")
    jar = next(Path(home).glob("jars/spark-core_*-*.*.jar"), None) if home else None
    return (jar.parents[1], jar.stem.split("-")[2]) if jar else None


def spark_home() -> Path:
    """The user's own Spark, with its connectors and defaults, if PySpark can drive it.

    PySpark works only with the JVM of its own release, and otherwise brings that itself.
    """
    import pyspark

    if (own := _users_home()) and release_of(own[1]) == installed_release():
        return own[0]
    return Path(pyspark.__file__).parent


def mismatch(other: str, version: str) -> str:
    """Says that `other` has another version of Spark than this process, and what to do."""
    fact = f"{other} has Spark {version}, and Retrace has PySpark {installed_version()}."
    if release_of(version) not in JAVA_VERSIONS:
        return fact + " Retrace supports Spark {}.{} to {}.{}.".format(*OLDEST, *NEWEST)
    wanted = "pyspark==" + ".".join(version.partition("-")[0].split(".")[:3])
    return f"{fact} To match it, run: {install_command(sys.executable, wanted)}"


def possible_mismatch() -> str:
    """A standalone master drops every message of another release, so it cannot be asked."""
    remedy = unused_home() or (
        f"Retrace has PySpark {installed_version()}. If the master's web page shows another "
        f"version, run: {install_command(sys.executable, 'pyspark==VERSION')}"
    )
    return f"A master answers only its own version of Spark. {remedy}"


def unused_home() -> str | None:
    """Why the user's own Spark is passed over, if it is."""
    own = _users_home()
    return mismatch("SPARK_HOME", own[1]) if own and own[0] != spark_home() else None

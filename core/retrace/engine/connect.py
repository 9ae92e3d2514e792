"""A session on a Spark Connect server."""

import atexit
import os
from collections.abc import Callable
from typing import Any

import grpc
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql.connect import client

from retrace.engine.address import ANSWER_S, Address
from retrace.engine.frames import from_arrow
from retrace.engine.link import SESSION_SETTINGS, Shared
from retrace.engine.releases import installed_release, mismatch, release_of
from retrace.engine.shipping import cores_of_server, share_through_server, ship_code
from retrace.errors import EngineError

# About six seconds in all, which rides out a hiccup. Spark's own policy waits ten minutes.
RETRIES = 6
BACKOFF = {"initial_backoff": 100, "backoff_multiplier": 2}
IS_SPARK_3 = installed_release() < (4, 0)


class ConnectLink:
    def __init__(self, address: Address) -> None:
        builder: Any = client.ChannelBuilder if IS_SPARK_3 else client.DefaultChannelBuilder
        with builder(address.url).toChannel() as channel:
            try:
                grpc.channel_ready_future(channel).result(ANSWER_S)
            except grpc.FutureTimeoutError:
                tls = " with TLS, which a token turns on" * ("token=" in address.url)
                raise address.unreachable(f"no Spark Connect server answers there{tls}") from None
        self.spark = SparkSession.Builder().remote(address.url).create()
        self._limit_retries(RETRIES)
        atexit.register(self.close)
        try:
            self._check_release(address)
            for name, value in (SESSION_SETTINGS | dict(address.settings)).items():
                self._set(name, value)
            ship_code(self.spark)
        except Exception:
            self.close()
            raise

    def is_alive(self) -> bool:
        """A server that has restarted, or has let an idle session go, no longer has our code."""
        try:
            return bool(self.spark.conf.get("spark.sql.session.timeZone"))
        except Exception:
            return False

    def cores(self) -> int:
        return cores_of_server(self.spark)

    def share(self, value: Shared) -> Callable[[], Shared]:
        return share_through_server(self.spark, value)

    def tag(self, job_id: str) -> None:
        self.spark.addTag(job_id)

    def interrupt(self, job_id: str) -> None:
        self.spark.interruptTag(job_id)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._limit_retries(0)
        self.spark.stop()
        # PySpark sets this for good, and would then send a classic session's calls to Connect.
        os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)

    def _limit_retries(self, retries: int) -> None:
        session: Any = self.spark.client
        policy: dict[str, Any] = BACKOFF | {"max_retries": retries}
        if IS_SPARK_3:
            session._retry_policy |= policy
        else:
            session.set_retry_policies([client.retries.DefaultPolicy(**policy)] if retries else [])

    def _check_release(self, address: Address) -> None:
        """A server serves older clients. Some take no rows from a newer one."""
        if release_of(version := self.spark.version) < installed_release():
            try:
                from_arrow(self.spark, pa.table({"row": [0]}))
            except Exception:  # Each release fails in its own way.
                raise EngineError(mismatch(str(address), version)) from None

    def _set(self, name: str, value: str) -> None:
        try:
            self.spark.conf.set(name, value)
        except AnalysisException as error:
            if "CANNOT_MODIFY" not in str(error):
                raise
            raise EngineError(
                f"{name} is fixed when a Spark Connect server starts. Set it on the server."
            ) from None

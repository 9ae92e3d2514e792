import os
import subprocess
import sys
from pathlib import Path

import pyspark


def test_java_starts_without_a_fork_that_would_hang_other_threads_blas_calls():
    script = """
import os
from retrace.engine.session import Engine
forks = []
os.register_at_fork(before=lambda: forks.append(1))
Engine("local[1]").warm_up().result()
print(len(forks))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"0"


def test_a_users_own_spark_starts_with_its_defaults_and_its_garbage_collector(tmp_path):
    for part in ("bin", "jars", "python"):
        (tmp_path / part).symlink_to(Path(pyspark.__file__).with_name(part))
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/spark-defaults.conf").write_text(
        "spark.driver.extraJavaOptions -XX:+UseG1GC\nspark.submit.deployMode cluster"
    )
    script = """
from retrace.engine.session import Engine
management = Engine("local[1]").spark._jvm.java.lang.management
print(management.ManagementFactory.getGarbageCollectorMXBeans()[0].getName())
"""
    variables = os.environ | {"SPARK_HOME": str(tmp_path)}
    assert b"G1" in subprocess.check_output([sys.executable, "-c", script], env=variables)

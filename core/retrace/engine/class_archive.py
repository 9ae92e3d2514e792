"""Halves the JVM's start, by keeping Spark's classes in the form in which Java holds them.

A JVM that has no archive lists the classes that it loads. Making one from that list takes half a
minute at the lowest priority, and is given up if the process ends first.
"""

import fcntl
import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from retrace.engine.java import SERIAL_COLLECTOR
from retrace.engine.releases import spark_home

HAS_RUN_A_JOB = "MapInBatchEvaluator"
# The shell ends Java when its own input closes, as it does when this process ends in any way.
TIED_TO_US = 'exec 3<&0; "$@" & java=$!; (read _ <&3; kill $java) & wait $java'


@dataclass(frozen=True)
class ClassArchive:
    file: Path
    class_list: Path

    @classmethod
    def for_this_spark(cls, scratch: Path) -> "ClassArchive":
        """Java accepts an archive only with the very Java and jars that made it."""
        parts = [Path(os.environ["RETRACE_JAVA"]).resolve(), spark_home() / "jars"]
        identity = repr([(str(part), part.exists() and part.stat().st_mtime) for part in parts])
        name = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return cls(user_cache_path("retrace") / "classes" / f"{name}.jsa", scratch / "classes")

    @property
    def java_option(self) -> str:
        if self.file.exists():  # If Java cannot use it, it starts without, and should not say so.
            return f'"-XX:SharedArchiveFile={self.file}" -Xlog:disable'
        return f'"-XX:DumpLoadedClassList={self.class_list}"'

    def make(self, jvm_pid: int) -> bool:
        """Archives the classes that the JVM has loaded. Returns False if it is too early."""
        listed = self.class_list.read_text() if self.class_list.exists() else ""
        if HAS_RUN_A_JOB not in listed:
            return self.file.exists()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with (self.file.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.file.exists():
                self._dump(listed.rpartition("\n")[0], psutil.Process(jvm_pid).cmdline())
        return True

    def _dump(self, listed: str, running: list[str]) -> None:
        whole_lines, partial = self.class_list.with_suffix(".txt"), self.file.with_name("partial")
        whole_lines.write_text(f"{listed}\n")
        command = [
            *("sh", "-c", TIED_TO_US, "sh", "nice", "-n", "19", running[0], "-Xshare:dump"),
            *(*SERIAL_COLLECTOR, "-cp", running[running.index("-cp") + 1]),
            *(f"-XX:SharedClassListFile={whole_lines}", f"-XX:SharedArchiveFile={partial}"),
        ]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as dump:
            if dump.wait() == 0:
                for outdated in self.file.parent.glob("*.jsa"):
                    outdated.unlink()
                partial.rename(self.file)

"""Runs every benchmark, or those named, each in a process of its own."""

import subprocess
import sys

ALL = [
    "pairs",
    "scan",
    "unseen",
    "phones",
    "forgeries",
    "detectors",
    "history",
    "calibration",
    "nearest",
    "tuning",
    "vectors",
    "concepts",
    "words",
    "reading",
    "recommend",
    "payments",
    "payments_speed",
    "scale",
    "start",
    "packing",
    "commands",
    "pages",
    "server",
    "desk",
    "live",
]

for name in sys.argv[1:] or ALL:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)

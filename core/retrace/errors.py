"""The errors that users are meant to read, and plain words for all others."""

import errno
import re
import shlex
from collections.abc import Mapping
from traceback import walk_tb

LOST = "The connection to Spark was lost, so the job did not finish. Run it again."
DISK_FULL = "The disk is full, so this was not saved. Free some space, and try again."
NO_OPENMP = (
    "Training trees needs OpenMP, which this machine lacks. Run `apt install libgomp1` on Debian "
    "or Ubuntu, `dnf install libgomp` on Red Hat, or `brew install libomp` on macOS."
)
# Spark returns what happened on a worker as text. These patterns recognise it.
ON_SPARK = {
    r"(?:Retrace|Input|Setting|Unclear|Damaged)Error: (.+?)(?:$| SQLSTATE)": r"\1",
    r"ModuleNotFoundError: No module named '(\w+)": (
        r"Spark's workers lack \1. `retrace engine check` gives the command that installs it."
    ),
    r"PYTHON_VERSION_MISMATCH\] (.+?), PySpark": r"\1. Set spark.pyspark.python to the same.",
    r"OutOfMemoryError|MemoryError": (
        "Spark ran out of memory. Raise spark.driver.memory, or on a cluster "
        "spark.executor.memory (`spark_conf`)."
    ),
    r"No space left on device|Disk quota exceeded": DISK_FULL,
    r"(File too large)": r"Spark cannot write: \1.",
    r"Python worker exited unexpectedly|ExecutorLostFailure": (
        "A Spark worker died, perhaps for lack of memory, so the job did not finish. Run it again."
    ),
    r"FAILED_READ_FILE.NO_HINT|MALFORMED_RECORD_IN_PARSING": (
        "A file is damaged, has other columns than the first, or has a line that does not fit its "
        "header. Every column needs a name of its own."
    ),
    r"UNAUTHENTICATED": "The Spark Connect server did not accept the token.",
    r"RETRIES_EXCEEDED|StatusCode.UNAVAILABLE|INVALID_HANDLE|server side session identifier"
    r"|SparkContext was shut down|stopped SparkContext|NO_ACTIVE_SESSION"
    r"|RESPONSE_ALREADY_RECEIVED": LOST,
}


class RetraceError(Exception):
    """A problem that the user can put right. The message names the cause and the way out.

    A setting is named in backticks, by its name in Python. The command line and the pages replace
    that with their own option or control.
    """


class SettingError(RetraceError, ValueError):
    """A setting has a value that it cannot have."""


class InputError(RetraceError):
    """The data cannot be read, or does not hold what the job needs."""


class UnclearError(InputError):
    """The data can be read in more than one way. The setting `option` says which."""

    def __init__(self, doubt: str, option: str, answers: Mapping[str, str], file: str = "") -> None:
        """`answers` maps each value of the option to its meaning. With none, any value may do."""
        super().__init__(doubt, option, answers, file)
        self.doubt, self.option, self.answers, self.file = doubt, option, answers, file

    def __str__(self) -> str:
        name = f"`{self.option.replace('-', '_')}`"
        ways = " or ".join(f"{name} {shlex.quote(answer)}" for answer in self.answers)
        question = f"{self.doubt} Choose which ({ways or name})."
        return f"{self.file}: {question}" if self.file else question


class MissingError(RetraceError):
    """The workspace does not have what was asked for."""


class EngineError(RetraceError):
    """Spark cannot be reached, or could not finish the job."""


class DamagedError(RetraceError):
    """A file of the workspace cannot be read."""


class ConflictError(RetraceError):
    """Somebody else has decided the case first."""


def reworded(message: str, words: Mapping[str, str]) -> str:
    """The message with each setting that it names replaced by that setting's word."""
    return re.sub(r"`(\w+)`", lambda name: words.get(name[1], name[0]), message)


def for_the_user(message: str) -> str:
    """Marks a message that travels through Spark as text, for `describe` to pick out."""
    return f"{RetraceError.__name__}: {message}"


def install_command(python: str, *requirements: str) -> str:
    return shlex.join([python, "-m", "pip", "install", *requirements])


def describe(error: Exception) -> str:
    """One plain line for any failure."""
    return explain(error) or f"The job failed with {type(error).__name__}: {cause_of(error)}"


def explain(error: Exception) -> str | None:
    """The plain line for a failure that is not a fault in Retrace's own code."""
    if isinstance(error, RetraceError):
        return str(error)
    libraries = {
        frame.f_globals.get("__name__", "").partition(".")[0]
        for frame, _ in walk_tb(error.__traceback__)
    }
    if libraries & {"pyspark", "py4j"}:
        return _explain_spark(error)
    if "lightgbm" in libraries and isinstance(error, OSError) and re.search("libg?omp", str(error)):
        return NO_OPENMP
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use {error.filename or 'the disk'}: {error.strerror}."
    return "There is not enough memory for this job." if isinstance(error, MemoryError) else None


def cause_of(error: Exception) -> str:
    """The last line that is not part of a stack."""
    if known := explain(error):
        return known
    text = _text(error).partition("JVM stacktrace")[0]
    lines = [line for line in text.splitlines() if line.strip() and not line[0].isspace()]
    return lines[-1][:300] if lines else ""


def _explain_spark(error: Exception) -> str | None:
    text = _text(error)
    for pattern, message in ON_SPARK.items():
        if found := re.search(pattern, text, re.MULTILINE):
            return found.expand(message)
    # A JVM that objects to a call sends its trace. One that is gone sends nothing.
    is_cut_off = type(error).__name__ in ("Py4JNetworkError", "Py4JError") and "Trace:" not in text
    return LOST if is_cut_off or isinstance(error, ConnectionError | EOFError) else None


def _text(error: Exception) -> str:
    """A Java exception's text is fetched from the JVM, which may be gone by now."""
    try:
        return str(error)
    except Exception:
        return for_the_user(LOST)

"""The one kind of error that users are meant to read."""


class RetraceError(Exception):
    """A problem that the user can put right. The message names the cause and the way out."""


def describe(error: Exception) -> str:
    """One plain line for any failure."""
    if isinstance(error, RetraceError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use {error.filename or 'the disk'}: {error.strerror}."
    lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    return f"The job failed with {type(error).__name__}: {lines[-1][:300] if lines else ''}"

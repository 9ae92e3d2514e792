"""`retrace engine`"""

from cyclopts import App

from retrace.api.engine import inspect_workers, prepare_machine, version_mismatch
from retrace.cli.options import Session, Summary, command
from retrace.cli.output import say
from retrace.errors import EngineError

app = App("engine", help="Look at the Spark that jobs run on.")


@app.command
@command
def check(session: Session) -> Summary:
    """Connect, and name a mismatch of versions and what the workers lack."""
    engine = session.workspace.engine
    session.print(f"Spark {engine.spark.version} at {engine.address}, with {engine.cores} cores")
    if mismatch := version_mismatch(engine):
        session.print(mismatch)
    workers = inspect_workers(engine)
    for worker in workers:
        state = f"Run there: {worker.remedy}" if worker.lacks else "It has all that Retrace needs."
        session.print(
            f"{worker.host}: {worker.cores} cores, {worker.memory_bytes / 1e9:.0f} GB. {state}"
        )
    if lacking := sorted({library for worker in workers for library in worker.lacks}):
        raise EngineError(f"The workers lack {', '.join(lacking)}.")
    return {"spark": engine.spark.version, "cores": engine.cores, "workers": len(workers)}


@app.command
@command
def prepare(_session: Session) -> None:
    """Do now what makes later commands start sooner."""
    say("Compiling the scan, and archiving Spark's classes. This takes about a minute.")
    prepare_machine()

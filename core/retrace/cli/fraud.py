"""`retrace fraud`"""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from retrace.cli.options import Files, Out, Session, Summary, command
from retrace.cli.output import say, wrote
from retrace.settings.payments import PaymentColumns, PaymentDemoSettings, TrainSettings
from retrace.settings.reading import ReadOptions

app = App("fraud", help="Give payments a fraud probability.")
Customers = Annotated[str | None, Parameter(help="A table with a row for each customer, to join.")]
Join = Annotated[str | None, Parameter(help="The column that both tables have, or OURS=THEIRS.")]
SHOWN_DRIVERS = 5


@app.command
@command
def train(
    session: Session,
    files: Files,
    /,
    *,
    model: Path,
    customers: Customers = None,
    join: Join = None,
    fleet: str = "main",
    training: TrainSettings,
    columns: PaymentColumns,
    reading: ReadOptions,
) -> Summary:
    """Train a model on labelled payments.

    :param model: The folder to save the model in.
    :param fleet: Whose history the payments join.
    """
    from retrace.api.views.payments import LIKELY, Evaluation

    trained = session.workspace.payments.train(
        files,
        training,
        columns=columns,
        customers=customers,
        join=join,
        reading=reading,
        folder=model,
        fleet=fleet,
    )
    metadata, evaluation = trained.stored.metadata, Evaluation(trained)
    ranking, (auc, precision) = evaluation.ranking, evaluation.intervals
    predicted, observed = evaluation.likely_frauds()
    lines = [
        *evaluation.parts(),
        f"Verdicts used as labels: {metadata['verdicts']:,}" if metadata["verdicts"] else None,
        f"Chosen on validation: {metadata['trials'][0]['recipe']}",
        f"Test AUC: {ranking.auc:.3f} (95%: {auc[0]:.3f} to {auc[1]:.3f})",
        f"Test average precision: {ranking.average_precision:.3f} "
        f"(95%: {precision[0]:.3f} to {precision[1]:.3f})",
        f"Frauds among test rows above {LIKELY}: {predicted:,.0f} predicted, "
        f"{observed:,.0f} observed",
        "Driven by: " + "; ".join(list(metadata["drivers"])[:SHOWN_DRIVERS]),
        evaluation.caution(),
        evaluation.comparison(),
    ]
    session.print("\n".join(filter(None, lines)))
    say(f"Saved the model in {model}")
    return {
        "run_id": trained.id,
        "model": str(model),
        "auc": ranking.auc,
        "average_precision": ranking.average_precision,
    }


@app.command
@command
def score(
    session: Session,
    files: Files,
    /,
    *,
    model: Path,
    out: Out,
    customers: Customers = None,
    join: Join = None,
    fleet: str | None = None,
    reading: ReadOptions,
) -> Summary:
    """Give every payment a fraud probability.

    :param model: The folder of a trained model.
    :param fleet: Whose history to use and add to. By default, that which the model was trained in.
    """
    run = session.workspace.payments.score(
        files, model, customers=customers, join=join, reading=reading, out=out, fleet=fleet
    )
    to_review = int((run.cases.probability >= run.stored.metadata["threshold"]).sum())
    return wrote(run.stored.metadata["rows"], "scores", out) | {
        "run_id": run.id,
        "to_review": to_review,
    }


@app.command
@command
def demo(session: Session, *, out: Out, payments: PaymentDemoSettings) -> Summary:
    """Write simulated card payments."""
    return wrote(len(session.workspace.payments.simulate(payments, out)), "simulated payments", out)

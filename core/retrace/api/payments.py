"""Payments: training a model on labelled ones, and scoring new ones."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from retrace.api.context import Context, log_findings, log_rejected, logger, prepare_fleet
from retrace.api.workspace import Workspace
from retrace.io.findings import findings_by_cause
from retrace.io.inputs import Data, as_list, read
from retrace.io.outputs import Destination, checked_output
from retrace.io.values.options import ParseOptions
from retrace.payments import scoring, training
from retrace.payments.deliveries import fleet_of
from retrace.payments.layout import BY_CHOICE, Layout, survey
from retrace.payments.sample import simulate_payments
from retrace.payments.scoring import ScoreRun
from retrace.payments.source import PaymentSource
from retrace.payments.stored import MODEL, FraudModel
from retrace.payments.table import Payments
from retrace.settings.base import Settings
from retrace.settings.payments import PaymentColumns, PaymentDemoSettings, TrainSettings
from retrace.settings.reading import ReadOptions
from retrace.store.fleets import MAIN
from retrace.store.portable import check_folder


@dataclass(frozen=True)
class PaymentTool:
    """`customers` is a table with a row for each. `join` is the shared column, or OURS=THEIRS."""

    workspace: Workspace

    def train(
        self,
        payments: Data,
        settings: TrainSettings = TrainSettings(),
        *,
        columns: PaymentColumns = PaymentColumns(),
        customers: Data = None,
        join: str | None = None,
        reading: ReadOptions = ReadOptions(),
        folder: str | os.PathLike[str] | None = None,
        fleet: str = MAIN,
    ) -> FraudModel:
        """Trains on the labels and on reviewers' verdicts, and saves the model in `folder` too."""
        with self.workspace.job(payments, customers) as job:
            if folder:
                check_folder(Path(folder), MODEL)
            job.engine.start_if_named()
            if not isinstance(payments, Payments):
                source = _source(job, payments, customers, join, reading)
                with job.remembering("fraud", source.sample, columns, reading) as (named, options):
                    layout = survey(source.sample.table, named, ParseOptions.of(vars(options)))
                    _log_layout(layout)
                    payments = _read(source, layout, options)
            prepare_fleet(job, fleet_of(payments, job.store, fleet).name)
            previous = training.latest_like(payments, job.store)
            model = training.train(payments, settings, *job.where, previous, fleet)
            if folder:
                model.save(Path(folder))
            return model

    def retrain(self, model: FraudModel) -> FraudModel:
        """Trains again on the model's payments, those it has scored since, and the verdicts."""
        with self.workspace.job() as job:
            prepare_fleet(job, model.fleet)
            return training.retrain(model, *job.where)

    def score(
        self,
        payments: Data,
        model: FraudModel | str | os.PathLike[str],
        *,
        customers: Data = None,
        join: str | None = None,
        reading: ReadOptions = ReadOptions(),
        threshold: float = scoring.USUAL_THRESHOLD,
        out: Destination | None = None,
        fleet: str | None = None,
    ) -> ScoreRun:
        """Gives each payment a probability and reasons. Review begins at `threshold`.

        `model` may be a model's folder. With None for `payments`, it scores those it learnt from.
        Their history is that of the `fleet`: by default, the one that the model was trained in.
        """
        with self.workspace.job(payments, customers) as job:
            output = job.begin(out, payments, customers)
            trained = model if isinstance(model, FraudModel) else FraudModel.open(Path(model))
            if payments is None:
                scored = training.payments_behind(trained, job.engine)
            else:
                source = _source(job, payments, customers, join, reading)
                with job.remembering("fraud scores", source.sample, Settings(), reading) as (
                    _,
                    options,
                ):
                    scored = _read(source, trained.layout, options)
            fleet = fleet or trained.stored.metadata.get("fleet", MAIN)
            prepare_fleet(job, fleet_of(scored, job.store, fleet).name)
            run = scoring.score(scored, trained, *job.where, threshold, output, fleet)
            for warning in run.warnings():
                logger.warning("%s", warning)
            return run

    def score_one(
        self, payment: Mapping[str, Any], *, fleet: str = MAIN, dry_run: bool = False
    ) -> dict[str, Any]:
        """One payment's score by the fleet's newest model. It joins the history at once."""
        (live := self.workspace.fleet(fleet).live).deliver_if_due()
        return live.score_payments([payment], dry_run)[0]

    def simulate(
        self, settings: PaymentDemoSettings = PaymentDemoSettings(), out: Destination | None = None
    ) -> pa.Table:
        """Simulated card payments, with labels."""
        with self.workspace.job() as job:
            output = checked_output(out, [], job.engine)
            return job.deliver(simulate_payments(settings), output)


def _source(
    job: Context, data: Data, customers: Data, join: str | None, options: ReadOptions
) -> PaymentSource:
    job.progress(0.02, "Reading the payments")
    source, details = read(data, options, job.engine), None
    log_rejected(source.head.rejected)
    if as_list(customers):
        details = read(customers, ReadOptions(options.encoding), job.engine).whole()
        log_rejected(details.rejected)
    return PaymentSource(source, details, join)


def _read(source: PaymentSource, layout: Layout, options: ReadOptions) -> Payments:
    payments = source.read(layout, ParseOptions.of(vars(options)))
    action = "Read as blank until corrected" + "; counted in a sample" * bool(payments.on_spark)
    log_findings(findings_by_cause(payments.unread, "cause", action))
    return payments


def _log_layout(layout: Layout) -> None:
    roles = layout.roles
    named = {"label": roles.label, "id": roles.id, "time": roles.time, "amount": roles.amount}
    named["entities"] = ", ".join(roles.entities)
    logger.info("Columns: %s", "; ".join(f"{role} {name}" for role, name in named.items() if name))
    for name, cause in layout.left_out.items():
        logger.info(
            "Left out %s: it %s%s", name, cause, " (`keep` overrules this)" * (cause != BY_CHOICE)
        )

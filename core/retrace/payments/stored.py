"""A trained model as a stored run: in the workspace, or in a folder of its own."""

import shutil
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from retrace.errors import DamagedError, RetraceError
from retrace.learn.model import Model
from retrace.payments.features import Features
from retrace.payments.layout import Layout
from retrace.payments.reasons import Explainer
from retrace.payments.table import Payments
from retrace.settings.payments import TrainSettings, duration_s
from retrace.store import portable
from retrace.store.fleets import MAIN, SIMULATED
from retrace.store.runs import Run

MODEL, SCORES = "fraud model", "payment scores"
PRIVATE = ("payments.parquet", "unread.parquet")


class PaymentRun(Run):
    """What a model and a list of scores both hold: the payments that they were made from."""

    @property
    def fleet(self) -> str:
        """The name of the fleet that has its payments."""
        return (
            SIMULATED
            if self.stored.metadata["simulated"]
            else self.stored.metadata.get("fleet", MAIN)
        )

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_json(self.stored.metadata["layout"])

    @cached_property
    def payments(self) -> Payments:
        metadata, table = self.stored.metadata, self.stored.table
        return Payments(
            metadata["name"], self.layout, table("payments"), table("unread"), metadata["simulated"]
        )


class FraudModel(PaymentRun):
    """A model that gives payments a fraud probability, with its evaluation."""

    @classmethod
    def open(cls, folder: Path) -> "FraudModel":
        model = cls(portable.open_folder(folder, MODEL))
        try:
            _ = model.classifier, model.features
        except (DamagedError, ValueError, LookupError, TypeError):
            raise RetraceError(f"The model in {folder} is damaged. Train it again.") from None
        return model

    def save(self, folder: Path) -> None:
        """Saves the model without its payments, so that the folder can be passed on."""
        with tempfile.TemporaryDirectory() as public:
            for path in self.stored.folder.iterdir():
                if path.name not in PRIVATE:
                    Path(public, path.name).symlink_to(path.resolve())
            portable.save_folder(replace(self.stored, folder=Path(public)), folder)

    def zipped(self) -> bytes:
        with tempfile.TemporaryDirectory() as name:
            self.save(folder := Path(name, "model"))
            return Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes()

    @cached_property
    def settings(self) -> TrainSettings:
        return TrainSettings(**self.stored.metadata["settings"])

    @cached_property
    def features(self) -> Features:
        return Features(self.layout, duration_s(self.settings.label_delay))

    @cached_property
    def classifier(self) -> Model:
        """Refitted on the whole period."""
        return Model.from_table(self.stored.table("model"))

    @cached_property
    def tested(self) -> Model:
        """The classifier before its refit, when it had not seen the test rows."""
        return Model.from_table(self.stored.table("tested"))

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.layout, list(self.classifier.encoder.columns))

    @cached_property
    def test(self) -> pa.Table:
        """`probability`, `is_fraud`, `weight` and `amount` of the test part."""
        return self.stored.table("test")

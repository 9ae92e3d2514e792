"""Reads payments from an input of any size, joined with their customers."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from retrace.io import values
from retrace.io.inputs import Input
from retrace.io.raw import RawTable
from retrace.io.values.options import ParseOptions
from retrace.payments.layout import Layout
from retrace.payments.table import Payments, join_customers, read_payments


@dataclass(frozen=True, eq=False)
class PaymentSource:
    payments: Input
    customers: RawTable | None = None
    join: str | None = None

    @cached_property
    def sample(self) -> RawTable:
        """All raw payments, or an even sample of many, with their customers' columns."""
        sample = self.payments.sample
        return join_customers(sample, self.customers, self.join) if self.customers else sample

    def read(self, layout: Layout, options: ParseOptions) -> Payments:
        payments, source = read_payments(self.sample, layout, options), self.payments
        if source.is_local:
            return payments
        # One batch's dates may not show their order, so the sample settles it for all.
        if (time := layout.roles.time) in self.sample.table.column_names:
            options = values.settle_dates(self.sample.table[time], options)
        customers, join = self.customers, self.join

        def kernel(raw: RawTable, rows: np.ndarray) -> list[pa.Table]:
            # The sample has shown that the columns match. One batch may hold only strangers.
            raw = join_customers(raw, customers, join, must_match=False) if customers else raw
            return [read_payments(raw, layout, options).table.append_column("row", [rows])]

        origin = None
        if source.location and not customers:
            origin = {"url": str(source.location), "options": asdict(options)}
        return replace(
            payments,
            on_spark=source.split(kernel, 1)[0],
            count_on_spark=source.count,
            origin=origin,
        )

"""Files in memory, as other programs write them."""

import csv
import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def as_parquet(records, **options):
    table = records if isinstance(records, pa.Table) else pa.Table.from_pylist(records)
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def zipped(files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def workbook(sheets, **options):
    options |= {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(sink := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return sink.getvalue()

"""Files as a page previews them: formats, headers, mappings and rejected rows."""

from retrace.io import values
from retrace.io.export import to_csv
from retrace.io.findings import Finding, findings_by_cause
from retrace.io.formats.delimited import SEPARATORS
from retrace.io.formats.encodings import SHOWN, to_utf_8
from retrace.io.headers import find_header, is_unnamed, listing
from retrace.io.locations import TABLE, Location, path_or_location
from retrace.io.mappings import Mappings, Recalled, signature, watching_recalls
from retrace.io.raw import RawTable
from retrace.io.sources import Source
from retrace.io.tables import read_groups, read_sources
from retrace.io.values.options import ParseOptions

__all__ = [
    "SEPARATORS",
    "SHOWN",
    "TABLE",
    "Finding",
    "Location",
    "Mappings",
    "ParseOptions",
    "RawTable",
    "Recalled",
    "Source",
    "find_header",
    "findings_by_cause",
    "is_unnamed",
    "listing",
    "path_or_location",
    "read_groups",
    "read_sources",
    "signature",
    "to_csv",
    "to_utf_8",
    "values",
    "watching_recalls",
]

"""How a file was saved, and how it writes its numbers and dates."""

from dataclasses import dataclass

from retrace.settings.base import Settings, setting

DATE_ORDERS = {"day-first": "Day first", "month-first": "Month first", "year-first": "Year first"}
DECIMAL_MARKS = {".": "A point marks decimals", ",": "A comma marks decimals"}
NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions(Settings):
    """Whatever is left as None is told from the file."""

    encoding: str | None = setting(None, "Encoding", "Of text files, such as gb18030.")
    separator: str | None = setting(None, "Cells are separated by", "A mark, tab, space or none.")
    header: bool | None = setting(None, "First row", "Whether a row names the columns.")
    sheet: str | None = setting(None, "Sheet of a workbook", "By default, the longest.")
    decimal: str | None = setting(
        None, "Numbers such as 1,234", "The decimal mark.", choices=DECIMAL_MARKS
    )
    dates: str | None = setting(None, "Dates such as 2/6/13", choices=DATE_ORDERS)
    timezone: str | None = setting(None, "Time zone of times without one", "By default, UTC.")
    forget: bool = setting(False, "Forget", "Drop the choices remembered for these columns.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator in NAMED_SEPARATORS:
            object.__setattr__(self, "separator", NAMED_SEPARATORS[self.separator])

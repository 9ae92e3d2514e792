"""Any text as UTF-8. chardet names the encoding."""

import codecs
import io
import re
from itertools import islice

import pyarrow as pa

from retrace.errors import InputError

USUAL = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "gb18030": "GB18030",
    "cp1252": "Windows-1252",
    "cp932": "Shift JIS",
}
# A few Chinese or accented names are valid in these too, so it takes some sentences to show them.
RARER = {"big5hkscs": "Big5", "cp949": "Korean (949)", "cp1251": "Windows-1251"}
SENTENCES_BYTES = 150
SHOWN = USUAL | RARER
BLOCK_BYTES, MOST_BLOCKS, MOST_WORDS = 2**14, 50, 5_000
# Characters beyond ASCII, of up to four bytes, with the letters that they touch.
_BEYOND_ASCII = re.compile(rb"[A-Za-z]?(?:[\x81-\xfe]\d[\x81-\xfe]\d|[\x80-\xff][@-~]?)+")


def to_utf_8(name: str, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text, and the name of the encoding that it had."""
    encoding = encoding or _detect(content)
    shown = SHOWN.get(encoding, encoding)
    try:
        if codecs.lookup(encoding).name == "utf-8":
            as_one_value(content).cast(pa.large_string())
        else:
            content = content.decode(encoding).encode()
    except (UnicodeError, LookupError, pa.ArrowInvalid) as error:
        if not _is_binary(content):
            raise InputError(
                f"{name} cannot be read as {shown}: {error}. Choose its encoding (`encoding`)."
            ) from error
    if _is_binary(content):
        raise InputError(
            f"{name} is not {shown} text, Excel or Parquet. "
            "Save it as one of those, or choose its encoding (`encoding`)."
        )
    return content.removeprefix(codecs.BOM_UTF8), shown


def _detect(content: bytes) -> str:
    import chardet

    is_marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    sample = content[:BLOCK_BYTES] if is_marked else _distinct_words(content)
    among = [*USUAL, *(RARER if len(sample) > SENTENCES_BYTES else [])]
    found = chardet.detect(sample, include_encodings=among, compat_names=False)
    return found["encoding"] or "utf-8"


def _distinct_words(content: bytes) -> bytes:
    """Those beyond ASCII. chardet is made for prose, and a table's numbers would drown them."""
    stream = io.BytesIO(b"" if content.isascii() else content)
    blocks = iter(lambda: stream.read(BLOCK_BYTES) + stream.readline(), b"")
    telling = islice((block for block in blocks if not block.isascii()), MOST_BLOCKS)
    found = (match[0] for block in telling for match in _BEYOND_ASCII.finditer(block))
    return b" ".join(dict.fromkeys(islice(found, MOST_WORDS)))


def _is_binary(content: bytes) -> bool:
    return content.count(0, 0, 4096) > 2


def as_one_value(content: bytes | memoryview) -> pa.Array:
    """The bytes as an Arrow array of one value, with no copy made."""
    bounds = pa.array([0, len(content)]).buffers()[1]
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(content)])

"""SQLite has to be loaded early, and Spark's workers have to do without it."""

import sys
from importlib import import_module
from zipimport import zipimporter


def load_sqlite() -> None:
    """Conda's SQLite needs a newer C++ library than the system's, which Arrow would load first.

    A worker has loaded Arrow already, and its Python may have no SQLite at all. It opens no
    database, but imports modules that name SQLite's types, so it gets a stand-in.
    """
    try:
        import_module("sqlite3")
    except ImportError:
        if __spec__ and isinstance(__spec__.loader, zipimporter):  # Only shipped code is zipped.
            from unittest.mock import NonCallableMagicMock

            sys.modules["sqlite3"] = NonCallableMagicMock()

"""Remote workers have the libraries but not Retrace, so each session sends them its code."""

import atexit
import hashlib
import shutil
import tempfile
import zipfile
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


@cache
def code_archive() -> Path:
    """Named after its content, so that a worker never takes another version for this one."""
    sources = {
        path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(PACKAGE.rglob("*.py"))
    }
    folder = tempfile.mkdtemp(prefix="retrace-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    version = hashlib.sha256(b"".join(sources.values())).hexdigest()[:16]
    archive = Path(folder) / f"retrace-{version}.zip"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, source in sources.items():
            bundle.writestr(name, source)
    return archive

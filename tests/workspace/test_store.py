import pyarrow as pa
import pytest

from core.errors import RetraceError
from core.workspace.store import Workspace


def test_a_run_that_fails_to_be_written_is_not_listed(workspace):
    with pytest.raises(FileNotFoundError):
        workspace.runs.add({}, {"fine": pa.table({"a": [1]}), "no/such": pa.table({"a": [1]})})
    assert list(workspace.runs.folder.iterdir()) == []


def test_a_name_from_a_url_never_picks_a_path(workspace):
    stored = workspace.datasets.add({}, {})
    with pytest.raises(RetraceError):
        workspace.runs.get(f"../datasets/{stored.id}")


def test_a_workspace_of_a_newer_format_is_refused(workspace):
    (workspace.folder / "format-version").write_text("99")
    with pytest.raises(RetraceError, match="newer"):
        Workspace(workspace.folder)

"""Descriptions that Spark reads, and results that it writes, are the same as an upload's."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from retrace import JoinSettings, TextSettings, Workspace
from retrace.arrays.dense import from_column
from retrace.cli import main
from retrace.errors import RetraceError
from retrace.io import export
from retrace.io.bundled import DATA
from retrace.io.tables import read_path
from retrace.settings.text import ConceptSettings
from retrace.text.cleaning import funnel
from retrace.text.clones import CloneRun
from retrace.text.words.vectors import WordVectors
from tests.builders import as_dict

SETTINGS = ConceptSettings(12, topics=4)
pytestmark = pytest.mark.usefixtures("all_large")


@pytest.fixture(scope="module")
def apps(tmp_path_factory):
    """The sample after a description of two lines, and before many blank ones."""
    table = read_path(DATA / "app_descriptions.csv").table
    lines = {
        "package": "two.lines",
        "category": "loans.",
        "description": 'Quick "cash"\nby noon, 急需借钱',
    }
    first = pa.Table.from_pylist([lines], table.schema)
    blanks = pa.Table.from_pylist([{"package": "no.text"}] * 150, table.schema)
    path = tmp_path_factory.mktemp("apps") / "apps.csv"
    export.write(pa.concat_tables([first, table, blanks]), path)
    return path


@pytest.fixture(scope="module")
def upload(apps):
    return Workspace(apps.parent / "workspace").text.clones(apps).documents


def written(folder, ids):
    table = pq.read_table(folder / "documents.parquet")
    assert sorted(table["id"].to_pylist()) == sorted(ids.to_pylist())
    return table.take(pc.index_in(ids, table["id"].combine_chunks()))


def test_a_small_input_has_an_uploads_concepts(apps, upload, tmp_path, monkeypatch):
    monkeypatch.setattr("retrace.text.descriptions.SEGMENTED_BYTES", 4000)
    text, out = Workspace(tmp_path / "workspace").text, (tmp_path / "out").as_uri()
    run, expected = text.concepts(apps.as_uri(), SETTINGS, out=out), text.concepts(upload, SETTINGS)
    assert run.documents.digest == upload.digest
    assert (run.concepts, run.topics, run.misfits) == (
        expected.concepts,
        expected.topics,
        expected.misfits,
    )
    steps = (list(funnel(len(upload), its.dropped).items()) for its in (run.documents, upload))
    assert next(steps) == next(steps)
    table = written(tmp_path / "out", upload.rows["id"])
    assert from_column(table["vector"]) == pytest.approx(expected.vectors, abs=1e-5)
    assert table["topic"] == expected.places["topic"]
    dropped = pyarrow.dataset.dataset(tmp_path / "out/dropped.csv", format="csv")
    assert dropped.count_rows() == len(upload.dropped)
    with pytest.raises(RetraceError, match="exists already"):
        text.concepts(apps.as_uri(), SETTINGS, out=out)


@pytest.mark.slow
def test_beyond_the_sample_every_document_is_folded_in(apps, upload, engine, workspace):
    text, words = Workspace(workspace.folder, engine.spark).text, TextSettings(sample=100)
    try:
        run = text.concepts(apps.as_uri(), SETTINGS, words=words, out="table:folded_in")
        table = engine.spark.table("folded_in").toArrow().sort_by("id")
    finally:
        engine.spark.sql("drop table if exists folded_in")
    assert 90 < len(run.documents) < 110 < run.documents.total == len(upload)
    rows = upload.rows.sort_by("id")
    assert table["id"] == rows["id"]
    weights = run.space.vocabulary.weigh(rows["tokens"].combine_chunks()).toarray()
    expected = weights @ run.space.axes
    expected /= np.linalg.norm(expected, axis=1, keepdims=True).clip(1e-12)
    assert from_column(table["vector"]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("as_url", [True, False])
@pytest.mark.slow
def test_every_document_gets_the_mean_of_its_words(apps, upload, workspace, tmp_path, as_url):
    given, out = apps.as_uri() if as_url else str(apps), tmp_path / "out"
    options = ["--sample", "100", "--epochs", "1", "--workspace", str(workspace.folder)]
    assert main(["text", "words", given, "--out", out.as_uri(), *options]) == 0
    words = WordVectors.from_table(pq.read_table(out / "words.parquet"))
    means = from_column(written(out, upload.rows["id"])["vector"])
    assert means == pytest.approx(words.of_documents(upload.tokens), abs=1e-6)
    assert means.any()


@pytest.mark.slow
def test_clones_beyond_the_sample_are_an_uploads(apps, upload, workspace, tmp_path):
    options = ["--sample", "100", "--threshold", "0.5", "--workspace", str(workspace.folder)]
    out = tmp_path / "clones.parquet"
    assert main(["text", "duplicates", apps.as_uri(), "--out", out.as_uri(), *options]) == 0
    run = CloneRun(workspace.runs.newest_first()[0])
    expected = Workspace(workspace.folder).text.clones(upload, JoinSettings(0.5)).listing()
    assert as_dict(pq.read_table(out)) == as_dict(expected) != {}
    assert run.listing() == expected
    assert len(run.documents) < len(upload) / 2

"""`retrace text`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from core.cli.common import progress_to_stderr, read_input, remembered, say, settings_from, write
from core.engine.session import Engine
from core.errors import RetraceError
from core.files import export
from core.files.formats.encodings import to_utf_8
from core.lsh.join import JoinSettings
from core.text import clones, word_vectors
from core.text.cleaning import funnel
from core.text.concepts import KIND, ConceptRun, ConceptSettings, find_concepts
from core.text.corpus import Corpus
from core.text.documents import Documents, Recipe, prepare
from core.text.roles import LABELS
from core.words.dictionary import Dictionary
from core.words.neural import Hanlp
from core.words.vectors import WordSettings
from core.workspace.portable import check_folder, open_folder, save_folder
from core.workspace.store import Workspace

SHOWN_CHARS = 60


def concepts(options: Namespace) -> None:
    settings = settings_from(options, ConceptSettings)
    check_folder(options.out, KIND)
    documents, engine, workspace = _prepare(options)
    run = find_concepts(documents, settings, engine, workspace, progress_to_stderr())
    tables = {
        "concepts.csv": run.concepts,
        "misfits.csv": run.misfits,
        "dropped.csv": documents.dropped,
    }
    save_folder(run.stored, options.out, tables)
    say(f"Wrote {len(run.concepts):,} concepts of {len(documents):,} apps to {options.out}")


def search(options: Namespace) -> None:
    if options.top < 1:
        raise RetraceError("Ask for at least one result (--top).")
    answer = ConceptRun(open_folder(options.folder, KIND)).search(options.phrase, options.top)
    print("Documents")
    for row in answer.documents.to_pylist():
        _print_row(row["similarity"], row["id"], row["description"][:SHOWN_CHARS])
    for title, found in {"Terms": answer.words, "Suggested categories": answer.tags}.items():
        if found:
            print(f"\n{title}")
        for name, similarity in found.items():
            _print_row(similarity, name)


def duplicates(options: Namespace) -> None:
    threshold = clones.THRESHOLD if options.threshold is None else options.threshold
    settings = settings_from(options, JoinSettings, threshold=threshold)
    export.check_destination(options.out, options.files)
    documents, engine, workspace = _prepare(options)
    run = clones.find_clones(documents, settings, engine, workspace, progress_to_stderr())
    write(run.listing(), f"pairs in {len(run.groups):,} groups", options.out)


def words(options: Namespace) -> None:
    settings = settings_from(options, WordSettings)
    check_folder(options.out, word_vectors.KIND)
    documents, _, workspace = _prepare(options)
    run = word_vectors.train_words(documents, settings, workspace, progress_to_stderr())
    files: dict[str, pa.Table | bytes] = {
        "words.txt": run.vectors.to_text(),
        "documents.parquet": run.document_vectors(),
    }
    save_folder(run.stored, options.out, files)
    say(f"Wrote the vectors of {len(run.vectors.words):,} words to {options.out}")


def _prepare(options: Namespace) -> tuple[Documents, Engine, Workspace]:
    recipe, engine = _recipe(options), Engine(options.spark)
    engine.warm_up()
    raw = read_input(options.files, options)
    with remembered(options, "text", raw, LABELS) as options:
        chosen = {role: name for role in LABELS if (name := getattr(options, role)) is not None}
        corpus = Corpus.of(raw, chosen)
    say("Columns: " + ", ".join(f"{name} (--{role})" for role, name in corpus.columns.items()))
    workspace = Workspace(options.workspace)
    documents = prepare(corpus, recipe, engine, workspace, progress_to_stderr())
    for step, left in list(funnel(len(documents), documents.dropped).items())[1:]:
        say(f"{step}, {left:,} left")
    return documents, engine, workspace


def _recipe(options: Namespace) -> Recipe:
    preset = Recipe.classic() if options.classic else Recipe()
    cleaning = replace(
        preset.cleaning,
        chinese_only=options.chinese_only or preset.cleaning.chinese_only,
        min_chars=preset.cleaning.min_chars if options.min_chars is None else options.min_chars,
        categories=tuple(options.only),
    )
    kept = replace(preset.words, tags=options.tags or preset.words.tags)
    own, stop = (_text_of(paths) for paths in (options.own_words, options.stop_words))
    recipe = replace(preset, cleaning=cleaning, segmenter=_segmenter(options), words=kept)
    return recipe.with_words(own, stop)


def _segmenter(options: Namespace) -> Dictionary | Hanlp:
    if not (options.segmenter == "hanlp" or options.tokenizer or options.tagger):
        return Dictionary(_text_of(options.dictionary))
    if options.dictionary or options.segmenter == "dictionary":
        raise RetraceError("Choose either the dictionary segmenter or HanLP's models, not both.")
    return settings_from(options, Hanlp, own_words=()).located()


def _text_of(paths: list[Path]) -> str:
    return "\n".join(to_utf_8(path.name, path.read_bytes(), None)[0].decode() for path in paths)


def _print_row(similarity: float, *cells: str) -> None:
    # A description must not be able to steer the terminal.
    printable = ("".join(filter(str.isprintable, cell)) for cell in cells)
    print(f"{similarity:.3f}", *printable, sep="\t")

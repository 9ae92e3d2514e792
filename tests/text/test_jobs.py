from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from retrace import Workspace
from retrace.errors import RetraceError
from retrace.io.inputs import Input
from retrace.io.raw import RawTable
from retrace.io.tables import read_path
from retrace.lsh.join import JoinPlan
from retrace.settings.text import ConceptSettings
from retrace.store.folders import WorkspaceFolder
from retrace.text.categories import Categories
from retrace.text.clones import differences, find_clones
from retrace.text.concepts import find_concepts
from retrace.text.corpus import Corpus
from retrace.text.descriptions import Descriptions, prepare
from retrace.text.documents import Documents
from retrace.text.recipe import Recipe
from retrace.text.weighting import Vocabulary
from retrace.text.words.dictionary import Dictionary

SETTINGS = ConceptSettings(concepts=40)


@pytest.fixture(scope="module")
def place(engine, tmp_path_factory):
    return engine, WorkspaceFolder(tmp_path_factory.mktemp("texts")), lambda *_: None


@pytest.fixture(scope="module")
def documents(place):
    return Workspace(place[1].folder).text.sample().keep()[0]


@pytest.fixture(scope="module")
def run(documents, place):
    return concepts_of(documents, SETTINGS, *place)


def documents_of(texts, place, recipe=None):
    source = Input.of(RawTable.of("apps", pa.table({"text": texts})))
    return prepare(source, {}, recipe or Recipe(), *place).keep()[0]


def concepts_of(documents, *arguments):
    return find_concepts(Descriptions.of(documents), *arguments)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_concepts_top_documents_contain_its_top_terms(run, sign):
    for concept in range(2, 10):
        terms = run.space.pole(concept, sign, 10)
        for text in run.top_documents(concept, sign, 3)["description"].to_pylist():
            assert any(term in text.lower() for term in terms), (concept, text)


def test_the_same_documents_give_the_same_concepts_in_any_order_and_on_spark(run, documents, place):
    np.testing.assert_array_equal(concepts_of(documents, SETTINGS, *place).vectors, run.vectors)
    backwards = replace(documents, rows=documents.rows[::-1])
    other = concepts_of(backwards, replace(SETTINGS, distribute_from=0), *place)
    np.testing.assert_allclose(other.vectors[::-1], run.vectors, atol=5e-3)
    assert other.concepts["top_terms"][:10] == run.concepts["top_terms"][:10]


@pytest.mark.parametrize(
    ("phrase", "category"),
    [("急需借钱", "Loans"), ("双色球开奖", "Lottery"), ("bitcoin wallet", "Crypto")],
)
def test_a_phrase_finds_its_kind_of_app_and_its_tag(run, phrase, category):
    answer = run.search(phrase, 5)
    assert answer.documents["category"].to_pylist().count(category) >= 3
    assert next(iter(answer.tags)) == category


def test_a_description_folds_in_where_it_was_fitted(run, documents):
    tokens = documents.recipe.tokens(documents.rows["text"][7].as_py())
    np.testing.assert_allclose(run.space.place(tokens), run.vectors[7], atol=1e-5)


def test_an_id_finds_other_documents(run, documents):
    own = documents.rows["id"][7].as_py()
    found = run.search(own, 5).documents
    assert found == run.similar_to(7, 5)
    assert own not in found["id"].to_pylist()


def test_a_phrase_with_no_known_word_gets_a_message(run):
    for phrase in ("zzyzx", "the", ""):
        with pytest.raises(RetraceError, match="None of those words"):
            run.search(phrase, 5)


def test_a_loan_app_listed_as_a_calculator_is_a_misfit_and_its_words_betray_it(documents, place):
    lists = documents.rows["categories"].to_pylist()
    moved = lists.index(["Loans"])
    lists[moved] = ["Calculators"]
    rows = documents.rows.drop_columns("categories").append_column("categories", pa.array(lists))
    misfits = concepts_of(replace(documents, rows=rows), SETTINGS, *place).misfits[:15]
    (found,) = (row for row in misfits.to_pylist() if row["id"] == rows["id"][moved].as_py())
    assert found["reads_like"] == "Loans"
    assert found["words"]
    assert all(word in found["description"].lower() for word in found["words"])


def test_an_app_is_not_judged_by_the_parent_of_its_category():
    lists = pa.array([["Finance", "Loans"]] * 4 + [["Finance", "Stocks"]] * 4 + [[]])
    categories = Categories.of(lists, np.eye(9, dtype=np.float32))
    assert categories.main().tolist() == ["Loans"] * 4 + ["Stocks"] * 4 + [""]


def test_topics_gather_the_apps_of_a_category_under_distinct_names(run):
    topics, categories = run.places["topic"].to_numpy(), run.categories.main()
    majorities = [np.unique_counts(categories[topics == n]).counts.max() for n in set(topics)]
    assert sum(majorities) > 0.7 * len(topics)
    assert len(set(run.topics["topic"].to_pylist())) == len(run.topics)


@pytest.mark.parametrize(
    "texts", [["quick loans today"], ["quick loans today"] * 2 + ["stock market news"]]
)
def test_a_tiny_corpus_gives_as_many_concepts_as_it_has(texts, place):
    run = concepts_of(documents_of(texts, place), ConceptSettings(5000), *place)
    assert len(run.concepts) == len(set(texts))
    assert sum(run.concepts["explained"].to_pylist()) == pytest.approx(1, abs=1e-4)
    assert len(run.misfits) == 0


def test_when_nothing_is_left_the_rules_are_named(place):
    with pytest.raises(RetraceError, match="Too short: 1 removed; No word kept: 1 removed"):
        documents_of(["short", "this and that or the other"], place)


def test_plain_weights_are_count_over_length_times_log_rarity():
    tokens = pa.array([["贷款", "贷款", "利息"], ["股票", "利息"]])
    vocabulary, matrix = Vocabulary.fit(tokens, plain=True)
    assert vocabulary.terms == ["利息", "股票", "贷款"]
    np.testing.assert_allclose(
        matrix.toarray(), np.log(2) * np.array([[0, 0, 2 / 3], [0, 0.5, 0]]), 1e-6
    )


def test_a_stored_run_keeps_its_recipe(place):
    recipe = replace(Recipe.classic(), segmenter=Dictionary("秒批 v 9")).with_words(
        "非常贷", "欢迎"
    )
    texts = ["欢迎使用非常贷秒批借款P2P", "查看股票行情和基金净值走势"]
    stored = concepts_of(documents_of(texts, place, recipe), SETTINGS, *place).stored
    reopened = Documents.of_run(stored)
    assert reopened.recipe == recipe
    assert reopened.tokens[0].as_py() == ["使用", "非常贷", "秒批", "借款"]


@pytest.mark.parametrize("runner", ["engine", "spark_engine"])
def test_the_clones_are_the_pairs_that_a_full_comparison_finds(documents, place, request, runner):
    place = request.getfixturevalue(runner), *place[1:]
    sets, ids = [set(t) for t in documents.tokens.to_pylist()], documents.rows["id"].to_pylist()
    expected = {
        (ids[a], ids[b])
        for a, b in combinations(range(len(sets)), 2)
        if len(sets[a] & sets[b]) >= 0.8 * len(sets[a] | sets[b])
    }
    run = find_clones(Descriptions.of(documents), JoinPlan(0.8), *place)
    pairs = run.listing().to_pylist()
    assert {(pair["id_a"], pair["id_b"]) for pair in pairs} == expected
    assert len(run.groups) == max(pair["group"] for pair in pairs) > 3
    nearest = run.nearest(documents.rows["text"][3].as_py() + " zzyzx", 1).to_pylist()[0]
    assert nearest["similarity"] == pytest.approx(len(sets[3]) / (len(sets[3]) + 1))
    assert len(run.nearest("the", 3)) == len(run.nearest("zzyzx", 3)) == 0


def test_thousands_of_copies_are_one_group_with_a_pair_for_each(tmp_path):
    texts = ["Track your spending and savings"] * 5000 + ["Borrow money from your friends"]
    apps = pa.table({"name": [f"App {n}" for n in range(len(texts))], "description": texts})
    run = Workspace(tmp_path).text.clones(apps)
    assert run.members()["name"] == apps["name"][:5000]
    assert set(run.members()["group"].to_pylist()) == {1}
    assert run.listing()["name_b"] == apps["name"][1:5000]
    assert set(run.listing()["name_a"].to_pylist()) == {"App 0"}


def test_every_misfit_is_listed(tmp_path):
    texts = ["Track your spending and savings", "Borrow money from your friends"] * 3000
    categories = ["Budget", "Loans"] * 2400 + ["Loans", "Budget"] * 600
    apps = pa.table({"description": texts, "category": categories})
    assert len(Workspace(tmp_path).text.concepts(apps, ConceptSettings(2, 2)).misfits) == 1200


def test_differences_are_whole_words_and_single_chinese_characters():
    assert differences("Borrow 500 from 快贷", "Borrow 5000 from 好贷") == [
        ("Borrow ", False),
        ("500", True),
        (" from ", False),
        ("快", True),
        ("贷", False),
    ]


def test_neighbours_share_their_category_on_real_descriptions(real_data, place):
    from tests.support.text import neighbour_precision

    raw = read_path(real_data / "text/iflytek_apps.csv")
    corpus, run = Corpus.of(raw, {}), Workspace(place[1].folder).text.concepts(raw)
    assert neighbour_precision(corpus, run.documents, run.vectors) >= 0.40

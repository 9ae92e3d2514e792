import numpy as np
import pyarrow as pa
import pytest

from retrace.errors import RetraceError
from retrace.settings.text import WordSettings
from retrace.text.words.dictionary import Dictionary, parse_entries
from retrace.text.words.filtering import CAUSES, WordFilter, tokenize
from retrace.text.words.segmenting import segment
from retrace.text.words.vectors import WordVectors


def words_of(text, segmenter):
    return segment([text], segmenter)["words"][0].as_py()


def test_chinese_and_english_are_cut_into_meaningful_words():
    texts = ["我们的P2P贷款很安全", "Don't miss the Café's LOANS, 24/7!", "", None]
    assert tokenize(texts).to_pylist() == [
        ["p2p", "贷款", "安全"],
        ["miss", "café", "loans"],
        [],
        [],
    ]


def test_full_width_letters_are_ordinary_letters():
    assert tokenize(["\uff2c\uff4f\uff41\uff4e"]).to_pylist() == [["loan"]]


def test_no_texts_give_no_tokens():
    assert tokenize([]).to_pylist() == []
    assert tokenize([""]).to_pylist() == [[]]


def test_every_dropped_word_has_a_cause():
    segmented = segment(["贷款 的 30 loan 钱 非常"], Dictionary())
    causes = WordFilter(min_chars=2, latin=False).causes(segmented)
    assert [CAUSES[cause] for cause in causes] == CAUSES


def test_an_own_word_is_neither_cut_nor_dropped():
    assert "非常贷" not in words_of("欢迎使用非常贷借钱", Dictionary())
    segmented = segment(["欢迎使用非常贷借钱"], Dictionary(own_words=("非常贷",)))
    assert WordFilter(tags="", own_words=("非常贷",)).tokens(segmented).to_pylist() == [["非常贷"]]


def test_a_hanlp_dictionary_gives_words_their_commonest_tag():
    entries = "未##数\tm\t9\n非常贷\tv\t10\tnz\t9000\r\n\n秒批\n"
    assert parse_entries(entries) == [("非常贷", 9010, "nz"), ("秒批", 0, "nz")]
    assert words_of("非常贷秒批", Dictionary(entries)) == ["非常贷", "秒批"]


def test_a_broken_dictionary_line_is_named():
    with pytest.raises(RetraceError, match="Line 2"):
        parse_entries("理财 v 2\n理财 很好 啊")


def test_hanlps_own_dictionaries_load(real_data):
    folder = real_data / "text/hanlp_dictionary"
    entries = "\n".join(path.read_text() for path in sorted(folder.glob("*Dictionary.txt")))
    assert "一个萝卜一个坑儿" in words_of("这是一个萝卜一个坑儿的事", Dictionary(entries))


@pytest.fixture(scope="module")
def vectors():
    pytest.importorskip("gensim")
    random = np.random.default_rng(0)
    topics = [["loan", "credit", "debt", "lend"], ["stock", "share", "trade", "quote"]]
    tokens = pa.array([random.choice(topics[n % 2], 12).tolist() for n in range(400)])
    return WordVectors.train(tokens, WordSettings(dimensions=16, threads=1))


def test_words_that_keep_the_same_company_are_similar(vectors):
    assert set(vectors.similar(["Loan"], [], 3)["word"].to_pylist()) == {"credit", "debt", "lend"}


def test_an_analogy_adds_and_subtracts():
    places = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 0], [0, 0, 1], [1, 1, 0.1]], np.float32)
    vectors = WordVectors(pa.array(["king", "queen", "man", "woman", "prince"]), places)
    assert vectors.similar(["king", "woman"], ["man"], 1)["word"].to_pylist() == ["queen"]


def test_a_document_is_the_mean_of_its_known_words(vectors):
    found = vectors.of_documents(pa.array([["loan", "zebra", "stock"], ["zebra"]]))
    known = vectors.vectors[[vectors.position("loan"), vectors.position("stock")]]
    np.testing.assert_allclose(found, [known.mean(axis=0), np.zeros(16)], atol=1e-6)


def test_gensim_reads_the_export(vectors, tmp_path):
    from gensim.models import KeyedVectors

    (tmp_path / "words.txt").write_bytes(vectors.to_text())
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "words.txt")
    assert loaded.index_to_key == vectors.words.to_pylist()
    np.testing.assert_array_equal(loaded.vectors, vectors.vectors)


def test_an_unknown_word_and_an_empty_vocabulary_get_a_message(vectors):
    with pytest.raises(RetraceError, match="zebra is not among"):
        vectors.similar(["zebra"], [], 3)
    with pytest.raises(RetraceError, match="`min_count`"):
        WordVectors.train(pa.array([["one", "two"]]), WordSettings())

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_dib import L2XTextExplainer
from sklearn_dib._l2x.corpus import Corpus
from sklearn_dib._l2x.units import keep_units, split_units
from sklearn_dib.plot import HighlightedText

KEYS = ["schlecht", "großartig"]


def reviews(n_documents, seed):
    """Five sentences of filler, with one word somewhere that decides the label."""
    rng = np.random.default_rng(seed)
    labels, documents = rng.integers(2, size=n_documents), []
    for label in labels:
        words = rng.choice([f"wort{i}" for i in range(40)], (5, 4)).astype(object)
        words[rng.integers(5), rng.integers(4)] = KEYS[label]
        documents.append(" ".join(" ".join(sentence) + "." for sentence in words))
    return documents, labels


def black_box(**params):
    return make_pipeline(CountVectorizer(**params), LogisticRegression())


@pytest.fixture(scope="module", params=["word", "sentence"])
def explainer(request):
    documents, labels = reviews(400, 0)
    explainer = L2XTextExplainer(black_box(), k=1, unit=request.param, n_steps=300, random_state=0)
    return explainer.fit([*documents, "", "?!"], [*labels, 0, 1])


def test_the_deciding_unit_is_found(explainer):
    documents, labels = reviews(100, 1)
    found = [
        KEYS[y] in text for y, text in zip(labels, explainer.transform(documents), strict=True)
    ]
    assert np.mean(found) > 0.95
    assert explainer.score(documents) > 0.95
    assert explainer.random_mask_score(documents) < 0.75


def test_odd_documents_have_true_spans_and_do_not_affect_each_other(explainer):
    documents = ["", "…", "großartig", "很好。不好！", "यह अच्छा है। ठीक", reviews(1, 2)[0][0]]
    explanations = explainer.explain(documents)
    assert [int(units["selected"].sum()) for units in explanations] == [0, 0, 1, 1, 1, 1]
    for document, units in zip(documents, explanations, strict=True):
        assert [document[unit.start : unit.end] for unit in units.itertuples()] == list(
            units["text"]
        )
        np.testing.assert_allclose(explainer.explain([document])[0]["score"], units["score"])


def test_highlighting_escapes(explainer):
    html = HighlightedText.from_estimator(explainer, ["<b>&</b>. großartig"])._repr_html_()
    assert "<b>" not in html
    assert "&lt;" in html
    assert ">großartig</mark>" in html


def test_short_documents_keep_everything():
    documents, labels = reviews(30, 0)
    explainer = L2XTextExplainer(black_box(), k=5, objective="joint", n_steps=30, random_state=0)
    assert explainer.fit(documents, labels).transform(["so, short", ""]) == ["so, short", ""]


def test_a_selection_by_position_warns():
    rng = np.random.default_rng(0)
    documents = [". ".join(rng.choice(["good", "bad"], 6)) for _ in range(400)]
    first_only = black_box(preprocessor=lambda text: text.split(".")[0])
    first_only.fit(documents, [text.startswith("good") for text in documents])
    explainer = L2XTextExplainer(
        FrozenEstimator(first_only), k=1, unit="sentence", n_steps=400, random_state=0
    )
    with pytest.warns(UserWarning, match=r"sentences \[1\] from the start"):
        explainer.fit(documents)


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [("one", 1, "list, array or Series"), (["a", None], 1, "Document 1"), (["a", "b c"], 3, "k=3")],
)
def test_bad_input(X, k, message):
    with pytest.raises(ValueError, match=message):
        L2XTextExplainer(black_box(), k=k).fit(X, [0, 1])


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("Don't stop: cafe\u0301!", "word", ["Don't", "stop", "cafe\u0301"]),
        ("यह अच्छा", "word", ["यह", "अच्छा"]),
        ("很好ok", "word", ["很", "好", "ok"]),
        ('A 3.5 "win!" So?<br />No\nYes', "sentence", ['A 3.5 "win!"', "So?", "No", "Yes"]),
        ("很好。不好！", "sentence", ["很好。", "不好！"]),
    ],
)
def test_units(text, unit, expected):
    assert [text[start:end] for start, end in split_units(text, unit)] == expected


@given(st.text(), st.sampled_from(["word", "sentence"]))
def test_spans_are_ordered_and_keeping_all_loses_no_word(text, unit):
    def words(text):
        return [text[start:end] for start, end in split_units(text, "word")]

    spans = split_units(text, unit)
    assert (np.diff(np.ravel(spans)) >= 0).all()
    assert words(keep_units(text, spans, np.ones(len(spans), dtype=bool))) == words(text)


def test_one_huge_document_neither_pads_the_others_nor_fills_the_steps(monkeypatch):
    documents, labels = reviews(400, 0)
    sizes, gather = [], Corpus.gather

    def counting(corpus, rows):
        batch = gather(corpus, rows)
        sizes.append(max(part.numel() for part in batch))
        return batch

    monkeypatch.setattr(Corpus, "gather", counting)
    explainer = L2XTextExplainer(black_box(), k=1, n_steps=50, random_state=0)
    explainer.fit([*documents, "wort1 " * 100_000], [*labels, 0])
    assert sum(sizes) < 100 * 64 * 20 + 2 * 108_000

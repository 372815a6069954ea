"""What holds for any frame."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_dib._table.knots import between_knots

FINITE = st.floats(allow_nan=False, allow_infinity=False)
ENTRIES = [
    FINITE,
    st.integers(-(2**63), 2**63 - 1),
    st.integers(0, 3),
    st.booleans(),
    st.text(max_size=3),
    st.sampled_from(["a", "b", 1, 2.5]),
    st.datetimes(pd.Timestamp("1900").to_pydatetime(), pd.Timestamp("2100").to_pydatetime()),
    st.timedeltas(pd.Timedelta(days=-999), pd.Timedelta(days=999)),
]


@st.composite
def frames(draw):
    n_rows = draw(st.integers(2, 40))
    kinds = draw(st.lists(st.sampled_from(ENTRIES), min_size=1, max_size=4))
    columns = [draw(st.lists(kind | st.none(), min_size=n_rows, max_size=n_rows)) for kind in kinds]
    labels = draw(st.lists(st.integers(0, 2), min_size=n_rows - 2, max_size=n_rows - 2))
    frame = pd.DataFrame({f"c{i}": column for i, column in enumerate(columns)})
    return frame, np.array([0, 1, *labels]), draw(st.permutations(range(n_rows)))


@pytest.mark.filterwarnings("ignore:Column 'c", "ignore::sklearn_dib.NoSignalWarning")
@settings(max_examples=20)
@given(frames())
def test_any_frame_gives_a_coherent_model(quick_classifier, case):
    X, y, order = case
    model = quick_classifier(cv="auto").fit(X, y)
    probabilities, path = model.predict_proba(X), model.information_path_
    assert np.isfinite(path if model.held_out_ else path.drop(columns="validation_error_se")).all(
        axis=None
    )
    assert np.isfinite(model.transform(X)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(model.feature_kl_.sum(axis=1), path["total_kl"])
    for name, matrix in model.confusion_matrices().items():
        assert matrix.index.is_unique
        assert ((matrix >= 0) & (matrix <= 1)).all(axis=None)
        np.testing.assert_array_equal(matrix, matrix.T)
        np.testing.assert_array_equal(np.diag(matrix), 1)
        assert model.value_clusters(name)["share"].sum() == pytest.approx(1)
    shuffled = quick_classifier(cv="auto").fit(X.iloc[order], y[order])
    np.testing.assert_array_equal(shuffled.predict_proba(X), probabilities)


@given(st.lists(FINITE, min_size=2, max_size=8, unique=True), st.lists(FINITE, max_size=8))
def test_positions_are_ordered_bounded_and_exact_at_knots(knots, numbers):
    knots = np.sort(knots)
    np.testing.assert_array_equal(between_knots(knots, knots), np.arange(len(knots)))
    positions = between_knots(np.sort(np.array(numbers, dtype=float)), knots)
    assert (np.diff(positions) >= 0).all()
    assert ((positions >= 0) & (positions <= len(knots) - 1)).all()

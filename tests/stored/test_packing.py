import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sklearn_dib._storage.codec import decode, encode


@given(st.integers(0, 999), st.integers(-26, 6), st.sampled_from([0, 1, 30, 5000]), st.booleans())
def test_any_half_precision_array_comes_back_exactly(seed, power, reach, smooth):
    counts = np.random.default_rng(seed).integers(-reach, reach + 1, size=(3, 100))
    with np.errstate(over="ignore"):
        array = ((counts.cumsum(axis=1) if smooth else counts) * 2.0**power).astype(np.float16)
    opened = decode(encode(array))
    assert opened.dtype == array.dtype
    np.testing.assert_array_equal(opened, array)


def test_a_stored_model_takes_about_a_byte_a_weight(shop_model):
    model = shop_model._point.model
    models = [*model.path.weights, *(subset.weights for subset in model.subsets[:-1])]
    stored = [weights for members in models for weights in members]
    n_weights = sum(w.table.size + sum(a.size for a in w.decoder.values()) for w in stored)
    assert len(pickle.dumps(shop_model)) < 1.2 * n_weights  # half precision takes 2

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from sklearn_dib import DIBClassifier

ODD = ["</script><script>window.hacked=1</script>", "$11-$25k", r"$\frac{$", "_hidden", "café"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def odd():
    """A classifier, its data, and the awkward texts that are both its columns and its levels."""
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=(1000, 5))
    X, y = pd.DataFrame(np.array(ODD)[codes], columns=ODD), codes.sum(axis=1) > 10
    return DIBClassifier(n_steps=400, n_checkpoints=30, random_state=0).fit(X, y), X, y, ODD

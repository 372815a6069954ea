"""
L2X: key words
==============

The black box takes raw strings. These reviews are generated from a few phrases, so that the
example needs no download.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_dib import L2XTextExplainer
from sklearn_dib.plot import HighlightedText

rng = np.random.default_rng(0)
THINGS = ["soup", "bread", "service", "terrace", "coffee"]
OPINIONS = [["awful", "bland", "disappointing"], ["superb", "lovely", "excellent"]]
ASIDES = ["We came on a Sunday.", "It is near the station.", "My sister paid.", "It was raining."]


def review(label):
    opinions = [f"The {rng.choice(THINGS)} was {rng.choice(OPINIONS[label])}." for _ in range(2)]
    return " ".join(rng.permutation([*opinions, *rng.choice(ASIDES, 3, replace=False)]))


labels = rng.integers(2, size=600)
reviews = [review(label) for label in labels]
black_box = make_pipeline(TfidfVectorizer(), LogisticRegression())
explainer = L2XTextExplainer(black_box, k=2, random_state=0).fit(reviews[:400], labels[:400])

print(f"Post-hoc accuracy: {explainer.score(reviews[400:]):.2f}")
print(f"With a random mask: {explainer.random_mask_score(reviews[400:]):.2f}")

# %%
HighlightedText.from_estimator(explainer, reviews[400:405])

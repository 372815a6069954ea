"""Tiny models of every public estimator, and what is read from them.

Run this file to store them under the current format number. It never overwrites: the files of
a released format, and this file's data and readings, must stay as they are.
"""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import sklearn_dib as dib
from sklearn_dib._fitted import FORMAT_VERSION

ROW = np.arange(60)
X = pd.DataFrame(
    {
        "number": np.where(ROW % 11, np.sin(ROW), np.nan),
        "level": [["a", "b", None][row % 3] if row else "rare" for row in ROW],
        "flag": ROW % 2 == 0,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(ROW % 7, unit="D"),
    }
)
Y = np.sin(ROW) + ROW % 3 + ROW % 2
DOCUMENTS = [f"the {['bad', 'good'][row % 2]} film. seen {row % 5} times" for row in ROW]


def fit_all():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    tiny = {"n_steps": 200, "n_checkpoints": 4, "hidden_layer_sizes": (4,), "random_state": 0}
    regressor = dib.DIBRegressor(**tiny).fit(X, Y)
    grouped = {**tiny, "n_checkpoints": 2, "feature_groups": {"both": ["level", "flag"]}}
    explaining = {"k": 2, "n_steps": 30, "random_state": 0}
    text = dib.L2XTextExplainer(make_pipeline(CountVectorizer(), MultinomialNB()), **explaining)
    text.fit(DOCUMENTS, ROW % 2)
    # scikit-learn's own pickles do not cross its versions, and explaining never uses them.
    text.estimator = text.estimator_ = regressor
    return {
        "regressor": regressor,
        "classifier": dib.DIBClassifier(decoder="additive", **grouped).fit(X, Y > 1.5),
        "ensemble": dib.DIBEnsemble(dib.DIBRegressor(**tiny), n_estimators=2).fit(X, Y),
        "selector": dib.DIBSelector(dib.DIBRegressor(**tiny), max_features=2).fit(X, Y),
        "explainer": dib.L2XExplainer(regressor, hidden_layer_sizes=(4,), **explaining).fit(X, Y),
        "text_explainer": text,
    }


def _read_path(model):
    return {
        "transform": model.transform(X),
        "path": model.information_path_,
        "feature_kl": model.feature_kl_,
        "importances": model.feature_importances_,
        "limited": model.at(max_features=1).transform(X),
        "pointwise_kl": model.pointwise_kl(X),
        **{
            f"matrix {name}": matrix.iloc[:3] for name, matrix in model.confusion_matrices().items()
        },
    }


READERS = {
    "regressor": lambda m: {"predict": m.predict(X), **_read_path(m)},
    "classifier": lambda m: {"predict_proba": m.predict_proba(X), **_read_path(m)},
    "ensemble": lambda m: {"predict": m.predict(X), "frequency": m.selection_frequency()},
    "selector": lambda m: {"support": m.get_support(), "predict": m.estimator_.predict(X)},
    "explainer": lambda m: {"explain": m.explain(X), "score": m.score(X)},
    "text_explainer": lambda m: {"explain": m.explain(DOCUMENTS[:1])[0][["start", "score"]]},
}

if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    for name, model in fit_all().items():
        joblib.dump(model, folder / f"{name}.joblib", compress=9)
        readings = {key: np.asarray(v, float).tolist() for key, v in READERS[name](model).items()}
        (folder / f"{name}.json").write_text(json.dumps(readings) + "\n")

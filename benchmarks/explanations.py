"""L2X on tables with known answers, on digits and on reviews, and beside other explainers."""

from itertools import combinations

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.tables import timed
from sklearn_dib import L2XExplainer, L2XTextExplainer
from sklearn_dib.datasets import make_l2x_table, median_rank

K = {"xor": 2, "orange_skin": 4, "additive": 4, "switch": 5, "xor_switch": 3}
OBJECTIVES = ("random_mask", "joint")


def _problem(kind, seed):
    X, y, _ = make_l2x_table(kind, 20_000, random_state=seed)
    X_test, _, relevant = make_l2x_table(kind, 2_000, random_state=100 + seed)
    mlp = MLPClassifier((100, 100), early_stopping=True, random_state=seed).fit(X.to_numpy(), y)
    return FrozenEstimator(mlp), X.to_numpy(), X_test.to_numpy(), relevant.to_numpy()


def synthetic(folder, quick):
    rows = []
    for kind, k in K.items():
        for seed in range(1 if quick else 3):
            black_box, X, X_test, relevant = _problem(kind, seed)
            for objective in OBJECTIVES:
                explainer = L2XExplainer(black_box, k=k, objective=objective, random_state=seed)
                _, seconds = timed(explainer.fit, X)
                rank = median_rank(explainer.explain(X_test), relevant).mean()
                share = relevant[explainer.get_mask(X_test).to_numpy()].mean()
                rows.append((kind, objective, (k + 1) / 2, rank, share, seconds))
    columns = ["set", "objective", "best rank", "mean median rank", "true in top k", "fit s"]
    return pd.DataFrame(rows, columns=columns).groupby(columns[:2], sort=False).mean().reset_index()


def _best_fixed_mask(black_box, train, test, pixels):
    """The test agreement of the four patches, of all 1,820 sets, that agree best in training."""

    def agreement(rows, patches):
        masked = np.where(np.isin(range(64), pixels[list(patches)]), rows, train.mean(axis=0))
        return np.mean(black_box.predict(masked) == black_box.predict(rows))

    return agreement(test, max(combinations(range(16), 4), key=lambda p: agreement(train, p)))


def digits(folder, quick):
    X, y = load_digits(return_X_y=True)
    X, y = X[(y == 3) | (y == 8)] / 16, y[(y == 3) | (y == 8)]
    pixels = np.arange(64).reshape(4, 2, 4, 2).swapaxes(1, 2).reshape(16, 4)
    patches = {f"patch {number}": members.tolist() for number, members in enumerate(pixels)}
    rows = []
    for seed in range(1 if quick else 5):
        train, test, labels, _ = train_test_split(X, y, stratify=y, random_state=seed)
        for objective in OBJECTIVES:
            explainer = L2XExplainer(
                MLPClassifier(max_iter=1000),
                k=4,
                objective=objective,
                feature_groups=patches,
                random_state=seed,
            ).fit(train, labels)
            rows.append(
                {
                    "objective": objective,
                    "post-hoc accuracy": explainer.score(test),
                    "random mask": explainer.random_mask_score(test),
                    "fixed mask": explainer.fixed_mask_score(test),
                    "best fixed mask": _best_fixed_mask(explainer.estimator_, train, test, pixels),
                    "different masks": len(explainer.get_mask(test).drop_duplicates()),
                }
            )
    table = pd.DataFrame(rows)
    return table.groupby("objective", sort=False).mean().reset_index()


def reviews(folder, quick):
    frame = pd.read_csv(folder / "imdb_reviews.csv.gz")
    train, test = train_test_split(frame, train_size=20_000, random_state=0)
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    black_box, rows = FrozenEstimator(pipeline.fit(train["text"], train["label"])), []
    for unit, k in (("word", 10), ("sentence", 1)):
        for objective in OBJECTIVES[: 1 if quick else 2]:
            explainer = L2XTextExplainer(
                black_box, k=k, unit=unit, objective=objective, random_state=0
            ).set_params(n_steps=300 if quick else "auto")
            _, seconds = timed(explainer.fit, train["text"])
            scores = explainer.score(test["text"]), explainer.random_mask_score(test["text"])
            rows.append((unit, k, objective, *scores, seconds))
    columns = ["unit", "k", "objective", "post-hoc accuracy", "random mask", "fit s"]
    return pd.DataFrame(rows, columns=columns)


def _saliency(mlp, rows):
    hidden = inputs = torch.tensor(rows, requires_grad=True)
    for depth, (weights, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        hidden = (hidden.relu() if depth else hidden) @ torch.tensor(weights) + torch.tensor(bias)
    return torch.autograd.grad(hidden.sum(), inputs)[0].numpy()


def _peer_explainers(black_box, X):
    from lime.lime_tabular import LimeTabularExplainer
    from shap import KernelExplainer

    shap = KernelExplainer(lambda rows: black_box.predict_proba(rows)[:, 1], X[:50])
    lime = LimeTabularExplainer(X, random_state=0)

    def lime_weights(row):
        pairs = lime.explain_instance(row, black_box.predict_proba, num_features=len(row)).as_map()
        return [weight for _, weight in sorted(pairs[1])]

    return {
        "Kernel SHAP": lambda rows: np.abs(shap.shap_values(rows, silent=True)),
        "LIME": lambda rows: np.abs([lime_weights(row) for row in rows]),
        "saliency": lambda rows: np.abs(_saliency(black_box.estimator, rows)),
    }


def peers(folder, quick):
    n_rows, results = 20 if quick else 100, []
    for kind in list(K)[:4]:
        black_box, X, X_test, relevant = _problem(kind, 0)
        explainer, fit_seconds = timed(L2XExplainer(black_box, k=K[kind], random_state=0).fit, X)
        result, seconds = {"set": kind}, {}
        for name, explain in {"L2X": explainer.explain, **_peer_explainers(black_box, X)}.items():
            scores, seconds[name] = timed(explain, X_test[:n_rows])
            result[name] = median_rank(scores, relevant[:n_rows]).mean()
        result["SHAP ms a row"] = 1e3 * seconds["Kernel SHAP"] / n_rows
        result["times faster"] = seconds["Kernel SHAP"] / seconds["L2X"]
        result["fit s"] = fit_seconds
        result["break-even rows"] = fit_seconds * n_rows / (seconds["Kernel SHAP"] - seconds["L2X"])
        results.append(result)
    return pd.DataFrame(results)

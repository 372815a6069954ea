"""The tests and the effect estimates, over many draws of designs whose truth is known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from statsmodels.api import GLM, PHReg, add_constant, families

from benchmarks import catalogue
from sklearn_dib import DIBClassifier, DIBRegressor, DIBSurvival

_EFFECT = -0.6


def _outcome(kind, link, rng):
    """An estimator, and a target that follows the link."""
    if kind == "numbers":
        return DIBRegressor(), link + rng.normal(size=len(link))
    if kind == "counts":
        return DIBRegressor(loss="poisson"), rng.poisson(np.exp(link))
    if kind == "classes":
        return DIBClassifier(), rng.random(len(link)) < expit(link)
    time, end = rng.exponential(np.exp(-link)), rng.exponential(1.5, len(link))
    return DIBSurvival(), np.column_stack([np.minimum(time, end), time < end])


def _true_model(kind, terms, y, weights, clusters):
    """The first term's estimate and standard error."""
    if kind == "survival":
        fitted = PHReg(y[:, 0], terms, y[:, 1], ties="efron").fit()
        return fitted.params[0], fitted.bse[0]
    family = {"numbers": "Gaussian", "counts": "Poisson", "classes": "Binomial"}[kind]
    model = GLM(1.0 * y, add_constant(terms), getattr(families, family)(), var_weights=weights)
    if clusters is not None:
        fitted = model.fit(cov_type="cluster", cov_kwds={"groups": clusters})
    else:
        fitted = model.fit(cov_type="nonrobust" if weights is None else "HC0")
    return fitted.params[1], fitted.bse[1]


def _confounded(kind, rows, rng, n_rows=2_000):
    """A treatment that is likelier at both ends of age, where the outcome is higher too."""
    age, other, *idle = rng.normal(size=(5, n_rows))
    shared, metadata, clusters = 0, {}, None
    treated = rng.random(n_rows) < expit(age**2 - 1)
    if rows == "weighted":
        metadata = {"sample_weight": rng.lognormal(0, 0.6, n_rows)}
    elif rows == "grouped":  # whole groups are treated
        clusters = metadata["groups"] = np.arange(n_rows) // 25
        treated, shared = treated[clusters], rng.normal(0, 0.7, n_rows)[clusters]
    elif rows == "series":  # and no one says so
        slow, shared = lfilter([0.4], [1, -0.9], rng.normal(size=(2, n_rows)))
        treated, clusters = slow > 0, np.arange(n_rows) // 100
    bend = np.minimum(age**2, 4)
    model, y = _outcome(kind, _EFFECT * treated + 0.6 * bend + 0.4 * other - 0.5 + shared, rng)
    X = np.column_stack([treated, age, other, *idle])
    terms = np.column_stack([treated, bend, other])
    return (
        model,
        X,
        y,
        metadata,
        _true_model(kind, terms, y, metadata.get("sample_weight"), clusters),
    )


def ratios(folder, quick):
    """A true effect of -0.6 on the link scale, under a U-shaped confounder."""
    designs = [(kind, "independent") for kind in ("classes", "numbers", "counts", "survival")]
    designs += [("classes", "weighted"), ("numbers", "grouped"), ("numbers", "series")]
    found = []
    for kind, rows in designs:
        for seed in range(4 if quick else 40):
            model, X, y, metadata, (best, error) = _confounded(
                kind, rows, np.random.default_rng(seed)
            )
            table = model.set_params(random_state=seed).fit(X, y, **metadata).effect_summary_
            estimate, low, high = table.filter(like="estimate").iloc[0]
            found.append(
                {
                    "target": kind,
                    "rows": rows,
                    "bias": estimate - _EFFECT,
                    "the true model's": best - _EFFECT,
                    "coverage": low <= _EFFECT <= high,
                    "its coverage": abs(best - _EFFECT) <= 1.96 * error,
                    "width over its": (high - low) / (2 * 1.96 * error),
                    "idle, p < 0.05": (table["p_value"][3:] < 0.05).mean(),
                }
            )
    return pd.DataFrame(found).groupby(["target", "rows"], sort=False).mean().reset_index()


def _echo_of_a_product(rng):
    X = rng.normal(size=(2_000, 14))
    product = X[:, 0] * X[:, 1]
    y = rng.random(2_000) < expit(0.7 * product + X[:, 2:] @ np.linspace(0.2, 0.6, 12))
    return DIBClassifier(), np.column_stack([product + 0.5 * rng.normal(size=2_000), X]), y, {}


def _echo_of(shape):
    def draw(rng):
        cause, other, blur, noise = rng.normal(size=(4, 1_000))
        y = 2 * shape(cause) + other * (1 + cause / 2) + noise
        return DIBRegressor(), np.column_stack([shape(cause) + 0.3 * blur, cause, other]), y, {}

    return draw


def _echo_of_a_rule(rng):
    """Classes without any noise, which a regression can separate."""
    cause, other = rng.normal(size=(2, 2_000))
    echo = (cause > 0) ^ (rng.random(2_000) < 0.1)
    return DIBClassifier(), np.column_stack([echo, cause, other > 0]), (cause > 0) & (other > 0), {}


def _echo_among_four_classes(rng):
    cause, switches = rng.normal(size=2_000), rng.random((2_000, 2)) < 0.5
    X = np.column_stack([(cause > 0) ^ (rng.random(2_000) < 0.1), cause, switches])
    return DIBClassifier(), X, 2 * (cause > 0) + (switches[:, 0] ^ switches[:, 1]), {}


def _echo_of_small_sites(rng):
    site = rng.permutation(np.repeat(np.arange(100), [20] * 20 + [4] * 80))
    level = rng.normal(size=100)[site]
    X = pd.DataFrame({"marker": level + 0.5 * rng.normal(size=720), "site": site.astype(str)})
    X["x"] = rng.normal(size=720)
    return DIBRegressor(given=["site"]), X, 2 * level + 0.3 * X["x"] + rng.normal(size=720), {}


def _echo_in_counts(rng):
    """Answers that differ mostly in how often they were given."""
    cause, other = rng.random((2, 20_000)) < 0.4
    echo = cause ^ (rng.random(20_000) < 0.1)
    y = rng.random(20_000) < expit(1.5 * cause + other - 1)
    rows, counts = np.unique(np.column_stack([echo, cause, other, y]), axis=0, return_counts=True)
    return DIBClassifier(), rows[:, :3], rows[:, 3], {"sample_weight": counts}


ECHOES = {
    "of a product": _echo_of_a_product,
    "of a line": _echo_of(lambda x: x),
    "of a square": _echo_of(np.square),
    "of a step": _echo_of(lambda x: x > 0.5),
    "of a noiseless rule": _echo_of_a_rule,
    "of a noiseless rule with an XOR": _echo_among_four_classes,
    "of small sites": _echo_of_small_sites,
    "in counted rows": _echo_in_counts,
}


def echoes(folder, quick):
    """The first column only echoes others."""
    found = []
    for name, draw in ECHOES.items():
        for seed in range(3 if quick else 30):
            model, X, y, metadata = draw(np.random.default_rng(seed))
            echo = (
                model.set_params(random_state=seed).fit(X, y, **metadata).feature_summary_.iloc[0]
            )
            found.append((name, echo["p_value_unique"] < 0.05, echo["verdict"] == "needed"))
    table = pd.DataFrame(found, columns=["echo", "unique, p < 0.05", "needed"])
    return table.groupby("echo", sort=False).mean().reset_index()


def verdicts(folder, quick):
    """Four causes, an echo of each and twelve idle columns; and the same with a shuffled target."""
    found = []
    for kind in ("numbers", "classes", "counts", "survival"):
        for seed in range(2 if quick else 25):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(500, 20))
            X[:, 4:8] = X[:, :4] + X[:, 4:8] / 2
            model, y = _outcome(kind, X[:, :4] @ [0.6, 0.4, 0.3, 0.2], rng)
            for shuffled in (False, True):
                model.set_params(random_state=seed).fit(X, rng.permutation(y) if shuffled else y)
                summary = model.feature_summary_
                said = (summary["verdict"] != "unproven").to_numpy()
                needed = (summary["verdict"] == "needed").to_numpy()
                false = said.sum() if shuffled else said[8:].sum() + needed[4:8].sum()
                passed = summary[8:].filter(like="p_value") < 0.05
                found.append(
                    {"shuffled": shuffled, "false verdicts": false / max(said.sum(), 1)}
                    | passed.mean().add_prefix("idle ").to_dict()
                )
    return pd.DataFrame(found).groupby("shuffled").mean().reset_index()


def known_effects(folder, quick):
    """Real effects that a regression with the right terms finds."""
    rotterdam, trials = catalogue.load("survival", "rotterdam"), catalogue.survival()
    tumour = ["age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon", "chemo"]
    trials["rotterdam"] = rotterdam[tumour], rotterdam["dtime"], rotterdam["death"]
    asked = {"rotterdam": ["grade", "hormon", "chemo"], "gbsg": ["hormon"], "pbc": ["age"]}
    models = {
        name: DIBSurvival(random_state=0).fit(trials[name][0], np.column_stack(trials[name][1:]))
        for name in asked
    }
    asked["Insurance"] = ["Age", "Group"]
    poisson = DIBRegressor(loss="poisson", random_state=0)
    models["Insurance"] = poisson.fit(*catalogue.counts()["Insurance"])
    rows = [
        (name, column, *models[name].feature_summary_.loc[column, ["p_value_unique", "verdict"]])
        for name, columns in asked.items()
        for column in columns
    ]
    return pd.DataFrame(rows, columns=["table", "column", "p_value_unique", "verdict"])

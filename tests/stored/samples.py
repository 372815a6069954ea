"""Tiny models of every public estimator, and what is read from them.

Run this file with a folder's name to store the models that the folder lacks. It never overwrites:
the files of a released format, and this file's data and readings, must stay as they are.
"""

import datetime
import json
import sys
import warnings
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from torch import nn

import sklearn_dib as dib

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
COLUMN = Y[:, None].astype(np.float32)
LONG = np.arange(200)
ODD = pd.DataFrame(
    {
        "many": np.where(LONG % 9, np.sin(LONG), 0),
        "size": pd.Categorical.from_codes(LONG % 3, ["small", "medium", "large"], ordered=True),
        "when": pd.date_range("2024-03-29", periods=5, tz="Europe/Paris")[LONG % 5],
        "band": pd.cut(LONG % 4, [-1, 0.5, 3]),
        "month": pd.Categorical(pd.period_range("2024-01", periods=2, freq="M")[LONG // 7 % 2]),
        "mixed": [[Decimal("1.5"), "a", datetime.date(2024, 1, 2)][row // 2 % 3] for row in LONG],
    }
)
Y_ODD = ODD["many"].to_numpy() + LONG % 3 + LONG % 5 / 2
CLEAR = pd.DataFrame(
    {
        "tenths": (LONG * 7 % 11 / 10).astype(np.float32),
        "level": np.array(["a", "b", "c"])[LONG % 3],
        "wave": np.sin(LONG**2),
        "idle": np.cos(LONG**3),
    }
)
Y_CLEAR = (4 * (CLEAR["tenths"] > 0.35) + LONG % 3 + CLEAR["wave"] / 2).to_numpy()
Y_NOISY = Y_CLEAR + np.sin(LONG**4) * (1 + CLEAR["wave"].to_numpy())
CLASSES = np.array(["low", "mid", "high"])[np.digitize(Y_CLEAR, [3, 5])]
NAMED = CLEAR.assign(email=[f"person{row}@example.org" for row in LONG])
SERIES = CLEAR.assign(slow=np.sin(LONG / 5) + np.sin(LONG / 13))
WIDE = np.column_stack([CLEAR["tenths"], LONG % 3, np.sin(np.outer(LONG**2, np.arange(1, 151)))])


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
        "mlp_encoder": dib.DIBRegressor(encoder="mlp", **{**tiny, "n_checkpoints": 2}).fit(
            X[["number"]], Y
        ),
        "targets": dib.DIBRegressor(max_features=2, **tiny).fit(X, np.column_stack([Y, ROW % 2])),
        "odd_columns": dib.DIBRegressor(loss="absolute_error", **tiny).fit(ODD, Y_ODD),
        "classes": dib.DIBClassifier(class_weight="balanced", max_bits=3, **tiny).fit(
            ODD, np.array(["a", "b", "c"])[LONG % 3]
        ),
        "own_modules": dib.DIBRegressor(encoder=nn.Linear, decoder=nn.Linear, **tiny).fit(X, Y),
        "net": fit_net(),
        "counts": dib.DIBRegressor(loss="tweedie", cv=2, **tiny).fit(ODD, Y_ODD + 1),
        "quantile": dib.DIBRegressor(loss="quantile", quantile=0.8, cv=2, **tiny).fit(X, Y),
        "survival": dib.DIBSurvival(cv=2, **tiny).fit(
            ODD, np.column_stack([Y_ODD + 1, LONG % 4 > 0])
        ),
        "bins": dib.DIBDiscretizer(dib.DIBRegressor(cv=2, **tiny)).fit(ODD, Y_ODD),
        "compact": regressor.at(max_features=2).compact(),
        **fit_varied(),
        **fit_small_models(),
        **fit_combinations(),
        **fit_quotable(),
        **fit_races(),
    }


def fit_varied():
    """Models that train long enough for every reading to vary, so that a wrong one shows."""
    settings = {"n_steps": 400, "n_checkpoints": 8, "hidden_layer_sizes": (8,), "random_state": 0}
    numbers = dib.DIBRegressor(cv=2, **settings).fit(CLEAR, Y_CLEAR, 1 + LONG % 3 / 2)
    grouped = {"feature_groups": {"both": ["level", "wave"]}, **settings, "n_checkpoints": 6}
    return {
        "varied_numbers": numbers,
        "varied_compact": numbers.at(max_features=2).compact(),
        "varied_classes": dib.DIBClassifier(cv=2, **settings).fit(CLEAR, CLASSES),
        "varied_median": dib.DIBRegressor(loss="absolute_error", cv=2, **settings).fit(
            CLEAR, np.exp(Y_CLEAR)
        ),
        "varied_group": dib.DIBRegressor(cv=None, **grouped).fit(CLEAR, Y_CLEAR),
        "varied_bins": dib.DIBDiscretizer(dib.DIBRegressor(cv=2, **settings)).fit(CLEAR, Y_CLEAR),
    }


def fit_small_models():
    """What format 3 added."""
    settings = {"n_steps": 400, "n_checkpoints": 6, "hidden_layer_sizes": (8,), "random_state": 0}
    regressor, classifier = dib.DIBRegressor(cv=2, **settings), dib.DIBClassifier(cv=2, **settings)
    signs = {"tenths": 1, "wave": 1}
    return {
        "subsets": dib.DIBRegressor(cv=2, **settings).fit(CLEAR, Y_NOISY),
        "given": dib.DIBRegressor(cv=2, given=["level"], **settings).fit(CLEAR, Y_CLEAR),
        "monotone": dib.DIBClassifier(cv=2, monotonic_cst=signs, **settings).fit(
            CLEAR, Y_NOISY > 4
        ),
        "card_numbers": dib.DIBScorecard(regressor, max_lines=5).fit(ODD, Y_ODD),
        "card_classes": dib.DIBScorecard(classifier, max_lines=4).fit(CLEAR, CLASSES),
        "card_survival": dib.DIBScorecard(dib.DIBSurvival(cv=2, **settings), max_lines=3).fit(
            CLEAR, np.column_stack([Y_CLEAR + 1, LONG % 4 > 0])
        ),
    }


def fit_combinations():
    """Options that change what is stored, and wrappers around wrappers."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import TimeSeriesSplit

    settings = {"n_steps": 400, "n_checkpoints": 4, "hidden_layer_sizes": (8,), "random_state": 0}
    regressor = dib.DIBRegressor(cv=2, **settings)
    in_time = dib.DIBRegressor(cv=list(TimeSeriesSplit(2).split(CLEAR)), **settings)
    additive = dib.DIBRegressor(cv=2, decoder="additive", monotonic_cst={"tenths": 1}, **settings)
    counts = dib.DIBRegressor(cv=2, loss="poisson", **settings)
    median = dib.DIBRegressor(cv=2, loss="absolute_error", **settings)
    ensemble = dib.DIBEnsemble(regressor, n_estimators=2)
    wide = dib.DIBRegressor(cv=2, **{**settings, "n_checkpoints": 2, "hidden_layer_sizes": (2,)})
    fitted = dib.DIBRegressor(cv=2, **settings).fit(CLEAR, Y_NOISY, groups=LONG // 4)
    with warnings.catch_warnings(action="ignore"):
        warned = dib.DIBRegressor(cv=2, **settings).fit(NAMED, Y_NOISY)
    return {
        "in_time": in_time.fit(CLEAR, Y_NOISY + LONG / 100),
        "in_groups": fitted,
        "limited": fitted.at(max_features=2),
        "compact_subset": fitted.at(max_features=2).compact(),
        "monotone_sum": additive.fit(CLEAR, Y_NOISY),
        "own_loss": dib.DIBRegressor(cv=2, loss=nn.HuberLoss(reduction="none"), **settings).fit(
            CLEAR, Y_NOISY
        ),
        "screened": wide.fit(WIDE, Y_CLEAR),
        "warned": warned,
        "varied_ensemble": dib.DIBEnsemble(regressor, n_estimators=2).fit(CLEAR, Y_NOISY),
        "frozen_selector": dib.DIBSelector(FrozenEstimator(fitted)).fit(CLEAR, Y_NOISY),
        "card_counts": dib.DIBScorecard(counts, max_lines=3).fit(CLEAR, (Y_CLEAR + 1).round()),
        "card_median": dib.DIBScorecard(median, max_lines=3).fit(CLEAR, Y_NOISY),
        "card_ensemble": dib.DIBScorecard(ensemble, max_lines=3).fit(CLEAR, Y_NOISY),
    }


def fit_quotable():
    """What format 4 added."""
    from sklearn.model_selection import TimeSeriesSplit

    settings = {"n_steps": 400, "n_checkpoints": 4, "hidden_layer_sizes": (8,), "random_state": 0}
    grouped = {"cv": 2, "feature_groups": {"both": ["level", "wave"]}, **settings}
    with warnings.catch_warnings(action="ignore"):
        series = dib.DIBRegressor(cv=2, **settings).fit(SERIES, Y_NOISY + 3 * SERIES["slow"])
    in_time = dib.DIBRegressor(cv=TimeSeriesSplit(2), **settings).fit(CLEAR, Y_NOISY + LONG / 20)
    return {
        "ratios": dib.DIBClassifier(cv=2, **settings).fit(CLEAR, Y_NOISY > 4),
        "hazards": dib.DIBSurvival(cv=2, **settings).fit(
            CLEAR, np.column_stack([np.exp(Y_NOISY / 2), LONG % 4 > 0])
        ),
        "group_bits": dib.DIBRegressor(**grouped).fit(CLEAR, Y_NOISY),
        "series": series,
        "drifting": in_time.set_params(cv=2),
        "tied": dib.DIBRegressor(cv=2, loss="absolute_error", **settings).fit(
            CLEAR, Y_NOISY.round().clip(0, 6)
        ),
        "without_path": dib.DIBRegressor(cv=2, fit_path=False, **settings).fit(CLEAR, Y_NOISY),
    }


def fit_races():
    """What format 5 added."""
    settings = {"n_steps": 310, "n_checkpoints": 3, "cv": 2, "random_state": 0}
    blended = dib.DIBRegressor(**settings).fit(
        CLEAR, Y_NOISY + 30 * CLEAR["wave"] + 40 * CLEAR["tenths"]
    )
    assert "line" in blended.settings_["parts"]
    small = {**settings, "hidden_layer_sizes": (8,)}
    return {
        "blend": blended.compact(),
        "distribution": dib.DIBRegressor(loss="distribution", **small).fit(CLEAR, Y_NOISY),
    }


def fit_net():
    from sklearn_dib.nn import BetaSchedule, Checkpoints, DistributedBottleneck, SweepNet

    module = DistributedBottleneck({"a": nn.Linear(1, 2)}, nn.Linear(1, 1))
    callbacks = [BetaSchedule(1e-3, 1e-2, until_empty=False), Checkpoints(3)]
    net = SweepNet(module, nn.MSELoss, n_steps=40, batch_size=8, callbacks=callbacks)
    return net.fit({"a": COLUMN}, COLUMN)


def _read_path(model, X=X):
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


def _read_values(model, X, y):
    """Texts, such as labels, are recorded as their bytes."""
    readings = {**_read_path(model, X), "evaluated": model.evaluate_path(X, y)}
    readings["information"] = model.mutual_information(X, n_samples=1024)
    for name in model.feature_kl_:
        codes, clusters = model.value_codes(name), model.value_clusters(name, threshold=0.9)
        readings[f"codes {name}"], readings[f"shares {name}"] = codes, clusters["share"]
        readings[f"labels {name}"] = list(
            str([*map(str, codes.index), *clusters["label"]]).encode()
        )
    return readings


def _read_evidence(model, X):
    return {
        "predict": model.predict(X),
        "summary": model.feature_summary_[SUMMARY],
        "effects": pd.concat(model.effects(X).values(), ignore_index=True),
        "contributions": model.contributions(X[:5]),
        "interactions": model.interactions(X)["strength"],
    }


def _read_limits(model):
    predict = "predict_proba" if hasattr(model, "classes_") else "predict"
    limits = [{}, {"max_features": 2}, {"max_bits": 2}, {"beta": "sparse"}]
    return {
        **{f"at {limit}": getattr(model.at(**limit), predict)(CLEAR) for limit in limits},
        "summary": model.feature_summary_[SUMMARY],
        "path": model.information_path_,
        "feature_kl": model.feature_kl_,
        "pointwise_kl": model.pointwise_kl(CLEAR[:20]),
        "contributions": model.contributions(CLEAR[:5]),
        "matrix": model.confusion_matrices()["tenths"],
    }


def _read_subsets(model):
    small = model.at(max_features=2)
    readings = {
        **_read_limits(model),
        "subsets": model.subset_path_.drop(columns="features"),
        "overlaps": model.overlaps_[["overlap", "overlap_low", "overlap_high"]],
        "alone": model.feature_summary_[["explained_alone", "p_value_alone"]],
        "words": list(
            str([*model.subset_path_["features"], *model.feature_summary_["verdict"]]).encode()
        ),
        "link": model.effects(CLEAR, scale="link")["wave"]["effect"],
    }
    if hasattr(model, "predict_interval"):
        readings["intervals"] = model.predict_interval(CLEAR)
        readings["compact intervals"] = small.compact().predict_interval(CLEAR, coverage=0.5)
    return readings


def _read_card(card, X):
    predict = "predict_proba" if hasattr(card, "classes_") else "predict"
    return {
        "predict": getattr(card, predict)(X),
        "shorter": getattr(card.at(max_lines=2), predict)(X),
        "points": card.points(X, target=card.classes_[0] if predict != "predict" else None),
        "conditions": list(str(card.card_["condition"].tolist()).encode()),
        "cards": card.card_path_,
        "outcomes": card.outcomes_.select_dtypes("number"),
    }


def _read_stored(model, X=CLEAR):
    """Predictions and stored figures alone."""
    return {
        "predict": model.predict(X),
        "small": model.at(max_features=1).predict(X),
        "intervals": model.predict_interval(X, coverage=0.8),
        "summary": model.feature_summary_[[*SUMMARY, "explained_alone", "p_value_alone"]],
        "subsets": model.subset_path_.drop(columns="features"),
        "overlaps": model.overlaps_[["overlap", "overlap_low", "overlap_high"]],
    }


def _read_quotable(model, X=CLEAR):
    return {
        "predict": getattr(model, "predict_proba", model.predict)(X),
        "effects": model.effect_summary_.filter(regex="^(estimate|p_value|ratio)"),
        "told": model.information_summary_.drop(columns="used"),
        "subsets": model.subset_path_.drop(columns="features"),
        "overlaps": model.overlaps_.select_dtypes("number"),
        "summary": model.feature_summary_[[*SUMMARY, "explained_alone", "p_value_alone"]],
    }


def _read_stored_card(card):
    return {"predict": card.predict(CLEAR), "cards": card.card_path_}


SUMMARY = ["importance", "importance_low", "importance_high", "p_value", "p_value_unique"]
READERS = {
    "blend": lambda m: {
        "predict": m.predict(CLEAR.assign(wave=CLEAR["wave"].mask(LONG == 0, 1.01))),
        "intervals": m.predict_interval(CLEAR),
        "told": m.information_summary_,
    },
    "distribution": lambda m: {
        **_read_stored(m),
        "quantiles": m.predict_quantiles(CLEAR, [0.2, 0.9]),
    },
    **dict.fromkeys(["ratios", "hazards"], _read_quotable),
    **dict.fromkeys(["drifting", "tied"], _read_stored),
    "group_bits": lambda m: {**_read_quotable(m), "held": m.feature_information_["both"]},
    "series": lambda m: {
        **_read_quotable(m, SERIES),
        "says so": "Neighbouring rows are alike" in dib.DIBReport(m).to_html(),
    },
    "without_path": lambda m: {"predict": m.predict(CLEAR), "has": hasattr(m, "subset_path_")},
    **dict.fromkeys(["in_time", "in_groups", "limited", "monotone_sum", "own_loss"], _read_stored),
    **dict.fromkeys(["card_counts", "card_median", "card_ensemble"], _read_stored_card),
    "screened": lambda m: _read_stored(m, WIDE),
    "warned": lambda m: _read_stored(m, NAMED),
    "varied_ensemble": lambda m: {"predict": m.predict(CLEAR), "shares": m.feature_importances_},
    "frozen_selector": lambda m: {"support": m.get_support()},
    "compact_subset": lambda m: {
        "predict": m.predict(CLEAR),
        "intervals": m.predict_interval(CLEAR),
        "summary": m.feature_summary_[SUMMARY],
    },
    "subsets": _read_subsets,
    "given": _read_subsets,
    "monotone": _read_subsets,
    "card_numbers": lambda m: _read_card(m, ODD),
    "card_classes": lambda m: _read_card(m, CLEAR),
    "card_survival": lambda m: {
        **_read_card(m, CLEAR),
        "curves": m.predict_survival_function(CLEAR, [2, 5]),
    },
    "varied_numbers": _read_limits,
    "varied_classes": _read_limits,
    "varied_median": _read_limits,
    "varied_group": _read_limits,
    "varied_compact": lambda m: {
        "predict": m.predict(CLEAR),
        "of its own": m.predict(CLEAR[m.feature_names_in_]),
        "summary": m.feature_summary_[SUMMARY],
    },
    "varied_bins": lambda m: {
        "transform": m.transform(CLEAR),
        "upper": m.bins_["tenths"]["upper"],
    },
    "counts": lambda m: {**_read_evidence(m, ODD), "sparse": m.at(beta="sparse").beta_},
    "quantile": lambda m: _read_evidence(m, X),
    "survival": lambda m: {
        **_read_evidence(m, ODD),
        "curves": m.predict_survival_function(ODD, [1, 3]),
    },
    "bins": lambda m: {"transform": m.transform(ODD), "means": m.bins_["many"]["mean_target"]},
    "compact": lambda m: _read_evidence(m, X),
    "regressor": lambda m: {"predict": m.predict(X), **_read_path(m)},
    "classifier": lambda m: {"predict_proba": m.predict_proba(X), **_read_path(m)},
    "ensemble": lambda m: {"predict": m.predict(X), "frequency": m.selection_frequency()},
    "selector": lambda m: {"support": m.get_support(), "predict": m.estimator_.predict(X)},
    "explainer": lambda m: {"explain": m.explain(X), "score": m.score(X)},
    "text_explainer": lambda m: {"explain": m.explain(DOCUMENTS[:1])[0][["start", "score"]]},
    "mlp_encoder": lambda m: {"predict": m.predict(X[["number"]]), **_read_path(m, X[["number"]])},
    "targets": lambda m: {"predict": m.predict(X), **_read_path(m)},
    "odd_columns": lambda m: {"predict": m.predict(ODD), **_read_values(m, ODD, Y_ODD)},
    "classes": lambda m: {
        "predict_proba": m.predict_proba(ODD),
        **_read_values(m, ODD, m.classes_[LONG % 3]),
    },
    "own_modules": lambda m: {"predict": m.predict(X), **_read_values(m, X, Y)},
    "net": lambda m: {
        "predict": m.predict({"a": COLUMN}),
        "betas": [saved.beta for saved in m.callbacks_[1][1].saved_],
    },
}

if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1]
    folder.mkdir(exist_ok=True)
    for name, model in fit_all().items():
        if (folder / f"{name}.joblib").exists():
            continue
        joblib.dump(model, folder / f"{name}.joblib", compress=9)
        readings = {key: np.asarray(v, float).tolist() for key, v in READERS[name](model).items()}
        (folder / f"{name}.json").write_text(json.dumps(readings) + "\n")

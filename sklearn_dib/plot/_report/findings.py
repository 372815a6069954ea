"""The top of the page: what was found, what to beware of, and how far to trust the numbers."""

from collections.abc import Hashable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._labels import shorten
from sklearn_dib._likelihoods.quality import Quality
from sklearn_dib._path.verdicts import GIVEN, NEEDED, SHARED
from sklearn_dib._table.rows import Rows
from sklearn_dib._warnings import Cautions
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, section, table, users
from sklearn_dib.plot._report.measures import Measure, qualities
from sklearn_dib.plot._report.small_models import ShortList
from sklearn_dib.plot._report.words import counted, percent

_MOST_OF_THE_GAIN = 0.8
# One column is suspect if it explains this much alone, or gets this far from guessing.
_LEAK_EXPLAINED, _LEAK_GAIN = 0.9, 0.95
_MAX_WARNINGS = 8
_PLAINLY = {
    "DependentRowsWarning": (
        "Do not rely on this page yet. The rows seem to form a series or groups, such as repeated "
        "visits, but were treated as unrelated. So it may look far better and surer than it is."
    ),
    "ConvergenceWarning": "Training was too short to trust.",
    "InputDriftWarning": "The rows given with this report are unlike the training rows.",
}


def _subject(facts: Facts) -> list[Text]:
    words = facts.words
    if words.n_outcomes == 2 and words.classes and not words.is_event(facts.column):
        return ["Whether ", users(words.target()), " is ", users(words.outcome(facts.column))]
    if words.quantile and words.n_outcomes == 1:
        return ["The ", users(words.quantity(0))]
    first, *others = words.targets
    is_a_name = first in (facts.model.target.names or []) and first not in words.labels
    return in_words([first if is_a_name else first[:1].upper() + first[1:], *others])


def headline(facts: Facts, measure: Measure, lists: list[ShortList]) -> Element:
    names, given = facts.words.names, facts.judged(GIVEN)
    if not facts.has_signal:
        found: list[Text] = [" No column predicts ", *in_words(facts.words.targets)]
        if given:
            found = [" No column adds to ", *in_words([names[name] for name in given])]
        rest = " better than chance does. There may be no relation, or too few rows to show one."
        rest = rest.replace("better than chance does", "more than chance would") if given else rest
        return element(
            "p", element("strong", "Nothing was found."), *found, rest, class_="verdict warn"
        )
    if not facts.is_tested:
        why = "This model is from a release that tested nothing"
        why = why if facts.model.held_out else "No rows were set aside for testing"
        first = element("strong", f"{why}, so these findings may be memorised or chance.")
        used = in_words([names[name] for name in facts.trusted or facts.summary.index[:1]])
        parts = [first, " ", measure.sentence(), " It leans on ", *used, "."]
        return element("p", *parts, class_="verdict warn")
    first = element("strong", *_subject(facts), f" can be {measure.grade}.")
    few = _few_columns(facts, measure, lists)
    meaning = facts.words.definition() if facts.words.quantile else ""
    return element("p", first, " ", meaning, measure.sentence(), *few, class_="verdict")


def _few_columns(facts: Facts, measure: Measure, lists: list[ShortList]) -> list[Text]:
    names = facts.words.names
    if facts.points[0].is_refitted or facts.points[0].only_active:
        used = [names[name] for name in facts.summary.index if name in facts.used]
        return [" It uses only ", *in_words(used, 8), "."] if used else [" It uses no column."]
    floor = next((own.value for own in lists if not own.features), 0.5 * measure.is_of_pairs)
    for own in lists:
        if own.features and own.value - floor >= _MOST_OF_THE_GAIN * (measure.value - floor):
            size, listed = len(own.features), in_words([names[name] for name in own.features], 5)
            lead = counted(size, "more column" if facts.judged(GIVEN) else "column", spelt=True)
            lead += " beside the given ones" if facts.judged(GIVEN) else " alone"
            return [
                f" {lead}, ",
                *listed,
                f", reach{'es' * (size == 1)} {measure.figure(own.value)}.",
            ]
    if real := [names[name] for name in facts.judged(NEEDED, SHARED)]:
        verb = "matters" if len(real) == 1 else "matter"
        return [
            f" {counted(len(real), 'column', spelt=True)} clearly {verb}: ",
            *in_words(real),
            ".",
        ]
    return [" No single column stands out clearly."]


def leaks(facts: Facts, measure: Measure, lists: list[ShortList]) -> list[Hashable]:
    """The features that all but give the answer."""
    found = list(facts.summary.index[facts.summary["explained_alone"] >= _LEAK_EXPLAINED])
    for own in lists if not facts.judged(GIVEN) else ():
        if len(own.features) == 1 and measure.gain(own.value) >= _LEAK_GAIN:
            found += own.features
    return list(dict.fromkeys(found)) if facts.has_signal and facts.is_tested else []


def cautions(facts: Facts, suspects: list[Hashable], of_rows: Cautions) -> Iterator[Element]:
    def caution(first: str, *rest: Text) -> Element:
        return element("p", element("strong", first), " ", *rest, class_="caution")

    if suspects:
        yield caution(
            "This may be a leak.",
            *in_words([facts.words.names[name] for name in suspects]),
            f" {'alone gives' if len(suspects) == 1 else 'each give'} almost the whole answer. "
            "Such a column is often computed from the outcome, or recorded after it. Check that it "
            "is known at the time when a prediction is needed.",
        )
    if np.ptp(getattr(facts.model.likelihood, "class_weights", 0)):
        yield caution(
            "The classes were reweighted.", "Predicted chances are therefore not real rates."
        )
    of_fit = [own for model in facts.estimator._models() for own in model.cautions or []]
    recorded = dict.fromkeys(tuple(own) for own in of_fit + of_rows if own[0] != "NoSignalWarning")
    ordered = sorted(recorded, key=lambda own: own[0] not in _PLAINLY)
    for kind, text in ordered[:_MAX_WARNINGS]:
        detail = element("small", "For the analyst: ", users(shorten(text, 600)))
        yield caution(_PLAINLY.get(kind, "The model came with a warning."), detail)
    if len(ordered) > _MAX_WARNINGS:
        yield note(f"There were {len(ordered) - _MAX_WARNINGS:,} more warnings.")


def basis(facts: Facts) -> Element:
    """What the model learnt from. No other section counts rows or columns in all."""
    model, n_models = facts.model, len(facts.estimator._models())
    text = "The model" + f", an average of {n_models} fits," * (n_models > 1) + " learnt from "
    text += f"{model.table.n_rows:,.0f} distinct rows of " if model.table.n_rows else ""
    text += counted(len(model.table.features), "column")
    text += " (a group of columns counts as one)." if model.table.group_samples else "."
    text += " Rows count by their weights." * model.weighted
    if model.held_out:
        text += " It was tested on rows that were set aside from its training."
    return note(text)


def _on_given_rows(facts: Facts) -> Quality:
    model, (points, frame, weights) = facts.model, facts.rows
    reader = getattr(facts.estimator, "estimators_", [facts.estimator])[0]
    targets = reader._read_targets(model.target, model.likelihood, facts.y, len(frame), "y")
    each = (point.predictions(point.model.positions(frame)) / len(points) for point in points)
    weights = np.ones(len(frame)) if weights is None else weights
    rows = Rows(np.empty(0, np.float32), targets, weights)
    return Quality.of(model.likelihood, np.asarray(sum(each)), rows)


def calibration(facts: Facts, measure: Measure) -> Element | None:
    """Predictions beside outcomes: on the given rows, or else on the held-out ones."""
    words, parts = facts.words, list[Text]()
    found, rows = (
        qualities(facts.points)[:1],
        "The test rows" if facts.model.held_out else "The training rows",
    )
    if facts.y is not None:
        found, rows = [_on_given_rows(facts)], "Those rows"
        text = f"On the {counted(len(facts.rows[1]), 'row')} given with this report"
        if measure.is_skill:
            text += f", the same measure is {measure.figure(found[0].skill)}"
        else:
            text += ", predictions were compared with outcomes"
        parts.append(element("p", f"{text}. That is too kind if the model trained on them."))
    bands = found[0].bands[found[0].bands[:, 0] == facts.column, 1:] if found else np.empty(0)
    if len(bands) > 1 and facts.has_signal:
        sign = facts.model.likelihood.shown_sign
        bands = (bands * np.array([1, sign, sign]))[::sign]
        step, order = np.ptp(bands[:, 1:]) / 2, ["Lowest", *["Next"] * (len(bands) - 2), "Highest"]
        cells = [
            [f"{name} {percent(share)}", *(users(words.value(v, step)) for v in values)]
            for name, (share, *values) in zip(order, bands, strict=True)
        ]
        lead = f"{rows} are sorted here by the predicted ", users(words.quantity(facts.column))
        advice = ". Where the two figures are close, the predictions can be taken at face value. "
        parts += [
            note(*lead, advice, words.definition()),
            table(["Rows", "Predicted", "Really seen"], cells),
        ]
    return section("calibration", "Do the predictions come true?", *parts) if parts else None

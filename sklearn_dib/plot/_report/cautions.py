"""What to beware of: briefly at the top of the page, and in the analyst's terms at its end."""

from collections.abc import Hashable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._labels import shorten
from sklearn_dib._path.verdicts import GIVEN
from sklearn_dib._warnings import Cautions
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, section, users
from sklearn_dib.plot._report.measures import Measure
from sklearn_dib.plot._report.small_models import ShortList
from sklearn_dib.plot._report.words import counted

# One column is suspect if it explains this much alone, or gets this far from guessing.
_LEAK_EXPLAINED, _LEAK_GAIN = 0.9, 0.95
_MAX_WARNINGS = 8
_DEPENDENT = "DependentRowsWarning"
_PLAINLY = {
    "ConvergenceWarning": "Training was too short to trust.",
    "InputDriftWarning": "The rows given with this report are unlike the training rows.",
}
_LIMITS = {
    "Cause.": "Changing a column that predicts the outcome need not change the outcome.",
    "That a column is unrelated.": "Its effect may be too small to see with this many rows.",
    "Other times and places.": "The findings hold for rows like those that the model learnt from.",
}


def leaks(facts: Facts, measure: Measure, lists: list[ShortList]) -> list[Hashable]:
    """The features that all but give the answer."""
    found = list(facts.summary.index[facts.summary["explained_alone"] >= _LEAK_EXPLAINED])
    for features, skill in lists[:-1] if not facts.judged(GIVEN) else ():
        if len(features) == 1 and measure.gain(skill.value) >= _LEAK_GAIN:
            found += features
    return list(dict.fromkeys(found)) if facts.has_signal and facts.is_tested else []


def recorded(facts: Facts, of_rows: Cautions) -> list[tuple[str, ...]]:
    """The kind and the text of each warning, once. The headline says if there is no signal."""
    of_fit = [caution for model in facts.estimator._models() for caution in model.cautions or []]
    found = dict.fromkeys(tuple(c) for c in of_fit + of_rows if c[0] != "NoSignalWarning")
    return sorted(found, key=lambda caution: caution[0] not in (_DEPENDENT, *_PLAINLY))


def _banner(first: str, *rest: Text) -> Element:
    return element("p", element("strong", first), " ", *rest, class_="caution")


def _dependence(facts: Facts) -> Element:
    if not any(model.dependence for model in facts.estimator._models()):
        return _banner(  # a stored model, whose tests did not allow for it
            "Do not rely on this page yet.",
            "The rows seem to form a series or groups, but were treated as unrelated.",
        )
    return _banner(
        "The scores may be too good.",
        "Neighbouring rows are alike. If they follow each other in time, or come in groups, new "
        "rows may fare much worse. The verdicts and ranges below allow for that.",
    )


def banners(
    facts: Facts, suspects: list[Hashable], warned: list[tuple[str, ...]]
) -> Iterator[Element]:
    if suspects:
        yield _banner(
            "This may be a leak.",
            *in_words([facts.words.names[name] for name in suspects]),
            f" {'alone gives' if len(suspects) == 1 else 'each give'} almost the whole answer. "
            "Such a column is often computed from the outcome, or recorded after it. Check that it "
            "is known at the time when a prediction is needed.",
        )
    if np.ptp(getattr(facts.model.likelihood, "class_weights", 0)):
        yield _banner(
            "The classes were reweighted.", "Predicted chances are therefore not real rates."
        )
    kinds = [kind for kind, _ in warned]
    if _DEPENDENT in kinds:
        yield _dependence(facts)
    yield from (_banner(text) for kind, text in _PLAINLY.items() if kind in kinds)
    if others := sum(kind not in (_DEPENDENT, *_PLAINLY) for kind in kinds):
        yield _banner(
            f"The analyst has {counted(others, 'warning')} to check,", "at the end of this page."
        )


def limits() -> Element:
    items = (element("li", element("b", name), f" {text}") for name, text in _LIMITS.items())
    return section("limits", "What this cannot show", element("ul", *items))


def for_the_analyst(warned: list[tuple[str, ...]]) -> Element | None:
    if not warned:
        return None
    parts = [note(users(shorten(text, 600))) for _, text in warned[:_MAX_WARNINGS]]
    if len(warned) > _MAX_WARNINGS:
        parts.append(note(f"There were {len(warned) - _MAX_WARNINGS:,} more warnings."))
    return section("analyst", "Warnings for the analyst", *parts)

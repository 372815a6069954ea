"""The top of the page: what was found, and from what."""

from xml.etree.ElementTree import Element

from sklearn_dib._checks.evaluation import Evaluation
from sklearn_dib._path.verdicts import GIVEN
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, users
from sklearn_dib.plot._report.measures import Measure
from sklearn_dib.plot._report.small_models import ShortList
from sklearn_dib.plot._report.words import counted

_MAX_CHANGES = 3


def changes(check: Evaluation | None, facts: Facts) -> Element | None:
    """What the given rows show. On its own training rows, a model may seem too timid."""
    if check is None or not facts.has_signal:
        return None
    is_worse = False
    if check.scores is not None and check.features is not None:
        is_timid = (check.scores.index == "slope") & (check.scores["found"] > 1)
        is_worse = (check.scores["changed"] & ~is_timid).any() or check.features["changed"].any()
    if not is_worse and not check.drift["changed"].any():
        return None
    lead = "The model no longer holds on the rows given with this report."
    if not is_worse:
        lead = "The rows given with this report are unlike those that the model learnt from."
    found = users(" ".join(check.changed[:_MAX_CHANGES]))
    rest = " The next figure is from the time when the model was made."
    return element("p", element("strong", lead), " ", found, rest, class_="verdict warn")


def headline(facts: Facts, measure: Measure, lists: list[ShortList]) -> Element:
    words, given = facts.words, [facts.words.names[name] for name in facts.judged(GIVEN)]
    if not facts.has_signal:
        claim = " No column adds to " if given else " No column predicts "
        rest = " beyond chance. There may be no relation, or too few rows to show one."
        parts = element("strong", "Nothing was found."), claim, *in_words(given or words.targets)
        return element("p", *parts, rest, class_="verdict warn")
    if not facts.is_tested:
        why = "This model is from a release that tested nothing"
        why = why if facts.model.held_out else "No rows were set aside for testing"
        first = element("strong", f"{why}, so these findings may be memorised or chance.")
        return element("p", first, " ", measure.sentence(), class_="verdict warn")
    first, few = element("strong", measure.sentence()), _few_columns(facts, measure, lists)
    if level := 100 * (words.quantile or 0):
        few.append(f" It predicts the {words.percentile}, which {level:g} in 100 rows stay under.")
    return element("p", first, *few, class_="verdict")


def _few_columns(facts: Facts, measure: Measure, lists: list[ShortList]) -> list[Text]:
    names = facts.words.names
    if facts.points[0].is_refitted or facts.points[0].only_active:
        used = [names[name] for name in facts.summary.index if name in facts.used]
        return [" It uses only ", *in_words(used, 8), "."] if used else [" It uses no column."]
    for features, skill in reversed(lists[:-1]):
        if 0 < len(features) <= 3:
            lead = "the given columns and " * bool(facts.judged(GIVEN)) + "only "
            listed = in_words([names[name] for name in features])
            return [f" With {lead}", *listed, f", a model reaches {measure.brief(skill)}."]
    return []


def basis(facts: Facts) -> Element:
    """What the model learnt from. No other section counts rows or columns in all."""
    model, n_models = facts.model, len(facts.estimator._models())
    text = "The model" + f", an average of {n_models} fits," * (n_models > 1) + " was made from "
    text += f"{model.table.n_rows:,.0f} distinct rows of " if model.table.n_rows else ""
    text += counted(len(model.table.features), "column")
    text += " (a group of columns counts as one)." if model.table.group_samples else "."
    if model.weighted:
        text += " Rows count by their weights."
    elif model.settings.get("in_groups"):
        text += f" They come in groups, and count as about {model.n_independent:,.0f}."
    if model.held_out and not model.dependence:
        text += " Its scores come from rows that were hidden from it while it learnt."
    return note(text)

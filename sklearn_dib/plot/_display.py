"""What every display has in common: its constructor, and parts of its docstrings."""

from dataclasses import dataclass
from inspect import cleandoc
from typing import Any, TypeVar, dataclass_transform

Display = TypeVar("Display")

_PARAMETERS = {
    "estimator": """
        estimator : DIBRegressor, DIBClassifier, DIBSurvival or DIBEnsemble
            The fitted model.""",
    "target": """
        target : label or int, optional
            A class, or a target. By default, the last class or the first target.""",
    "sample_weight": """
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the rows of ``X``.""",
    "ax": """
        ax : matplotlib Axes, optional
            Where to draw.""",
    "axes": """
        ax : matplotlib Axes, or an array of them, optional
            Where to draw.""",
    "note": """
        note : str, default=""
            A warning to print with the figure.""",
}
_FIGURE = """
figure_ : matplotlib Figure
    The figure."""
_RETURNS = """

Returns
-------
{}
    The drawn display."""


@dataclass_transform(eq_default=False)
def display_class(cls: type[Display]) -> type[Display]:
    """Make a dataclass of a display, and complete its docstrings.

    A field's default also serves the pickles of a release that lacked it.

    In a docstring, a name in braces stands for one of the shared parameters. The attributes end
    with ``figure_``, and ``from_estimator`` gets its "Returns".
    """
    _complete(cls, _FIGURE)
    _complete(vars(cls)["from_estimator"].__func__, _RETURNS.format(cls.__name__))
    return dataclass(eq=False, repr=False)(cls)


def _complete(documented: Any, ending: str) -> None:
    text = cleandoc(documented.__doc__ or "")
    for name, parameter in _PARAMETERS.items():
        text = text.replace(f"{{{name}}}", cleandoc(parameter))
    documented.__doc__ = text + ending

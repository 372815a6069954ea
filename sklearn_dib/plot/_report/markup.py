"""Elements, and numbers as a reader wants them. All text is escaped when the tree is written."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._labels import shorten

_NAME_WIDTH = 60


def element(tag: str, *children: Element | str | None, **attributes: Any) -> Element:
    """A trailing underscore of an attribute is dropped, and other ones become dashes."""
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    node = Element(tag, named)
    for child in children:
        if isinstance(child, Element):
            node.append(child)
        elif child and len(node):
            node[-1].tail = (node[-1].tail or "") + child
        elif child:
            node.text = (node.text or "") + child
    return node


def note(*children: Element | str) -> Element:
    return element("p", *children, class_="note")


def name_text(name: Any) -> str:
    return shorten(name, _NAME_WIDTH)


def named(name: Any) -> Element:
    """Users' text, kept from turning the words around it if it runs from right to left."""
    return element("bdi", name_text(name))


def in_words(names: list[Any], most: int = 4) -> list[Element | str]:
    """Such as: a, b and 3 more."""
    most += len(names) == most + 1
    items: list[Element | str] = [named(name) for name in names[:most]]
    items += [f"{len(names) - most:,} more"] * (len(names) > most)
    joints = [*[", "] * (len(items) - 2), " and ", ""][-len(items) :]
    return [part for pair in zip(items, joints, strict=True) for part in pair]


def number(value: float, step: float | None = None) -> str:
    """Three digits, or enough to tell it from a value ``step`` away."""
    digits = 3
    if step and value and np.isfinite(value):
        digits = int(np.clip(np.log10(abs(value) / step) + 2, 3, 15))
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 and digits < 5 else f"{value:,.{digits}g}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

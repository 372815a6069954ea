"""Sphinx settings."""

from sphinx.util.logging import get_node_location

from sklearn_dib import __version__

project = "sklearn-dib"
copyright = "2026, the sklearn-dib developers"
release = __version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "pydata_sphinx_theme"
myst_heading_anchors = 3

autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
templates_path = ["_templates"]

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "ignore_pattern": r"demo\.py",
    "ignore_repr_types": r"matplotlib\.|sklearn_dib\.plot\..*Display|sklearn_dib\.nn",
    "download_all_examples": False,
    "abort_on_example_error": True,
}


def _unlink_scikit_learn_labels(app, env, node, text):
    """Inherited docstrings refer to labels in scikit-learn's manual; show those as plain text."""
    inherited = "docstring of sklearn." in (get_node_location(node) or "")
    return text if inherited else None


def setup(app):
    app.connect("missing-reference", _unlink_scikit_learn_labels)

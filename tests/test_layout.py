import ast
from collections import Counter
from pathlib import Path

import sklearn_dib

ROOT = Path(sklearn_dib.__file__).parent
# Each may import only from those before it.
LAYERS = [
    *("_warnings", "_limits", "_labels", "_parameters", "_information", "_slots"),
    *("_thinning", "_progress", "_blocks"),
    *("_table", "_likelihoods", "_glm", "_network", "_training", "_path", "_inference"),
    *("_subsets", "_readings", "_cards", "_checks", "_export", "_storage"),
    *("_estimators", "_l2x", "plot", "datasets", "nn", "__init__"),
]


def test_imports_point_one_way():
    backwards, n_seen = [], 0
    for file in ROOT.rglob("*.py"):
        own = LAYERS.index(file.relative_to(ROOT).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                paths = [(prefix + alias.name).split(".") for alias in node.names]
                layers = [path[1] for path in paths if path[0] == "sklearn_dib"]
                n_seen += len(layers)
                backwards += [(file.name, name) for name in layers if LAYERS.index(name) > own]
    assert n_seen > 100
    assert not backwards


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_text("utf-8")) for file in ROOT.rglob("*.py")]
    classes = [node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []

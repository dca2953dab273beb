"""The package's imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import skshape

ROOT = Path(skshape.__file__).parent
LAYERS = [
    "_extras _kernels",
    "_validation templates",
    "_execution",
    "_regression _base _introspection",
    "_stamps _signals metrics datasets",
    "_detection",
    "_alignment",
    "_moving",
    "bayes divergence vetting detection measuring peak_features signals regions",
    "model_selection moving moving_detector",
    "io plot",
    "_review review",
    "cli",
    "__main__",
]
LAYER = {name: i for i, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports(path):
    """The package's modules that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("skshape"):
            for alias in node.names:
                name = f"{node.module}.{alias.name}".removeprefix("skshape.")
                home = name if name in MODULES else name.rpartition(".")[0]
                yield from [home] * (home in MODULES)


def test_no_module_imports_from_a_higher_layer():
    upward = [
        (name, other)
        for name, path in MODULES.items()
        for other in imports(path)
        if LAYER[other.split(".")[0]] > LAYER[name.split(".")[0]]
    ]
    assert upward == []


def test_there_is_no_import_cycle():
    graph = {name: set(imports(path)) for name, path in MODULES.items()}
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)

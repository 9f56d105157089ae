"""Imports point one way."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    "problem",
    "expression",
    "examples",
    "bias",
    "generators",
    "records",
    "sequential",
    "sizes",
    "model",
    "schedules",
    "learner",
    "service",
    "report",
    "demo",
    "cli",
]


def layer(module):
    package, *inner = module.split(".")
    return LAYERS.index(inner[0]) if package == "stream_acq" and inner and inner[0] in LAYERS else -1


def imports(path, typing=True):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [node for node in tree.body if typing or not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_module_imports_from_a_layer_above_its_own():
    paths = [*ROOT.glob("stream_acq/**/*.py"), *ROOT.glob("bn_batch/**/*.py")]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    upward = [
        (name, other)
        for name, path in modules.items()
        for other in imports(path)
        if layer(other) > layer(name)
    ]
    assert modules and not upward


def test_no_imports_form_a_circle():
    """Also those inside functions, but not those for annotations alone."""
    paths = [*ROOT.glob("stream_acq/**/*.py"), *ROOT.glob("bn_batch/**/*.py")]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    modules = {name.removesuffix(".__init__"): path for name, path in modules.items()}
    graph = {
        name: {
            other if other in modules else other.rpartition(".")[0] for other in imports(path, typing=False)
        }
        - {name}
        for name, path in modules.items()
    }
    graphlib.TopologicalSorter(graph).prepare()

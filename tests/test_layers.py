"""Imports point one way."""

import ast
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


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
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

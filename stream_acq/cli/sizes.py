"""How `check` and `solve` choose the size of a model that holds at any."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bn_batch.common.errors import InputError
from stream_acq.cli.options import FileOptions

if TYPE_CHECKING:
    from stream_acq.model import Model

size_option = click.option(
    "--size", metavar="NAME=N", multiple=True, help="For a model of any size, as in n=10."
)


def resized(model: Model, settings: Sequence[str], file: Path | None, columns: FileOptions) -> Model:
    """At the size of `file`, and of the `settings` for what it does not show."""
    from stream_acq.examples.files import has_size_of, open_examples

    sizes, (label, _, ignore) = {}, columns
    for setting in settings:
        name, _, size = (part.strip() for part in setting.partition("="))
        if not size.isascii() or not size.isdigit() or len(size) > 18:
            raise InputError(f"--size takes NAME=N, with a whole number, not {setting!r}")
        sizes[name] = int(size)
    if file is None or has_size_of(file, model.problem, label, ignore):
        return model.at(**sizes) if sizes else model
    examples = open_examples(file, label=label, ignore=ignore, strict=False)
    shapes = {variable.name: variable.shape for variable in examples.problem.variables}
    if not model.problem.sizes and not any(shapes.get(v.name) for v in model.problem.variables if v.shape):
        return model.at(**sizes) if sizes else model  # its columns do not show a shape by themselves
    return model.like(examples.problem, {**examples.sizes, **sizes})

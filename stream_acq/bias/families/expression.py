"""`expression`: candidates that users write out, in a problem file or from a Python function."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.parts import Part, Relations
from stream_acq.bias.request import MAX_OPTION_LENGTH, Request


def expression(request: Request) -> Iterator[Part]:
    texts = request.items("expressions", (), lambda text: isinstance(text, str), "text in quotes")
    yield _parsed(request, texts)


def from_function(function: Callable[..., Iterable[str]], request: Request) -> Iterator[Part]:
    options = {name: value for name, value in request.table.items() if name != "family"}
    texts = list(islice(function(request.problem, **options), MAX_OPTION_LENGTH + 1))
    if len(texts) > MAX_OPTION_LENGTH:
        raise request.error(
            f"{request.family} gives more expressions than the limit of {MAX_OPTION_LENGTH:,}"
        )
    if not all(isinstance(text, str) for text in texts):
        raise request.error(f"{request.family} has to give each candidate as a string")
    yield _parsed(request, texts)


def _parsed(request: Request, texts: list[str]) -> Relations:
    from stream_acq.expression import parse

    vocabulary = request.vocabulary
    try:
        expressions = {parsed.text: parsed for parsed in (parse(text, request.problem) for text in texts)}
    except InputError as error:
        raise request.error(str(error)) from error
    terms = np.array([vocabulary.computed_term(e) for e in expressions.values()], np.int32)
    return Relations(request.family, terms, np.full(len(terms), vocabulary.zero), request.tests(["!="]))

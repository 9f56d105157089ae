"""The families of candidates, and the bias that a problem's `[[bias]]` tables make of them."""

from stream_acq.bias.catalogue import Bias
from stream_acq.bias.families.default import default_bias
from stream_acq.bias.families.registry import DEFAULT, FAMILIES, register_family
from stream_acq.bias.parts import Part
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import Vocabulary
from stream_acq.problem import Problem
from stream_acq.problem.checks import choices

__all__ = ["build_bias", "register_family"]


def build_bias(problem: Problem) -> Bias:
    """The candidates of each table in turn, or the default bias if there is no table."""
    vocabulary = Vocabulary(problem)
    parts: list[Part] = []
    left_out: list[str] = []
    tables = problem.bias or ({"family": DEFAULT},)
    for number, table in enumerate(tables):
        request = Request(vocabulary, table, number=number if problem.bias else None)
        _check_names(request)
        if table in tables[:number]:
            raise request.error(f"{request.family} is given twice with the same options; remove one")
        if request.family == DEFAULT:
            built, left_out = default_bias(vocabulary)
            needs = "a variable with more than one value"
            if left_out:
                needs = f"a [[bias]] table for one of the families too large for it: {', '.join(left_out)}"
        else:
            family = FAMILIES[request.family]
            built, needs = list(family.build(request)), family.needs
        if not any(part.size for part in built):
            raise request.error(f"the family {request.family} has no candidates here; it needs {needs}")
        parts += built
    return Bias(vocabulary, parts, left_out)


def _check_names(request: Request) -> None:
    name, known = request.family, [*FAMILIES, DEFAULT]
    if name not in known:
        raise request.error(f"there is no family {name!r}; {choices(name, known)}", "family")
    options = () if name == DEFAULT else FAMILIES[name].options
    for option in request.table:
        if option != "family" and option not in options:
            remedy = choices(option, options) if options else "remove it"
            raise request.error(f"the family {name} has no such option; {remedy}", option)

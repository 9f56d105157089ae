"""The options of `learn` that override a problem's bias and test."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from bn_batch.common.errors import InputError
from stream_acq.cli.options import together

if TYPE_CHECKING:
    from stream_acq.problem import Problem

bias_options = together(
    click.option(
        "--bias", metavar="FAMILY,...", help="The families of candidates.  [default: all that suit]"
    ),
    click.option(
        "--relations", metavar="RELATION,...", help='For the families of --bias, such as "<=,!=,>=".'
    ),
    click.option("--arity", type=int, help="For --bias clause: the literals in a clause."),
)
test_options = together(
    click.option("--rule", type=click.Choice(["auto", "counts", "wald", "bayes"]), help="[default: auto]"),
    click.option("--error-rate", type=float, help="auto: the chance that any stated bound is wrong."),
    click.option("--noise", type=float, help="auto: the share of wrong labels, if you know it."),
    click.option("--accept", type=int, help="counts: accept at this many violating non-solutions."),
    click.option("--reject", type=int, help="counts: reject at this many violating solutions."),
    click.option(
        "--p0", type=float, help="wald: the share of solutions among a true constraint's violations."
    ),
    click.option("--p1", type=float, help="wald: that share for a false constraint."),
    click.option("--alpha", type=float, help="wald: the chance of rejecting a true constraint."),
    click.option("--beta", type=float, help="wald: the chance of accepting a false constraint."),
    click.option("--smoothing", type=float, help="bayes: added to each count."),
    click.option("--kappa", type=float, help="bayes: the likelihood ratio that a constraint must exceed."),
)


def applied(
    problem: Problem, bias: str | None, relations: str | None, arity: int | None, **test: Any
) -> Problem:
    """Those that were not given are None."""
    return _with_test(_with_bias(problem, bias, relations, arity), test)


def _with_bias(problem: Problem, bias: str | None, relations: str | None, arity: int | None) -> Problem:
    """A family that the problem file describes keeps its options."""
    families = [] if bias is None else list(dict.fromkeys(_listed(bias)))
    if relations is not None and not set(families) - {"clause"}:
        raise InputError("--relations needs a family that takes them, as in --bias compare")
    if arity is not None and "clause" not in families:
        raise InputError("--arity needs --bias clause")
    if bias is None:
        return problem
    tables = []
    for family in families:
        extra: dict[str, Any] = (
            {"arity": arity} if family == "clause" else {"relations": relations and _listed(relations)}
        )
        described = [table for table in problem.bias if table["family"] == family] or [{"family": family}]
        tables += [
            table | {name: value for name, value in extra.items() if value is not None} for table in described
        ]
    return replace(problem, bias=tuple(tables), origin=None)


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _with_test(problem: Problem, given: dict[str, Any]) -> Problem:
    from stream_acq.problem import Rule
    from stream_acq.problem.checks import FieldError, check_settings_belong

    settings = {name: value for name, value in given.items() if value is not None}
    test = problem.test
    if settings.get("rule", test.rule) != test.rule:
        test = Rule(settings["rule"], summarise_rejections=test.summarise_rejections)
    try:
        check_settings_belong(test.rule, settings)
        return replace(problem, test=replace(test, **settings)) if settings else problem
    except FieldError as error:
        raise InputError(f"--{str(error.field[-1]).replace('_', '-')} {error.reason}") from None

"""The learned model, and its stored form."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from os import PathLike
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.expression import Expression, Parser, parse
from stream_acq.formats import FORMATS
from stream_acq.model.across import Lookup
from stream_acq.model.checking import Checked, Checker
from stream_acq.model.compaction import Kept, compact
from stream_acq.model.compaction.reading import Reader
from stream_acq.model.description import Member, describe
from stream_acq.model.exports import exported
from stream_acq.model.sizing import at, like
from stream_acq.model.storage import FORMAT_VERSION, as_json, opened
from stream_acq.model.summary import briefly
from stream_acq.problem import Problem, problem_from_dict, problem_to_dict
from stream_acq.sequential.findings import Constraint, Findings
from stream_acq.sizes.grounding import grounded

if TYPE_CHECKING:
    from stream_acq.model.solving import Solution
    from stream_acq.sizes.completion import OneSize

_log = logging.getLogger(__name__)
_OLD_SYMBOL = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\btimedelta\b""")


class Model:
    """The accepted and provisional constraints of a problem: to read, check against, solve and export.

    >>> from stream_acq import Learner
    >>> learner = Learner({"name": "pair", "variables": {"x": {"shape": [2], "domain": [1, 99]}}})
    >>> events = learner.learn_many([[i, j] for j in range(1, 100) for i in range(1, j)])
    >>> model = learner.model()
    >>> model.compact, model.constraints[0].scope
    (['x[0] < x[1]'], ['x[0]', 'x[1]'])
    >>> model.check([[3, 5], [5, 3], [3, 100]]).violated_compact
    [[], ['x[0] < x[1]'], ['1 <= x[1] <= 99']]
    >>> model.solve({"x[0]": 7}, minimize="x[1]").values
    {'x': [7, 8]}
    >>> model.render("minizinc").splitlines()[-1]
    'solve satisfy;'
    >>> set(model.accepted_only().to_dict()["compact"]) <= set(model.compact)
    True

    Its JSON can be stored and read back:

    >>> with open("pair.json", "w") as file:
    ...     print(model.render("json"), file=file)
    >>> Model.load("pair.json").compact
    ['x[0] < x[1]']
    """

    def __init__(self, problem: Problem, findings: Findings) -> None:
        self.problem = problem
        self.findings = findings
        self._reader = Reader()

    @classmethod
    def of(cls, each_size: Sequence[OneSize]) -> Model:
        """From what was learned at one size, or at each of several."""
        from stream_acq.sizes.completion import across_sizes, completed

        return (
            cls(each_size[0].problem, completed(each_size[0]))
            if len(each_size) == 1
            else cls(*across_sizes(each_size))
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Model:
        """Read what `--format json` wrote."""
        with opened(path) as (header, text):
            if "schedule" in header.problem:
                raise InputError("it is a model of schedules, which `ScheduleModel.load` reads")
            problem, findings = problem_from_dict(header.problem), msgspec.json.decode(text, type=Findings)
            return cls(problem, _from_format_1(problem, findings) if header.version == 1 else findings)

    def __repr__(self) -> str:
        return f"<Model of {self.problem.name}: {len(self.constraints):,} constraints>"

    def __str__(self) -> str:
        return self.render()

    @property
    def constraints(self) -> list[Constraint]:
        """Every learned constraint, with its `status` and its evidence."""
        return self.findings.constraints

    @property
    def compact(self) -> list[str]:
        """A short list of expressions that accepts the same assignments as `constraints`."""
        return briefly([kept.expression for kept in self._stated], self.problem)

    @cached_property
    def expressions(self) -> list[Expression]:
        """The `constraints`, parsed."""
        parser = Parser(self.problem)
        return [parser.parse(constraint.constraint) for constraint in self.constraints]

    @cached_property
    def compact_expressions(self) -> list[Expression]:
        """The compact model at this size, parsed."""
        return [kept.expression for kept in self.kept]

    @cached_property
    def kept(self) -> list[Kept]:
        """The compact model, with the places of the constraints that each member states."""
        return compact(self.expressions, self.problem, self._reader, self.lookups)

    @property
    def _stated(self) -> list[Kept]:
        """Rules of any size stay as they are, since what is implied at one size need not be at another."""
        return [Kept(e, [n]) for n, e in enumerate(self.expressions)] if self.problem.sizes else self.kept

    @cached_property
    def lookups(self) -> dict[str, Lookup]:
        """The table of each dependency, by its text."""
        return {
            text: Lookup(constraint.table, [self.problem.cells[cell].variable for cell in cells])
            for constraint, (text, form, cells) in zip(self.constraints, self.expressions, strict=True)
            if form.tree.op == "decides"
        }

    def at(self, **sizes: int) -> Model:
        """A model that holds at any size, at these sizes.

        >>> from stream_acq import Learner, infer_problem
        >>> rows = np.random.default_rng(0).permuted(np.tile(np.arange(1, 9), (20, 1)), axis=1)
        >>> learner = Learner(infer_problem(rows))
        >>> events = learner.learn_many(rows)
        >>> learner.model().at(n=3).check([[3, 1, 2], [3, 1, 3]]).satisfied.tolist()
        [True, False]
        >>> learner.model().like(infer_problem(rows[:, :5])).problem.sizes
        {'n': 5}
        """
        return self._resized(at(self.general.problem, sizes))

    def like(self, other: Problem, known_sizes: Mapping[str, int] | None = None) -> Model:
        """At the size of another problem, such as a file's. `known_sizes` are those that no shape shows."""
        return self._resized(like(self.general.problem, other, known_sizes or {}))

    @cached_property
    def general(self) -> Model:
        """Of a model of one size, the rules that hold at any, if it has such. Otherwise the model itself."""
        if not (general := self.findings.general):
            return self
        rest: dict[str, Any] = {"general": None, "near": [], "suspects": [], "unexplained": None}
        findings = msgspec.structs.replace(self.findings, constraints=general.constraints, **rest)
        return Model(general.problem_like(self.problem), findings)

    def _resized(self, problem: Problem) -> Model:
        learned = self.general.problem
        if self.general is not self:
            pairs = zip(problem.variables, learned.variables, strict=True)
            if problem.sizes == learned.sizes and all(new.axes in ((), old.axes) for new, old in pairs):
                return self
            sizes = ", ".join(f"{name} = {size}" for name, size in learned.sizes.items())
            _log.warning("The model was learned at %s. Only its rules on whole arrays carry over.", sizes)
        return Model(problem, self.general.findings)

    def accepted_only(self) -> Model:
        """The model without its provisional constraints."""
        accepted = [constraint for constraint in self.constraints if constraint.status == "accepted"]
        return Model(self.problem, msgspec.structs.replace(self.findings, constraints=accepted, general=None))

    def check(self, table: Any) -> Checked:
        """Check a NumPy array, a list of examples, or a pandas, Polars or Arrow table, a row at a time.

        The result has `satisfied`, `violated` and `score`. A value outside a declared domain is a violation.
        """
        from stream_acq.examples.tables import to_examples

        rows = None
        if isinstance(table, np.ndarray):
            # Values within their domains keep their small type. The copy lets the result be worked out later.
            with suppress(InputError):
                rows = to_examples(self.problem, table)[0].copy()
        if rows is None:
            rows = to_examples(self.problem, table, strict=False)[0].copy()
        return self.checker.checked(rows)

    @cached_property
    def checker(self) -> Checker:
        """What `check` uses, for rows that are already numbers."""
        return Checker(
            self.problem, self.constraints, self.expressions, self.compact_expressions, self.lookups
        )

    def solve(
        self,
        given: Mapping[str, Any] | None = None,
        *,
        where: str | Iterable[str] = (),
        minimize: str | None = None,
        maximize: str | None = None,
        time_limit: float = 60,
        solver: str = "auto",
    ) -> Solution:
        """A solution with the `given` values that also satisfies the expressions in `where`.

        `given` maps a cell's name to its value, or a variable's name to nested lists, None where open.
        """
        from stream_acq.model.solving import Wishes, solve

        if minimize is not None and maximize is not None:
            raise InputError("give one objective: to minimize, or to maximize")
        goal = maximize if minimize is None else minimize
        objective = None if goal is None else parse(goal, self.problem, number=True)
        extra = [parse(text, self.problem) for text in ([where] if isinstance(where, str) else where)]
        wishes = Wishes(given or {}, extra, objective, minimize is None, time_limit, solver)
        return solve(self.problem, self.compact_expressions, self.lookups, wishes)

    def to_dict(self, compact: bool = True) -> dict[str, Any]:
        """What `--format json` prints. Leaving out `compact` spares working it out."""
        stored = {"version": FORMAT_VERSION, "problem": problem_to_dict(self.problem)}
        return stored | ({"compact": self.compact} if compact else {}) | msgspec.to_builtins(self.findings)

    def render(
        self,
        format: str = "text",
        accepted_only: bool = False,
        dialect: str = "duckdb",
        table: str | None = None,
    ) -> str:
        """The model as text, json, cpmpy, minizinc, dimacs or sql, ending with a newline.

        `dialect` and `table` are for sql. The table defaults to the problem's name.
        """
        if format not in FORMATS:
            raise InputError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
        if accepted_only:
            return self.accepted_only().render(format, False, dialect, table)
        if format == "json":
            return as_json(self.to_dict())
        if format == "text":
            return self.text()
        if format == "sql":
            from stream_acq.model.exports.sql import export

            path = table.split(".", 2) if table else [self.problem.name]
            lines = export(self.problem, self.compact_expressions, self.lookups, path, dialect)
        else:
            lines = self._for_solver(format)
        return "\n".join(lines) + "\n"

    def _for_solver(self, format: str) -> Iterator[str]:
        has_loops = format != "dimacs"
        if has_loops and self.general is not self and self._is_general():
            return self.general._for_solver(format)
        any_size = self.expressions if has_loops and self.problem.sizes else None
        return exported(format, self.problem, any_size, lambda: self.compact_expressions, self.lookups)

    def _is_general(self) -> bool:
        """Whether the rules that hold at any size say all that the model does, and no more."""
        own, general = (
            {kept.expression.text for kept in model.kept if not kept.expression.form.is_presence}
            for model in (self, Model(self.problem, grounded(self.general.problem, self.general.findings)))
        )
        return own == general

    def text(self, with_values: bool = True) -> str:
        """For people. Without values, it lists no category or key beyond those that its rules name."""
        certain = self._certain()
        members = [
            Member.stating(e, [self.constraints[n] for n in sources], e.text not in certain)
            for e, sources in self._stated
        ]
        lines = describe(self.problem, self.findings, members, self.lookups if with_values else None)
        return "\n".join(lines) + "\n"

    def _certain(self) -> set[str]:
        """The texts of what the accepted constraints alone give."""
        statuses = [constraint.status == "accepted" for constraint in self.constraints]
        stated = {e.text for e, sources in self._stated if all(statuses[place] for place in sources)}
        if len(stated) == len(self._stated) or self.problem.sizes:
            return stated
        accepted = list(compress(self.expressions, statuses))
        return stated | {e.text for e, _ in compact(accepted, self.problem, self._reader, self.lookups)}


def _from_format_1(problem: Problem, findings: Findings) -> Findings:
    """Its domains stay laws, and later fields have defaults. `timedelta` could then name a variable."""
    if symbol := problem.symbols.get("timedelta"):
        for constraint in findings.constraints:
            constraint.constraint = _OLD_SYMBOL.sub(lambda found: found[1] or symbol, constraint.constraint)
    return findings

"""The Python entry point."""

import os
from typing import TYPE_CHECKING, Any

from stream_acq.examples.tables import Converter
from stream_acq.problem import Problem, load_problem, problem_from_dict
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import Events

if TYPE_CHECKING:
    from stream_acq.model import Model


class Learner:
    """Learns constraints from examples, one at a time or many at once, with the same result.

    >>> learner = Learner({"name": "pair", "variables": {"x": {"shape": [2], "domain": [1, 99]}}})
    >>> events = learner.learn_many([[i, j] for j in range(1, 100) for i in range(1, j)])
    >>> events = learner.learn_one({"x": [5, 3]}, solution=False)
    >>> events = learner.flush()
    >>> learner.model().compact
    ['x[0] < x[1]']

    `problem` is a `Problem`, the path of a problem file, or that file's content as a dict. The
    options are `threads`, which is all cores by default, and `device`, "cpu" or "cuda".
    """

    def __init__(self, problem: Problem | str | os.PathLike | dict[str, Any], **options: Any) -> None:
        if isinstance(problem, dict):
            problem = problem_from_dict(problem)
        elif not isinstance(problem, Problem):
            problem = load_problem(problem)
        self.problem = problem
        self._engine = Engine(problem, **options)
        self._converter = Converter(problem)

    def learn_one(self, values: Any, solution: bool | None = None) -> Events:
        """Learn from one example, given in declared order or by name.

        It is a list, an array, a dict, a pandas row, a one-row table or `{"values": ..., "solution": ...}`.
        The label is `solution` or the example's own entry of that name; without either, it is a solution.
        """
        return self._engine.update(*self._converter.one(values, solution)[:3])

    def learn_many(self, table: Any, labels: Any = None) -> Events:
        """Learn from a NumPy array or a pandas, Polars or Arrow table, with one example in each row.

        Without `labels`, a table's `solution` column is used; without either, every row is a solution.
        """
        return self._engine.update(*self._converter.many(table, labels)[:3])

    def flush(self) -> Events:
        """End the data. Returns the last summary of rejections, and the decisions of the rule `bayes`."""
        return self._engine.flush()

    def model(self, *other_sizes: Learner) -> Model:
        """The accepted and provisional constraints at this moment.

        With learners of the same variables at other sizes, the rules that hold at all those sizes.
        """
        from stream_acq.model import Model
        from stream_acq.sizes.completion import one_size

        return Model.of([one_size([learner._engine]) for learner in (self, *other_sizes)])

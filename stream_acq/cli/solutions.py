"""What `solve` prints."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bn_batch.common.errors import InputError

if TYPE_CHECKING:
    from stream_acq.model.solving import Solution
    from stream_acq.problem import Problem

_FORMULA = re.compile(r"\s*([=@].|[-+].*[A-Za-z(])", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
FAILURES = {
    "infeasible": "The model has no solution that meets these conditions.",
    "unbounded": "The objective has no best value: bound it with --where.",
    "time_limit": "Time ran out before a solution was found or ruled out: raise --time-limit, or for a "
    "stronger solver of whole numbers install 'stream-acq[cpmpy]'.",
}


def objective_line(solution: Solution) -> str:
    if solution.status == "optimal":
        return f"Objective: {solution.objective:.12g}, which is optimal"
    bound = "" if solution.bound is None else f"; nothing is better than {solution.bound:.12g}"
    return f"Objective: {solution.objective:.12g}, the best found in the time{bound}"


def as_text(values: dict[str, Any], problem: Problem) -> Iterator[str]:
    import numpy as np

    from stream_acq.expression.printing import printable

    for variable in problem.variables:
        name, own = printable(variable.name), np.array(values[variable.name], object)
        if all(item is None for item in own.flat):  # it was left out
            continue
        texts = np.vectorize(lambda item: printable(str(item)))(own)
        if texts.ndim < 2:
            yield f"{name} = {' '.join(texts.ravel())}\n"
            continue
        axes = [[*map(printable, axis)] for axis in variable.axes]
        for outer in np.ndindex(texts.shape[:-2]):
            table = texts[outer].tolist()
            if axes:
                table = [
                    ["", *axes[-1]],
                    *([label, *row] for label, row in zip(axes[-2], table, strict=True)),
                ]
            width = max(len(text) for row in table for text in row)
            index = ",".join(axes[n][place] if axes else str(place) for n, place in enumerate(outer))
            yield f"{name}[{index}] =\n" if outer else f"{name} =\n"
            yield from (f"  {' '.join(text.rjust(width) for text in row)}\n" for row in table)


def as_csv(values: dict[str, Any], problem: Problem) -> str:
    import numpy as np

    row = [item for value in values.values() for item in np.array(value, object).flat]
    header = [cell.name for cell in problem.cells]
    return rows_as_csv([header, row])


def rows_as_csv(rows: Sequence[Sequence[Any]]) -> str:
    for item in {item for row in rows for item in row}:
        if isinstance(item, str) and _FORMULA.match(item):
            raise InputError(f"a spreadsheet would run {item!r} as a formula: use --format json")
        if isinstance(item, str) and _CONTROL.search(item):
            raise InputError(f"a terminal would act on the control characters in {item!r}: use --format json")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()

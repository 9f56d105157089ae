"""`sum` and `count`: the total or a value's frequency on each line of a grid, against a constant."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_acq.bias import layout
from stream_acq.bias.domains import Span, constants, is_discrete, is_number, levels
from stream_acq.bias.families.bound import against_constants
from stream_acq.bias.parts import Part
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import Operation
from stream_acq.problem import Variable

LINES = ("all", "rows", "columns", "diagonals", "blocks", "windows")
RELATIONS = ("<=", ">=", "==")
LONGEST_WINDOW = 7
MOST_CONSTANTS = 256
MOST_COUNTED = 32
# Kinds of line that often obey one rule.
_AKIN = (("rows", "columns"), ("rows", "columns", "diagonals"), ("rows", "columns", "blocks"), ("windows",))


@dataclass
class _Totals:
    """A term for each of `arguments` on each of `lines`, and the constants to try with each relation."""

    lines: Sequence[Sequence[int]]
    groups: list[np.ndarray]  # the places in `lines` of the rows, of the columns, ...
    arguments: Sequence[int]
    tried: dict[str, Sequence[float]]
    learned_constant: bool = True


def sum_(request: Request) -> Iterator[Part]:
    return _parts(request, Operation.SUM, is_number, lambda _: [0])


def count(request: Request) -> Iterator[Part]:
    given = request.items("values", (), lambda value: isinstance(value, int | str), "integers or names")
    for value in given:
        if not any(_codes(variable, [value]) for variable in request.variables(is_discrete)):
            raise request.error(f"{value!r} is in no domain of the family's variables", "values")

    def suits(variable: Variable) -> bool:
        summed = request.lean and is_number(variable) and levels(variable) <= 2
        return is_discrete(variable) and not summed

    def counted(variables: list[Variable]) -> Sequence[int]:
        if given:
            return sorted({code for variable in variables for code in _codes(variable, given)})
        low, high = int(min(v.low for v in variables)), int(max(v.high for v in variables))
        # Of two values, the count of one gives the other's.
        return range(low + (high - low < 2), high + 1) if high - low < MOST_COUNTED else ()

    return _parts(request, Operation.COUNT, suits, counted)


def _codes(variable: Variable, values: Sequence[int | str]) -> list[int]:
    if variable.values:
        return [code for code, name in enumerate(variable.values) if name in values]
    return [int(v) for v in values if isinstance(v, int) and variable.low <= v <= variable.high]


def _parts(
    request: Request,
    operation: Operation,
    suits: Callable[[Variable], bool],
    arguments_for: Callable[[list[Variable]], Sequence[int]],
) -> Iterator[Part]:
    plan: list[_Totals] = []
    for grid in layout.grids(request.problem, request.variables(suits)):
        variables = [request.problem.cells[cell].variable for cell in grid.ravel().tolist()]
        if arguments := arguments_for(variables):
            plan += _plan(request, operation, grid, variables, arguments)
    request.reserve(
        sum(len(t.lines) * len(t.arguments) * sum(map(len, t.tried.values())) for t in plan),
        operands=sum(sum(map(len, t.lines)) * len(t.arguments) for t in plan),
    )
    for totals in plan:
        terms = np.array(
            [request.vocabulary.term(operation, line, a) for a in totals.arguments for line in totals.lines]
        )
        for relation, values in totals.tried.items():
            part = against_constants(request, terms, relation, values, partial(_groups, totals))
            part.learned_constant &= totals.learned_constant
            yield part


def _plan(
    request: Request,
    operation: Operation,
    grid: np.ndarray,
    variables: list[Variable],
    arguments: Sequence[int],
) -> Iterator[_Totals]:
    relations, given = request.relations(RELATIONS, (*RELATIONS, "!=")), request.constants()
    over = request.choices("over", LINES, LINES)
    spans = [(0, 1) if operation == Operation.COUNT else (v.low, v.high) for v in variables]
    binary = set(spans) == {(0, 1)}
    # Two neighbours are a matter for `clause` and `implication`.
    lengths = request.integers("windows", range(3 if binary else 2, LONGEST_WINDOW + 1), 2)
    sets = _line_sets(
        request, grid, over, lengths if _suits_windows(request, grid, variables, arguments) else []
    )
    request.reserve(0, operands=sum(lines.size for _, lines in sets) * len(arguments))
    ends = np.zeros((grid.max() + 1, 2))
    ends[grid.ravel()] = spans
    for length in sorted({lines.shape[-1] for _, lines in sets}):
        # One line can be of two kinds, such as a row and a window.
        places: dict[tuple[int, ...], int] = {}
        kinds = [
            (
                name,
                [places.setdefault(tuple(line), len(places)) for line in lines.reshape(-1, length).tolist()],
            )
            for name, lines in sets
            if lines.shape[-1] == length
        ]
        unions = [sorted({p for name, kind in kinds if name in names for p in kind}) for names in _AKIN]
        groups = [np.array(group) for group in [*(kind for _, kind in kinds), *unions] if group]
        lows, highs = ends[np.array(list(places))].sum(axis=1).T
        span = Span(float(lows.min()), float(highs.max()), is_discrete(variables[0]))
        tried = {relation: given or constants(relation, span, MOST_CONSTANTS) for relation in relations}
        yield _Totals(list(places), groups, arguments, dict(tried))
    falling, rising = layout.diagonals(layout.unflattened(grid))
    if binary and "diagonals" in over and "<=" in relations and 1 in (given or [1]) and len(falling) > 1:
        # The shorter diagonals differ in length, so that "at most once" is the one bound that suits them all.
        shorter = [line.tolist() for line in falling[1:] + rising[1:]]
        every = np.arange(len(shorter))
        yield _Totals(shorter, [every, *np.split(every, 2)], arguments, {"<=": [1]}, False)


def _suits_windows(
    request: Request, grid: np.ndarray, variables: list[Variable], arguments: Sequence[int]
) -> bool:
    """Columns of unlike domains are no sequence. Where integers need not repeat, counts restate `!=`."""
    alike = len({(v.low, v.high) for v in variables}) == 1
    repeating = bool(variables[0].values) or len(arguments) < max(grid.shape)
    return not request.lean or (alike and repeating)


def _line_sets(
    request: Request, grid: np.ndarray, over: list[str], lengths: list[int]
) -> list[tuple[str, np.ndarray]]:
    block = request.table.get("block")
    request.integers("block", (), 1)
    square = layout.unflattened(grid)
    if block is not None and (np.shape(block) != (2,) or not layout.blocks(square, block)):
        raise request.error(
            f"give a height and a width that tile the shape {list(square.shape)}, not {block}", "block"
        )
    falling, rising = layout.diagonals(square)
    by_name = {
        "all": [grid.reshape(1, -1)],
        "rows": layout.rows(square),
        "columns": layout.columns(square),
        "diagonals": [np.array([falling[0], rising[0]])] if falling else [],
        "blocks": layout.blocks(square, block),
        "windows": [runs for length in lengths for runs in layout.windows(grid, length)],
    }
    return [(name, lines) for name in over for lines in by_name[name] if lines.shape[-1] > 1]


def _groups(totals: _Totals) -> Iterator[np.ndarray]:
    """Each group of lines: for one counted value, and for every value."""
    starts = np.arange(len(totals.arguments))[:, None] * len(totals.lines)
    for lines in totals.groups:
        yield from starts + lines
        yield (starts + lines).ravel()

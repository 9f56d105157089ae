"""Rules on whole arrays, from a handful of solutions of one size."""

import itertools

import numpy as np
import pandas as pd
import pytest

from stream_acq import Learner, infer_problem
from stream_acq.expression import parse
from stream_acq.expression.printing import written
from stream_acq.expression.quantified import for_all
from stream_acq.expression.tree import applied, constant
from stream_acq.model.exports.loops import with_loops
from stream_acq.sizes.candidates import candidates
from stream_acq.sizes.evidence import against_chance
from stream_acq.sizes.instances import Instances
from stream_acq.sizes.skeleton import SizedSolutions, Skeleton
from tests.sizes import puzzles
from tests.sizes.puzzles import flat, learner_of, permutations, queens, some


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def accepts(model, *arrays):
    return model.check(np.hstack([flat(array) for array in arrays])).satisfied


def test_one_sudoku_gives_its_rules_and_says_on_how_little_they_rest(rng):
    model = learner_of([puzzles.sudoku(3, rng)], 1, 9).model()
    assert len(model.constraints) == 810 and {c.status for c in model.constraints} == {"provisional"}
    assert len(model.compact) == 27 and not model.accepted_only().constraints
    assert "only 1 distinct solution, in which they hold at 27 places" in model.findings.notes[0]


def test_five_solutions_give_exactly_the_queens():
    model = learner_of(some(queens(8), 5), 1, 8).model()
    assert permutations(8)[accepts(model, permutations(8))].tolist() == queens(8).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_habit_of_few_boards_is_no_rule(seed):
    """Most solutions have a queen on each of the longest diagonals."""
    boards = np.eye(8, dtype=int)[queens(8) - 1]
    usual = boards[(boards.trace(axis1=1, axis2=2) == 1) & (boards[:, ::-1].trace(axis1=1, axis2=2) == 1)]
    assert accepts(learner_of(some(usual, 5, seed), 0, 1).model(), boards).all()


def test_a_scalar_beside_an_array_can_be_minimised():
    marks = some(puzzles.rulers(5, 13), 5)
    model = learner_of(marks, 0, 13, length=marks[:, -1]).model()
    assert model.solve(minimize="length").objective == 11


def test_orthogonal_squares_have_distinct_pairs(rng):
    first, second = np.swapaxes([puzzles.orthogonal(5, rng) for _ in range(25)], 0, 1)
    model = learner_of(first[:5], 1, 5, y=second[:5]).model()
    assert accepts(model, first, second).all() and not accepts(model, first, first).any()


@pytest.mark.parametrize("count", [3, 300])
def test_a_block_design_has_equal_scalar_products(count, rng):
    model = learner_of([puzzles.design(11, rng) for _ in range(count)], 0, 1).model()
    banded = (np.arange(11)[:, None] - np.arange(11)) % 11 < 5
    assert accepts(model, [puzzles.design(11, rng), banded.astype(int)]).tolist() == [True, False]


def test_an_inverse_and_a_symmetry(rng):
    orders = np.array([rng.permutation(9) for _ in range(25)])
    model = learner_of(orders[:3], 0, 8, y=orders[:3].argsort()).model()
    assert accepts(model, orders, orders.argsort()).all() and not accepts(model, orders, orders).any()
    squares = rng.integers(0, 10, (25, 7, 7))
    mirrored = np.triu(squares) + np.triu(squares, 1).swapaxes(1, 2)
    model = learner_of(mirrored[:1], 0, 9).model()
    assert accepts(model, mirrored).all() and not accepts(model, squares).any()


def test_groups_of_any_length_take_exactly_one_of_their_flags():
    choices = itertools.product(range(9), range(5), range(2))
    rows = [[*np.eye(9, dtype=int)[a], int(b < 4), *np.eye(5, 4, dtype=int)[b], c] for a, b, c in choices]
    frame = pd.DataFrame(rows, columns=list("abcdefghijklmno"))
    learner = Learner(infer_problem(frame))
    learner.learn_many(frame)
    every = np.array(list(itertools.product((0, 1), repeat=15)))
    assert sorted(every[learner.model().check(every).satisfied].tolist()) == sorted(frame.values.tolist())


@pytest.mark.parametrize(("shape", "high"), [((12,), 11), ((5, 5), 4), ((6, 10), 1), ((9,), 999)])
def test_random_arrays_give_no_rule(shape, high, rng):
    skewed = (np.minimum(rng.geometric(3 / (high + 4), (count, *shape)) - 1, high) for count in [1, 5] * 2)
    even = (rng.integers(0, high + 1, (count, *shape)) for count in [1, 5] * 2)
    assert not any(learner_of(arrays, 0, high).model().constraints for arrays in [*skewed, *even])


def test_many_solutions_gain_nothing_that_the_bias_has_found(rng):
    learner = learner_of([puzzles.latin(5, rng) for _ in range(400)], 1, 5)
    model = learner.model()
    assert model.constraints == learner._engine.findings().constraints and model.findings.general


def test_a_chosen_bias_gains_nothing(rng):
    variables = {"x": {"shape": [9, 9], "domain": [1, 9]}}
    learner = Learner({"name": "p", "variables": variables, "bias": [{"family": "bound"}]})
    learner.learn_one(puzzles.sudoku(3, rng).ravel())
    assert not learner.model().constraints


def test_instances_that_fall_together_count_once(rng):
    alone = rng.random((4000, 40)) < 0.1
    assert against_chance(alone.sum(axis=1)) == pytest.approx(-40 * np.log(0.9), rel=0.1)
    assert against_chance(40 * alone[:, 0]) == pytest.approx(-np.log(0.9), rel=0.2)


def test_each_candidate_means_what_its_text_says(rng):
    """The learner's own evaluation against the language's. The exports can state each at any size."""
    variables = {
        "x": {"shape": [4, 4], "domain": [0, 3]},
        "i": {"shape": [4, 4], "domain": [0, 3]},
        "n": {"shape": [14], "values": ["day", "night"]},
        "s": {"domain": [0, 3]},
    }
    problem = Learner({"name": "p", "variables": variables, "bias": [{"family": "bound"}]}).problem
    rows = rng.integers(0, problem.bounds.high + 1, (200, len(problem.cells))) * (rng.random((200, 47)) < 0.7)
    skeleton = Skeleton([SizedSolutions(problem, rows)])
    sizes = {skeleton.spelt_text(size): skeleton.numbers(0)[size] for size in skeleton.of_source("axis")}
    sized = type(problem)(problem.name, problem.variables, sizes=sizes)
    parts = {
        (part, bool(candidate.relation)) for candidate in candidates(skeleton) for part in candidate.parts
    }
    for part, is_number in parts:
        values = Instances(part, skeleton.names(0))(rows)
        holds = values <= 2 if is_number else values if values.dtype == bool else values == 0
        text = written(
            skeleton.spelt(
                for_all(applied("<=", part.body, constant(2)) if is_number else part.body, part.loops)
            )
        )
        assert holds.all(axis=1).tolist() == parse(text, sized).holds(rows).tolist(), text
        assert with_loops(sized, [parse(text, sized)]), text
    assert len(parts) > 200


def test_a_symmetric_matrix_still_shows_its_diagonal_and_its_totals(rng):
    ring = np.isin((np.arange(10)[:, None] - np.arange(10)) % 10, (1, 5, 9)).astype(int)
    graphs = [ring[np.ix_(order, order)] for order in (rng.permutation(10) for _ in range(5))]
    rules = [c.constraint for c in learner_of(graphs, 0, 1).model().general.constraints]
    assert [rule.split(" for ")[0] for rule in rules[:2]] == ["all(x[i,i] == 0", "all(x[i,j] == x[j,i]"]
    assert "== 3" in rules[2]


def test_no_rule_is_drawn_from_the_solutions_that_happen_to_fit_an_inferred_domain():
    columns = [f"x[{i}]" for i in range(8)]
    first, later = pd.DataFrame(some(queens(8), 5), columns=columns), pd.DataFrame([[9] * 8], columns=columns)
    learner = Learner(infer_problem(first))
    learner.learn_many(pd.concat([first, later]))
    assert learner.model().check(later).satisfied.all()


def test_random_arrays_of_an_inferred_domain_give_no_rule(rng):
    frame = pd.DataFrame(rng.integers(1, 4, (5, 42)), columns=[f"x[{i},{j}]" for i, j in np.ndindex(6, 7)])
    learner = Learner(infer_problem(frame))
    learner.learn_many(frame)
    assert not learner.model().constraints

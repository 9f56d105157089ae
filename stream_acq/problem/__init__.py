"""What to learn: the variables, the bias and the test."""

from stream_acq.problem.definition import Cell, Problem, Rule, Variable
from stream_acq.problem.file import load_problem, problem_from_dict, problem_to_dict, problem_to_toml

__all__ = [
    "Cell",
    "Problem",
    "Rule",
    "Variable",
    "load_problem",
    "problem_from_dict",
    "problem_to_dict",
    "problem_to_toml",
]

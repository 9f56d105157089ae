"""What to learn: the variables, the bias and the test."""

from stream_acq.problem.definition import Cell, Problem, Rule, Variable

__all__ = ["Cell", "Problem", "Rule", "Variable"]

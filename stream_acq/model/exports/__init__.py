"""The compact model, in the languages of other solvers.

Each solver's module has `COMMENT`, `takes(variable)` and `export(problem, constraints)`.
"""

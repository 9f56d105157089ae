"""The compact model, in the languages of other solvers."""

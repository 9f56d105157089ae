"""What every part of one proof shares."""

from collections.abc import Callable
from typing import NamedTuple

from bn_batch.options import Tuning
from bn_batch.solver.problem import Scoreboard
from bn_batch.solver.workers import Workers


class Effort(NamedTuple):
    tuning: Tuning
    status: Scoreboard
    workers: Workers
    report_bound: Callable[[float], None]
    pace: Callable[[float], None] = lambda coming: None
    """Called between steps, with the work about to be done. It may do other work, or end the proof."""
    search_budget: float = 2e9
    """Of work, for a first search of every child."""

"""A learned network, and how far it is proved."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.data import Data
from bn_batch.parameters import fit
from bn_batch.solver.problem import Counters


@dataclass(frozen=True)
class Arc:
    parent: str
    child: str
    strength: float | None
    """The score lost by dropping this arc alone. None if a `.jkl` file does not list that parent set."""
    decided: bool
    """Whether every Markov-equivalent network has this direction."""


@dataclass(frozen=True)
class Result:
    """Higher scores are better. No permitted network scores above `bound`."""

    status: str
    """`optimal`, or `time_limit` if the limit or Ctrl-C came first."""
    score: float
    bound: float
    proved_parents: int
    """No permitted network with at most so many parents for each variable scores higher."""
    next_gap: float
    """Nor does one with one parent more score higher by more than this."""
    parents: dict[str, list[str]]
    arcs: list[Arc]
    score_name: str
    rows: int | None
    method: str
    seconds: float
    notes: list[str]
    counters: Counters
    warm_start: dict[str, Any] = field(repr=False)
    """JSON that speeds up `learn` on similar data."""
    data: Data | None = field(repr=False, compare=False)

    @property
    def gap(self) -> float:
        return self.bound - self.score

    def parameters(self) -> dict[str, dict[str, Any]]:
        """Each variable's maximum-likelihood distribution given its parents."""
        if self.data is None:
            raise InputError("local scores hold no data to fit parameters to")
        place = {name: column for column, name in enumerate(self.parents)}
        return {
            name: fit(self.data, place[name], np.array([place[parent] for parent in parents], np.int64))
            for name, parents in self.parents.items()
        }

    def to_dict(self, parameters: bool = False) -> dict[str, Any]:
        record = {
            "status": self.status,
            "score": self.score,
            "bound": self.bound,
            "gap": self.gap,
            "relative_gap": self.gap / max(abs(self.score), abs(self.bound)) if self.gap else 0.0,
            "proved_parents": self.proved_parents,
            "next_gap": self.next_gap,
            "parents": self.parents,
            "rows": self.rows,
            "method": self.method,
            "seconds": self.seconds,
            "score_name": self.score_name,
            "arcs": [asdict(arc) for arc in self.arcs],
            "equivalence_class": {
                "directed": [[arc.parent, arc.child] for arc in self.arcs if arc.decided],
                "undirected": [[arc.parent, arc.child] for arc in self.arcs if not arc.decided],
            },
            "notes": self.notes,
            "counters": asdict(self.counters),
        }
        return record | {"parameters": self.parameters()} if parameters else record

"""A learned network, and how far it is proved."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bn_batch.columns import Reading
from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.data import Data
from bn_batch.network import Network
from bn_batch.parameters import fit
from bn_batch.solver.problem import Counters


@dataclass(frozen=True)
class LearnedArc:
    """One of a result's `arcs`."""

    parent: str
    child: str
    strength: float | None
    """The score lost by dropping this arc alone. None if a `.jkl` file does not list that parent set."""
    decided: bool
    """Whether every Markov-equivalent network has this direction."""
    confidence: float | None = None
    """The share of resamples that link the two, either way."""
    direction: float | None = None
    """Of those, the share that point this way; one that leaves it open counts half."""


@dataclass(frozen=True)
class Result:
    """What `learn` returns. Higher scores are better, and no permitted network scores above `bound`.

    >>> from bn_batch import learn
    >>> table = {"rain": [0, 0, 1, 1] * 50, "hose": [0, 1, 0, 1] * 50, "wet": [0, 1, 1, 1] * 50}
    >>> result = learn(table)
    >>> result.status, result.gap, result.parents["wet"]
    ('optimal', 0.0, ['rain', 'hose'])
    >>> result.to_dict()["equivalence_class"]
    {'directed': [['rain', 'wet'], ['hose', 'wet']], 'undirected': []}
    >>> np.exp(result.log_likelihoods(table)[:2]).tolist()
    [0.25, 0.25]
    >>> result.parameters()["rain"]["levels"], result.network.table("rain")
    (['0', '1'], {(): [0.5, 0.5]})
    >>> list(result.to_networkx().edges)
    [('rain', 'wet'), ('hose', 'wet')]
    >>> result.to_pgmpy().get_parents("wet")
    ['rain', 'hose']
    """

    status: str
    """`optimal`, or `time_limit` if the limit or Ctrl-C came first."""
    score: float
    bound: float
    proved_parents: int
    """No permitted network with at most so many parents for each variable scores higher."""
    next_gap: float
    """Nor does one with one parent more score higher by more than this."""
    parents: dict[str, list[str]]
    arcs: list[LearnedArc]
    score_name: str
    rows: int | None
    method: str
    seconds: float
    notes: list[str]
    counters: Counters
    warm_start: dict[str, Any] = field(repr=False)
    """JSON that speeds up `learn` on similar data."""
    data: Data | None = field(repr=False, compare=False)
    readings: dict[str, Reading] = field(default_factory=dict, repr=False)
    resamples: int = 0
    other_arcs: list[LearnedArc] = field(default_factory=list)
    """Links that most resamples have, and this network lacks."""

    @property
    def gap(self) -> float:
        """The most that another network could gain: 0 if this one is proved optimal."""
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

    @cached_property
    def network(self) -> Network:
        """The network with its fitted parameters."""
        fitted = self.parameters()
        readings = {name: Reading(entry["type"] == "discrete") for name, entry in fitted.items()}
        return Network(self.parents, fitted, readings | self.readings)

    def log_likelihoods(self, table: Any) -> Array:
        """The log-likelihood of each row; see `Network.log_likelihoods`."""
        return self.network.log_likelihoods(table)

    def to_pgmpy(self) -> Any:
        """A pgmpy model, for queries and sampling; see `Network.to_pgmpy`."""
        return self.network.to_pgmpy()

    def to_networkx(self) -> Any:
        """A `DiGraph` whose edges have the fields of `arcs`."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(self.parents)
        for fields in map(_fields, self.arcs):
            graph.add_edge(fields.pop("parent"), fields.pop("child"), **fields)
        return graph

    def to_dict(self, parameters: bool = False) -> dict[str, Any]:
        """What `--format json` prints, with the fitted `parameters` only if they are asked for."""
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
            "arcs": list(map(_fields, self.arcs)),
            "equivalence_class": {
                "directed": [[arc.parent, arc.child] for arc in self.arcs if arc.decided],
                "undirected": [[arc.parent, arc.child] for arc in self.arcs if not arc.decided],
            },
            "notes": self.notes,
            "counters": asdict(self.counters),
        }
        if self.resamples:
            record |= {"resamples": self.resamples, "other_arcs": list(map(_fields, self.other_arcs))}
        if parameters:
            record["parameters"] = self.parameters()
            record["columns"] = {
                name: {"unit": reading.unit, "edges": reading.edges}
                for name, reading in self.readings.items()
                if reading.unit or reading.edges is not None
            }
        return record


def _fields(arc: LearnedArc) -> dict[str, Any]:
    unmeasured = ("confidence", "direction") if arc.confidence is None else ()
    return {name: value for name, value in vars(arc).items() if name not in unmeasured}

"""A network with its parameters: what it makes of new rows, and its form in other libraries."""

import json
import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from bn_batch.columns import Column, Reading, distinct
from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.data import listed

_MOST_TABLE_ENTRIES = 10_000_000


@dataclass(frozen=True)
class Network:
    """A learned network that can judge new rows. `parameters` are as in a result's JSON.

    >>> from bn_batch import learn
    >>> network = learn({"rain": [0, 1] * 50, "wet": [0, 1] * 50}, require=[("rain", "wet")]).network
    >>> np.exp(network.log_likelihoods({"rain": [1, 1], "wet": [1, 0]})).tolist()
    [0.5, 0.0]
    >>> network.table("wet")
    {('0',): [1.0, 0.0], ('1',): [0.0, 1.0]}
    >>> network.to_pgmpy().get_parents("wet")
    ['rain']
    """

    parents: dict[str, list[str]]
    parameters: dict[str, dict[str, Any]]
    readings: dict[str, Reading]

    @classmethod
    def load(cls, path: str | Path) -> Network:
        """Read the output of `bn-batch learn --format json`.

        >>> from bn_batch import learn
        >>> record = learn({"rain": [0, 1] * 50, "wet": [0, 1] * 50}).to_dict(parameters=True)
        >>> size = Path("lawn.json").write_text(json.dumps(record))
        >>> list(Network.load("lawn.json").parents)
        ['rain', 'wet']
        """
        try:
            record = json.loads(Path(path).read_bytes())
            parents, parameters = record["parents"], record["parameters"]
            readings = {
                name: Reading(
                    parameters[name]["type"] == "discrete", **record.get("columns", {}).get(name, {})
                )
                for name in parents
            }
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            raise InputError(
                f"{path} is not a network with parameters; make one with `bn-batch learn TABLE --format json`"
            ) from None
        return cls(parents, parameters, readings)

    def log_likelihoods(self, table: Any) -> Array:
        """The log-likelihood of each row of a table, in natural logs. Extra columns are ignored.

        A row that lacks a number gets NaN. One with a category that was never seen, alone or with these
        parents, gets -inf. Where the parents' configuration is itself new, categories are equally likely,
        and a number has its overall mean and deviation.
        """
        from bn_batch.arrow import columns_of
        from bn_batch.common.tables.reading import as_arrow

        columns = columns_of(as_arrow(table))
        by_name = {column.name: column for column in columns}
        if absent := [name for name in self.parents if name not in by_name]:
            raise InputError(
                f"the table lacks the network's {listed(absent)}; it has {listed(list(by_name))}"
            )
        values = {name: self._values(by_name[name]) for name in self.parents}
        total = np.zeros(len(columns[0].values))
        for name, fitted in self.parameters.items():
            terms = self._discrete_terms if fitted["type"] == "discrete" else self._gaussian_terms
            total += terms(name, values)
        return total

    def _values(self, column: Column) -> Array:
        """Numbers, or places among the levels; a new category has the place after the last."""
        reading = self.readings[column.name]
        if (not reading.discrete or reading.edges is not None) and not column.missing.all():
            expected = {None: "number", "days": "time", "hours": "clock"}[reading.unit]
            if column.kind != expected:
                raise InputError(
                    f"the network has {column.name} as a {expected}, but here it holds {column.kind}s"
                )
        if not reading.discrete:
            return reading.numbers(column).astype(float)
        known = self.parameters[column.name]["levels"]
        # True in a file and true in a frame are one category.
        places = {level.casefold(): place for place, level in enumerate(known)} | self._places(column.name)
        levels, codes = reading.categories(column)
        return np.asarray(
            np.array([places.get(level, places.get(level.casefold(), len(known))) for level in levels])[codes]
        )

    def _places(self, name: str) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.parameters[name]["levels"])}

    def _cases(self, name: str, values: dict[str, Array]) -> Array:
        """Each row's place among the variable's cases; a new configuration has the place after the last."""
        cases, given = self.parameters[name]["cases"], self.parameters[name]["given"]
        keys = np.zeros(len(cases) + len(values[name]), np.int64)
        for column, parent in enumerate(given):
            places = self._places(parent)
            codes = np.append([places[case["when"][column]] for case in cases], values[parent])
            keys = distinct(keys * (len(places) + 1) + codes)[1].astype(np.int64)
        found = np.full(keys.max() + 1, len(cases))
        found[keys[: len(cases)]] = np.arange(len(cases))
        return found[keys[len(cases) :]]

    def _discrete_terms(self, name: str, values: dict[str, Array]) -> Array:
        cases, places = self.parameters[name]["cases"], self._places(name)
        cells, rows = distinct(self._cases(name, values) * (len(places) + 1) + values[name])
        levels, shares = list(places), np.zeros(len(cells))
        for cell, key in enumerate(cells.tolist()):
            case, level = divmod(key, len(places) + 1)
            if level < len(levels):
                shares[cell] = (
                    _probability(cases[case], levels, level) if case < len(cases) else 1 / len(levels)
                )
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(shares)[rows])

    def _gaussian_terms(self, name: str, values: dict[str, Array]) -> Array:
        fitted, rows = self.parameters[name], self._cases(name, values)
        cases = [
            *fitted["cases"],
            fitted.get("otherwise", dict.fromkeys(("intercept", "standard_deviation"), math.nan)),
        ]
        errors = values[name] - np.array([case["intercept"] for case in cases])[rows]
        for parent in cases[0]["coefficients"]:
            errors -= (
                values[parent]
                * np.array([case.get("coefficients", {}).get(parent, 0.0) for case in cases])[rows]
            )
        deviations = np.array([case["standard_deviation"] for case in cases])[rows]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            terms = -((errors / deviations) ** 2 + math.log(2 * math.pi)) / 2 - np.log(deviations)
            # A constant column has a probability, not a density.
            return np.where(deviations == 0, np.log(1 - np.sign(np.abs(errors))), terms)

    def table(self, name: str) -> dict[tuple[str, ...], list[float]]:
        """A category's probabilities under each configuration of its parents: uniform if never seen."""
        fitted = self.parameters[name]
        levels, given = fitted["levels"], [self.parameters[parent]["levels"] for parent in fitted["given"]]
        if len(levels) * math.prod(map(len, given)) > _MOST_TABLE_ENTRIES:
            raise InputError(
                f"the table of {name} has over {_MOST_TABLE_ENTRIES:,} entries; use --format json"
            )
        table = dict.fromkeys(product(*given), [1 / len(levels)] * len(levels))
        for case in fitted["cases"]:
            table[tuple(case["when"])] = [_probability(case, levels, level) for level in range(len(levels))]
        return table

    def to_pgmpy(self) -> Any:
        """A `DiscreteBayesianNetwork`, with the levels as states, or a `LinearGaussianBayesianNetwork`."""
        from pgmpy.factors.continuous import LinearGaussianCPD
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

        numbers = [name for name, reading in self.readings.items() if not reading.discrete]
        if 0 < len(numbers) < len(self.readings):
            raise InputError(
                f"pgmpy has no network of both categories and numbers ({listed(numbers)}); "
                "learn with the score bic, which reads numbers as categories or ranges"
            )
        model = LinearGaussianBayesianNetwork() if numbers else DiscreteBayesianNetwork()
        model.add_nodes_from(self.parents)
        model.add_edges_from(
            [(parent, child) for child, parents in self.parents.items() for parent in parents]
        )
        for name, fitted in self.parameters.items():
            if numbers:
                (case,) = fitted["cases"]
                beta = [case["intercept"], *case["coefficients"].values()]
                model.add_cpds(
                    LinearGaussianCPD(name, beta, case["standard_deviation"], list(case["coefficients"]))
                )
            else:
                states = {
                    variable: self.parameters[variable]["levels"] for variable in (name, *fitted["given"])
                }
                own, *others = map(len, states.values())
                shares = np.array(list(self.table(name).values())).T
                model.add_cpds(TabularCPD(name, own, shares, fitted["given"] or None, others or None, states))
        return model


def _probability(case: dict[str, Any], levels: list[str], level: int) -> float:
    """A level's probability in one case, whether that lists all levels or only those seen."""
    return float(
        case["probabilities"][level] if "probabilities" in case else case["seen"].get(levels[level], 0.0)
    )

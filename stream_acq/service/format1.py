"""What the snapshot of release 0.1.0 still gives, once retention has cut the journal beside it."""

from collections.abc import Mapping

import numpy as np

from stream_acq.bias.families import build_bias
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem

# A snapshot names candidates by their place in the bias, which only these families still number alike.
_UNCHANGED_FAMILIES = {"compare", "clause", "distance-pairs", "expression"}
_CANDIDATE, _ACCEPTED = 2, 1  # a column of its events, and one of its states


def window(arrays: Mapping[str, np.ndarray], before: int) -> Examples | None:
    """The latest distinct examples of each label, as far as they precede the epoch's example `before`."""
    if "rule_rows" not in arrays:
        return None
    rows, numbers = arrays["rule_rows"], arrays["rule_examples"]
    filled = np.arange(numbers.shape[1]) < arrays["rule_counters"][:2, None]
    labels, places = np.nonzero(filled & (numbers < before))
    order = np.argsort(numbers[labels, places])
    return Examples(rows[labels[order], places[order]], labels[order] == 1)


def accepted(arrays: Mapping[str, np.ndarray], problem: Problem) -> tuple[str, ...] | None:
    """None if they cannot be named. The events topic has them in any case."""
    if not problem.bias or any(table["family"] not in _UNCHANGED_FAMILIES for table in problem.bias):
        return None
    if "rule_accepted" in arrays:
        indices = arrays["rule_accepted"][:, _CANDIDATE]
    else:
        indices = (
            arrays["indices"][arrays["states"] == _ACCEPTED] if "indices" in arrays else np.empty(0, int)
        )
    return tuple(text for text, *_ in build_bias(problem).describe(np.sort(indices)))

"""What the snapshot of release 0.1.0 still gives, once retention has cut the journal beside it."""

from collections.abc import Mapping

import numpy as np

from stream_acq.bias.families import build_bias
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.sequential.shard import Shard

_CANDIDATE, _ACCEPTED, _REJECTED = 2, 1, 4  # a column of its events, one of its states, one of its counters


def window(arrays: Mapping[str, np.ndarray], before: int) -> Examples | None:
    """The latest distinct examples of each label, as far as they precede the epoch's example `before`."""
    if "rule_rows" not in arrays:
        return None
    rows, numbers = arrays["rule_rows"], arrays["rule_examples"]
    filled = np.arange(numbers.shape[1]) < arrays["rule_counters"][:2, None]
    labels, places = np.nonzero(filled & (numbers < before))
    order = np.argsort(numbers[labels, places])
    return Examples(rows[labels[order], places[order]], labels[order] == 1)


def accepted(
    arrays: Mapping[str, np.ndarray], problem: Problem, shard: tuple[int, int]
) -> tuple[str, ...] | None:
    """They are known by their places in the bias. None if that is no longer the bias it was."""
    if "indices" not in arrays:  # still held back
        return ()
    closed = arrays["rule_accepted"][:, _CANDIDATE] if "rule_accepted" in arrays else np.empty(0, np.int64)
    bias, candidates = (
        build_bias(problem),
        len(arrays["indices"]) + len(closed) + arrays["counters"][_REJECTED],
    )
    if Shard.of(*shard, bias.size).size(bias.size) != candidates:
        return None
    indices = np.union1d(closed, arrays["indices"][arrays["states"] == _ACCEPTED])
    return tuple(text for text, *_ in bias.describe(indices))

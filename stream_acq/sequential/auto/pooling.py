"""Patterns: sets of like candidates, such as one rule in each row, that share their evidence."""

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential.shard import Shard


class Patterns:
    """The patterns that have lost no member yet."""

    def __init__(self, bias: Bias, shard: Shard) -> None:
        listed = list(bias.patterns())
        members = np.concatenate([np.empty(0, np.int64), *listed])
        owners = np.repeat(np.arange(len(listed)), [len(pattern) for pattern in listed])
        own = shard.owns(members)
        self.count = len(listed)
        self._members, self.owners = members[own], owners[own]

    def locate(self, indices: np.ndarray) -> np.ndarray:
        """Each member's place in the ascending `indices`, forgetting the patterns with a member not there."""
        places = np.searchsorted(indices, self._members)
        missing = np.append(indices, -1)[places] != self._members
        if missing.any():
            intact = self.total(missing)[self.owners] == 0
            self._members, self.owners, places = self._members[intact], self.owners[intact], places[intact]
        return places

    def total(self, by_member: np.ndarray) -> np.ndarray:
        """The sum over each pattern's members."""
        return np.bincount(self.owners, by_member, self.count)

"""Patterns: sets of like candidates, such as one rule in each row, that share their evidence."""

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential.shard import Shard


class Patterns:
    """The members of all patterns end to end, each with the number of the pattern that owns it."""

    def __init__(self, bias: Bias, shard: Shard) -> None:
        listed = list(bias.patterns())
        members = np.concatenate([np.empty(0, np.int64), *listed])
        owners = np.repeat(np.arange(len(listed)), [len(pattern) for pattern in listed])
        own = shard.owns(members)
        self.count = len(listed)
        self._members, self.owners = members[own], owners[own]

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's place in the ascending `indices`, and which patterns have all their members there."""
        places = np.searchsorted(indices, self._members).clip(max=len(indices) - 1)
        return places, self.total(indices[places] != self._members) == 0

    def forget_broken(self, indices: np.ndarray) -> None:
        """Rejections are final, so a pattern with a member missing from `indices` need not be looked at again."""
        intact = self.locate(indices)[1][self.owners]
        self._members, self.owners = self._members[intact], self.owners[intact]

    def total(self, by_member: np.ndarray) -> np.ndarray:
        """The sum over each pattern's members."""
        return np.bincount(self.owners, by_member, self.count)

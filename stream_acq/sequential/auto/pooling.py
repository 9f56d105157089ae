"""Patterns: sets of like candidates, such as one rule in each row, that share their evidence."""

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential.shard import Shard


class Patterns:
    """The members of all patterns end to end, each with the number of the pattern that owns it."""

    def __init__(self, bias: Bias, shard: Shard) -> None:
        self._members, self.owners, self.count = bias.patterns
        if shard.count > 1:
            own = shard.owns(self._members)
            self._members, self.owners = self._members[own], self.owners[own]

    def locate(self, indices: np.ndarray, *, forget: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each member's place in the ascending `indices`, and which patterns have all their members there.

        With `forget`, the other patterns are dropped for good: rejections are final.
        """
        places = np.searchsorted(indices, self._members).clip(max=len(indices) - 1)
        intact = np.ones(self.count, np.bool_)
        intact[self.owners[indices[places] != self._members]] = False
        if forget and not intact.all():
            kept = intact[self.owners]
            self._members, self.owners, places = self._members[kept], self.owners[kept], places[kept]
        return places, intact

    def total(self, by_member: np.ndarray) -> np.ndarray:
        """The sum over each pattern's members."""
        return np.bincount(self.owners, by_member, self.count)

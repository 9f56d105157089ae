"""The costs of given families, under any score.

Importing the scores registers their answers, and has the searches compiled anew when any of them changes.
"""

import numpy as np

from bn_batch.common.compiling import Array, kernel
from bn_batch.scores import discrete, gaussian, mixed  # noqa: F401
from bn_batch.scores.interface import Scorer, cost
from bn_batch.sets import members


@kernel
def family_costs(scorer: Scorer, children: Array, masks: Array) -> Array:
    costs, parents = np.empty(len(children)), np.empty(64 * masks.shape[1] + 1, np.int64)
    for family in range(len(children)):
        costs[family] = cost(scorer, children[family], parents, members(masks[family], parents))
    return costs

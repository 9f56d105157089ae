from itertools import combinations

import numpy as np
import pytest

from stream_acq.report.layout import lay_out


@pytest.mark.parametrize("seed", range(20))
def test_arcs_point_down_and_boxes_stay_apart(seed):
    rng = np.random.default_rng(seed)
    widths = {f"v{node}": float(rng.integers(20, 200)) for node in range(rng.integers(2, 80))}
    pairs = list(combinations(widths, 2))
    arcs = [pairs[place] for place in rng.permutation(len(pairs))[: rng.integers(1, 120)]]
    layout = lay_out(widths, arcs, 1000)

    for (parent, child), route in zip(arcs, layout.routes, strict=True):
        assert (route[0], route[-1]) == (layout.nodes[parent], layout.nodes[child])
        assert set(np.diff([layer for _, layer in route])) == {1}
    for (one, (x, layer)), (other, (y, level)) in combinations(layout.nodes.items(), 2):
        assert layer != level or abs(x - y) > (widths[one] + widths[other]) / 2
    for name, (x, layer) in layout.nodes.items():
        assert widths[name] / 2 <= x <= layout.width - widths[name] / 2 and layer < layout.layers

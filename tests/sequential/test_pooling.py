from dataclasses import replace

import numpy as np
import pytest

from stream_acq.bias.families import build_bias
from stream_acq.generators import benchmark
from stream_acq.sequential.auto.pooling import PatternTable
from stream_acq.sequential.shard import Shard


@pytest.mark.parametrize("shards", [1, 3])
def test_plausible_patterns_equal_a_plain_search(shards):
    bias = build_bias(replace(benchmark("roster").problem, bias=()))
    shard, rng = Shard.of(shards - 1, shards, bias.size), np.random.default_rng(0)
    firsts, table = bias.patterns
    listed = [firsts[start:stop] + offset for start, stop, offset in table]
    listed = [members[shard.owns(members)].tolist() for members in listed]
    patterns, indices = PatternTable(bias, shard), shard.indices(0, bias.size)
    for kept in (1, 0.99, 0.9, 0.6):
        indices = indices[rng.random(len(indices)) < kept]
        excess = dict(zip(indices.tolist(), rng.integers(-5, 5, len(indices)).tolist(), strict=True))
        expected = [m for m in listed if m and excess.keys() >= set(m) and sum(map(excess.get, m)) <= 0]
        members, starts = patterns.plausible(indices, np.array([*excess.values()], float), forget=True)
        assert [part.tolist() for part in np.split(indices[members], starts[1:-1])] == expected != []

import random

import pytest

from tests.examples.fuzzing import TRIALS


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("name", TRIALS)
def test_readers_neither_crash_nor_misread(name, seed, tmp_path):
    TRIALS[name](random.Random(seed), tmp_path)

import itertools

import numpy as np

from stream_acq.service.packing import pack, unpack


def test_every_kind_of_row_comes_back_as_it_was():
    rng = np.random.default_rng(0)
    spans, shapes = (
        [(0, 1), (0, 2), (0, 15), (0, 16), (-1, 1), (-128, 127)],
        [(0, 3), (1, 1), (3, 7), (50, 8)],
    )
    for dtype, (low, high), shape in itertools.product([np.int8, np.int32, np.float64], spans, shapes):
        rows = rng.integers(low, high + 1, shape).astype(dtype)
        again = unpack(*pack(rows), *shape)
        assert again.dtype == dtype and np.array_equal(again, rows)


def test_small_values_take_less_room():
    assert [len(pack(np.full((10, 8), value, np.int8))[1]) for value in (1, 9, 16)] == [10, 40, 80]


def test_a_table_with_times_prices_and_gaps_takes_under_half_its_size():
    rng = np.random.default_rng(0)
    times = 1.7e15 + 1e6 * rng.integers(0, 60, 5000).cumsum()
    prices = np.where(rng.random(5000) < 0.1, np.nan, rng.integers(0, 5000, 5000) / 100)
    rows = np.column_stack([times, prices, rng.integers(0, 5, (5000, 4))])
    packing, stored = pack(rows)
    assert len(stored) < rows.nbytes / 3
    assert unpack(packing, stored, *rows.shape).tobytes() == rows.tobytes()

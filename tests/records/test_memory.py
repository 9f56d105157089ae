import numpy as np
import pytest

from stream_acq.records import memory
from stream_acq.records.memory import Memory


def plain(keys, values, learn):
    """A dictionary, with the same votes."""
    table, verdicts = {}, []
    for key, value, kept in zip(map(tuple, keys), values, learn, strict=True):
        if np.isnan([*key, value]).any():
            verdicts.append((False, False))
            continue
        old, votes = table.get(key, (value, 0))
        verdicts.append((votes > 0, old != value))
        if kept:
            table[key] = (
                (old, min(votes + 1, 3)) if old == value else (old, votes - 1) if votes > 1 else (value, 1)
            )
    return np.array(verdicts).T, sorted([*key, value] for key, (value, _) in table.items())


def stream(seed, cells, keys):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.integers(-1, keys, (6000, cells)) * 1.0, rng.integers(0, 2, 6000)])
    rows[rng.random(rows.shape) < 0.02] = np.nan
    rows[:, 0] *= rng.choice([1, -1], 6000)  # both zeros are one key
    return rows[:, :-1], rows[:, -1], rng.random(6000) < 0.9


def in_pieces(columns, size):
    """With the memory stored and loaded after each."""
    table, verdicts = Memory(columns[0].shape[1]), []
    for start in range(0, 6000, size):
        verdicts.append(table.visit(*(column[start : start + size] for column in columns)))
        stored, table = table.save(), Memory(columns[0].shape[1])
        table.load(stored)
    return np.hstack(verdicts), table


@pytest.mark.parametrize(("cells", "keys"), [(1, 3), (1, 1500), (2, 40)])
def test_agrees_with_a_dictionary_in_any_batches(cells, keys):
    columns = stream(keys, cells, keys)
    expected, entries = plain(*columns)
    for size in (6000, 701):
        verdicts, table = in_pieces(columns, size)
        assert np.array_equal(verdicts, expected) and sorted(table.entries().tolist()) == entries


def test_a_full_table_forgets_the_same_keys_in_any_batches_and_accuses_none_wrongly(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_BUCKETS", 128)
    columns = stream(0, 1, 1500)
    (verdicts, table), (again, _) = in_pieces(columns, 6000), in_pieces(columns, 37)
    known = plain(*columns)[0][0]
    assert np.array_equal(verdicts, again) and table.buckets.shape[:2] == (128, 8)
    assert not np.any(verdicts[0] & ~known) and 0.4 < verdicts[0].sum() / known.sum() < 0.9

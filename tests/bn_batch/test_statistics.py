from collections import Counter

import numpy as np
import pandas as pd
import pytest

from bn_batch import Statistics, learn
from bn_batch.common.errors import InputError
from tests.bn_batch import reference


@pytest.mark.parametrize("score", ["bic", "bic-g", "bic-cg"])
def test_chunks_and_a_reload_change_nothing(score, tmp_path):
    table = reference.random_table(0, score, 5, 400)
    values = np.column_stack(list(table.values()))
    statistics = Statistics(list(table), [reference.is_category(column) for column in table.values()])
    for number, chunk in enumerate(np.split(values, [1, 1, 150])):
        statistics.add(chunk)
        statistics.save(tmp_path / "statistics", note={"chunks": number})
        statistics = Statistics.load(tmp_path / "statistics")
        assert statistics.note == {"chunks": number}
    result = learn(statistics)
    assert (result.rows, result.score_name) == (400, score)
    assert result.score == pytest.approx(reference.best_score(table, score))
    assert [path.name for path in tmp_path.iterdir()] == ["statistics"]


def test_repeated_rows_become_weights_as_values_widen():
    random = np.random.default_rng(0)
    chunks = [random.choice(values, (50_000, 3)) for values in ([0, 1], [1, 200], [-3, 1], [0, 10**12])]
    statistics = Statistics(["a", "b", "c"], [True] * 3)
    for chunk in chunks:
        statistics.add(chunk)
    rows, weights, _ = statistics.stored_rows()
    assert dict(zip(map(tuple, rows.tolist()), weights.tolist(), strict=True)) == Counter(
        map(tuple, np.concatenate(chunks).tolist())
    )


def test_labels_name_the_levels_that_occur():
    statistics = Statistics(["site"], [True], {"site": ["north", "east", "south"]})
    statistics.add(np.array([[0], [2], [2]]))
    assert learn(statistics).parameters()["site"]["levels"] == ["north", "south"]


def test_a_frame_may_mix_booleans_and_numbers_but_not_text():
    statistics = Statistics(["rain", "litres"], [True, False])
    statistics.add(pd.DataFrame({"rain": [True, False], "litres": [2.5, 0.5]}))
    with pytest.raises(InputError, match="each category as a code"):
        statistics.add(pd.DataFrame({"rain": ["yes"], "litres": [1.0]}))
    assert (statistics.rows, statistics.mean.tolist()) == (2, [1.5])


def test_a_refused_chunk_leaves_no_trace():
    statistics = Statistics(["kind", "size"], [True, False])
    for row, name in (([0.5, 1], "kind"), ([1, np.nan], "size")):
        with pytest.raises(InputError, match=name):
            statistics.add(np.array([[0, 1], row]))
    assert statistics.rows == len(statistics.stored_rows()[0]) == 0


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_refused(share, tmp_path):
    path = tmp_path / "statistics"
    Statistics(["a"], [True]).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cannot load statistics"):
        Statistics.load(path)

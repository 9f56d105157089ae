"""Tables as they come: what each column becomes, and that a note says so."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bn_batch import learn
from bn_batch.columns import Column
from bn_batch.common.errors import InputError
from bn_batch.common.tables.reading import as_arrow
from bn_batch.formats import render
from bn_batch.summarising import summarise
from tests.bn_batch import reference
from tests.bn_batch.test_awkward import edges


def noted(result, words):
    (note,) = [note for note in result.notes if words in note]
    return note.rpartition(": ")[2]


def kinds(result):
    return {name: fitted["type"] for name, fitted in result.parameters().items()}


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("key", np.arange(100, 200)),
        ("key", [f"row{row}" for row in range(100)]),
        ("remark", [f"text {row}" if row % 3 else "fine" for row in range(100)]),
        ("orderID", np.arange(100) ** 2),
        ("blank", [None] * 100),
    ],
)
def test_ids_free_text_and_empty_columns_are_left_out(name, column):
    table = reference.random_table(0, "bic", 3, 100)
    result = learn({name: column, **table})
    assert (noted(result, "left out"), result.score) == (name, learn(table).score)
    with pytest.raises(InputError, match=f"names {name}.*left out"):
        learn({name: column, **table}, require=[(name, "v0")])
    with pytest.raises(InputError, match="no column is left"):
        learn({name: column})


def test_missing_cells():
    random = np.random.default_rng(0)
    status, (price, noise) = random.choice(["new", "paid"], 400), random.normal(size=(2, 400))
    frame = pd.DataFrame({"status": status, "price": price, "total": 2 * price + noise})
    frame["method"] = np.where(status == "new", None, random.choice(["card", "cash"], 400))
    frame["tip"] = np.where(status == "new", np.nan, random.normal(size=400))
    frame.loc[:4, "price"] = np.nan
    result = learn(frame)
    assert (result.rows, noted(result, "5 of 400 rows")) == (395, "price")
    assert (noted(result, "count as the category"), noted(result, "cut into ranges")) == ("method", "tip")
    assert result.parameters()["method"]["levels"] == ["card", "cash", "(missing)"]
    assert {
        frozenset(pair) for pair in (("price", "total"), ("status", "method"), ("status", "tip"))
    } == edges(result)
    values = result.log_likelihoods(frame)
    assert np.isnan(values[:5]).all() and np.isfinite(values[5:]).all()
    assert learn(frame, number=["tip"]).rows == len(frame.dropna(subset=["price", "tip"]))


def test_times_are_numbers():
    random = np.random.default_rng(0)
    days, hours = random.uniform(0, 300, 200), random.uniform(0, 24, 200)
    placed = pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D").round("s")
    clock = [f"{int(hour):02}:{int(hour % 1 * 60):02}" for hour in hours]
    table = {"placed": placed, "at": clock, "price": 2 * days - 5 * hours + random.normal(size=200)}
    result = learn(table)
    assert (noted(result, "days since"), noted(result, "as hours")) == ("placed", "at")
    assert result.parameters()["price"]["cases"][0]["coefficients"] == pytest.approx(
        {"placed": 2, "at": -5}, abs=0.05
    )
    ranges = learn(table, score="bic")
    assert ranges.parameters()["placed"]["levels"][0].startswith("<=2026-0")
    assert np.isfinite(ranges.log_likelihoods(table)).all()


@pytest.mark.parametrize(("top", "rows"), [(20, 395), (10, 120), (15, 2000)])
def test_grades_are_linked_as_numbers(top, rows):
    ability, *noise = np.random.default_rng(0).normal(size=(4, rows))
    table = {
        f"G{term}": np.clip(top / 2 + top / 6 * (ability + noise[term] / 2), 1, top).astype(int)
        for term in range(3)
    }
    table["month"] = np.random.default_rng(1).integers(1, 13, rows)
    result = learn(table)
    assert noted(result, "read as numbers") == "G0, G1, G2"
    assert len(result.arcs) >= 2 and kinds(result)["month"] == "discrete"
    assert kinds(learn(table, category=["G1"], number=["month"])) == {
        "G0": "gaussian", "G1": "discrete", "G2": "gaussian", "month": "gaussian"
    }  # fmt: skip


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"category": ["c"]}, "type of c"),
        ({"category": ["a"], "number": ["a"]}, "both a category and a number: a"),
        ({"number": ["b"]}, "text in b"),
        ({"number": ["a"], "score": "bdeu"}, "one type"),
    ],
)
def test_types_that_cannot_be_set(options, message):
    with pytest.raises(InputError, match=message):
        learn({"a": [1, 2, 1], "b": ["x", "y", "x"]}, **options)


def test_a_table_is_typed_once_unless_it_gains_a_column():
    table = as_arrow({"a": ["1", "2", "1"]})
    assert as_arrow(table) is table
    assert as_arrow(table.append_column("b", [["1", "2", "NA"]]))["b"].to_pylist() == [1, 2, None]


def test_weights_stand_for_repeated_rows():
    random = np.random.default_rng(0)
    weights, grade = random.integers(1, 4, 60), random.integers(0, 15, 60)
    values = {
        "few": grade % 3,
        "grade": grade,
        "gappy": np.where(grade > 9, np.nan, grade + 0.5),
        "run": np.arange(60),
    }
    weighted = summarise([Column(name, "number", column) for name, column in values.items()], weights=weights)
    written = summarise([Column(name, "number", column.repeat(weights)) for name, column in values.items()])
    assert (weighted.readings, weighted.notes) == (written.readings, written.notes)
    assert learn(weighted).score == pytest.approx(learn(written).score)


def test_weights_count_where_a_score_needs_ranges():
    values = np.append(np.arange(100) + 0.5, np.nan)
    weights = np.append(np.repeat([2, 1], 50), 500)
    weighted = summarise([Column("size", "number", values)], "bic", weights=weights)
    written = summarise([Column("size", "number", values.repeat(weights))], "bic")
    assert weighted.readings == written.readings and written.readings["size"].edges


def test_constants_alone_suit_a_score_for_categories():
    assert learn({"a": [1] * 10, "b": [2] * 10}, score="bdeu").parents == {"a": [], "b": []}


def test_too_few_rows_are_told_from_independence():
    random = np.random.default_rng(0)
    permutations = random.permuted(np.tile(np.arange(9), (1000, 1)), axis=1)
    text = render(learn(permutations), "text")
    assert "1,000 rows are too few for any arc" in text
    needed = int(text.split("from about ")[1].split()[0].replace(",", ""))
    assert learn(random.permuted(np.tile(np.arange(9), (needed * 3 // 2, 1)), axis=1), max_parents=1).arcs
    assert "either the columns are independent" in learn(random.integers(0, 9, (1000, 9))).notes[0]


@pytest.mark.parametrize("equal", [2, 3])
def test_a_few_equal_rows_pick_no_parents(equal):
    value = np.random.default_rng(0).normal(size=300)
    for edit in (0, 1e-4, 0.5):
        value[1:equal] = value[0] + edit
        assert not learn({"rare": np.arange(300) < equal, "value": value}).arcs


def test_a_cell_of_the_usual_value_picks_no_parents():
    random = np.random.default_rng(0)
    gain = np.where(random.random(2000) < 0.95, 0, random.exponential(5000, 2000))
    gain[:40] = 0
    assert not learn({"group": np.arange(2000) < 40, "gain": gain}).arcs


def test_a_stray_category_does_not_rule_out_its_column_as_a_parent():
    random = np.random.default_rng(0)
    city = np.append(random.integers(0, 3, 1999), 3)
    table = {"city": city, "distance": 100.0 * city + random.normal(size=2000)}
    result = learn(table)
    assert result.parents["distance"] == ["city"]
    assert result.score == pytest.approx(reference.best_score(table, "bic-cg"))
    assert np.isfinite(result.log_likelihoods(table)).all()


def test_memory_follows_the_rows_and_not_the_categories():
    sku = np.random.default_rng(0).integers(0, 4000, 40_000)
    table = {"sku": np.char.add("s", sku.astype(str)), "product": np.char.add("p", (sku // 2).astype(str))}
    result = learn(table, score="bdeu")
    tracemalloc.start()
    record = json.loads(render(result, "json"))
    values, peak = result.log_likelihoods(table), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a full table of 4,000 by 2,000 would take 64 MB
    (child,) = [name for name, parents in record["parents"].items() if parents]
    assert sum(record["parameters"][child]["cases"][0]["seen"].values()) == pytest.approx(1)
    assert values == pytest.approx(np.log(np.bincount(sku)[sku] / len(sku)))

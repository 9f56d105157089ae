"""Awkward tables and limits: a right answer, or a message that names the columns."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bn_batch import learn
from bn_batch.common.errors import InputError
from bn_batch.options import GAUSSIAN_SCORES, SCORES
from tests.bn_batch import reference


def edges(result):
    return {frozenset((arc.parent, arc.child)) for arc in result.arcs}


def assert_finite(result):
    assert math.isfinite(result.score)
    json.dumps(result.to_dict(parameters=True), allow_nan=False)


@pytest.mark.parametrize("method", ["auto", "scip"])
@pytest.mark.parametrize("score", SCORES)
def test_constant_columns_stand_alone(score, method):
    table = reference.random_table(1, score, 4, 200)
    result = learn(
        {"one": np.ones(200, int), **table, "tenth": np.full(200, 0.1)}, score=score, method=method
    )
    assert result.score == pytest.approx(reference.best_score(table, score))
    assert not {"one", "tenth"} & set().union(*edges(result))
    assert "one, tenth" in result.notes[0]
    assert_finite(result)


@pytest.mark.parametrize("value", [3, 0.5, "same"])
def test_a_table_of_constants(value):
    result = learn({"a": [value] * 9, "b": [value] * 9})
    assert (result.status, result.score, result.arcs) == ("optimal", 0, [])


@pytest.mark.parametrize("noise", [0, 1e-7])
@pytest.mark.parametrize("score", [*GAUSSIAN_SCORES, "bic-cg"])
def test_collinear_columns_are_linked(score, noise):
    a, b, other, jitter = np.random.default_rng(0).normal(size=(4, 300))
    table = {"a": a, "b": b, "total": a + b + noise * jitter, "other": other, "copy": other}
    if score == "bic-cg":
        table["kind"] = np.arange(300) % 2
    results = [learn(table, score=score, method=method) for method in ("auto", "scip")]
    for result in results:
        assert result.status == "optimal"
        assert frozenset(("other", "copy")) in edges(result)
        assert any({name, *parents} >= {"a", "b", "total"} for name, parents in result.parents.items())
        assert score == "bge" or "a, b, total, other, copy" in result.notes[0]
        assert_finite(result)
    assert results[0].score == pytest.approx(results[1].score, abs=1e-2)


def test_strong_but_inexact_collinearity_gets_its_true_score():
    a, b, jitter = np.random.default_rng(0).normal(size=(3, 300))
    table = {"a": a + 1e6, "b": b * 1e-6, "near": a + 1e-3 * jitter}
    scaled = {"a": a, "b": b, "near": table["near"]}
    result = learn(table)
    assert result.score == pytest.approx(
        reference.best_score(scaled, "bic-g") - 300 * math.log(1e-6), abs=1e-3
    )
    assert not result.notes


def test_a_real_column_that_a_category_determines():
    kind = np.arange(90) % 3
    result = learn({"kind": kind, "price": np.array([0.5, 2.25, 7.5])[kind]})
    assert result.parents["price"] == ["kind"]
    assert "price" in result.notes[0]
    assert_finite(result)


def test_fewer_rows_than_columns():
    table = reference.random_table(0, "bic-g", 7, 5)
    with pytest.raises(InputError, match=r"5 rows, any 4 of v0, v1.*--max-parents to 3"):
        learn(table, score="bic-g")
    assert learn(table).score_name == "bge"
    assert learn(table, max_parents=2).score == pytest.approx(
        reference.best_score(table, "bic-g", max_parents=2), abs=1e-2
    )
    for score in ("bge", "l0-sse"):
        assert learn(table, score=score).score == pytest.approx(reference.best_score(table, score), abs=1e-5)


def test_infinite_and_huge_values_are_named():
    for value, message in (
        (np.inf, "row 1, column wild: inf is not a finite"),
        (1e200, "too large to square in wild"),
    ):
        with pytest.raises(InputError, match=message):
            learn({"tame": [0.5, 1.5, 0.25, 3], "wild": [0.5, value, 2.5, 1]})


def test_none_is_a_category():
    damage = ["None", "Mild", "NA"] * 20
    result = learn({"damage": damage, "claim": [text == "Mild" for text in damage]})
    assert result.parameters()["damage"]["levels"] == ["Mild", "NA", "None"]
    assert len(result.arcs) == 1


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"require": [("v0", "v1"), ("v1", "v2"), ("v2", "v0")]}, "cycle through v0, v1, v2$"),
        ({"require": [("v0", "v0")]}, "cycle through v0$"),
        ({"require": [("v0", "v1")], "forbid": [("v0", "v1")]}, "required and forbidden: v0 -> v1"),
        ({"require": [("v1", "v0"), ("v2", "v0")], "max_parents": 1}, "required for v0"),
        ({"require": [("v0", "v1")]}, "v0 -> v1 is required, but bic-cg"),
        ({"forbid": [("v0", "nowhere")]}, "names nowhere"),
        ({"require": ("v0", "v1")}, "is a pair"),
        ({"score": "aic"}, "unknown score 'aic'"),
        ({"penalty": 2}, "only to the scores l0"),
        ({"time_limit": math.nan}, "time limit"),
        ({"ignore": ["v9"]}, "cannot ignore v9"),
    ],
)
def test_contradictory_options_are_named(limits, message):
    with pytest.raises(InputError, match=message):
        learn(reference.random_table(0, "bic-cg", 4, 50), **limits)


def test_the_default_score_follows_the_column_types():
    random = np.random.default_rng(0)
    few, many, real = random.integers(0, 5, 200), random.integers(0, 90, 200), random.normal(size=200)
    assert learn({"a": few, "b": few.astype(float), "c": few.astype(str)}).score_name == "bic"
    assert learn({"a": many, "b": real, "c": np.zeros(200, int)}).score_name == "bic-g"
    assert learn({"a": few, "b": real}).score_name == "bic-cg"
    table = {"a": few, "b": many}
    assert learn(table, score="bdeu").score == pytest.approx(reference.best_score(table, "bdeu"))
    with pytest.raises(InputError, match="text in b"):
        learn({"a": real, "b": ["x", "y"] * 100}, score="bic-g")


def test_every_kind_of_table_gives_the_same_network():
    table = reference.random_table(2, "bic", 5, 300)
    expected = learn(table)
    frame = pd.DataFrame(table)
    for other in (frame, frame.astype("category"), pl.DataFrame(table), pa.table(table)):
        assert learn(other).parents == expected.parents
    assert learn(frame.to_numpy()).score == expected.score

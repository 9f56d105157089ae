"""Models of records: missing cells, inferred domains, times, texts and rules across rows."""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import pytest

from stream_acq import InputError, Model
from stream_acq.examples.value import Examples
from stream_acq.expression import parse
from stream_acq.model.across import SeenKeys
from stream_acq.model.verdicts import Verdicts
from stream_acq.problem import Problem, Variable
from tests.model.reference import (
    MIXED,
    loosened,
    model_of,
    random_condition,
    random_learned,
    unseen_rows,
    verdict,
)
from tests.model.test_equivalence import EFFORT

TINY = [
    Problem("vector", (Variable("x", "int", 1, 4, (5,)),)),
    Problem("square", (Variable("x", "int", 0, 2, (2, 3)),)),
    Problem("board", (Variable("x", "bool", shape=(2, 4)),)),
    Problem("bits", (Variable("x", "int", 0, 1, (6,)),)),
    Problem("roster", (Variable("x", "category", values=("day", "night", "off"), shape=(2, 3)),)),
    Problem("scalars", tuple(Variable(name, "int", low, low + 4) for low, name in enumerate("abcd"))),
]
ORDERS = loosened(
    Problem(
        "orders",
        (
            Variable("id", "text"),
            Variable("placed", "time"),
            Variable("shipped", "time"),
            Variable("country", "category", values=("DE", "US")),
            Variable("currency", "category", values=("EUR", "USD")),
            Variable("qty", "int", 1, 5),
            Variable("price", "real"),
        ),
    )
)
RULES = ["unique(id)", "placed <= shipped", "decides(country, currency)", "qty >= 1", "qty is not None"]
TABLE = [[0, 0], [1, 1], ["FR", 0], [ORDERS.variables[3].code("JP"), "JPY"]]


def orders_model(*others):
    model = model_of(ORDERS, [*RULES, *others])
    model.constraints[2].table = TABLE
    return model


def coded(*rows):
    def code(variable, value):
        return variable.code(value) if isinstance(value, str) else np.nan if value is None else value

    return np.array([[*map(code, ORDERS.variables, row, strict=False)] for row in rows], float)


def every_row(problem):
    """With missing cells, and values beyond what was seen."""

    def values(v):
        others = [v.code("new"), v.code("newer")] if v.values else [v.low - 1, v.high + 1]
        return [*range(v.low, v.high + 1), np.nan, *([] if v.kind == "bool" else others)]

    return np.array(list(itertools.product(*(values(cell.variable) for cell in problem.cells))))


def laws(problem, rng):
    """Some of the rules that would confine each cell to what was seen."""
    texts = []
    for cell in problem.cells:
        v, name = cell.variable, cell.symbol
        ends = [f"{name} in {list(v.values)}"] if v.values else [f"{name} >= {v.low}", f"{name} <= {v.high}"]
        texts += [f"{name} is not None", *ends]
    share = rng.choice([0, 0.5, 0.9, 1])
    return [text for text in texts if rng.random() < share]


def passing(texts, problem, rows):
    for text in texts:
        rows = rows[parse(text, problem).holds(rows)]
    return rows


@pytest.mark.parametrize("seed", range(6 * EFFORT))
@pytest.mark.parametrize("declared", TINY, ids=lambda problem: problem.name)
def test_compaction_assumes_only_what_was_learned(declared, seed):
    problem = loosened(declared)
    texts, rows = random_learned(declared, seed) + laws(problem, random.Random(seed)), every_row(problem)
    model = model_of(problem, texts)
    np.testing.assert_array_equal(passing(model.compact, problem, rows), passing(texts, problem, rows))


@pytest.mark.parametrize("seed", range(40 * EFFORT))
def test_written_rules_are_compacted_and_checked_as_by_a_plain_loop(seed):
    problem, rng = loosened(MIXED), random.Random(seed)
    rows, texts = unseen_rows(problem, seed, 4000, share=0.3), laws(problem, rng)[: seed % 20]
    while len(passing(texts, problem, rows)) > 300 and len(texts) < 30:
        texts.append(" or ".join(f"({random_condition(rng, 0, True)})" for _ in range(rng.randint(1, 3))))
    checked = model_of(problem, texts).checker.checked(rows)
    np.testing.assert_array_equal(rows[checked.satisfied], passing(texts, problem, rows))
    assert checked.violated[:8] == [
        [t for t in texts if verdict(t, problem, row) is False] for row in rows[:8]
    ]


@pytest.mark.parametrize(
    ("texts", "compact"),
    [
        (["a <= b", "b <= c", "a <= c"], None),
        (["a <= b", "b <= c", "a <= c", "b is not None"], ["a <= b", "b <= c", "b is not None"]),
        (["a >= 0", "a <= 4", "a <= 9"], ["0 <= a <= 4"]),
        (["a in (0, 1, 4)", "a <= 4", "a != 2"], ["a in (0, 1, 4)"]),
        (["a != 1 or b <= 5", "a != 1 or b == 3"], ["a != 1 or b == 3"]),
        (["a != 1 or b is not None", "b is not None"], ["b is not None"]),
        (["a is None or b is not None", "(a is None) == (b is None)"], ["(a is None) == (b is None)"]),
    ],
)
def test_what_follows_from_learned_rules_goes(texts, compact):
    assert model_of(loosened(TINY[-1]), texts).compact == (compact or texts)


def test_ranges_of_reals_join_and_orders_of_times_stay():
    times = ["placed <= shipped", "shipped - placed <= timedelta(days=5)"]
    texts = [*times, "shipped - placed <= timedelta(days=6)", "-10 <= price <= 1000", "price > 0.1"]
    assert model_of(ORDERS, texts).compact == [*times, "0.1 < price <= 1000"]


def test_a_table_replaces_the_clauses_of_its_mapping():
    model = orders_model('country != "DE" or currency == "EUR"', 'country != "FR" or currency != "USD"')
    assert sorted(model.compact) == sorted(RULES)


def test_check_passes_the_unseen_and_looks_across_batches():
    rows = coded(
        ["A", 5, 9, "DE", "EUR", 1, 2.5],
        ["B", 1e15, None, "IT", "ITL", 70.5, None],
        ["A", 5, 4, "FR", "USD", None, 1],
        [None, 5, 5, "JP", "EUR", 0, 1],
        [None, 5, 5, "US", None, 1, 1],
    )
    expected = [[], [], [*RULES[:3], RULES[4]], RULES[2:4], []]
    assert orders_model().checker.checked(rows).violated == expected
    assert parse("decides((currency, id), qty)", ORDERS).cells == (4, 0, 5)
    batches = [
        Examples(
            rows[start:end], np.ones(end - start, bool), where=lambda row, s=start: f"line {s + row + 2}"
        )
        for start, end in [(0, 2), (2, 2), (2, 5)]
    ]
    result = json.loads(b"".join(Verdicts(orders_model()).as_json(batches)))
    assert [example["violated"] for example in result["examples"]] == expected
    assert [example.get("where") for example in result["examples"]] == [None, None, "line 4", "line 5", None]
    assert result["rules"][0] == {"rule": RULES[2], "violations": 2} and len(result["rules"]) == 5
    assert "Example 3 (line 5) breaks 2 rules:" in list(Verdicts(orders_model()).as_text(batches, False, 9))


def test_repeated_keys_are_found_whatever_the_batches():
    rng, seen, known = np.random.default_rng(0), SeenKeys(), set()
    for size in rng.integers(0, 60, 80):
        keys = rng.integers(-20, 20, (size, 2)) * rng.choice([-1.0, 1.0])
        expected = [key in known or bool(known.add(key)) for key in map(tuple, keys.tolist())]
        assert seen.broken(keys.T).tolist() == expected


def test_the_json_of_check_stays_in_proportion():
    model = model_of(ORDERS, [f"qty <= {limit}" for limit in range(2000, 4, -1)])
    batch = Examples(coded(*[["A", 5, 9, "DE", "EUR", 9999, 2.5]] * 100), np.ones(100, bool))
    output = b"".join(Verdicts(model).as_json([batch]))
    first = json.loads(output)["examples"][0]
    assert first["violated"][0] == "qty <= 5" and len(first["violated"]) + first["more"] == 1996
    assert len(output) < 100 * 700


def test_solvers_take_what_they_can_and_name_the_rest():
    model = orders_model('country in ["DE", "FR"]', "qty <= 7", "price >= qty")
    names = {"__name__": "export"}
    exec(model.render("cpmpy"), names)
    assert names["model"].solveAll("ortools", num_workers=1) == 2 * 2 * 7
    export = model.render("minizinc")
    assert "% Variables left out: id, placed, shipped\n" in export and "price >= qty;" in export
    assert "c Rule left out: price >= qty\n" in model.render("dimacs")
    solution = model.solve({"id": "A7", "currency": "JPY"}, where='country != "DE"', maximize="qty")
    assert list(solution.values.values())[:6] == ["A7", None, None, "FR", "JPY", 7]
    assert {f"Rule left out: {rule}" for rule in RULES[:3]} < set(solution.left_out)
    assert orders_model().solve({"qty": 80}).values["qty"] == 80
    with pytest.raises(InputError, match="cannot solve for placed < shipped"):
        model.solve(where="placed < shipped")


def test_solvers_take_a_short_table():
    model = model_of(ORDERS, ["decides([country, qty], currency)"])
    model.constraints[0].table = [[0, 1, 1], ["JP", 2, "JPY"]]
    for given, currency in [({"country": "DE", "qty": 1}, "USD"), ({"country": "JP", "qty": 2}, "JPY")]:
        assert model.solve(given).values["currency"] == currency
    assert "Rule left out" not in model.render("cpmpy")


def test_a_model_of_format_1_opens_whole():
    """The sample is what release 0.1.0 wrote."""
    path = Path(__file__).parent / "samples" / "format-1.json"
    old, model = json.loads(path.read_text()), Model.load(path)
    new = json.loads(model.render("json"))
    assert (old["version"], new["version"], new["problem"]) == (1, 2, old["problem"])
    assert new["compact"] == ["timedelta_ <= limit", 'timedelta_ != 2 or site != "timedelta"']
    for before, after in zip(old.pop("constraints"), new["constraints"], strict=True):
        assert all(after[field] == before[field] for field in before.keys() - {"constraint"})
    assert all(new[field] == old[field] for field in old.keys() - {"version", "compact"})
    assert model.check([[1, 6, "north"]]).violated == [["0 <= limit <= 5"]]

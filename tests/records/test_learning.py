"""Rules of records from a file to a verdict, and as events."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from stream_acq import Learner, Model, infer_problem
from stream_acq.cli import main
from tests.records import tables
from tests.service.orders import order, shipped_early


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def learn(tmp_path):
    """`learn` on a table, giving its model and a function that runs `check` on another."""

    def run(command, table, *arguments):
        table.to_csv(path := tmp_path / f"{command}.csv", index=False)
        result = CliRunner().invoke(main, [command, *map(str, (*arguments, path)), "--format", "json"])
        assert result.exit_code in (0, 1) and result.stdout, result.output
        return result.stdout

    def learn(table):
        (model := tmp_path / "model.json").write_text(run("learn", table))

        def flagged(rows):
            verdicts = json.loads(run("check", rows, model))["examples"]
            return [row for row, verdict in enumerate(verdicts) if not verdict["satisfied"]]

        return Model.load(model), flagged

    return learn


def test_a_total_in_cents(learn, rng):
    table = pd.DataFrame(rng.integers(100, [9000, 900, 500], (1000, 3)), columns=["net", "tax", "ship"])
    model, flagged = learn(table := table.assign(total=table.sum(axis=1)))
    table.loc[7, "total"] += 1
    assert "total == net + tax + ship" in model.compact and flagged(table) == [7]


def test_a_depot_decides_its_region_in_one_line(learn, rng):
    depot = rng.integers(0, 40, 3000)
    table = pd.DataFrame({"depot": [f"D{n}" for n in depot], "region": [f"R{n % 4}" for n in depot]})
    model, flagged = learn(table := table.assign(qty=rng.integers(1, 50, 3000)))
    table.loc[3, ["depot", "region"]] = "D1", "R2"
    assert [rule for rule in model.compact if "depot" in rule and "region" in rule] == [
        "decides(depot, region)"
    ]
    assert flagged(table) == [3]


def test_unpaid_has_no_tip_and_late_a_limit(learn, rng):
    paid, late = rng.random((2, 3000)) < [[0.5], [0.4]]
    table = pd.DataFrame({"amount": rng.integers(1, np.where(late, 401, 500))})
    table["paid"], table["late"] = np.where(paid, "yes", "no"), np.where(late, "yes", "no")
    _, flagged = learn(table.assign(tip=paid * rng.uniform(0, 9, 3000).round(2)))
    rows = [[400, "yes", "yes", 1.5], [50, "no", "no", 0.01], [401, "yes", "yes", 1.5], [401, "no", "no", 0]]
    assert flagged(pd.DataFrame(rows, columns=[*table, "tip"])) == [1, 2]


def test_a_spike_is_flagged_and_a_thin_tail_is_not(learn, rng):
    _, flagged = learn(pd.DataFrame({"c": rng.integers(40, 60, 1000), "d": rng.normal(15, 1, 1000).round(2)}))
    assert flagged(pd.DataFrame({"c": 50, "d": [99999.5, 19.7, -500.5, 10.4]})) == [0, 2]


def faulty_orders(table):
    """With an error of each kind, and the rule that each breaks."""
    table, rows = table.copy(), table.index[table.status == "shipped"][-600::100]
    table.loc[rows[0], "total"] = round(table.total[rows[0]] + 0.01, 2)
    table.loc[rows[1], "currency"] = "USD" if table.country[rows[1]] != "US" else "EUR"
    table.loc[rows[2], "order_id"] = table.order_id[rows[0]]
    table.loc[rows[3], "shipped"] = None
    table.loc[rows[4], "sku"] = None
    table.loc[rows[5], "status"] = "shiped"
    rules = [
        "abs(total -",
        "decides(country, currency)",
        "unique(order_id)",
        "shipped is",
        "sku is",
        "status in",
    ]
    return table, dict(zip(rows - table.index[0], rules, strict=True))


def test_check_finds_each_kind_of_error_in_later_orders_and_little_else(learn):
    table = tables.orders(4000)
    _, flagged = learn(table[:3000])
    faulty, errors = faulty_orders(table[3000:])
    found = set(flagged(faulty))
    assert found >= set(errors) and len(found) <= len(errors) + 10


@pytest.fixture(scope="module")
def stream():
    table = tables.orders(5000)
    return infer_problem(table[:500]), *faulty_orders(table)


def test_a_record_that_breaks_an_accepted_rule_is_reported_as_it_comes(stream):
    problem, table, errors = stream
    events = Learner(problem).learn_many(table)
    accepted = {event.family for event in events.of_type("accept")}
    assert accepted >= {"identity", "dependency", "key", "presence", "range", "list"}
    violations = {violation.example: " ".join(violation.violated) for violation in events.violations}
    assert all(rule in violations[row] for row, rule in errors.items())


def test_batches_snapshots_and_questions_change_nothing(stream, rng):
    problem, table, _ = stream
    whole, pieces, events = Learner(problem), Learner(problem), []
    expected = list(whole.learn_many(table))
    for rows in np.split(np.arange(len(table)), np.sort(rng.choice(len(table), 6))):
        events += pieces.learn_many(table.iloc[rows])
        pieces.model()
        snapshot, pieces = pieces._engine.snapshot(), Learner(problem)
        pieces._engine.restore(snapshot)
    assert events == expected and pieces.model().constraints == whole.model().constraints


def test_an_arrays_guard_reports_a_missing_cell_among_examples_that_come_singly(rng):
    table = pd.DataFrame(rng.integers(0, 9, (2000, 6)), columns=[f"x[{n}]" for n in range(6)], dtype="Int64")
    problem = infer_problem(table)
    table.iloc[1900, 2] = None
    whole, singly, rows = Learner(problem).learn_many(table), Learner(problem), table.to_dict("records")
    each = [singly.learn_one(row) for row in rows]
    assert [event for events in each for event in events] == list(whole)
    assert each[1900].violations == whole.violations
    assert [violation.violated for violation in whole.violations] == [["all(cell is not None for cell in x)"]]


def test_a_rate_that_changes_is_retracted_and_learned_again(rng):
    net = rng.gamma(2, 40, 9000).round(2)
    table = pd.DataFrame({"net": net, "tax": (net * np.where(np.arange(9000) < 3000, 0.19, 0.16)).round(2)})
    events = Learner(infer_problem(table[:500])).learn_many(table).of_type("accept", "retract")
    old, new = (f"abs(tax - {rate} * net) <= 0.006" for rate in (0.19, 0.16))
    story = [event for event in events if event.family == "identity"]
    assert [(e.type, e.constraint) for e in story] == [("accept", old), ("retract", old), ("accept", new)]
    assert story[1].example < 3030 and story[2].example < 5000


def test_the_year_and_the_months_of_a_file_are_no_rule(learn, rng):
    def dated(days):
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
        return pd.DataFrame({"date": dates, "year": dates.year, "month": dates.month, "day": dates.day})

    model, flagged = learn(dated(rng.integers(0, 180, 3000)))
    later = dated(np.array([200, 400, 800, 801]))
    later.loc[3, "month"] = 13
    assert "1 <= month <= 12" in model.compact and flagged(later) == [3]


def test_one_amount_lends_its_edge_to_no_other(learn):
    """The meter's first reading is 0.02, and no other column has been lower."""
    _, flagged = learn(table := tables.sensors(6000, 10))
    assert not flagged(table[-1:].assign(celsius=-5.0, fahrenheit=23.0))


def test_a_step_in_the_values_of_a_column_is_no_near_rule(learn, rng):
    hour = np.where(rng.random(8000) < 0.01, 5, rng.integers(6, 22, 8000))
    model, _ = learn(pd.DataFrame({"id": [f"A{n}" for n in range(8000)], "starts": hour}))
    assert not model.findings.near


def test_small_invoices_are_no_exceptions(learn):
    _, flagged = learn(table := tables.invoices(6000, 10))
    assert not flagged(table)


def test_a_few_orders_shipped_early_do_not_retract_the_order_of_times():
    rows = [(shipped_early if i > 3000 and i % 300 == 151 else order)(i) for i in range(6600)]
    table = pa.Table.from_pylist(rows)
    events = Learner(infer_problem(table.slice(0, 1000))).learn_many(table)
    assert {event.type for event in events if event.constraint == "placed <= shipped"} == {"accept"}

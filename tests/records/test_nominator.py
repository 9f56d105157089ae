"""What is nominated from a table, before any test."""

import doctest
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stream_acq import infer_problem
from stream_acq.examples.tables import to_examples
from stream_acq.generators import benchmark
from stream_acq.records import Nominator, judge, load, nominator, revived, rounding, save
from tests.records import tables

FITTED = ("identity", "dependency", "conditional")


def nominees(table, held=(), problem=None):
    problem = problem or infer_problem(table)
    examples = to_examples(problem, table)
    return Nominator(problem).nominate(examples.rows, examples.names, held)


def texts(table, *families):
    return {nominee.text for nominee in nominees(table) if nominee.family in families}


def frame(**columns):
    return pd.DataFrame(columns)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


KNOWN = {
    tables.orders: {
        "abs(total - (net + tax + shipping)) <= 0.005",
        "abs(net - qty * price * (1 - discount)) <= 0.006",
        'country != "DE" or abs(tax - 0.19 * net) <= 0.006',
        'country != "US" or abs(tax - 0.0725 * net) <= 0.006',
        'country not in ["FR", "GB"] or abs(tax - 0.2 * net) <= 0.006',
        "decides(customer, country)",
        "decides(country, currency)",
        "decides(sku, price)",
        "unique(order_id)",
    },
    tables.invoices: {
        "abs(total - (paid + balance)) <= 0.005",
        "abs(total - (vat + subtotal)) <= 0.005",
        "abs(vat - 0.21 * subtotal) <= 0.006",
        "abs(subtotal - (hours * rate + expenses)) <= 0.005",
        "unique(invoice)",
        *(f'terms != "net{n}" or due - issued == timedelta(days={n})' for n in (14, 30, 60)),
    },
    tables.sensors: {
        "abs(fahrenheit - (1.8 * celsius + 32)) <= 0.25",
        "abs(watts - volts * amps) <= 0.06",
        "decides(sensor, site)",
        "unique(sensor, time)",
    },
    tables.stays: {
        "guests == adults + children",
        "abs(nights - (departure - arrival) / timedelta(days=1)) <= 0.5",
        "cost == nights * rate + 25",
        "abs(per_guest - cost / guests) <= 0.006",
    },
}


@pytest.mark.parametrize("make", KNOWN, ids=lambda make: make.__name__)
@pytest.mark.parametrize(("rows", "seed"), [(400, 1), (3000, 2)])
def test_gives_the_rules_that_made_the_table_and_no_other(make, rows, seed):
    assert texts(make(rows, seed), *FITTED, "key") == KNOWN[make]


@pytest.mark.parametrize("make", [*KNOWN, tables.independent], ids=lambda make: make.__name__)
def test_unrelated_columns_give_only_rules_of_one_column(make):
    for seed, rows in enumerate((64, 200, 1000, 4000)):
        found = nominees(tables.shuffled(make(rows, seed), seed))
        assert found and not [nominee.text for nominee in found if len(nominee.cells) > 1]


def test_a_sum_of_ten_columns_is_found_among_wrong_rows(rng):
    table = pd.DataFrame(rng.lognormal(4, 1, (2000, 14)).round(2), columns=[*"abcdefghijklmn"])
    table["net"] = (table.iloc[:, :10] @ np.array([1] * 6 + [-1] * 4)).round(2)
    table.loc[::25, "net"] += 1
    (found,) = (nominee for nominee in nominees(table) if nominee.family == "identity")
    assert found.text == "abs(net - (a + b + c + d + e + f - g - h - i - j)) <= 0.005"
    assert (found.exceptions, found.trials) == (80, 2000)


def test_a_few_wrong_rows_leave_no_rate_in_the_place_of_a_sum():
    for seed in range(5):
        table = tables.invoices(1000, seed)
        table.loc[seed::50, "vat"] += 1
        assert "abs(total - (vat + subtotal)) <= 0.005" in texts(table, "identity")


def test_a_sum_takes_in_fees_that_hardly_ever_vary(rng):
    table = frame(fare=rng.gamma(3, 5, 3000).round(2), tip=rng.gamma(2, 1, 3000).round(2), levy=0.3)
    table["toll"] = np.where(np.arange(3000) % 400, 0, 5.76)
    table.loc[5::700, "levy"] = 0
    table["total"] = table.sum(axis=1).round(2)
    assert texts(table, "identity") == {"abs(total - (fare + tip + levy + toll)) <= 0.005"}


def test_each_vendor_has_its_own_sum_and_no_multiple_of_its_code(rng):
    table = frame(vendor=rng.integers(1, 3, 3000), fare=rng.gamma(3, 5, 3000).round(2))
    table["tip"], table["zone"] = rng.gamma(2, 1, 3000).round(2), np.where(rng.random(3000) < 0.05, 0, 2.5)
    table["total"] = (table.fare + table.tip + table.zone * (table.vendor == 2)).round(2)
    assert texts(table, "identity") == {
        "vendor != 1 or abs(total - (fare + tip)) <= 0.005",
        "vendor != 2 or abs(total - (fare + tip + zone)) <= 0.005",
    }


def test_identities_allow_for_rounded_parts_and_missing_ones(rng):
    parts = rng.uniform(0, 100, (2000, 3))
    table = pd.DataFrame(parts.round(1), columns=[*"xyz"]).assign(whole=parts.sum(axis=1).round(1))
    table["extra"] = np.where(rng.random(2000) < 0.7, np.nan, rng.uniform(0, 50, 2000).round(1))
    table["more"] = (table.x + table.extra).round(1)
    assert texts(table, "identity") == {"abs(whole - (x + y + z)) <= 0.15", "abs(more - (x + extra)) <= 0.05"}


def test_a_quotient_says_nothing_where_its_divisor_is_zero(rng):
    table = frame(km=rng.gamma(2, 9, 1000).round(1), hours=rng.uniform(0.1, 3, 1000).round(2))
    table["speed"] = (table.km / table.hours).round(1)
    table.loc[::100, ["hours", "speed"]] = 0
    (found,) = (nominee for nominee in nominees(table) if nominee.family == "identity")
    assert (found.text, found.exceptions, found.trials) == ("abs(speed - km / hours) <= 0.06", 0, 990)


def test_a_duration_is_found_whatever_other_times_fall_within_it(rng):
    table = tables.stays(1000)[["arrival", "departure", "nights"]]
    for n in range(6):
        table[f"other{n}"] = tables.START + pd.to_timedelta(rng.integers(0, 368, 1000), "D")
    assert texts(table, "identity") == {"abs(nights - (departure - arrival) / timedelta(days=1)) <= 0.5"}


def test_a_product_is_not_given_again_through_a_rate(rng):
    table = frame(quantity=rng.integers(1, 9, 2000), price=rng.gamma(2, 20, 2000).round(2))
    table["net"] = (table.quantity * table.price).round(2)
    table["tax"] = (0.19 * table.net).round(2)
    assert texts(table, "identity") == {
        "abs(net - quantity * price) <= 0.005",
        "abs(tax - 0.19 * net) <= 0.006",
    }


def test_each_of_ten_products_is_found_in_a_wide_table(rng):
    table = {}
    for name in "abcdefghij":
        qty, price, tax = rng.integers(1, [10, 10_000, 500], (2000, 3)).T
        table |= {f"qty_{name}": qty, f"price_{name}": price, f"tax_{name}": tax, name: qty * price + tax}
    found = texts(pd.DataFrame(table), "identity")
    assert sorted(found) == [f"{n} == qty_{n} * price_{n} + tax_{n}" for n in "abcdefghij"]


def test_a_close_correlation_is_no_identity(rng):
    x = rng.normal(100, 30, 3000)
    assert not texts(frame(x=x.round(2), y=(2 * x + rng.normal(0, 0.5, 3000)).round(2)), "identity")


def test_a_curved_relation_is_not_passed_off_as_its_tangent(rng):
    x, y, depth = rng.normal(6, 1, 3000), rng.normal(0, 0.05, 3000), rng.normal(62, 1.5, 3000)
    table = frame(x=x, y=x + y, z=depth * (2 * x + y) / 200).round(2).assign(depth=depth.round(1))
    assert not texts(table, "identity")


def test_a_kind_gets_a_constant_or_a_sharp_bound_but_no_thin_tail(rng):
    late, paid, small = rng.random((3, 3000)) < 0.4
    table = frame(late=np.where(late, "yes", "no"), paid=np.where(paid, "yes", "no"))
    table["amount"] = rng.integers(1, np.where(late, 401, 500))
    table["tip"] = paid * rng.uniform(0, 9, 3000).round(2)
    table["size"], table["weight"] = (
        np.where(small, "S", "L"),
        rng.normal(np.where(small, 50, 90), 10).round(),
    )
    assert texts(table, "conditional") == {"paid or tip == 0", "not late or amount <= 400"}


def test_two_amounts_that_exclude_each_other_give_one_rule(rng):
    side, amount = rng.choice(3, 4000, p=[0.8, 0.1, 0.1]), rng.integers(1, 9000, 4000)
    (text,) = texts(frame(gain=amount * (side == 1), loss=amount * (side == 2)), "conditional")
    assert set(text.split(" or ")) == {"gain == 0", "loss == 0"}


def test_dependencies_survive_typos_in_a_sorted_file_and_skip_what_chains_give(rng):
    clinic = np.repeat(np.arange(45), 22)
    columns = {"clinic": clinic, "name": clinic, "city": clinic % 15, "county": clinic % 5}
    table = pd.DataFrame({name: [f"{name}{n}" for n in values] for name, values in columns.items()})
    for name in table:
        for row in rng.choice(len(table), 25, replace=False):
            table.loc[row, name] += f"x{row}"
    pairs = ["clinic, name", "name, clinic", "clinic, city", "city, county"]
    assert texts(table, *FITTED) == {f"decides({pair})" for pair in pairs}


def test_a_column_that_changes_seldom_is_decided_by_nothing(rng):
    day = np.arange(4000) // 400 + 26
    table = frame(month=1 + day // 31, day=day % 31, plane=[f"N{n}" for n in rng.integers(0, 900, 4000)])
    assert not texts(table, *FITTED)


def test_two_columns_decide_a_third(rng):
    origin, to = rng.integers(0, 4, 3000), rng.integers(0, 30, 3000)
    table = frame(origin=[f"O{n}" for n in origin], to=[f"T{n}" for n in to])
    table["miles"] = rng.integers(100, 3000, (4, 30))[origin, to]
    assert "decides([origin, to], miles)" in texts(table, "dependency")


def test_amounts_and_times_that_happen_not_to_repeat_are_no_keys(rng):
    amounts = rng.choice(10**7, (2, 500), replace=False)
    table = frame(amount=amounts[0], account_id=amounts[1], n=rng.permutation(500))
    table["at"] = tables.START + pd.to_timedelta(rng.choice(10**7, 500, replace=False), "s")
    assert texts(table, "key") == {"unique(account_id)", "unique(n)"}


def test_presence(rng):
    stage, values = rng.choice(4, 3000, p=[0.1, 0.1, 0.1, 0.7]), rng.normal(size=(5, 3000)).round(3)
    gaps = {"left": stage < 1, "delay": stage < 1, "landed": stage < 2, "parked": stage < 3}
    table = pd.DataFrame({name: np.where(gaps[name], np.nan, values[n]) for n, name in enumerate(gaps)})
    table["color"] = rng.choice(["green", "red", "yellow"], 3000)
    table["trip"] = np.where(table.color == "yellow", np.nan, values[4])
    assert texts(table, "presence") == {
        "color is not None",
        "(left is None) == (delay is None)",
        "left is not None or landed is None",
        "landed is not None or parked is None",
        '(trip is None) == (color == "yellow")',
    }


def test_fences_ignore_a_wild_value_and_stay_out_of_the_way_of_growth(rng):
    table = frame(reading=rng.normal(15, 1, 1000).round(2), meter=rng.gamma(2, 1, 1000).cumsum().round(2))
    table.loc[500, "reading"] = 99999.5
    assert {text for text in texts(table, "range") if "meter >=" not in text} == {
        "reading >= 2",
        "reading <= 50",
    }


def test_a_percentage_keeps_its_limit_through_a_dry_season(rng):
    table = frame(humidity=rng.normal(60, 15, 1000).clip(5, 100).round(1))
    problem, held = infer_problem(table), nominees(table)
    later = [nominee.text for nominee in nominees((table / 2).round(1) + 0.5, held, problem)]
    assert {nominee.text for nominee in held if nominee.family == "range"} == {
        "humidity >= 0",
        "humidity <= 100",
    }
    assert later.count("humidity <= 100") == later.count("humidity >= 0") == 1


def test_a_list_closes_only_when_new_values_have_stopped(rng):
    table = frame(
        color=rng.choice(["red", "blue"], 1000),
        shop=[f"s{n // 25}" for n in rng.integers(np.arange(1000) + 1)],
    )
    assert texts(table, "list") == {'color in ["blue", "red"]'}


def test_a_held_rule_stays_the_same_object_until_the_rows_outgrow_it(rng):
    table = frame(x=rng.uniform(0, 10, 500).round(2), y=rng.uniform(0, 10, 500).round(2))
    problem, held = infer_problem(table), nominees(table)
    later = nominees(table.assign(x=table.x / 4, y=table.y * 10), held, problem)
    assert {nominee.text for nominee in held if nominee not in later} == {"y <= 20"}
    assert {nominee.text for nominee in later if nominee not in held} == {"y <= 200"}


def test_a_fence_from_the_first_few_rows_moves_in_and_a_habit_of_theirs_is_dropped(rng):
    table = frame(
        x=rng.uniform(0, 10, 2000).round(2), key=rng.integers(0, 20, 2000), value=rng.choice([*"abc"], 2000)
    )
    table.loc[:99, "value"] = np.array([*"abc"])[table.key[:100] % 3]
    problem, held = infer_problem(table), nominees(table[:100].assign(x=table.x * 10))
    assert {"x <= 200", "decides(key, value)"} <= {nominee.text for nominee in held}
    later = {nominee.text for nominee in nominees(table, held, problem)}
    assert "x <= 20" in later and not later & {"x <= 200", "decides(key, value)"}


def test_a_fence_moves_out_before_a_wandering_column_reaches_it(rng):
    table = frame(level=rng.normal(6, 1, 600).round(1))
    table.loc[200:, "level"] += (7 * np.sin(np.arange(400) / 130)).round(1)
    problem, held = infer_problem(table), nominees(table[:200])
    assert "level <= 20" in {nominee.text for nominee in held} and table.level.max() < 20
    assert "level <= 20" not in {nominee.text for nominee in nominees(table, held, problem)}


def test_a_season_is_no_bound_for_the_station_whose_rows_it_fills(rng):
    level = np.r_[np.linspace(0, 60, 1000), np.linspace(0, 100, 1000)]
    table = frame(station=np.repeat(["a", "b"], 1000), level=level.round(1))
    assert not texts(table, "conditional")
    assert texts(table.sample(frac=1, random_state=0), "conditional") == {'station != "a" or level <= 60'}


@pytest.mark.parametrize("name", ["sudoku", "sat", "roster", "golomb"])
def test_puzzles_have_no_rules_of_records(name):
    assert not Nominator(replace(benchmark(name).problem, bias=())).active


def test_an_inferred_array_gets_one_guard_of_each_sort_for_all_its_cells(rng):
    shifts = pd.DataFrame(
        rng.choice(["early", "late", "off"], (300, 7)), columns=[f"s[{n}]" for n in range(7)]
    )
    found = nominees(shifts)
    listed = 'all(cell in ["early", "late", "off"] for cell in s)'
    assert [nominee.text for nominee in found] == ["all(cell is not None for cell in s)", listed]
    problem, shifts.iloc[1, 3], shifts.iloc[2, 4] = infer_problem(shifts), None, "night"
    tried, broken = judge(found, *to_examples(problem, shifts)[:2])
    assert tried[0].all() and np.argwhere(broken).tolist() == [[0, 1], [1, 2]]
    options = pd.DataFrame(rng.random((300, 3)) < 0.5, columns=[*"abc"])
    assert [nominee.text for nominee in nominees(options)] == ["all(cell is not None for cell in [a, b, c])"]


def test_a_bias_of_the_users_own_has_none_unless_it_names_the_default():
    problem = infer_problem(tables.stays(100))
    assert not Nominator(replace(problem, bias=({"family": "compare"},))).active
    assert Nominator(replace(problem, bias=({"family": "compare"}, {"family": "default"}))).active


@pytest.mark.parametrize("value", [np.nan, -1e9, 1e9, None])
def test_nominees_judged_together_judge_as_each_does_alone(value):
    """Together, a column's extremes settle its ranges."""
    table = tables.orders(1000)
    problem = infer_problem(table)
    found = [nominee for nominee in nominees(table, problem=problem) if not nominee.memory]
    assert {nominee.relation for nominee in found if nominee.family == "range"} == {"<=", ">="}
    rows, solutions = to_examples(problem, table).rows.astype(float), np.ones(1000, bool)
    if value is not None:
        rows[7] = value
    for nominee, flags in zip(found, judge(found, rows, solutions).swapaxes(0, 1), strict=True):
        assert np.array_equal(flags, nominee.judge(rows, solutions)), nominee.text


def test_stored_nominees_judge_as_the_live_ones_do():
    table = tables.orders(2000)
    problem = infer_problem(table)
    live = nominees(table[:1000], problem=problem)
    stored = load(problem, save(live))
    rows, solutions = to_examples(problem, tables.shuffled(table)).rows, np.ones(2000, bool)
    for one, other in zip(live, stored, strict=True):
        assert (one.proposal, one.chance, one.trials) == (other.proposal, other.chance, other.trials)
        assert np.array_equal(one.judge(rows, solutions), other.judge(rows, solutions))
        assert one.table() == other.table()
    assert revived(problem, "unique(order_id)").family == "key" and revived(problem, "qty >= 0") is None


def test_the_examples_in_docstrings():
    assert doctest.testmod(rounding) == (0, 3) and doctest.testmod(nominator) == (0, 4)

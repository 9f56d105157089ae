"""Made-up tables whose rules are known."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-01-01")
CURRENCIES = {"DE": "EUR", "FR": "EUR", "US": "USD", "GB": "GBP"}
TAX_RATES = {"DE": 0.19, "FR": 0.2, "US": 0.0725, "GB": 0.2}


def orders(rows, seed=0):
    rng = np.random.default_rng(seed)
    customers = min(rows // 8, 2000)
    customer, sku = rng.integers(0, customers, rows), rng.integers(0, 60, rows)
    table = pd.DataFrame({"order_id": 1000 + np.arange(rows), "customer": [f"C{n}" for n in customer]})
    table["country"] = rng.choice(list(CURRENCIES), customers)[customer]
    table["currency"] = table.country.map(CURRENCIES)
    table["sku"], table["qty"] = [f"S{n}" for n in sku], rng.geometric(0.4, rows)
    table["price"] = rng.lognormal(3, 1, 60).round(2)[sku]
    table["discount"] = rng.choice([0, 0, 0, 0.05, 0.1, 0.2], rows)
    table["net"] = (table.qty * table.price * (1 - table.discount)).round(2)
    table["tax"] = (table.net * table.country.map(TAX_RATES)).round(2)
    table["shipping"] = rng.choice([0, 4.99, 9.99], rows)
    table["total"] = (table.net + table.tax + table.shipping).round(2)
    table["status"] = rng.choice(["new", "paid", "shipped", "cancelled"], rows, p=[0.1, 0.2, 0.65, 0.05])
    table["placed"] = START + pd.to_timedelta(rng.integers(1, 600, rows).cumsum(), "s")
    shipped = table.placed + pd.to_timedelta(rng.integers(3600, 400_000, rows), "s")
    return table.assign(shipped=shipped.where(table.status == "shipped"))


def invoices(rows, seed=0):
    """Results stand before their parts."""
    rng = np.random.default_rng(seed)
    hours, rate = rng.integers(1, 160, rows) / 4, rng.choice([60, 75, 90, 120, 150], rows)
    expenses = np.where(rng.random(rows) < 0.3, rng.lognormal(4, 1, rows).round(2), 0)
    subtotal = (hours * rate + expenses).round(2)
    vat = (0.21 * subtotal).round(2)
    total = (subtotal + vat).round(2)
    paid = (total * rng.choice([0, 1, 1, 0.5, 0.3], rows)).round(2)
    issued, days = START + pd.to_timedelta(rng.integers(0, 365, rows), "D"), rng.choice([14, 30, 60], rows)
    amounts = {"total": total, "vat": vat, "subtotal": subtotal, "hours": hours, "rate": rate}
    amounts |= {"expenses": expenses, "paid": paid, "balance": (total - paid).round(2)}
    dates = {"issued": issued, "terms": [f"net{n}" for n in days], "due": issued + pd.to_timedelta(days, "D")}
    return pd.DataFrame({"invoice": [f"INV-{n}" for n in range(rows)], **amounts, **dates})


def sensors(rows, seed=0):
    """Four meters that report in turn, with a temperature that wanders and a counter that grows."""
    rng = np.random.default_rng(seed)
    tick, sensor = np.divmod(np.arange(rows), 4)
    celsius = 15 + 8 * np.sin(tick / 100) + rng.normal(0, 1, rows)
    table = pd.DataFrame({"sensor": [f"s{n}" for n in sensor], "site": np.array([*"AABC"])[sensor]})
    table["time"] = START + pd.to_timedelta(5 * tick, "min")
    table["celsius"], table["fahrenheit"] = celsius.round(1), (1.8 * celsius + 32).round(1)
    table["volts"], table["amps"] = rng.normal(230, 3, rows).round(1), rng.gamma(2, 2, rows).round(2)
    table["watts"] = (table.volts * table.amps).round(1)
    return table.assign(kwh=(table.watts.cumsum() / 12_000).round(2), humidity=rng.uniform(20, 90, rows))


def stays(rows, seed=0):
    rng = np.random.default_rng(seed)
    nights, arrival = rng.geometric(0.3, rows), START + pd.to_timedelta(rng.integers(0, 365, rows), "D")
    table = pd.DataFrame({"arrival": arrival, "departure": arrival + pd.to_timedelta(nights, "D")})
    table["nights"], table["rate"] = nights, rng.integers(60, 300, rows)
    table["cost"] = table.nights * table.rate + 25
    table["adults"], table["children"] = rng.integers(1, 4, rows), rng.integers(0, 4, rows)
    table["guests"] = table.adults + table.children
    return table.assign(per_guest=(table.cost / table.guests).round(2))


def independent(rows, seed=0):
    """Columns of many sorts that have nothing to do with each other."""
    rng = np.random.default_rng(seed)
    draws = {
        "normal": lambda: rng.normal(50, 10, rows).round(1),
        "amount": lambda: rng.lognormal(3, 1.5, rows).round(2),
        "count": lambda: rng.poisson(2, rows),
        "whole": lambda: rng.integers(0, 5000, rows),
        "sparse": lambda: np.where(rng.random(rows) < 0.2, rng.gamma(2, 9, rows).round(2), 0),
        "optional": lambda: np.where(rng.random(rows) < 0.3, np.nan, rng.integers(0, 99, rows)),
        "kind": lambda: rng.choice([*"abcd"], rows, p=[0.7, 0.2, 0.08, 0.02]),
        "word": lambda: [f"w{n}" for n in rng.zipf(1.5, rows) % 300],
        "time": lambda: START + pd.to_timedelta(rng.integers(0, 10**6, rows), "s"),
    }
    return pd.DataFrame({f"{name}{copy}": draw() for name, draw in draws.items() for copy in range(2)})


def shuffled(table, seed=0):
    """Each column in an order of its own."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: table[name].array[rng.permutation(len(table))] for name in table})

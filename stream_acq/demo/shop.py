"""A made-up shop's orders, as its application would send them, and the mistakes that it could make."""

import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

Order = dict[str, Any]

_FIRST_TAX_RATE = 0.19
_CURRENCIES = {"DE": "EUR", "FR": "EUR", "GB": "GBP", "US": "USD"}


class Shop:
    def __init__(self, seed: int) -> None:
        self._random, self._count = random.Random(seed), 0
        self._now = datetime(2026, 3, 1, tzinfo=UTC)
        self.tax_rate = _FIRST_TAX_RATE

    def order(self, status: str | None = None) -> Order:
        chance = self._random
        self._count += 1
        self._now += timedelta(seconds=chance.randrange(1, 600))
        status = status or chance.choices(["shipped", "open", "cancelled"], [7, 2, 1])[0]
        shipped = self._now + timedelta(minutes=round(chance.lognormvariate(7, 0.8)))
        country, delivery = chance.choice([*_CURRENCIES]), chance.choice(["courier", "post", "pickup"])
        quantity, price = 1 + int(chance.expovariate(0.5)), round(chance.lognormvariate(3, 0.7), 2)
        net = round(quantity * price, 2)
        tax = round(net * self.tax_rate, 2)
        fee = 0 if delivery == "pickup" else chance.randrange(290, 990) / 100
        return {
            "id": f"A{self._count:06}",
            "placed": self._now.isoformat(),
            "status": status,
            "shipped": shipped.isoformat() if status == "shipped" else None,
            "buyer": {"country": country},
            "currency": _CURRENCIES[country],
            "delivery": delivery,
            "quantity": quantity,
            "price": price,
            "net": net,
            "tax": tax,
            "fee": fee,
            "total": round(net + tax + fee, 2),
        }


def _wild(order: Order) -> Order:
    """All its sums are right."""
    net = round(9999 * order["price"], 2)
    tax = round(net * _FIRST_TAX_RATE, 2)
    return {"quantity": 9999, "net": net, "tax": tax, "total": round(net + tax + order["fee"], 2)}


# What each mistake changes in a shipped order.
MISTAKES: dict[str, Callable[[Order], Order]] = {
    "a total that is one cent off": lambda order: {"total": round(order["total"] + 0.01, 2)},
    "swapped times": lambda order: {"placed": order["shipped"], "shipped": order["placed"]},
    "the wrong currency": lambda order: {"buyer": {"country": "DE"}, "currency": "USD"},
    "no time of shipping": lambda order: {"shipped": None},
    "a wild quantity": _wild,
    "a repeated ID": lambda order: {"id": f"A{int(order['id'][1:]) - 20:06}"},
}

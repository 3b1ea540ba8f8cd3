"""A seeded grocery shop. Its customers come on errands, and which errands are common turns with the seasons."""

import random
from math import cos, tau
from typing import NamedTuple

from panewise.producers.events import event_of

DAYS = 365


class Errand(NamedTuple):
    """Products that are bought together. `peak` is the time of year, from 0 to 1, or None for all year round."""

    products: tuple[str, ...]
    share: float
    peak: float | None = None


ERRANDS = (
    Errand(("bread", "butter", "jam"), 0.07),
    Errand(("pasta", "tomatoes", "basil"), 0.06),
    Errand(("cereal", "milk"), 0.09),
    Errand(("coffee", "croissants"), 0.07),
    Errand(("beer", "nappies"), 0.025),
    Errand(("rice", "curry paste"), 0.04),
    Errand(("tea", "honey", "lemons"), 0.14, 0.05),
    Errand(("leeks", "potatoes"), 0.12, 0.15),
    Errand(("flour", "eggs", "maple syrup"), 0.15, 0.25),
    Errand(("asparagus", "parmesan"), 0.12, 0.35),
    Errand(("strawberries", "cream"), 0.17, 0.45),
    Errand(("burgers", "buns", "charcoal"), 0.19, 0.55),
    Errand(("coffee", "ice cream"), 0.11, 0.62),
    Errand(("feta", "watermelon"), 0.12, 0.68),
    Errand(("apples", "cinnamon", "pastry"), 0.16, 0.78),
    Errand(("pumpkin", "ginger"), 0.14, 0.87),
    Errand(("red wine", "oranges", "cloves"), 0.18, 0.96),
)
STAPLES = {
    **{"milk": 0.10, "bananas": 0.12, "bread": 0.08, "eggs": 0.07, "cheese": 0.08, "yoghurt": 0.06, "onions": 0.06},
    **{"chocolate": 0.05, "chicken": 0.05, "apples": 0.04, "crisps": 0.04, "beer": 0.03, "tomatoes": 0.03},
    **{"olive oil": 0.02, "soap": 0.02, "cat food": 0.015, "batteries": 0.008},
}
"""What anyone may pick up, and how often."""
FORGOTTEN = 0.15
"""The chance that a product on an errand is left out."""


def shop(size: int, seed: int = 0) -> list[bytes]:
    """Return a year of orders, as `{"items": [...]}` events."""
    chance = random.Random(seed).random
    orders: list[bytes] = []
    for day in range(1, DAYS + 1):
        shares = [(errand.products, _share(errand, day / DAYS)) for errand in ERRANDS]
        while len(orders) < size * day // DAYS:
            items = [product for product, share in STAPLES.items() if chance() < share]
            for products, share in shares:
                if chance() < share:
                    items += [product for product in products if chance() > FORGOTTEN and product not in items]
            if items:
                orders.append(event_of(items))
    return orders


def _share(errand: Errand, season: float) -> float:
    if errand.peak is None:
        return errand.share
    return errand.share * max(0.0, cos(tau * (season - errand.peak))) ** 6

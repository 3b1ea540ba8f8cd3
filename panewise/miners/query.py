"""What a user asks of each window."""

from dataclasses import dataclass
from fractions import Fraction

KINDS = ("all", "closed", "maximal")
MINERS = ("cofi2", "tifim")


@dataclass(frozen=True)
class Query:
    """Which itemsets and rules a window's answer holds. `min_count`, when set, replaces `min_support`."""

    min_support: Fraction = Fraction(1, 100)
    min_count: int | None = None
    max_itemsets: int = 1_000_000
    kind: str = "all"
    min_length: int = 1
    max_length: int | None = None
    with_items: tuple[str, ...] = ()
    """Every itemset holds all of these."""
    top_k: int | None = None
    rules: bool = False
    min_confidence: Fraction = Fraction(1, 2)
    min_lift: Fraction = Fraction(0)

    def threshold(self, transactions: int) -> int:
        """Return the count at which an itemset is frequent, in exact arithmetic."""
        return self.min_count or max(1, -(-self.min_support.numerator * transactions // self.min_support.denominator))

"""Figures as people read them."""


def counted(number: int, noun: str) -> str:
    """Return `1 row` or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Return a share as a percentage, with enough decimals that a small one is not 0."""
    return f"{share:.{2 if share >= 0.001 or not share else 4}%}"

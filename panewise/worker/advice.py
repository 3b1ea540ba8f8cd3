"""What to tell a user whose window was limited."""

from panewise.miners.query import Query


def limit_advice(window: int | str, min_count: int, query: Query) -> str:
    """Say why `window`, a number or an id, was answered at `min_count`, and which options would avoid it."""
    fewer = "--kind closed, --max-length or --top-k" if query.kind == "all" else "--max-length or --top-k"
    listed = "itemsets or rules" if query.rules else "itemsets"
    return (
        f"window {window} holds more than {query.max_itemsets:,} {listed}, "
        f"so it was limited to a minimum count of {min_count:,}: "
        f"raise --min-support or --max-itemsets, or ask for fewer with {fewer}"
    )

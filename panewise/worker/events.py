"""The options that say which records are transactions, and where their items are."""

from dataclasses import dataclass

VALUE_FORMATS = ("json", "text")


@dataclass(frozen=True)
class EventOptions:
    """How a record's value becomes a transaction."""

    items: tuple[str, ...] = ()
    """Paths to the items. With none, an event is `{"items": [...]}` or a bare array."""
    where: tuple[str, ...] = ()
    """`PATH=VALUE` conditions."""
    exclude: tuple[str, ...] = ()
    """Globs of items to drop."""
    value_format: str = "json"

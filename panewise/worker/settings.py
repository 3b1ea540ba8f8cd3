"""The settings of one pipeline."""

from dataclasses import dataclass, field

from panewise.miners.query import Query


@dataclass(frozen=True)
class Settings:
    """How transactions are cut into windows, and what is asked of each."""

    pane_size: int | None = 1000
    """None makes the whole input one window."""
    window_panes: int = 10
    miner: str = "cofi2"
    query: Query = field(default_factory=Query)

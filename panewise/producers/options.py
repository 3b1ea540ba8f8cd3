"""The options that say how a file is laid out."""

from dataclasses import dataclass

INPUT_FORMATS = ("fimi", "basket", "long", "onehot", "jsonl")


@dataclass(frozen=True)
class FileOptions:
    """How to read a file. With no `input_format`, its name decides, and a file of another shape is refused."""

    input_format: str | None = None
    basket_columns: tuple[str, ...] = ()
    item_column: str | None = None
    separator: str | None = None
    encoding: str | None = None
